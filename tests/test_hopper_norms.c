/* Hopper's group norms: held between their passes, or with statistics from the conv before. Plans
 * are checked anywhere, and results where the device has the wgmma core. */
#include "backend/table.h"
#include "base/integer.h"
#include "ops/graph.h"
#include "runtime/context.h"
#include "spec/spec.h"
#include "support/planning.h"
#include "support/tensors.h"

typedef struct norm_case {
    int64_t batch, channels, height, width, groups;
    clf_dtype dtype;
    clf_layout layout;
    int weights;
} norm_case;

static clf_value add_norm(clf_graph *graph, clf_value x, const norm_case *of)
{
    clf_value inputs[3] = {x};
    for (int i = 1; i <= of->weights; i++)
        inputs[i] = ADD_INPUT(graph, CLF_SHAPE(of->channels), .dtype = of->dtype);
    return ADD_OP(graph, "group_norm", .inputs = inputs, .input_count = 1 + (size_t)of->weights,
                  CLF_ATTRS(CLF_NUMBERS("groups", (double)of->groups)));
}

static clf_value add_image(clf_graph *graph, const norm_case *of)
{
    return ADD_INPUT(graph, CLF_SHAPE(of->batch, of->channels, of->height, of->width),
                     .dtype = of->dtype, .layout = of->layout);
}

/* Its x is value 1. */
static clf_graph *lone_norm(const norm_case *of)
{
    clf_graph *graph = new_graph();
    ADD_MAP(graph, "silu(y)", add_norm(graph, add_image(graph, of), of));
    return graph;
}

enum { CONV_X = 1, CONV_W, CONV_BIAS, CONV_Y, CONV_CHANNELS = 64 };

/* `of` describes the conv's result. */
static clf_graph *conv_and_norm(const norm_case *of, bool upsampled, bool with_residual)
{
    clf_graph *graph = new_graph();
    const int64_t scale = upsampled ? 2 : 1;
    clf_value x =
        ADD_INPUT(graph, CLF_SHAPE(of->batch, CONV_CHANNELS, of->height / scale, of->width / scale),
                  .dtype = of->dtype, .layout = CLF_NHWC);
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(of->channels, CONV_CHANNELS, 3, 3),
                                  .dtype = of->dtype, .constant = true);
    const clf_value bias = ADD_INPUT(graph, CLF_SHAPE(of->channels), .dtype = of->dtype);
    const clf_value skip = with_residual ? add_image(graph, of) : 0;
    if (upsampled)
        x = ADD_OP(graph, "upsample", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("scale", 2)));
    clf_value y = ADD_OP(graph, "conv", CLF_INPUTS(x, w, bias), CLF_ATTRS(CLF_NUMBERS("pad", 1)));
    if (with_residual)
        y = ADD_MAP(graph, "y + skip", y, skip);
    ADD_MAP(graph, "silu(y)", add_norm(graph, y, of));
    return graph;
}

/* Releases the graph. */
static void assert_norm_takes(clf_graph *graph, plan_options options, int held, int all)
{
    schedule planned = plan_for(graph, &options);
    assert_int_equal(count_labelled(&planned, "group_norm held"), held);
    assert_int_equal(count_labelled(&planned, "group_norm"), all);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
}

static const norm_case held_cases[] = {
    {1, 128, 96, 96, 32, CLF_F16, CLF_NHWC, 2},  {3, 320, 17, 23, 32, CLF_BF16, CLF_NHWC, 2},
    {2, 96, 37, 41, 32, CLF_F16, CLF_NHWC, 1},   {1, 24, 150, 131, 1, CLF_F32, CLF_NHWC, 0},
    {1, 256, 70, 70, 256, CLF_F16, CLF_NHWC, 2}, {150, 64, 12, 12, 4, CLF_F16, CLF_NHWC, 2},
    {1, 12, 100, 104, 2, CLF_F16, CLF_NCHW, 2},  {5, 16, 50, 50, 4, CLF_F32, CLF_NCHW, 1},
};

