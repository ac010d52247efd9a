/* Each op's shapes, types and refusals. */
#include "base/integer.h"
#include "ops/graph.h"
#include "support/compare.h"
#include "support/op_line.h"
#include "tensor/dtype.h"

#include <stdio.h>
#include <string.h>

/* An op, and the type and shape of its last result. */
static const char *const accepted[][2] = {
    {"map expr=1/2", "f32 []"},
    {"map [3,1]f16 [0]f16 expr=a+b", "f16 [3, 0]"},
    {"map [3]f16 [3]bf16 expr=a+b", "f32 [3]"},
    {"map [3]i32 []bf16 expr=a+b", "bf16 [3]"},
    {"map [3]i32 expr=a", "f32 [3]"},
    {"map [3] expr=a dtype=i32", "i32 [3]"},
    {"matmul [7,1,4,2] [5,3,4] trans_a=1 trans_b=1 dtype=f16", "f16 [7, 5, 2, 3]"},
    {"conv [2,6,9,9] [4,3,3,2] [4] groups=2 stride=2,1 dilation=1,3 pad=0,1,2,3",
     "f32 [2, 4, 5, 10]"},
    {"conv [0,3,9]f16 [4,3,3]f16 pad=1,0", "f16 [0, 4, 8]"},
    {"conv_transpose [1,4,5,5] [4,3,3,3] [6] groups=2 stride=2 pad=1 output_pad=1,0",
     "f32 [1, 6, 10, 9]"},
    {"conv_grad_input [1,4,3] [4,2,3] stride=2 shape=1,2,8", "f32 [1, 2, 8]"},
    {"conv_grad_weight [1,4,3] [1,2,8] stride=2 shape=4,2,3", "f32 [4, 2, 3]"},
    {"max_pool [1,1,5,7] kernel=2,3", "f32 [1, 1, 2, 2]"},
    {"max_pool [1,1,5,7] kernel=2,3 ceil=1", "f32 [1, 1, 3, 3]"},
    {"avg_pool [1,1,5] kernel=2 pad=1 ceil=1", "f32 [1, 1, 3]"},
    {"avg_pool [1,1,2] kernel=3 ceil=1", "f32 [1, 1, 1]"},
    {"avg_pool [1,1,2] kernel=1 pad=5", "f32 [1, 1, 12]"},
    {"max_pool_grad [1,1,2] [1,1,5] kernel=2", "f32 [1, 1, 5]"},
    {"im2col [2,3,4,5] kernel=2", "f32 [2, 12, 12]"},
    {"col2im [2,12,12] kernel=2 size=4,5", "f32 [2, 3, 4, 5]"},
    {"col2im [2,6,3] kernel=2 size=4", "f32 [2, 3, 4]"},
    {"reduce [2,3,4]", "f32 []"},
    {"reduce [2,3,4] axes= keep=1", "f32 [1, 1, 1]"},
    {"reduce [2,0,4] kind=mean axes=-2,0", "f32 [4]"},
    {"reduce [0,3]f16 kind=argmax axes=1", "i32 [0]"},
    {"softmax_grad [2,3] [2,3] axis=-2", "f32 [2, 3]"},
    {"layer_norm [2,3]f16 [3] [3]", "f32 [2, 3]"},
    {"group_norm_grad [2,6,5] [2,6,5] [6] groups=3", "f32 [6]"},
    {"attention [4,5,8] [1,7,8] [7,2] [3,1,1,7] causal=end", "f32 [3, 4, 5, 2]"},
    {"upsample [1,2,3,4] scale=2,3", "f32 [1, 2, 6, 12]"},
    {"upsample [1,2,3] size=2 mode=bilinear", "f32 [1, 2, 2]"},
    {"reshape [2,6]i32 shape=3,-1,2", "i32 [3, 2, 2]"},
    {"reshape [1,1] shape=", "f32 []"},
    {"reshape [0,4] shape=-1,2", "f32 [0, 2]"},
    {"transpose [2,3,4]i32 perm=-1,0,1 dtype=f16", "f16 [4, 2, 3]"},
    {"slice [9] axis=0 start=-100 stop=9223372036854775807 step=4", "f32 [3]"},
    {"slice [9] axis=0 start=-2 step=9223372036854775807", "f32 [1]"},
    {"slice [9] axis=0 start=5 stop=-6", "f32 [0]"},
    {"concat [2,1] [2,0] [2,4] axis=-1", "f32 [2, 5]"},
    {"pad [2,5] pad=1,-2,0,4 mode=reflect", "f32 [3, 7]"},
    {"gather [2,9,4]bf16 [5,6]i32 axis=1", "bf16 [2, 5, 6, 4]"},
    {"gather [9]i32 []i32", "i32 []"},
    {"scatter [9,4]f16 [2,3]i32 [2,3,4]", "f16 [9, 4]"},
    {"matmul [5,1,1,8]f16 [3,8,7]f16 [5,2]i32", "f16 [5, 2, 1, 7]"},
    {"attention [2,6,1,8] [2,3,9,8] [2,3,9,4] [2]i32", "f32 [2, 6, 1, 4]"},
    {"cumsum [3]i32", "i64 [3]"},
};

