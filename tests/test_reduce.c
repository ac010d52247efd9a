#include "support/sweep.h"

#include <math.h>

static const char *const kinds[] = {"sum", "mean", "max", "min", "argmax"};
enum { ARGMAX = 4, KINDS };

#define ADD_REDUCE(graph, x, kind, ...)    \
    ADD_OP(graph, "reduce", CLF_INPUTS(x), \
           CLF_ATTRS(CLF_TEXT("kind", kind), CLF_NUMBERS("axes", __VA_ARGS__)))

static void random_reduction(sweep_case *current)
{
    random_source *random = &current->random;
    const int kind = current->number % KINDS;
    sweep_shape(current, 1, CLF_MAX_RANK, 100000);
    const int rank = current->like.rank, chosen = (int)random_integer(random, 0, rank - 1);
    clf_attr axes = {.name = "axes"};
    for (int axis = 0; axis < rank; axis++)
        if (axis == chosen || (kind != ARGMAX && random_integer(random, 0, 1)))
            axes.numbers[axes.count++] = axis;
    /* A sum that all but cancels has no bound on its relative error. */
    const clf_value x = add_input(current->graph, &current->like);
    current->fill = (input_fill)RANGE(x, -0.5, 1);
    const clf_value y =
        ADD_OP(current->graph, "reduce", CLF_INPUTS(x), .storage = current->like.storage,
               CLF_ATTRS(CLF_TEXT("kind", kinds[kind]), axes,
                         CLF_NUMBERS("keep", (double)random_integer(random, 0, 1))));
    sweep_compare(current, y);
}

static void random_shapes(void **state)
{
    (void)state;
    sweep(1, 10, random_reduction);
}

static void empty_and_single(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value empty = ADD_INPUT(graph, CLF_SHAPE(3, 0)), single = ADD_INPUT(graph, .rank = 0);
    add_output(graph, ADD_REDUCE(graph, empty, "sum", 1));
    add_output(graph, ADD_REDUCE(graph, empty, "mean", 1));
    add_output(graph, ADD_REDUCE(graph, empty, "sum", 0));
    add_output(graph, ADD_OP(graph, "reduce", CLF_INPUTS(single)));
    COMPARE(graph, .exact = true);
    clf_graph_release(graph);
}

static void ties_nans_and_infinities(void **state)
{
    (void)state;
    enum { ROWS = 4, LENGTH = 75 };
    double data[ROWS][LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        data[0][i] = i % 7 == 5 ? -1 : -2;
        data[1][i] = -INFINITY;
        data[2][i] = i == 40 || i == 73 ? NAN : i == 3 ? INFINITY : 0.5;
        data[3][i] = i;
    }
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(ROWS, LENGTH));
    for (int kind = 2; kind < KINDS; kind++)
        add_output(graph, ADD_REDUCE(graph, x, kinds[kind], 1));
    COMPARE(graph, .context = test_context(CONTEXT_PORTABLE), .exact = true,
            FILLS(DATA(x, data[0])));
    clf_graph_release(graph);
}

/* Adding equal terms rounds the same way each time, so a running sum drifts fastest. The input is
 * one float, broadcast to more elements than 32 bits can count. */
static void long_sums_do_not_drift(void **state)
{
    (void)state;
    const float tenth = 0.1F;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *one, *many, *result;
    ASSERT_OK(
        clf_tensor_create(context, CLF_TENSOR(CLF_SHAPE(1), .storage = CLF_BUFFER), &one, &error));
    ASSERT_OK(clf_tensor_write(one, CLF_F32, &tenth, 1, &error));
    const int64_t count = ((int64_t)1 << 32) + 1000003;
    ASSERT_OK(clf_tensor_create(
        context,
        CLF_TENSOR(CLF_SHAPE(count), .memory = clf_tensor_tile(one, 0), .strides = (int64_t[]){0}),
        &many, &error));
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(count));
    const clf_value y = add_output(graph, ADD_REDUCE(graph, x, "sum", 0));
    clf_plan *plan;
    float sum = 0;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    ASSERT_OK(clf_plan_bind(plan, x, many, &error));
    ASSERT_OK(clf_plan_tensor(plan, y, &result, &error));
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    ASSERT_OK(clf_tensor_read(result, CLF_F32, &sum, 1, &error));
    assert_true(fabs(sum / ((double)tenth * (double)count) - 1) < 1e-5);
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_tensor_release(many);
    clf_tensor_release(one);
}

static void hundreds_of_tiles(void **state)
{
    (void)state;
    for (int axis = 0; axis < 2; axis++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(301, 1030), .storage = CLF_IMAGE);
        ADD_REDUCE(graph, x, axis ? "mean" : "argmax", axis);
        const compare_counts counts = COMPARE(graph, .context = test_context(CONTEXT_ALL_PORTABLE));
        assert_true(counts.launches > 10);
        assert_in_range(counts.programs, 1, 3);
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_shapes),
        cmocka_unit_test(empty_and_single),
        cmocka_unit_test(ties_nans_and_infinities),
        cmocka_unit_test(long_sums_do_not_drift),
        cmocka_unit_test(hundreds_of_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
