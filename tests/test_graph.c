#include "ops/graph.h"
#include "support/compare.h"

#include <string.h>

static clf_tensor_params describe(const clf_graph *graph, clf_value value)
{
    clf_tensor_params params = {.size = sizeof params};
    ASSERT_OK(clf_graph_describe(graph, value, &params, &error));
    return params;
}

static void results_keep_the_layout_of_a_first_operand_of_rank_4(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x =
        ADD_INPUT(graph, CLF_SHAPE(1, 2, 3, 4), .layout = CLF_NHWC, .constant = true);
    const clf_value row = ADD_INPUT(graph, CLF_SHAPE(4), .layout = CLF_NHWC);
    assert_true(describe(graph, x).constant);
    assert_int_equal(describe(graph, x).shape[3], 4);
    assert_int_equal(describe(graph, ADD_MAP(graph, "x + row", x, row)).layout, CLF_NHWC);
    assert_int_equal(describe(graph, ADD_MAP(graph, "row + x", row, x)).layout, CLF_NCHW);
    assert_int_equal(describe(graph, ADD_OP(graph, "reduce", CLF_INPUTS(x))).layout, CLF_NCHW);
    const clf_value y =
        ADD_OP(graph, "softmax", CLF_INPUTS(x), .layout = CLF_NCHW, .storage = CLF_IMAGE);
    assert_int_equal(describe(graph, y).layout, CLF_NCHW);
    assert_int_equal(describe(graph, y).storage, CLF_IMAGE);
    clf_graph_release(graph);
}

static void only_maps_read_scalars(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(4), .dtype = CLF_F16), rate = add_scalar(graph);
    clf_value y = ADD_MAP(graph, "rate * x", rate, x);
    assert_int_equal(describe(graph, y).dtype, CLF_F16);
    ASSERT_FAILS(clf_graph_op(graph, CLF_OP("reduce", CLF_INPUTS(rate)), &y, &error), CLF_INVALID,
                 "only a map");
    ASSERT_FAILS(clf_graph_output(graph, rate, &error), CLF_INVALID, "must be a tensor");
    clf_graph_release(graph);
}

static void updates_keep_shape_and_type(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(4)), next = ADD_MAP(graph, "x + 1", x);
    const clf_value fixed = ADD_INPUT(graph, CLF_SHAPE(4), .constant = true);
    const clf_value half = ADD_INPUT(graph, CLF_SHAPE(4), .dtype = CLF_F16),
                    wide = ADD_INPUT(graph, CLF_SHAPE(1, 4));
    ASSERT_FAILS(clf_graph_update(graph, fixed, next, &error), CLF_INVALID, "v3 is const");
    ASSERT_FAILS(clf_graph_update(graph, next, x, &error), CLF_INVALID, "the result of an op");
    ASSERT_FAILS(clf_graph_update(graph, half, next, &error), CLF_INVALID,
                 "v4 is f16 [4] and v2 is f32 [4]");
    ASSERT_FAILS(clf_graph_update(graph, wide, next, &error), CLF_INVALID, "keeps shape and type");
    ASSERT_OK(clf_graph_update(graph, x, next, &error));
    ASSERT_FAILS(clf_graph_update(graph, x, fixed, &error), CLF_INVALID, "already updated by v2");
    assert_int_equal(graph->values[x].update, next);
    clf_graph_release(graph);
}

#define ASSERT_INVALID(call, message) ASSERT_FAILS(call, CLF_INVALID, message)