/* An op, the attribute at fault, and part of the message. */
static const char *const refused[][3] = {
    {"convolve [1]", "", "there is no op \"convolve\"; the ops are map, matmul,"},
    {"matmul [2,2]", "", "matmul: takes 2 to 3 operands, but has 1"},
    {"rms_norm [2] [2] [2]", "", "takes 1 to 2 operands, but has 3"},
    {"softmax [2]i32", "", "v1 is i32, but must be f32, f16 or bf16"},
    {"softmax [2] dtype=i32", "dtype", "dtype is i32"},
    {"softmax [2] axes=0", "axes", "there is no attribute \"axes\"; it takes axis"},
    {"softmax [2] axis=0 axis=0", "axis", "axis is given twice"},
    {"softmax [2] axis=last", "axis", "axis is \"last\", but must be one number"},
    {"softmax [2] axis=0,0", "axis", "axis has 2 numbers, but must be one number"},
    {"softmax [2] axis=1", "axis", "axis is 1, but must be a whole number from -1 to 0"},
    {"softmax [2] axis=nan", "axis", "axis is nan"},
    {"softmax []", "", "its operand has rank 0"},
    {"softmax_grad [2] [3]", "", "dy has shape [2], but must be [3]"},
    {"map [2]", "expr", "expr is required"},
    {"map expr=1", "expr", "expr is 1, but must be text"},
    {"map [2] expr=a+", "expr", "map: expr: column 3"},
    {"map [2] expr=a+b", "", "each of the 2 names in expr, but has 1"},
    {"map [1] [2] [3] expr=a+b+c", "expr",
     "b has shape [2] and c has shape [3], which do not broadcast"},
    {"map [1e9,1] [1e9] expr=a+b", "", "the limit is 2^48 elements"},
    {"matmul [2] [2,2]", "", "a has shape [2], but its rank must be 2 to 6"},
    {"matmul [2,3] [3,4] trans_b=1", "",
     "a [2, 3] has 3 columns, but b [3, 4] transposed has 4 rows"},
    {"matmul [2,2] [2,2] trans_a=2", "trans_a", "trans_a is 2, but must be true or false"},
    {"matmul [2,1,1] [3,1,1]", "", "b has the batch axes [3], which do not broadcast with [2]"},
    {"conv [1,32,8] [4,16,3]", "", "conv: w has 16 input channels, but x has 32 and groups is 1"},
    {"conv [3,8] [4,3]", "", "its rank must be 3 or 4"},
    {"conv [1,3,8] [4,3,1,1]", "", "w has shape [4, 3, 1, 1], but its rank must be 3"},
    {"conv [1,3,8] [4,3,3] [3]", "", "bias has shape [3], but must be [4]"},
    {"conv [1,3,8] [4,1,3] groups=3", "groups",
     "groups is 3, but must divide the 4 output channels"},
    {"conv [1,3,8] [4,3,3] groups=0", "groups", "groups is 0"},
    {"conv [1,3,8] [4,3,3] stride=1.5", "stride",
     "stride is 1.5, but must be a whole number from 1 to 2147483647"},
    {"conv [1,3,8] [4,3,3] stride=1,1", "stride",
     "stride has 2 numbers, but must have 1 for a tensor of rank 3"},
    {"conv [1,3,8] [4,3,3] dilation=", "dilation", "dilation has 0 numbers"},
    {"conv [1,3,8] [4,3,3] pad=0,-1", "pad", "pad has an entry that is -1"},
    {"conv [1,3,8,8] [4,3,3,3] pad=1,1,1", "pad", "must have 1, 2 or 4"},
    {"conv [1,3,8] [4,3,3] dilation=4", "",
     "the kernel spans a width of 9, but must fit in the padded input's 8"},
    {"conv [1,3,8] [4,3,0]", "", "w has a width of 0"},
    {"conv [1,1,8] [1,1,1e14] dilation=2e9", "dilation", "past the limit of 2^48"},
    {"conv_transpose [1,3,8] [4,3,3]", "", "w has 4 input channels, but x has 3"},
    {"conv_transpose [1,3,8] [3,3,3] stride=2 output_pad=2", "output_pad",
     "output_pad is 2, but must be under"},
    {"conv_transpose [1,3,2] [3,3,3] pad=2", "pad", "pad takes 4 from a size of 4"},
    {"conv_transpose [1,3,0] [3,3,3]", "", "spatial sizes must be at least 1"},
    {"conv_transpose [1,1,1e14] [1,1,1] stride=2e9", "stride", "past the limit"},
    {"conv_transpose [1,0,1] [0,1e14,1] groups=2e9", "groups", "past the limit"},
    {"conv_grad_input [1,4,3] [4,2,3] shape=1,2,8", "",
     "dy has shape [1, 4, 3], but must be [1, 4, 6]"},
    {"conv_grad_input [1,4,3] [4,2,3] shape=1,1e14,1e14", "shape", "too large"},
    {"conv_grad_weight [1,4,3] [1,2,8] shape=4,2", "shape", "must have the operands' rank, 3"},
    {"max_pool [1,1,4]", "kernel", "kernel is required"},
    {"max_pool [1,1,4] kernel=5", "kernel", "spans a width of 5"},
    {"max_pool [1,1,4,4] kernel=2e9 pad=2e9", "kernel", "the limit is 2^48"},
    {"avg_pool [1,1,4] kernel=2 dilation=2", "dilation", "there is no attribute"},
    {"avg_pool_grad [1,1,3] [1,1,4] kernel=2", "", "dy has shape [1, 1, 3], but must be [1, 1, 2]"},
    {"im2col [1,1,1,1] kernel=1 pad=2e9", "", "past the limit"},
    {"col2im [1,5,3] kernel=2 size=4", "kernel", "must divide the 5 rows"},
    {"col2im [1,4,3] kernel=2 size=5", "size", "takes 4 positions, but x has 3"},
    {"col2im [1,4,3] kernel=2 size=1,1,1", "size", "must have 1 or 2"},
    {"reduce [2] kind=prod", "kind",
     "kind is \"prod\", but must be one of sum, mean, max, min, argmax"},
    {"reduce [2,2] axes=1,-1", "axes", "names axis 1 twice"},
    {"reduce [] axes=0", "axes", "the operand has rank 0"},
    {"reduce [2,2] kind=argmax", "axes", "argmax takes exactly one"},
    {"reduce [3e9] kind=argmax", "axes", "argmax gives i32"},
    {"reduce [2,0] kind=max", "axes", "max needs at least one element"},
    {"layer_norm [2,3] [3] [2]", "", "beta has shape [2], but must be [3]"},
    {"layer_norm [2,3] eps=-1", "eps", "eps is -1"},
    {"layer_norm_grad [3] [2,3] [3]", "", "dy has shape [3], but must be [2, 3]"},
    {"group_norm [2,6] groups=4", "groups", "must divide the 6 channels"},
    {"attention [5,8] [7,4] [7,2]", "", "k has depth 4, but q has 8"},
    {"attention [5,8] [7,8] [6,2]", "", "v has length 6, but k has 7"},
    {"attention [5,8] [7,8] [7,2] [7,5]", "", "must broadcast to [..., 5, 7]"},
    {"attention [5,8] [7,8] [7,2] causal=start", "causal", "must be true, false or \"end\""},
    {"attention [5,8] [7,8] [7,2] scale=inf", "scale", "scale is inf"},
    {"upsample [1,1,2]", "scale", "has neither"},
    {"upsample [1,1,2] scale=2 size=4", "scale", "has both"},
    {"upsample [1,1,2] scale=2e9", "", "at most 2147483647"},
    {"upsample [1,1,0] size=2", "size", "at least 1"},
    {"upsample [1,1,2] scale=2 align_corners=1", "align_corners", "only mode bilinear"},
    {"reshape [6] shape=4,-1", "shape", "shape is [4, -1], but must hold the 6 elements"},
    {"reshape [6] shape=-1,-1", "shape", "only one size may be -1"},
    {"reshape [0] shape=0,-1", "shape", "beside a 0"},
    {"reshape [0] shape=4294967296,4294967296", "shape", "must hold the 0 elements"},
    {"reshape [1] shape=1,1,1,1,1,1,1", "shape", "the largest rank is 6"},
    {"transpose [2,3] perm=1", "perm", "must name all 2"},
    {"slice [4] axis=0 step=0", "step", "step is 0"},
    {"concat [2,3] [3,3] axis=1", "",
     "v2 has shape [3, 3], but may differ from [2, 3] only on axis 1"},
    {"concat [2e14] [2e14] axis=0", "", "too large"},
    {"pad [2,3] pad=1,1", "pad", "must have 4"},
    {"pad [3] pad=3,0 mode=reflect", "pad", "must be under the size, 3"},
    {"pad [0] pad=1,0 mode=edge", "pad", "has no edge"},
    {"pad [3] pad=-2,-2", "pad", "crops 4"},
    {"gather [3] [2]", "", "v2 is f32, but indices must be i32"},
    {"gather [1,1,1,1] [1,1,1,1]i32", "", "give rank 7"},
    {"scatter [9,4] [2]i32 [2,3]", "", "values has shape [2, 3], but must be [2, 4]"},
    {"scatter [9,4] [2,5]i32 [2,5] elements=1", "", "no longer on any other axis"},
    {"scatter [9]i32 [2]i32 [2]", "", "values is f32, but base is i32"},
    {"matmul [1,8] [8,7] [2]i32", "", "its rank must be 3"},
    {"attention [2,6,1,8] [2,4,9,8] [2,4,9,8]", "", "do not broadcast"},
    {"attention [2,1,8] [2,9,8] [2,9,8] [3]i32", "", "lengths has shape [3]"},
    {"attention [1,8] [9,8] [9,8] window=3", "window", "needs causal"},
    {"rope [4,7] [4]i32", "dims", "must be even"},
    {"rope [4,8] [3]i32", "", "must broadcast to [4]"},
    {"top_k [4] k=5", "k", "k is 5"},
    {"random [2]i32 shape=3", "", "must have one element"},
    {"recurrent [5,1,2,12] [1,12,3] [1,1,2,3] [1,12] cell=lstm", "", "must be [2, 1, 2, 3]"},
    {"recurrent [5,1,2,9] [1,9,3] [1,1,2,3] [1,9] cell=gru direction=both", "",
     "must be [2, 9, 3]"},
    {"recurrent [5,1,2,3] [1,3,3] [1,1,2,3] [1,3] [5]i32 cell=tanh", "", "lengths has shape [5]"},
    {"recurrent [1,1,1,4096] [1,4096,4096] [1,1,1,4096] [1,4096] cell=relu", "", "limit is 2048"},
    {"nms [1,9,5] [1,2,9]i32 []", "", "must be [1, 9, 4]"},
    {"nms [1,9,4] [1,2,9]i32 [] k=10", "k", "k is 10"},
};

