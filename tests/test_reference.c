#include "base/integer.h"
#include "reference/reference.h"
#include "support/compare.h"
#include "support/op_line.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_VALUES = 12 };

/* An op, the elements of its operands, and those of its results. Bars part the tensors. */
static const char *const cases[][3] = {
    {"map [2,1] [2] expr=10*a+b", "1 2 | 3 4", "13 14 23 24"},
    {"map [2] expr=a dtype=f16", "2049 2051", "2048 2052"},
    {"map [3] expr=a dtype=i32", "2.5 -1.75 nan", "2 -2 0"},
    {"matmul [2,2] [2,2]", "1 2 3 4 | 5 6 7 8", "19 22 43 50"},
    {"matmul [2,2] [2,2] trans_a=1 trans_b=1", "1 2 3 4 | 5 6 7 8", "23 31 34 46"},
    {"matmul [2,1,2] [2,1]", "1 2 3 4 | 1 10", "21 43"},
    {"matmul [1,9] [9,1]", "1e8 1 1 1 1 1 1 1 -1e8 | 1 1 1 1 1 1 1 1 1", "7"},
    {"matmul [1,0] [0,2]", "|", "0 0"},
    {"conv [1,1,5] [1,1,2] [1] stride=2 dilation=2 pad=1,2", "1 2 3 4 5 | 1 10 | 100",
     "120 142 104"},
    {"conv [1,1,2,3] [1,1,2,2]", "1 2 3 4 5 6 | 1 10 100 1000", "5421 6532"},
    {"conv [1,4,1] [2,2,1] groups=2", "1 2 3 4 | 1 10 100 1000", "21 4300"},
    {"conv [1,1,1] [1,1,3] pad=1", "2 | inf 3 5", "nan"},
    {"conv_transpose [1,1,2] [1,2,2] stride=2 pad=1,0 output_pad=1", "1 2 | 1 10 3 30",
     "10 2 20 0 30 6 60 0"},
    {"conv_grad_input [1,2,2] [2,1,2] shape=1,1,3", "1 2 3 4 | 1 10 100 1000", "301 3412 4020"},
    {"conv_grad_weight [1,1,2] [1,2,3] shape=1,2,2", "1 10 | 1 2 3 4 5 6", "21 32 54 65"},
    {"max_pool [1,1,5] kernel=2 ceil=1", "-1 -2 nan 4 -5", "-1 nan -5"},
    {"max_pool [1,1,2,2] kernel=2,1 pad=0,1", "1 5 3 2", "-inf 3 5 -inf"},
    {"max_pool [1,1,4] kernel=2 stride=1 dilation=2", "1 9 3 2", "3 9"},
    {"avg_pool [1,1,4] kernel=3 stride=2 pad=1 ceil=1", "3 6 9 12", "3 9 6"},
    {"avg_pool [1,1,2] kernel=2 pad=3,1 count_pad=0", "4 6", "0 4 6"},
    {"max_pool_grad [1,1,3] [1,1,6] kernel=2", "1 2 3 | 5 5 nan nan -inf -inf", "1 0 0 2 3 0"},
    {"max_pool_grad [1,1,2] [1,1,3] kernel=2 stride=1", "1 2 | 0 9 0", "0 3 0"},
    {"avg_pool_grad [1,1,2] [1,1,3] kernel=2 stride=1", "2 4 | 0 0 0", "1 3 2"},
    {"im2col [1,1,2,2] kernel=2 pad=0,1,0,0", "1 2 3 4", "0 1 1 2 0 3 3 4"},
    {"col2im [1,2,2] kernel=2 size=3", "1 2 10 20", "1 12 20"},
    {"reduce [2,2,2] axes=0,2", "1 2 3 4 5 6 7 8", "14 22"},
    {"reduce [2,2] kind=mean axes=0 keep=1", "1 2 3 5", "2 3.5"},
    {"reduce [2,2] kind=max axes=1", "-3 -2 nan 1", "-2 nan"},
    {"reduce [2,2] kind=min axes=1", "3 2 1 nan", "2 nan"},
    {"reduce [3,3] kind=argmax axes=1", "1 7 7 inf nan nan -inf -inf -inf", "1 1 0"},
    {"reduce [0]", "", "0"},
    {"reduce [0] kind=mean", "", "nan"},
    {"softmax [2,4] axis=0", "1000 -inf -inf nan 1001 0 -inf -inf",
     "0.26894142 0 0 nan 0.73105858 1 0 nan"},
    {"log_softmax [3]", "5 5 -inf", "-0.69314718 -0.69314718 -inf"},
    {"softmax_grad [2] [2]", "1 5 | 0.25 0.75", "-0.75 0.75"},
    {"layer_norm [2] [2] [2] eps=3", "9999 10001 | 2 4 | 10 20", "9 22"},
    {"rms_norm [2] eps=0", "1 7", "0.2 1.4"},
    {"group_norm [1,2,2] [2] groups=2 eps=0", "1 3 9 5 | 2 3", "-2 2 3 -3"},
    {"layer_norm_grad [2] [2] [2] eps=3", "4 0 | 1 3 | 2 1", "1.5 -1.5 | -2 0 | 4 0"},
    {"group_norm_grad [1,1,2] [1,1,2] [1] groups=1 eps=3", "4 0 | 1 3 | 2", "1.5 -1.5 | -2 | 4"},
    {"layer_norm_grad [0,2] [0,2] [2]", "| | 1 1", "| 0 0 | 0 0"},
    {"attention [1,4] [2,4] [2,1]", "1 1 0 0 | 1 1 1 1 0 0 0 0 | 1 0", "0.73105858"},
    {"attention [3,1] [2,1] [2,1] causal=1", "0 0 0 | 1 1 | 2 4", "2 3 3"},
    {"attention [3,1] [2,1] [2,1] causal=end", "0 0 0 | 1 1 | 2 4", "0 2 3"},
    {"attention [2,1] [2,1] [2,1] [2,2]", "0 0 | 1 1 | 2 4 | -inf 0 -inf -inf", "4 0"},
    {"upsample [1,1,3] size=5", "1 2 3", "1 1 2 2 3"},
    {"upsample [1,1,2] scale=2 mode=bilinear", "0 4", "0 1 3 4"},
    {"upsample [1,1,2,2] size=3 mode=bilinear align_corners=1", "0 2 4 6", "0 1 2 2 3 4 4 5 6"},
    {"reshape [2]i32 shape=1,2", "16777217 -5", "16777217 -5"},
    {"transpose [2,1,3] perm=2,0,1", "1 2 3 4 5 6", "1 4 2 5 3 6"},
    {"slice [2,4] axis=1 start=-3 step=2", "1 2 3 4 5 6 7 8", "2 4 6 8"},
    {"concat [2,1] [2,0] [2,2] axis=1", "1 2 | | 3 4 5 6", "1 3 4 2 5 6"},
    {"pad [3] pad=1,-1 value=-inf", "1 2 3", "-inf 1 2"},
    {"pad [3] pad=2,1 mode=reflect", "1 2 3", "3 2 1 2 3 2"},
    {"pad [3] pad=2,1 mode=edge", "1 2 3", "1 1 1 2 3 3"},
    {"gather [2,2] [4]i32 axis=1", "1 2 3 4 | 1 -2 2 -3", "2 1 nan nan 4 3 nan nan"},
    {"gather [1]i32 [2]i32", "7 | 0 1", "7 0"},
};

