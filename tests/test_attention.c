#include "support/sweep.h"

#include <math.h>

static const clf_attr causal_modes[] = {CLF_NUMBERS("causal", 0), CLF_NUMBERS("causal", 1),
                                        CLF_TEXT("causal", "end")};

/* Each leading axis of `like` is broadcast now and then. */
static clf_value random_matrices(sweep_case *current, int64_t rows, int64_t columns)
{
    clf_tensor_params params = current->like;
    for (int axis = 0; axis < params.rank - 2; axis++)
        if (random_integer(&current->random, 0, 3) == 0)
            params.shape[axis] = 1;
    params.shape[params.rank - 2] = rows;
    params.shape[params.rank - 1] = columns;
    return add_input(current->graph, &params);
}

static void random_attention(sweep_case *current)
{
    random_source *random = &current->random;
    sweep_shape(current, 2, 4, 40);
    const int64_t queries = random_integer(random, 1, 90), keys = random_integer(random, 1, 90);
    const int64_t deepest = current->number % 5 == 4 ? 300 : 40;
    const int64_t depth = random_integer(random, 1, deepest);
    clf_value inputs[4];
    inputs[0] = random_matrices(current, queries, depth);
    inputs[1] = random_matrices(current, keys, depth);
    inputs[2] = random_matrices(current, keys, random_integer(random, 1, deepest));
    const bool masked = random_integer(random, 0, 1);
    if (masked)
        inputs[3] = random_matrices(current, random_integer(random, 0, 1) ? queries : 1, keys);
    current->fill = (input_fill)RANGE(inputs[0], -6, 6);
    sweep_compare(current, ADD_OP(current->graph, "attention", .inputs = inputs,
                                  .input_count = masked ? 4 : 3, .storage = current->like.storage,
                                  CLF_ATTRS(causal_modes[current->number % 3])));
}

static void random_shapes(void **state)
{
    (void)state;
    sweep(0, 8, random_attention);
}

static void masked_rows_give_zeros(void **state)
{
    (void)state;
    enum { QUERIES = 5, KEYS = 70 };
    double mask[QUERIES][KEYS];
    for (int key = 0; key < KEYS; key++) {
        mask[0][key] = -INFINITY;
        mask[1][key] = key < 66 ? -INFINITY : 0;
        mask[2][key] = key > 1 ? -INFINITY : 0;
        mask[3][key] = key == 40 ? NAN : -INFINITY;
        mask[4][key] = key * 200;
    }
    clf_graph *graph = new_graph();
    const clf_value q = ADD_INPUT(graph, CLF_SHAPE(QUERIES, 8));
    const clf_value k = ADD_INPUT(graph, CLF_SHAPE(KEYS, 8));
    const clf_value added = ADD_INPUT(graph, CLF_SHAPE(QUERIES, KEYS));
    const clf_value no_keys = ADD_INPUT(graph, CLF_SHAPE(0, 8));
    add_output(graph, ADD_OP(graph, "attention", CLF_INPUTS(q, k, k, added)));
    add_output(graph, ADD_OP(graph, "attention", CLF_INPUTS(q, no_keys, no_keys)));
    for (int kind = CONTEXT_DEFAULT; kind <= CONTEXT_PORTABLE; kind++)
        COMPARE(graph, .context = test_context((context_kind)kind), FILLS(DATA(added, mask[0])));
    clf_graph_release(graph);
}

static void keys_in_hundreds_of_tiles(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value q = ADD_INPUT(graph, CLF_SHAPE(4, 16), .storage = CLF_IMAGE);
    const clf_value k = ADD_INPUT(graph, CLF_SHAPE(13001, 16), .storage = CLF_IMAGE);
    const clf_value mask = ADD_INPUT(graph, CLF_SHAPE(13001));
    ADD_OP(graph, "attention", CLF_INPUTS(q, k, k, mask), CLF_ATTRS(causal_modes[2]));
    assert_in_range(COMPARE(graph, .context = test_context(CONTEXT_ALL_LIMITS)).programs, 2, 10);
    clf_graph_release(graph);
}

/* Heads too deep even for wgmma go through matmul, and these scores fill several blocks. */
static void blocks_of_queries(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value q = ADD_INPUT(graph, CLF_SHAPE(521, 4), .dtype = CLF_F16);
    const clf_value k = ADD_INPUT(graph, CLF_SHAPE(1024, 4), .dtype = CLF_F16);
    const clf_value v = ADD_INPUT(graph, CLF_SHAPE(1024, 258), .dtype = CLF_F16);
    const clf_value y = ADD_OP(graph, "attention", CLF_INPUTS(q, k, v), CLF_ATTRS(causal_modes[2]));
    ADD_MAP(graph, "y * 3", y);
    assert_true(COMPARE(graph, FILLS(RANGE(q, -4, 4))).launches > 4);
    clf_graph_release(graph);
}

static uint64_t programs_made(void)
{
    clf_context_stats stats = {.size = sizeof stats};
    ASSERT_OK(clf_context_get_stats(test_context(CONTEXT_DEFAULT), &stats, &error));
    return stats.compiled + stats.cached;
}

static void compile_heads(int64_t queries, int64_t keys, int64_t depth)
{
    clf_graph *graph = new_graph();
    const clf_value q = ADD_INPUT(graph, CLF_SHAPE(2, 3, queries, depth), .dtype = CLF_F16);
    const clf_value k = ADD_INPUT(graph, CLF_SHAPE(2, 3, keys, depth), .dtype = CLF_F16);
    add_output(graph, ADD_OP(graph, "attention", CLF_INPUTS(q, k, k), CLF_ATTRS(causal_modes[1])));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), graph, NULL, &plan, &error));
    ASSERT_OK(clf_plan_compile(plan, &error));
    clf_plan_release(plan);
    clf_graph_release(graph);
}

static void many_lengths_share_programs(void **state)
{
    (void)state;
    for (int deep = 0; deep < 2; deep++) {
        const uint64_t before = programs_made();
        for (int length = 1; length <= 200; length++) {
            if (deep)
                compile_heads(length + 600, 1024, 256);
            else
                compile_heads(length, length, 64);
            assert_in_range(programs_made() - before, 1, 8);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_shapes),
        cmocka_unit_test(masked_rows_give_zeros),
        cmocka_unit_test(keys_in_hundreds_of_tiles),
        cmocka_unit_test(blocks_of_queries),
        cmocka_unit_test(many_lengths_share_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