static void results_have_the_right_types_and_shapes(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(accepted); i++) {
        clf_graph *graph = new_graph();
        char fault[32], found[300];
        clf_error error;
        if (add_op_line(graph, accepted[i][0], fault, &error) != CLF_OK)
            fail_msg("%s: %s", accepted[i][0], error.message);
        const graph_value *last = &graph->values[graph->value_count - 1];
        (void)snprintf(found, sizeof found, "%s %s", clf_dtype_name(last->dtype),
                       clf_shape_name(&last->shape).text);
        if (strcmp(found, accepted[i][1]) != 0)
            fail_msg("%s gives %s, not %s", accepted[i][0], found, accepted[i][1]);
        clf_graph_release(graph);
    }
}

static void refusals_name_the_rule_and_add_nothing(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(refused); i++) {
        clf_graph *graph = new_graph();
        char fault[32];
        ASSERT_FAILS(add_op_line(graph, refused[i][0], fault, &error), CLF_INVALID, refused[i][2]);
        assert_string_equal(fault, refused[i][1]);
        assert_int_equal(graph->node_count, 0);
        assert_int_not_equal(graph->values[graph->value_count - 1].kind, VALUE_RESULT);
        clf_graph_release(graph);
    }
}

static void flops_follow_the_definitions(void **state)
{
    (void)state;
    static const struct {
        const char *line;
        int flops;
    } cases[] = {
        {"matmul [7,4,2] [4,3] trans_a=1", 2 * 7 * 2 * 3 * 4},
        {"conv [2,6,9] [4,3,3] groups=2", 2 * (2 * 4 * 7) * (3 * 3)},
        {"conv_grad_weight [2,4,7] [2,6,9] groups=2 shape=4,3,3", 2 * (2 * 4 * 7) * (3 * 3)},
        {"attention [4,5,8] [7,8] [7,2]", 2 * 4 * 5 * 7 * (8 + 2)},
        {"max_pool [2,3,4,4] kernel=2", 2 * 3 * 4 * 4},
        {"map [5] expr=relu(a+1)", 2 * 5},
        {"reduce [5,3]", 15},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_graph *graph = new_graph();
        char fault[32];
        ASSERT_OK(add_op_line(graph, cases[i].line, fault, &error));
        assert_int_equal((int)clf_node_flops(graph, graph->nodes), cases[i].flops);
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_have_the_right_types_and_shapes),
        cmocka_unit_test(refusals_name_the_rule_and_add_nothing),
        cmocka_unit_test(flops_follow_the_definitions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
