/* Scatter, rope, attention over a cache, and what picks among scores. */
#include "base/integer.h"
#include "support/planning.h"

#include <math.h>

#define AXIS_IS(axis) CLF_NUMBERS("axis", axis)

static size_t compare_and_release(clf_graph *graph, const compare_params *params)
{
    const size_t launches = compare_graph(graph, params).launches;
    clf_graph_release(graph);
    return launches;
}
#define FINISH(graph, ...) compare_and_release((graph), CLF_PARAMS(compare_params, __VA_ARGS__))

/* Indices repeat, count from the end and lie outside; the guards around each tensor show a stray
 * write. */
static void scatter_takes_its_values_in_order(void **state)
{
    (void)state;
    static const struct {
        context_kind kind;
        clf_dtype dtype;
        int axis;
        bool add, elements;
        clf_storage storage;
    } cases[] = {{CONTEXT_DEFAULT, CLF_F16, 1, false, false, CLF_BUFFER},
                 {CONTEXT_PORTABLE, CLF_F32, 2, true, false, CLF_BUFFER},
                 {CONTEXT_PORTABLE, CLF_F16, 1, false, false, CLF_BUFFER},
                 {CONTEXT_DEFAULT, CLF_I64, 0, true, true, CLF_BUFFER},
                 {CONTEXT_ALL_PORTABLE, CLF_F32, 1, true, false, CLF_BUFFER},
                 {CONTEXT_ALL_PORTABLE, CLF_F32, 1, false, false, CLF_BUFFER},
                 {CONTEXT_SMALL_IMAGES, CLF_F32, 2, false, true, CLF_IMAGE}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_graph *graph = new_graph();
        clf_tensor_params *params =
            CLF_TENSOR(CLF_SHAPE(3, cases[i].kind == CONTEXT_ALL_PORTABLE ? 900 : 20, 37),
                       .dtype = cases[i].dtype, .storage = cases[i].storage);
        const clf_value base = add_input(graph, params);
        const double size = (double)params->shape[cases[i].axis];
        params->shape[cases[i].axis] = 50;
        params->shape[1] -= cases[i].elements;
        const clf_value values = add_input(graph, params);
        params->dtype = CLF_I32;
        params->storage = CLF_BUFFER;
        const clf_value indices = cases[i].elements
                                      ? add_input(graph, params)
                                      : ADD_INPUT(graph, CLF_SHAPE(50), .dtype = CLF_I64);
        const clf_value next =
            ADD_OP(graph, "scatter", CLF_INPUTS(base, indices, values),
                   CLF_ATTRS(AXIS_IS(cases[i].axis), CLF_NUMBERS("add", cases[i].add),
                             CLF_NUMBERS("elements", cases[i].elements)));
        ASSERT_OK(clf_graph_update(graph, base, next, &error));
        const size_t launches = FINISH(graph, .context = test_context(cases[i].kind), .views = true,
                                       .exact = true, FILLS(RANGE(indices, -size - 3, size + 3)));
        assert_true(i > 3 || launches == 1);
    }
}

static void scatter_keeps_a_base_that_is_still_read(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value base = ADD_INPUT(graph, CLF_SHAPE(6, 8)),
                    values = ADD_INPUT(graph, CLF_SHAPE(2, 2, 8));
    const clf_value indices = ADD_INPUT(graph, CLF_SHAPE(2, 2), .dtype = CLF_I32);
    const clf_value next = ADD_OP(graph, "scatter", CLF_INPUTS(base, indices, values));
    add_output(graph, ADD_MAP(graph, "after - before", next, base));
    ASSERT_OK(clf_graph_update(graph, base, next, &error));
    FINISH(graph, .exact = true, FILLS(RANGE(indices, 0, 5)));
}

static void rope_is_exact_at_far_positions(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        clf_graph *graph = new_graph();
        const clf_value inputs[] = {
            ADD_INPUT(graph, CLF_SHAPE(2, 3, 5, 20), .storage = i == 2 ? CLF_IMAGE : CLF_BUFFER),
            ADD_INPUT(graph, CLF_SHAPE(2, 1, 5), .dtype = CLF_I64), ADD_INPUT(graph, CLF_SHAPE(6))};
        ADD_OP(graph, "rope", .inputs = inputs, .input_count = i == 1 ? 3 : 2,
               .storage = i == 2 ? CLF_IMAGE : CLF_BUFFER,
               CLF_ATTRS(CLF_NUMBERS("interleaved", i % 2), CLF_NUMBERS("dims", i ? 12 : 20),
                         CLF_NUMBERS("scale", i ? 0.25 : 1)));
        FINISH(graph, .context = test_context(i == 2 ? CONTEXT_ALL_PORTABLE : CONTEXT_DEFAULT),
               .views = true, FILLS(RANGE(inputs[1], 0, 100000)));
    }
}