/* Reads one tensor's numbers, and the bar after them. */
static host_tensor read_tensor(const graph_value *value, const char **at)
{
    host_tensor tensor;
    ASSERT_OK(clf_host_create(&value->shape, value->dtype, &tensor, &error));
    for (int64_t i = 0; i < clf_shape_count(&value->shape); i++) {
        char *end = NULL;
        clf_host_set(&tensor, i, strtod(*at, &end));
        assert_ptr_not_equal(end, *at);
        *at = end;
    }
    *at += **at == ' ';
    assert_true(**at == '|' || **at == '\0');
    *at += **at == '|';
    return tensor;
}

static void release_all(clf_graph *graph, host_tensor *values)
{
    for (clf_value value = 1; value < graph->value_count; value++)
        clf_host_free(&values[value]);
    clf_graph_release(graph);
}

/* Samples every element, last first, from the inputs alone. */
static void assert_samples_agree(const clf_graph *graph, const host_tensor *values, clf_value value)
{
    host_tensor inputs[MOST_VALUES] = {0};
    for (clf_value i = 1; i < graph->value_count; i++)
        if (graph->values[i].kind != VALUE_RESULT)
            inputs[i] = values[i];
    int64_t indices[64] = {0};
    exact_number samples[64];
    const int64_t count = clf_shape_count(&values[value].shape);
    assert_true(count <= COUNT_OF(indices));
    for (int64_t i = 0; i < count; i++)
        indices[i] = count - 1 - i;
    ASSERT_OK(clf_reference_samples(graph, inputs, value, indices, (size_t)count, (float_leeway){0},
                                    samples, &error));
    difference found = {0};
    for (int64_t i = 0; i < count; i++)
        clf_difference_add(&found, i, samples[i], host_read(&values[value], indices[i]));
    assert_true(found.max_abs == 0);
    assert_null(inputs[value].data);
}

