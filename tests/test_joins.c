/* The operands of a concat are written side by side, and then cost no copy. */
#include "base/integer.h"
#include "support/compare.h"
#include "support/planning.h"

#include <string.h>

static clf_value joined(clf_graph *graph, const clf_value *parts, size_t count, int axis)
{
    return ADD_OP(graph, "concat", .inputs = parts, .input_count = count,
                  CLF_ATTRS(CLF_NUMBERS("axis", axis)));
}

static clf_value convolved(clf_graph *graph, clf_value x, int64_t filters)
{
    clf_tensor_params in = {.size = sizeof in};
    ASSERT_OK(clf_graph_describe(graph, x, &in, &error));
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(filters, in.shape[1], 1, 1), .constant = true);
    return ADD_OP(graph, "conv", CLF_INPUTS(x, w));
}

static int launches_of(clf_graph *graph, plan_options options, const char *op)
{
    schedule planned = plan_for(graph, &options);
    int count = 0;
    for (const launch_group *group = planned.groups; group < planned.groups + planned.group_count;
         group++)
        if (group->node_count && strcmp(clf_op_name(graph->nodes[*group->nodes].op), op) == 0)
            count += group->launch_count;
    clf_arena_free(&planned.pool);
    return count;
}

static void check_and_release(clf_graph *graph, int copies)
{
    assert_int_equal(launches_of(graph, options_of_cpu(), "concat"), copies);
    assert_int_equal(launches_of(graph, options_of_h100(), "concat"), copies);
    COMPARE(graph, .twice = true);
    clf_graph_release(graph);
}

static void nested_concats_of_results_launch_nothing(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 8, 5, 6));
    const clf_value a = convolved(graph, x, 8),
                    b = ADD_MAP(graph, "relu(x)", convolved(graph, a, 4));
    const clf_value inner = joined(graph, (clf_value[]){b, a}, 2, 1);
    const clf_value outer = joined(graph, (clf_value[]){convolved(graph, inner, 8), inner}, 2, 1);
    add_output(graph, convolved(graph, outer, 3));
    check_and_release(graph, 0);
}

static void each_layer_of_a_dense_block_maps_all_before_it_in_one_launch(void **state)
{
    (void)state;
    enum { LAYERS = 4 };
    clf_graph *graph = new_graph();
    clf_value features[LAYERS + 1] = {convolved(graph, ADD_INPUT(graph, CLF_SHAPE(1, 4, 5, 6)), 8)};
    for (size_t i = 1; i <= LAYERS; i++)
        features[i] = convolved(graph, ADD_MAP(graph, "relu(x)", joined(graph, features, i, 1)), 4);
    add_output(graph, features[LAYERS]);
    check_and_release(graph, LAYERS);
}

static void only_what_lies_elsewhere_is_copied(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 8, 5, 6)), a = convolved(graph, x, 8);
    const clf_value parts[] = {a, x, a, convolved(graph, x, 4)};
    add_output(graph, convolved(graph, joined(graph, parts, 4, 1), 3));
    check_and_release(graph, 2);
}

static void random_concats_give_the_right_values(void **state)
{
    (void)state;
    enum { GRAPHS = 8, VALUES = 7 };
    random_source source = random_start(0);
    for (int round = 0; round < GRAPHS; round++) {
        clf_graph *graph = new_graph();
        clf_value values[VALUES] = {ADD_INPUT(graph, CLF_SHAPE(2, 4, 3, 4))};
        for (int i = 1; i < VALUES; i++) {
            clf_value parts[3];
            for (int j = 0; j < COUNT_OF(parts); j++)
                parts[j] = values[random_integer(&source, max64(i - 3, 0), i - 1)];
            const int64_t kind = i < 2 ? 0 : random_integer(&source, 0, 4);
            values[i] = kind == 0   ? convolved(graph, *parts, 2 * random_integer(&source, 1, 4))
                        : kind == 1 ? ADD_MAP(graph, "x * 0.5 + 1", *parts)
                                    : joined(graph, parts, 2 + (kind == 2), 1);
            if (i == VALUES - 1 || random_integer(&source, 0, 5) == 0)
                add_output(graph, values[i]);
        }
        COMPARE(graph, .views = round % 2, .changing = round % 4 == 2,
                .context = test_context(round % 3 ? CONTEXT_DEFAULT : CONTEXT_PORTABLE));
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_concats_of_results_launch_nothing),
        cmocka_unit_test(each_layer_of_a_dense_block_maps_all_before_it_in_one_launch),
        cmocka_unit_test(only_what_lies_elsewhere_is_copied),
        cmocka_unit_test(random_concats_give_the_right_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