typedef struct cache_case {
    context_kind kind;
    int queries, keys, depth, window;
    bool has_lengths, masked;
    clf_dtype dtype;
} cache_case;

static void assert_attends(cache_case of)
{
    const double lengths[] = {of.keys - 9, 2, -4};
    const size_t each = (size_t)of.keys * (size_t)of.depth;
    double *cache = test_malloc(6 * each * sizeof *cache);
    random_source random = random_start(0);
    for (size_t i = 0; i < 6 * each; i++) {
        const size_t key = i % each / (size_t)of.depth;
        cache[i] = of.has_lengths && (double)key >= lengths[i / each / 2]
                       ? NAN
                       : random_real(&random, -2, 2);
    }
    clf_graph *graph = new_graph();
    clf_value inputs[5] = {
        ADD_INPUT(graph, CLF_SHAPE(3, 4, of.queries, of.depth), .dtype = of.dtype)};
    size_t count = 1;
    for (; count < 3; count++)
        inputs[count] = ADD_INPUT(graph, CLF_SHAPE(3, 2, of.keys, of.depth), .dtype = of.dtype);
    const clf_value mask = ADD_INPUT(graph, CLF_SHAPE(4, 1, of.keys), .dtype = CLF_BOOL),
                    used = ADD_INPUT(graph, CLF_SHAPE(3), .dtype = CLF_I32);
    if (of.masked)
        inputs[count++] = mask;
    if (of.has_lengths)
        inputs[count++] = used;
    const clf_attr attrs[] = {CLF_TEXT("causal", "end"), CLF_NUMBERS("window", of.window),
                              CLF_NUMBERS("soft_cap", 1.5)};
    ADD_OP(graph, "attention", .inputs = inputs, .input_count = count, .attrs = attrs,
           .attr_count = of.window ? 3 : 1);
    FINISH(graph, .context = test_context(of.kind),
           FILLS(DATA(inputs[1], cache), DATA(inputs[2], cache), DATA(used, lengths),
                 RANGE(mask, 0, 1)));
    test_free(cache);
}