static void ops_give_worked_values(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_graph *graph = new_graph();
        char fault[32];
        ASSERT_OK(add_op_line(graph, cases[i][0], fault, &error));
        host_tensor values[MOST_VALUES] = {0};
        const char *operands = cases[i][1], *results = cases[i][2];
        clf_value value = 1;
        for (; graph->values[value].kind != VALUE_RESULT; value++)
            values[value] = read_tensor(&graph->values[value], &operands);
        ASSERT_OK(clf_reference_node(graph, graph->nodes, values, &error));
        for (; value < graph->value_count; value++) {
            host_tensor want = read_tensor(&graph->values[value], &results);
            const difference found = clf_difference_of(&values[value], &want);
            if (found.max_abs > 1e-7)
                fail_msg("%s: element %d is %.9g, not %.9g", cases[i][0], (int)found.worst,
                         found.worst_got.real, found.worst_want.real);
            assert_samples_agree(graph, values, value);
            clf_host_free(&want);
        }
        release_all(graph, values);
    }
}

static void a_graph_keeps_only_outputs_and_updates(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 2)), rate = add_scalar(graph);
    const clf_value twice = ADD_MAP(graph, "rate * x", rate, x);
    const clf_value square = ADD_OP(graph, "matmul", CLF_INPUTS(twice, twice));
    const clf_value sums =
        ADD_OP(graph, "reduce", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("axes", 0)));
    const clf_value shifted = ADD_MAP(graph, "square - sums", square, sums);
    const clf_value y = add_output(graph, ADD_MAP(graph, "shifted + twice", shifted, twice));
    const clf_value next = ADD_MAP(graph, "-x", x);
    ASSERT_OK(clf_graph_update(graph, x, next, &error));

    host_tensor values[MOST_VALUES] = {0};
    const char *numbers = "1 2 3 4 | 2 | 26 38 62 90";
    values[x] = read_tensor(&graph->values[x], &numbers);
    ASSERT_FAILS(clf_reference_graph(graph, values, &error), CLF_INVALID, "needs v2");
    values[rate] = read_tensor(&graph->values[rate], &numbers);
    host_tensor want = read_tensor(&graph->values[y], &numbers);
    ASSERT_OK(clf_reference_graph(graph, values, &error));
    assert_memory_equal(values[y].data, want.data, 4 * sizeof(float));
    assert_true(host_get(&values[next], 3) == -4);
    assert_true(values[x].data && !values[twice].data && !values[square].data);
    assert_samples_agree(graph, values, y);
    ASSERT_FAILS(clf_reference_samples(graph, values, y, &(int64_t){4}, 1, (float_leeway){0},
                                       &(exact_number){0}, &error),
                 CLF_INVALID, "sample 4 is outside");
    clf_host_free(&want);
    release_all(graph, values);
}

