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

static void a_dense_block_is_only_its_convs(void **state)
{
    (void)state;
    enum { LAYERS = 4 };
    clf_graph *graph = new_graph();
    clf_value features[LAYERS + 1] = {convolved(graph, ADD_INPUT(graph, CLF_SHAPE(1, 4, 5, 6)), 8)};
    for (size_t i = 1; i <= LAYERS; i++)
        features[i] = convolved(graph, ADD_MAP(graph, "relu(x)", joined(graph, features, i, 1)), 4);
    add_output(graph, features[LAYERS]);
    check_and_release(graph, 0);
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

static void an_output_and_parts_of_any_width_are_written_in_place(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 8, 5, 6));
    const clf_value parts[] = {convolved(graph, x, 3), convolved(graph, x, 10)};
    const clf_value odd = joined(graph, parts, 2, 1);
    const clf_value ends[] = {convolved(graph, odd, 5), convolved(graph, odd, 2)};
    add_output(graph, ADD_OP(graph, "concat", .inputs = ends, .input_count = 2, .layout = CLF_NHWC,
                             CLF_ATTRS(CLF_NUMBERS("axis", 1))));
    check_and_release(graph, 0);
}

static void what_an_output_only_reshapes_is_written_in_place(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value scores =
        ADD_OP(graph, "softmax", CLF_INPUTS(ADD_INPUT(graph, CLF_SHAPE(6, 5, 8))));
    add_output(graph, ADD_OP(graph, "reshape", CLF_INPUTS(scores),
                             CLF_ATTRS(CLF_NUMBERS("shape", 2, 3, 5, 8))));
    add_output(graph,
               ADD_OP(graph, "reduce", CLF_INPUTS(scores), CLF_ATTRS(CLF_NUMBERS("axes", 0))));
    assert_int_equal(launches_of(graph, options_of_cpu(), "reshape"), 0);
    COMPARE(graph, .twice = true);
    COMPARE(graph, .views = true);
    clf_graph_release(graph);
}

static void interleaved_operands_take_turns(void **state)
{
    (void)state;
    for (size_t turn = 0; turn < 8; turn++) {
        clf_graph *graph = new_graph();
        const size_t count = 2 + turn % 3;
        clf_value parts[4];
        for (size_t i = 0; i < count; i++)
            parts[i] = ADD_INPUT(graph, CLF_SHAPE(2, 5 + (int64_t)turn, 3, 7),
                                 .dtype = turn == 6  ? CLF_I32
                                          : turn % 2 ? CLF_F16
                                                     : CLF_F32,
                                 .layout = turn < 4 && !i ? CLF_NHWC : CLF_NCHW);
        ADD_OP(
            graph, "concat", .inputs = parts, .input_count = count,
            CLF_ATTRS(CLF_NUMBERS("axis", turn % 4 == 1 ? -1 : 1), CLF_NUMBERS("interleaved", 1)));
        const size_t launches = COMPARE(graph, .exact = true, .changing = turn == 3).launches;
        assert_int_equal(launches, turn % 3 != 1 && (turn < 4 || turn == 5) ? 1 : count);
        clf_graph_release(graph);
    }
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
        cmocka_unit_test(a_dense_block_is_only_its_convs),
        cmocka_unit_test(only_what_lies_elsewhere_is_copied),
        cmocka_unit_test(an_output_and_parts_of_any_width_are_written_in_place),
        cmocka_unit_test(what_an_output_only_reshapes_is_written_in_place),
        cmocka_unit_test(interleaved_operands_take_turns),
        cmocka_unit_test(random_concats_give_the_right_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
