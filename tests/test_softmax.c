#include "support/sweep.h"

#include <math.h>

static void random_softmax(sweep_case *current)
{
    static const char *const ops[] = {"softmax", "log_softmax", "softmax_grad"};
    sweep_shape(current, 1, 4, 60000);
    const int kind = current->number % 3, last = current->like.rank - 1;
    const int64_t axis = current->number % 2 ? last : random_integer(&current->random, 0, last);
    const clf_value inputs[] = {add_input(current->graph, &current->like),
                                kind == 2 ? add_input(current->graph, &current->like) : 0};
    current->fill = (input_fill)RANGE(inputs[0], -8, 8);
    sweep_compare(current,
                  ADD_OP(current->graph, ops[kind], .inputs = inputs,
                         .input_count = kind == 2 ? 2 : 1, .storage = current->like.storage,
                         CLF_ATTRS(CLF_NUMBERS("axis", (double)axis))));
}

static void random_shapes(void **state)
{
    (void)state;
    sweep(2, 9, random_softmax);
}

/* Along the rows this takes one launch, and across them statistics and a map. */
static void masks_nans_and_large_values(void **state)
{
    (void)state;
    enum { SIDE = 6 };
    static const double data[SIDE][SIDE] = {
        {-INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY},
        {-INFINITY, 1000, 1001, 1002, -INFINITY, 999},
        {-INFINITY, -INFINITY, NAN, -INFINITY, -INFINITY, -INFINITY},
        {-INFINITY, 1001, 2, INFINITY, -3e38, 0},
        {-INFINITY, -1e4, -1e4, -1e4, -INFINITY, -10001},
        {-INFINITY, -3e38, -3e38, -3e38, -3e38, -3e38}};
    for (int axis = 0; axis < 2; axis++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(SIDE, SIDE));
        const clf_attr along = CLF_NUMBERS("axis", axis);
        add_output(graph, ADD_OP(graph, "softmax", CLF_INPUTS(x), CLF_ATTRS(along)));
        add_output(graph, ADD_OP(graph, "log_softmax", CLF_INPUTS(x), CLF_ATTRS(along)));
        assert_int_equal(COMPARE(graph, FILLS(DATA(x, data[0]))).launches, axis ? 2 : 4);
        clf_graph_release(graph);
    }
}

/* The logarithm gives the smallest weights as much say as the largest. */
static void tiny_weights_keep_their_precision(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(9, 200));
    ADD_MAP(graph, "log(y) - x", ADD_OP(graph, "softmax", CLF_INPUTS(x)), x);
    COMPARE(graph, FILLS(RANGE(x, -75, 5)));
    clf_graph_release(graph);
}

static void rows_of_hundreds_of_tiles(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 150001), .storage = CLF_IMAGE);
    ADD_OP(graph, "softmax", CLF_INPUTS(x), .storage = CLF_IMAGE);
    const compare_counts counts =
        COMPARE(graph, .context = test_context(CONTEXT_ALL_LIMITS), FILLS(RANGE(x, -9, 9)));
    assert_in_range(counts.programs, 2, 4);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_shapes),
        cmocka_unit_test(masks_nans_and_large_values),
        cmocka_unit_test(tiny_weights_keep_their_precision),
        cmocka_unit_test(rows_of_hundreds_of_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