/* The whole result would take 64 TiB. */
static void samples_need_no_room_for_the_result(void **state)
{
    (void)state;
    enum { SIZE = 1 << 22 };
    clf_graph *graph = new_graph();
    const clf_value a = ADD_INPUT(graph, CLF_SHAPE(SIZE, 1));
    const clf_value product =
        ADD_OP(graph, "matmul", CLF_INPUTS(a, a), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
    const clf_value y = ADD_MAP(graph, "relu(y)", ADD_MAP(graph, "product + a", product, a));
    host_tensor values[MOST_VALUES] = {0};
    ASSERT_OK(clf_host_create(&graph->values[a].shape, CLF_F32, &values[a], &error));
    clf_host_set(&values[a], SIZE - 1, 3);
    clf_host_set(&values[a], 5, 7);
    exact_number sample = {0};
    ASSERT_OK(clf_reference_samples(graph, values, y, &(int64_t){(SIZE - 1LL) * SIZE + 5}, 1,
                                    (float_leeway){0}, &sample, &error));
    assert_true(sample.real == 24);
    release_all(graph, values);
}

static difference pair_difference(double got0, double want0, double got1, double want1)
{
    difference found = {0};
    clf_difference_add(&found, 0, real_number(got0), real_number(want0));
    clf_difference_add(&found, 1, real_number(got1), real_number(want1));
    return found;
}

static void differences_follow_the_rules_of_checking(void **state)
{
    (void)state;
    difference found = pair_difference(4, 4, 2, 3);
    assert_true(clf_difference_nmse(&found) == 0.04);
    assert_true(found.worst == 1 && found.worst_got.real == 2 && found.worst_want.real == 3);
    assert_true(clf_difference_within(&found, (tolerance){0.04, 1}));
    assert_false(clf_difference_within(&found, (tolerance){0.039, INFINITY}));
    assert_false(clf_difference_within(&found, (tolerance){INFINITY, 0.9}));
    found = pair_difference(NAN, NAN, -INFINITY, -INFINITY);
    assert_true(clf_difference_within(&found, (tolerance){0, 0}));
    found = pair_difference(1e-30, 0, 0, 0);
    assert_false(clf_difference_within(&found, (tolerance){1e30, INFINITY}));
    static const double misplaced[][2] = {
        {NAN, 1}, {1, NAN}, {INFINITY, -INFINITY}, {NAN, INFINITY}};
    for (int i = 0; i < COUNT_OF(misplaced); i++) {
        found = pair_difference(1, 1, misplaced[i][0], misplaced[i][1]);
        assert_false(clf_difference_within(&found, (tolerance){INFINITY, INFINITY}));
        assert_int_equal(found.worst, 1);
    }
}

static void default_limits_follow_the_coarsest_type(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    ADD_INPUT(graph, .dtype = CLF_I32);
    assert_true(clf_default_tolerance(graph, CLF_MATH_EXACT, CLF_F32).nmse == 1e-10);
    assert_true(clf_default_tolerance(graph, CLF_MATH_TF32, CLF_F32).nmse == 1e-5);
    ADD_INPUT(graph, .dtype = CLF_F16);
    assert_true(clf_default_tolerance(graph, CLF_MATH_AUTO, CLF_F32).nmse == 1e-5);
    ADD_INPUT(graph, .dtype = CLF_BF16);
    assert_true(clf_default_tolerance(graph, CLF_MATH_TF32, CLF_F16).nmse == 5e-4);
    assert_true(clf_default_tolerance(graph, CLF_MATH_TF32, CLF_I32).max_abs == 0);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ops_give_worked_values),
        cmocka_unit_test(a_graph_keeps_only_outputs_and_updates),
        cmocka_unit_test(samples_need_no_room_for_the_result),
        cmocka_unit_test(differences_follow_the_rules_of_checking),
        cmocka_unit_test(default_limits_follow_the_coarsest_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