static void bad_values_are_refused(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    clf_value x = ADD_INPUT(graph, CLF_SHAPE(4));
    ASSERT_INVALID(clf_graph_create(NULL, &error), "NULL");
    ASSERT_INVALID(clf_graph_input(NULL, "x", CLF_TENSOR(.rank = 0), &x, &error), "graph is NULL");
    ASSERT_INVALID(clf_graph_input(graph, "x", NULL, &x, &error), "clf_tensor_params is NULL");
    ASSERT_INVALID(clf_graph_scalar(graph, "x", NULL, &error), "new value is NULL");
    ASSERT_INVALID(clf_graph_input(graph, "x", CLF_TENSOR(.rank = 99), &x, &error), "rank is 99");
    ASSERT_INVALID(clf_graph_input(graph, "x", CLF_TENSOR(CLF_SHAPE(-1)), &x, &error), "negative");
    ASSERT_INVALID(clf_graph_input(graph, "x", CLF_TENSOR(.dtype = 99), &x, &error), "dtype is 99");
    ASSERT_INVALID(clf_graph_input(graph, "x", CLF_TENSOR(.layout = 3), &x, &error), "layout is 3");
    ASSERT_INVALID(clf_graph_output(graph, 2, &error),
                   "the output is value 2, but the graph has 1");
    ASSERT_INVALID(clf_graph_update(NULL, x, x, &error), "graph is NULL");
    ASSERT_INVALID(clf_graph_describe(graph, x, NULL, &error), "NULL");
    assert_int_equal(clf_graph_output(graph, 0, NULL), CLF_INVALID);
    assert_int_equal(graph->value_count, 2);
    clf_graph_release(graph);
    clf_graph_release(NULL);
}

static void bad_op_params_are_refused(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(4));
    const struct {
        const clf_op_params *params;
        const char *message;
    } cases[] = {
        {NULL, "clf_op_params is NULL"},
        {&(clf_op_params){0}, "clf_op_params.size is 0"},
        {CLF_OP(NULL), "name is NULL"},
        {CLF_OP("reduce", .input_count = 1), "inputs is NULL"},
        {CLF_OP("reduce", CLF_INPUTS(-3)), "an operand is value -3"},
        {CLF_OP("reduce", CLF_INPUTS(x), .attr_count = 1), "attrs is NULL"},
        {CLF_OP("reduce", CLF_INPUTS(x), CLF_ATTRS(CLF_TEXT(NULL, "a"))), "name is NULL"},
        {CLF_OP("reduce", CLF_INPUTS(x), CLF_ATTRS(CLF_TEXT("kind", NULL))), "must be text"},
        {CLF_OP("reduce", CLF_INPUTS(x), CLF_ATTRS({.name = "axes", .count = 13})),
         "the limit is 12"},
        {CLF_OP("reduce", CLF_INPUTS(x), .storage = 3), "storage is 3"},
    };
    clf_value y = 0;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ASSERT_INVALID(clf_graph_op(graph, cases[i].params, &y, &error), cases[i].message);
    ASSERT_INVALID(clf_graph_op(NULL, CLF_OP("reduce"), &y, &error), "graph is NULL");
    ASSERT_INVALID(clf_graph_op(graph, CLF_OP("reduce"), NULL, &error), "results is NULL");
    assert_int_equal(ADD_OP(graph, "reduce", CLF_INPUTS(x)), x + 1);
    clf_graph_release(graph);
}

static void a_copy_outlives_its_source_and_can_grow(void **state)
{
    (void)state;
    enum { OPS = 10000 };
    clf_graph *graph = new_graph(), *copy = NULL;
    char words[] = "x + x";
    clf_value last = ADD_INPUT(graph, CLF_SHAPE(4));
    for (int i = 0; i < OPS; i++)
        last = ADD_OP(graph, "map", CLF_INPUTS(last), CLF_ATTRS(CLF_TEXT("expr", words)),
                      .names = {words});
    memset(words, 0, sizeof words);
    add_output(graph, last);
    ASSERT_OK(clf_graph_copy(graph, &copy, &error));
    clf_graph_release(graph);
    assert_int_equal(ADD_MAP(copy, "-x", last), OPS + 2);
    const graph_node *node = &copy->nodes[copy->values[last].producer];
    assert_true(copy->values[last].is_output);
    assert_int_equal(node->inputs[0], last - 1);
    assert_string_equal(copy->values[last].name, "x + x");
    assert_string_equal(node->attrs[0].text, "x + x");
    assert_string_equal(node->settings.formula.names[0], "x");
    clf_graph_release(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_keep_the_layout_of_a_first_operand_of_rank_4),
        cmocka_unit_test(only_maps_read_scalars),
        cmocka_unit_test(updates_keep_shape_and_type),
        cmocka_unit_test(bad_values_are_refused),
        cmocka_unit_test(bad_op_params_are_refused),
        cmocka_unit_test(a_copy_outlives_its_source_and_can_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
