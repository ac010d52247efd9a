/* The CPU's product by panels, and its attention, at both widths of vector. */
#include "base/integer.h"
#include "runtime/context.h"
#include "support/planning.h"

typedef struct conv_case {
    int64_t channels, filters, side, taps, stride, dilation, groups;
    clf_dtype weights;
    clf_layout layout;
} conv_case;

static const conv_case cases[] = {{3, 40, 19, 7, 2, 1, 1, CLF_F32, CLF_NCHW},
                                  {24, 530, 15, 1, 1, 1, 1, CLF_F32, CLF_NHWC},
                                  {34, 48, 9, 3, 1, 2, 2, CLF_F16, CLF_NHWC},
                                  {600, 33, 2, 3, 1, 1, 1, CLF_F32, CLF_NHWC}};

static clf_value add_conv(clf_graph *graph, clf_value x, const conv_case *of)
{
    const clf_value w =
        ADD_INPUT(graph, CLF_SHAPE(of->filters, of->channels / of->groups, of->taps, of->taps),
                  .dtype = of->weights, .constant = true);
    const int64_t pad = of->taps / 2 * of->dilation;
    return ADD_OP(graph, "conv", CLF_INPUTS(x, w), .layout = CLF_NHWC, .dtype = CLF_F32,
                  CLF_ATTRS(CLF_NUMBERS("pad", (double)pad),
                            CLF_NUMBERS("stride", (double)of->stride),
                            CLF_NUMBERS("dilation", (double)of->dilation),
                            CLF_NUMBERS("groups", (double)of->groups)));
}

static clf_graph *conv_of(const conv_case *of)
{
    clf_graph *graph = new_graph();
    add_conv(
        graph,
        ADD_INPUT(graph, CLF_SHAPE(2, of->channels, of->side, of->side + 2), .layout = of->layout),
        of);
    return graph;
}

/* Checks that a CPU runs it by that kernel, and rightly. */
static void assert_right_by(const char *label, clf_graph *graph, int vector_width)
{
    const plan_options options = options_of_cpu();
    schedule planned = plan_for(graph, &options);
    assert_int_equal(count_labelled(&planned, label), 1);
    clf_arena_free(&planned.pool);
    test_context(CONTEXT_DEFAULT); /* Keeps the driver loaded. */
    clf_context *context;
    ASSERT_OK(clf_context_create(CLF_CONTEXT(.core = CLF_CORE_CPU), &context, &error));
    context->session->limits.float_vector_width = vector_width;
    COMPARE(graph, .context = context, .twice = true);
    clf_context_release(context);
    clf_graph_release(graph);
}

static void convs_are_right(void **state)
{
    (void)state;
    for (int i = 0; i < 2 * COUNT_OF(cases); i++)
        assert_right_by("cpu panels", conv_of(&cases[i / 2]), 8 << i % 2);
}

static void a_factor_that_is_not_constant_is_copied_in_each_step(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        clf_graph *graph = new_graph();
        const clf_value a = ADD_INPUT(graph, CLF_SHAPE(3, 2, 205, 37)),
                        b = ADD_INPUT(graph, CLF_SHAPE(3, 1, 37, 37));
        const clf_value y =
            ADD_OP(graph, "matmul", CLF_INPUTS(a, b), CLF_ATTRS(CLF_NUMBERS("trans_b", i % 2)));
        ADD_MAP(graph, "relu(y) + a", y, a);
        assert_right_by("cpu panels", graph, 8 << i / 2);
    }
}

static void a_long_sum_is_taken_in_slabs(void **state)
{
    (void)state;
    static const int64_t sizes[][3] = {{17, 1001, 700}, {48, 2052, 130}, {400, 2100, 70}};
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
        const int64_t *size = sizes[i / 2];
        clf_graph *graph = new_graph();
        const clf_value a = ADD_INPUT(graph, CLF_SHAPE(size[0], size[1])),
                        b = ADD_INPUT(graph, CLF_SHAPE(size[1], size[2]), .constant = true);
        ADD_MAP(graph, "relu(y)", ADD_OP(graph, "matmul", CLF_INPUTS(a, b)));
        assert_right_by("cpu panels", graph, 8 << i % 2);
    }
}

static void convs_of_all_sizes_share_their_programs(void **state)
{
    (void)state;
    const plan_options options = options_of_cpu();
    int programs[2];
    for (int i = 0; i < 2; i++) {
        clf_graph *graph = new_graph();
        clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 64, 200, 200), .layout = CLF_NHWC);
        for (int64_t layer = 1; layer <= (i ? 5 : 1); layer++)
            x = add_conv(graph, x,
                         &(conv_case){64 * layer, 64 * (layer + 1), 0, 3, 2, 1, 1, CLF_F32, 0});
        schedule planned = plan_for(graph, &options);
        programs[i] = planned.program_count;
        clf_arena_free(&planned.pool);
        clf_graph_release(graph);
    }
    assert_int_equal(programs[1], programs[0]);
}

static void attention_is_right_past_a_block_of_each_axis(void **state)
{
    (void)state;
    for (int64_t i = 0; i < 2; i++) {
        clf_graph *graph = new_graph();
        const clf_value q = ADD_INPUT(graph, CLF_SHAPE(2, 150, 19 + 45 * i)),
                        k = ADD_INPUT(graph, CLF_SHAPE(2, 170, 19 + 45 * i)),
                        v = ADD_INPUT(graph, CLF_SHAPE(2, 170, 36 + 5 * i));
        ADD_OP(graph, "attention", CLF_INPUTS(q, k, v, ADD_INPUT(graph, CLF_SHAPE(150, 170))),
               CLF_ATTRS(CLF_TEXT("causal", "end")));
        assert_right_by("attention cpu", graph, 8 << i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convs_are_right),
        cmocka_unit_test(a_factor_that_is_not_constant_is_copied_in_each_step),
        cmocka_unit_test(a_long_sum_is_taken_in_slabs),
        cmocka_unit_test(convs_of_all_sizes_share_their_programs),
        cmocka_unit_test(attention_is_right_past_a_block_of_each_axis)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