/* Rows that are not in use hold NaN. The last case has too many tiles for a fused kernel. */
static void attention_sees_only_the_keys_in_use(void **state)
{
    (void)state;
    static const cache_case cases[] = {
        {CONTEXT_DEFAULT, 1, 700, 64, 0, true, false, CLF_F16},
        {CONTEXT_DEFAULT, 3, 300, 21, 70, true, true, CLF_F32},
        {CONTEXT_PORTABLE, 2, 600, 40, 400, true, true, CLF_F32},
        {CONTEXT_DEFAULT, 70, 150, 32, 20, true, true, CLF_F32},
        {CONTEXT_PORTABLE, 70, 150, 32, 0, true, false, CLF_F32},
        {CONTEXT_DEFAULT, 130, 200, 64, 0, false, false, CLF_F16},
        {CONTEXT_DEFAULT, 40, 90, 16, 7, false, false, CLF_F16},
        {CONTEXT_DEFAULT, 3, 1500, 128, 1100, true, false, CLF_F16},
        {CONTEXT_DEFAULT, 1, 100, 64, 0, true, false, CLF_BF16},
        {CONTEXT_DEFAULT, 300, 700, 64, 200, true, false, CLF_F16},
        {CONTEXT_DEFAULT, 140, 300, 72, 0, true, true, CLF_F16},
        {CONTEXT_SMALL_ALLOC, 5, 4200, 256, 4000, true, false, CLF_F32}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_attends(cases[i]);
}

typedef struct step_case {
    context_kind kind;
    int rows, depth, rotated;
    bool advances, reads_keys_early; /* The step updates its positions; a map reads the new keys. */
    size_t launches;
} step_case;

static clf_value rotated_rows(clf_graph *graph, const step_case *of, int heads, clf_value positions)
{
    const clf_value inputs[] = {ADD_INPUT(graph, CLF_SHAPE(heads, of->rows, of->depth)), positions,
                                ADD_INPUT(graph, CLF_SHAPE(of->rotated / 2))};
    return ADD_OP(
        graph, "rope", .inputs = inputs, .input_count = of->rows > 1 ? 3 : 2,
        CLF_ATTRS(CLF_NUMBERS("dims", of->rotated), CLF_NUMBERS("interleaved", of->rows % 2)));
}

static clf_value cached(clf_graph *graph, const step_case *of, clf_value positions, clf_value rows)
{
    const clf_value cache = ADD_INPUT(graph, CLF_SHAPE(2, 24, of->depth));
    const clf_value filled =
        ADD_OP(graph, "scatter", CLF_INPUTS(cache, positions, rows), CLF_ATTRS(AXIS_IS(1)));
    ASSERT_OK(clf_graph_update(graph, cache, filled, &error));
    return filled;
}

static void ropes_and_writes_to_caches_share_launches(void **state)
{
    (void)state;
    static const step_case cases[] = {
        {CONTEXT_DEFAULT, 1, 64, 64, false, false, 2},
        {CONTEXT_PORTABLE, 3, 22, 12, false, false, 2},
        {CONTEXT_DEFAULT, 2, 22, 22, true, false, 3},
        {CONTEXT_DEFAULT, 1, 64, 64, false, true, 4},
        {CONTEXT_DEFAULT, 1, 288, 32, false, false, 3}, /* Too deep for a lone query. */
        {CONTEXT_DEFAULT, 5, 64, 64, false, false, 5}};
    for (const step_case *of = cases; of < cases + COUNT_OF(cases); of++) {
        clf_graph *graph = new_graph();
        const clf_value positions = ADD_INPUT(graph, CLF_SHAPE(of->rows), .dtype = CLF_I32),
                        used = ADD_INPUT(graph, CLF_SHAPE(1), .dtype = CLF_I32);
        const clf_value q = rotated_rows(graph, of, 6, positions),
                        new_keys = rotated_rows(graph, of, 2, positions);
        const clf_value k = cached(graph, of, positions, new_keys);
        if (of->reads_keys_early)
            add_output(graph, ADD_MAP(graph, "2 * k", k));
        const clf_value v =
            cached(graph, of, positions, ADD_INPUT(graph, CLF_SHAPE(2, of->rows, of->depth)));
        if (of->advances)
            ASSERT_OK(
                clf_graph_update(graph, positions,
                                 ADD_OP(graph, "map", CLF_INPUTS(positions),
                                        CLF_ATTRS(CLF_TEXT("expr", "p + 7")), .dtype = CLF_I32),
                                 &error));
        add_output(graph, ADD_OP(graph, "attention", CLF_INPUTS(q, k, v, used)));
        assert_int_equal(FINISH(graph, .context = test_context(of->kind), .views = of->rows > 1,
                                FILLS(RANGE(positions, 0, 19), RANGE(used, 20, 20))),
                         of->launches);
    }
}

static void sorting_is_stable_and_puts_nan_last(void **state)
{
    (void)state;
    enum { LENGTH = 1003 };
    double ties[2 * LENGTH];
    random_source random = random_start(0);
    for (int i = 0; i < COUNT_OF(ties); i++)
        ties[i] = i % 97 == 5 ? NAN : (double)random_integer(&random, -90, 90);
    static const int counts[] = {1, 17, 300, LENGTH};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, LENGTH));
        ADD_OP(graph, "top_k", CLF_INPUTS(x),
               CLF_ATTRS(CLF_NUMBERS("k", counts[i]), CLF_NUMBERS("descending", i != 3)));
        assert_true(FINISH(graph, .exact = true, FILLS(DATA(x, ties))) <= 9);
    }
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(5000, 3), .dtype = CLF_I64);
    ADD_OP(graph, "argsort", CLF_INPUTS(x), CLF_ATTRS(AXIS_IS(0)));
    FINISH(graph, .context = test_context(CONTEXT_ALL_LIMITS),
           FILLS(RANGE(x, 0x1p60, 0x1p60 + 4096)));
}

static void cumsum_carries_across_runs(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        clf_graph *graph = new_graph();
        const clf_value x =
            ADD_INPUT(graph, CLF_SHAPE(i == 2 ? 129 : 9000, 5), .dtype = i ? CLF_F32 : CLF_I32,
                      .storage = i == 2 ? CLF_IMAGE : CLF_BUFFER);
        ADD_OP(graph, "cumsum", CLF_INPUTS(x), CLF_ATTRS(AXIS_IS(0)),
               .storage = i == 2 ? CLF_IMAGE : CLF_BUFFER);
        FINISH(graph, .context = test_context(i ? CONTEXT_ALL_LIMITS : CONTEXT_DEFAULT),
               FILLS(RANGE(x, 0, 2e9)));
    }
}

static void random_numbers_follow_their_seed(void **state)
{
    (void)state;
    for (int normal = 0; normal < 2; normal++) {
        clf_graph *graph = new_graph();
        const clf_value seed = ADD_INPUT(graph, CLF_SHAPE(1), .dtype = CLF_I64);
        ADD_OP(graph, "random", CLF_INPUTS(seed), .storage = normal ? CLF_IMAGE : CLF_BUFFER,
               CLF_ATTRS(CLF_NUMBERS("shape", 2, 5, 9, 11),
                         CLF_TEXT("distribution", normal ? "normal" : "uniform")));
        FINISH(graph, .context = test_context(CONTEXT_ALL_LIMITS), .exact = !normal,
               FILLS(RANGE(seed, -1e18, 1e18)));
    }
}