static const norm_case gathered_cases[] = {
    {1, 128, 160, 160, 32, CLF_F16, CLF_NHWC, 2},
    {3, 256, 74, 90, 32, CLF_F16, CLF_NHWC, 2},
    {2, 96, 94, 126, 8, CLF_BF16, CLF_NHWC, 1},
    {1, 512, 46, 50, 1, CLF_F16, CLF_NHWC, 0},
};

static void a_norm_on_hopper_is_one_launch(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(held_cases); i++)
        assert_norm_takes(lone_norm(&held_cases[i]), options_of_h100(), 1, 1);
    plan_options ampere = options_of_h100();
    ampere.core = clf_backend_of(CLF_CORE_MMA);
    assert_norm_takes(lone_norm(held_cases), ampere, 0, 4);
}

static void a_large_conv_gathers_the_statistics(void **state)
{
    (void)state;
    const norm_case large = {1, 128, 512, 512, 32, CLF_F16, CLF_NHWC, 2};
    norm_case narrow_groups = large;
    narrow_groups.groups = 64;
    plan_options options = options_of_h100();
    for (int kind = 0; kind < 4; kind++)
        assert_norm_takes(conv_and_norm(&large, kind % 2, kind / 2), options, 0, 2);
    assert_norm_takes(conv_and_norm(&narrow_groups, false, false), options, 1, 1);
    assert_norm_takes(conv_and_norm(gathered_cases, false, false), options, 1, 1);
    options.core_forced = true;
    for (int i = 0; i < 2 * COUNT_OF(gathered_cases); i++)
        assert_norm_takes(conv_and_norm(&gathered_cases[i / 2], i % 2, false), options, 0, 2);
    options.no_fuse = true;
    assert_norm_takes(conv_and_norm(&large, false, false), options, 1, 1);
}

static void interleave_samples(boundary *boundaries)
{
    view *y = &boundaries[CONV_Y].placement.view;
    *y = clf_view_dense(&y->shape, y->dtype, (axis_order){{2, 0, 3, 1}});
}

static void interleaved_samples_leave_no_partial_sums(void **state)
{
    (void)state;
    const plan_options options = options_of_h100();
    clf_graph *graph =
        conv_and_norm(&(norm_case){2, 128, 256, 256, 32, CLF_F16, CLF_NHWC, 0}, false, false);
    add_output(graph, CONV_Y);
    add_output(graph, graph->value_count - 1);
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        schedule planned = plan_adjusted(graph, &options, interleaved ? interleave_samples : NULL);
        assert_int_equal(count_labelled(&planned, "group_norm total"), interleaved);
        clf_arena_free(&planned.pool);
    }
    clf_graph_release(graph);
}

static clf_context *hopper_or_skip(void)
{
    skip_unless_hopper();
    return open_context(CLF_CONTEXT(.core = CLF_CORE_WGMMA));
}

