/* Products of few rows, and attention for lone queries, on Hopper. Plans are checked anywhere, and
 * most results where the device has the wgmma core. */
#include "base/integer.h"
#include "support/planning.h"

#include <math.h>

typedef struct layer_case {
    clf_dtype first, others;
    int rows, depth;
    int columns[3]; /* Of the products that share the rows. */
    bool normalises;
} layer_case;

static const layer_case cases[] = {{CLF_Q4_0, CLF_Q4_0, 1, 4352, {2200, 300, 270}, true},
                                   {CLF_Q4_0, CLF_Q8_0, 2, 576, {4500, 4500}, true},
                                   {CLF_Q4_K, CLF_Q6_K, 1, 768, {100, 40, 33}, true},
                                   {CLF_Q4_1, CLF_Q5_0, 3, 96, {17, 17}, false},
                                   {CLF_Q5_1, CLF_IQ4_NL, 7, 8992, {50, 1}, false},
                                   {CLF_Q2_K, CLF_Q3_K, 19, 512, {70, 9}, true},
                                   {CLF_Q5_K, CLF_IQ4_XS, 48, 256, {3000, 64}, false},
                                   {CLF_Q4_0, CLF_Q4_0, 11, 4608, {2300, 2300}, true},
                                   {CLF_MXFP4, CLF_MXFP4, 1, 2912, {77}, false},
                                   {CLF_F16, CLF_F16, 1, 4368, {2200, 2200}, true},
                                   {CLF_BF16, CLF_BF16, 8, 80, {31, 5}, false}};

static clf_graph *layer_of(const layer_case *of)
{
    clf_graph *graph = new_graph();
    clf_value x = ADD_INPUT(graph, CLF_SHAPE(of->rows, of->depth)), products[3];
    if (of->normalises)
        x = ADD_OP(graph, "rms_norm", CLF_INPUTS(x, ADD_INPUT(graph, CLF_SHAPE(of->depth))));
    int count = 0;
    for (; count < 3 && of->columns[count]; count++) {
        const clf_value w = ADD_INPUT(graph, CLF_SHAPE(of->columns[count], of->depth),
                                      .dtype = count ? of->others : of->first);
        products[count] = ADD_OP(graph, "matmul", CLF_INPUTS(x, w), .dtype = CLF_F32,
                                 CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
    }
    if (of->columns[0] == of->columns[1])
        add_output(graph, ADD_MAP(graph, "silu(gate) * up", products[0], products[1]));
    else
        while (count--)
            add_output(graph, ADD_OP(graph, "cumsum", CLF_INPUTS(products[count]),
                                     CLF_ATTRS(CLF_NUMBERS("axis", 0))));
    return graph;
}

static void a_layer_is_one_product_only_with_rounded_math(void **state)
{
    (void)state;
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        plan_options options = options_of_h100();
        options.math = i % 2 ? CLF_MATH_ROUNDED : CLF_MATH_EXACT;
        clf_graph *graph = layer_of(&cases[i / 2]);
        schedule planned = plan_for(graph, &options);
        assert_int_equal(count_labelled(&planned, "dots streamed"), i % 2);
        assert_true(i % 2 == 0 || count_labelled(&planned, "matmul") ==
                                      1 + count_labelled(&planned, "round rows"));
        clf_arena_free(&planned.pool);
        clf_graph_release(graph);
    }
}

static void every_format_and_edge_is_right(void **state)
{
    (void)state;
    skip_unless_hopper();
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        /* One row goes by integer products, and more by tensor cores. */
        layer_case one = cases[i / 2];
        one.rows = i % 2 ? one.rows : one.rows == 1 ? 2 : 1;
        clf_graph *graph = layer_of(&one);
        COMPARE(graph, .plan = CLF_PLAN(.math = CLF_MATH_ROUNDED), .twice = true);
        clf_graph_release(graph);
    }
}

/* No half holds these rows, and one pick is of no matrix. */
static void experts_take_rows_of_any_size(void **state)
{
    (void)state;
    static const double picked[] = {2, 0, -1, 3, 1};
    for (int i = 0; i < 2; i++) {
        const double size = i ? 1e20 : 1e-20;
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(5, 1, 320)),
                        w = ADD_INPUT(graph, CLF_SHAPE(3, 45, 320), .dtype = CLF_Q4_0),
                        picks = ADD_INPUT(graph, CLF_SHAPE(5), .dtype = CLF_I32);
        ADD_OP(graph, "matmul", CLF_INPUTS(x, w, picks), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
        COMPARE(graph, .plan = CLF_PLAN(.math = CLF_MATH_ROUNDED),
                FILLS(RANGE(x, -size, size), DATA(picks, picked)));
        clf_graph_release(graph);
    }
}

/* Each key that the mask hides holds NaN. Groups of 11 heads need two work-groups, of 6 and 5. */
static void lone_queries_leave_out_what_is_hidden(void **state)
{
    (void)state;
    enum { KEYS = 5000, DEPTH = 128, EACH = KEYS * DEPTH };
    static const int groups[] = {1, 4, 11};
    static double mask[KEYS], cache[2 * EACH];
    random_source random = random_start(0);
    for (int key = 0; key < KEYS; key++)
        mask[key] = key < 300 || key % 7 == 3 ? -INFINITY : random_real(&random, -2, 2);
    for (int i = 0; i < 2 * EACH; i++)
        cache[i] = isinf(mask[i % EACH / DEPTH]) ? NAN : random_real(&random, -2, 2);
    for (int i = 0; i < COUNT_OF(groups); i++) {
        clf_graph *graph = new_graph();
        const clf_value q = ADD_INPUT(graph, CLF_SHAPE(2 * (int64_t)groups[i], 1, DEPTH)),
                        k = ADD_INPUT(graph, CLF_SHAPE(2, KEYS, DEPTH), .dtype = CLF_F16),
                        added = ADD_INPUT(graph, CLF_SHAPE(1, KEYS));
        ADD_OP(graph, "attention", CLF_INPUTS(q, k, k, added));
        plan_options options = options_of_h100();
        options.math = CLF_MATH_ROUNDED;
        schedule planned = plan_for(graph, &options);
        assert_int_equal(count_labelled(&planned, "lone query mma"), groups[i] > 1);
        clf_arena_free(&planned.pool);
        COMPARE(graph, .plan = CLF_PLAN(.math = CLF_MATH_ROUNDED),
                FILLS(DATA(k, cache), DATA(added, mask)));
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_is_one_product_only_with_rounded_math),
        cmocka_unit_test(every_format_and_edge_is_right),
        cmocka_unit_test(experts_take_rows_of_any_size),
        cmocka_unit_test(lone_queries_leave_out_what_is_hidden)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