static clf_value linear(clf_graph *graph, clf_value x, int64_t columns, clf_dtype dtype)
{
    const shape dims = graph->values[x].shape;
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(columns, dims.dims[dims.rank - 1]),
                                  .dtype = dtype, .constant = true);
    return ADD_OP(graph, "matmul", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
}

/* Where the results are in images, the products run apart. */
static void products_of_one_row_share_a_launch_with_their_norm(void **state)
{
    (void)state;
    static const context_kind kinds[] = {CONTEXT_DEFAULT, CONTEXT_PORTABLE, CONTEXT_SMALL_IMAGES};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 1, 200)),
                        gamma = ADD_INPUT(graph, CLF_SHAPE(200));
        const clf_value rows = ADD_OP(graph, "rms_norm", CLF_INPUTS(x, gamma));
        const clf_value q = linear(graph, rows, 139, CLF_F32), k = linear(graph, rows, 30, CLF_F32),
                        v = linear(graph, rows, 31, CLF_F32);
        const clf_value joined =
            ADD_OP(graph, "concat", CLF_INPUTS(q, k, v), CLF_ATTRS(AXIS_IS(2)));
        const clf_value again = ADD_OP(graph, "rms_norm", CLF_INPUTS(joined)),
                        gate = linear(graph, again, 200, CLF_F32);
        const clf_value next =
            ADD_MAP(graph, "silu(gate) * up + x", gate, linear(graph, again, 200, CLF_F32), x);
        ASSERT_OK(clf_graph_update(graph, x, next, &error));
        const size_t launches =
            FINISH(graph, .context = test_context(kinds[i]),
                   .plan = CLF_PLAN(.storage = i == 2 ? CLF_IMAGE : CLF_BUFFER));
        assert_true(i == 2 || launches == 2);
    }
}

/* The step replaces an operand of the map, which the second product must still see as it was. */
static void a_map_before_few_rows_is_a_prologue(void **state)
{
    (void)state;
    for (clf_storage storage = CLF_BUFFER; storage <= CLF_IMAGE; storage++) {
        clf_graph *graph = new_graph();
        const clf_value gain = ADD_INPUT(graph, CLF_SHAPE(96), .storage = storage),
                        x = ADD_INPUT(graph, CLF_SHAPE(1, 3, 96)), level = add_scalar(graph);
        const clf_value rows = ADD_MAP(graph, "silu(gain * x) + (x > level)", gain, x, level);
        add_output(graph, linear(graph, rows, 40, CLF_F32));
        const clf_value next = ADD_MAP(graph, "2 * x", x);
        ASSERT_OK(clf_graph_update(graph, x, next, &error));
        add_output(graph, ADD_MAP(graph, "-next", next));
        add_output(graph, linear(graph, rows, 50, CLF_F32));
        const plan_options cpu = options_of_cpu();
        schedule planned = plan_for(graph, &cpu);
        assert_true(planned.values[rows].store < 0);
        assert_int_equal(count_labelled(&planned, "matmul"), storage == CLF_BUFFER ? 2 : 4);
        clf_arena_free(&planned.pool);
        FINISH(graph, .views = true);
    }
}

static void a_matmul_picks_its_weights(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        clf_graph *graph = new_graph();
        const clf_value a = ADD_INPUT(graph, CLF_SHAPE(5, 1, i ? 6 : 1, 100)),
                        b = ADD_INPUT(graph, CLF_SHAPE(40, 100, 100));
        const clf_value picks = ADD_INPUT(graph, CLF_SHAPE(5, 2), .dtype = CLF_I32);
        const clf_value y =
            ADD_OP(graph, "matmul", CLF_INPUTS(a, b, picks), CLF_ATTRS(CLF_NUMBERS("trans_b", i)));
        ADD_MAP(graph, "y * 2", y);
        FINISH(graph, .context = test_context(i ? CONTEXT_ALL_PORTABLE : CONTEXT_DEFAULT),
               FILLS(RANGE(picks, -50, 50)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scatter_takes_its_values_in_order),
        cmocka_unit_test(scatter_keeps_a_base_that_is_still_read),
        cmocka_unit_test(rope_is_exact_at_far_positions),
        cmocka_unit_test(attention_sees_only_the_keys_in_use),
        cmocka_unit_test(ropes_and_writes_to_caches_share_launches),
        cmocka_unit_test(sorting_is_stable_and_puts_nan_last),
        cmocka_unit_test(cumsum_carries_across_runs),
        cmocka_unit_test(random_numbers_follow_their_seed),
        cmocka_unit_test(products_of_one_row_share_a_launch_with_their_norm),
        cmocka_unit_test(a_map_before_few_rows_is_a_prologue),
        cmocka_unit_test(a_matmul_picks_its_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