/* The plan takes the device to have `sms` SMs, unless that is 0. */
static void compare_held(const norm_case *cases, int count, int sms)
{
    clf_context *context = hopper_or_skip();
    if (sms)
        context->session->limits.compute_units = sms;
    for (const norm_case *of = cases; of < cases + count; of++) {
        clf_graph *graph = lone_norm(of);
        const double centre = of->dtype == CLF_F32 ? 1e4 : of->dtype == CLF_F16 ? 500 : 50;
        assert_int_equal(COMPARE(graph, .context = context, .twice = true).launches, 1);
        COMPARE(graph, .context = context, FILLS(RANGE(1, centre - 1, centre + 1)));
        COMPARE(graph, .context = context, FILLS(RANGE(1, centre + 0.567, centre + 0.567)));
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

static void held_norms_are_right(void **state)
{
    (void)state;
    compare_held(held_cases, COUNT_OF(held_cases), 0);
}

static void what_the_sms_cannot_hold_is_read_again(void **state)
{
    (void)state;
    for (int sms = 1; sms <= 9; sms += 4)
        compare_held(held_cases, 1, sms);
    compare_held(&held_cases[3], 1, 3);
    compare_held(&(norm_case){1, 4, 400, 408, 1, CLF_F16, CLF_NCHW, 2}, 1, 2);
}

static void parts_that_cannot_run_at_once_still_finish(void **state)
{
    (void)state;
    compare_held(&(norm_case){1, 128, 256, 256, 32, CLF_F16, CLF_NHWC, 2}, 1, 500);
}

/* A part that met the last step's entries would take them for this step's. */
static void each_step_has_its_own_statistics(void **state)
{
    (void)state;
    clf_context *context = hopper_or_skip();
    const clf_tensor_params *like = CLF_TENSOR(CLF_SHAPE(1, 32, 256, 256), .layout = CLF_NHWC);
    enum { COUNT = 32 * 256 * 256 };
    float *signs = test_malloc(COUNT * sizeof *signs);
    for (int i = 0; i < COUNT; i++)
        signs[i] = i % 256 < 128 ? 1 : -1;
    clf_tensor *x = make_tensor(context, like, signs), *y = make_tensor(context, like, NULL);
    for (int step = 0; step < 20; step++) {
        ASSERT_OK(
            clf_map(context, CLF_MAP(.y = x, .expr = CLF_EXPR("2 * x + 1", {"x", x, 0})), &error));
        ASSERT_OK(clf_call(context,
                           CLF_CALL("group_norm", CLF_TENSORS(x), .results = {y},
                                    CLF_ATTRS(CLF_NUMBERS("groups", 4))),
                           &error));
    }
    ASSERT_OK(clf_map(
        context, CLF_MAP(.y = y, .expr = CLF_EXPR("floor(y * 1024 + 0.5) / 1024", {"y", y, 0})),
        &error));
    ASSERT_VALUES(y, signs);
    test_free(signs);
    RELEASE(x, y);
    clf_context_release(context);
}

static void norms_from_partial_sums_are_right(void **state)
{
    (void)state;
    clf_context *context = hopper_or_skip();
    for (int i = 0; i < 2 * COUNT_OF(gathered_cases); i++) {
        const norm_case *of = &gathered_cases[i / 2];
        clf_graph *graph = conv_and_norm(of, i % 2, i % 3 == 0);
        COMPARE(graph, .context = context, .twice = true);
        /* Zero weights leave the bias exact, with the residual for a small spread. */
        COMPARE(graph, .context = context,
                FILLS(RANGE(CONV_W, 0, 0), RANGE(CONV_BIAS, 1000, 1001)));
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

/* How many launches of the Hopper core's self-checks have this in their label. */
static int count_in_self_checks(const char *label)
{
    const plan_options options = options_of_h100();
    int count = 0;
    for (const char *const *json = options.core->self_checks; *json; json++) {
        clf_spec *spec;
        ASSERT_OK(clf_spec_load(CLF_SPEC(.text = *json), &spec, &error));
        plan_options forced = options;
        forced.core_forced = true;
        schedule planned = plan_for(spec->graph, &forced);
        count += count_labelled(&planned, label);
        clf_arena_free(&planned.pool);
        clf_spec_release(spec);
    }
    return count;
}

static void the_self_checks_reach_each_kind_of_kernel(void **state)
{
    (void)state;
    static const char *const labels[] = {"matmul wgmma", "conv wgmma", "attention wgmma",
                                         "group_norm held", "group_norm coefficients"};
    for (int i = 0; i < COUNT_OF(labels); i++)
        if (!count_in_self_checks(labels[i]))
            fail_msg("no self-check runs %s", labels[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_self_checks_reach_each_kind_of_kernel),
        cmocka_unit_test(a_norm_on_hopper_is_one_launch),
        cmocka_unit_test(a_large_conv_gathers_the_statistics),
        cmocka_unit_test(interleaved_samples_leave_no_partial_sums),
        cmocka_unit_test(held_norms_are_right),
        cmocka_unit_test(what_the_sms_cannot_hold_is_read_again),
        cmocka_unit_test(parts_that_cannot_run_at_once_still_finish),
        cmocka_unit_test(each_step_has_its_own_statistics),
        cmocka_unit_test(norms_from_partial_sums_are_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
