/* Upsamples that are folded into the conv that reads them. */
#include "support/planning.h"
#include "support/specs.h"
#include "support/tensors.h"

#include "base/integer.h"
#include "model/check.h"

#include <stdio.h>
#include <string.h>

/* The first four are members of JSON objects; `more` holds later ops. */
typedef struct pair {
    const char *x, *w, *upsample, *conv, *more, *outputs;
} pair;

static const char *given_or(const char *given, const char *otherwise)
{
    return given ? given : otherwise;
}

/* By default, the last pair of a VAE decoder. */
static clf_spec *spec_of(pair parts)
{
    json_text json;
    (void)snprintf(
        json.text, sizeof json.text,
        "{'version': 1, 'tensors': {'x': {%s}, 'w': {%s}}, 'ops': ["
        "{'op': 'upsample', 'in': ['x'], 'out': 'big', %s},"
        "{'op': 'conv', 'in': ['big', 'w'], 'out': 'y', %s}%s], 'outputs': [%s]}",
        given_or(parts.x, "'shape': [1, 256, 256, 256], 'dtype': 'f16', 'layout': 'nhwc'"),
        given_or(parts.w, "'shape': [256, 256, 3, 3], 'dtype': 'f16', 'const': true"),
        given_or(parts.upsample, "'scale': 2"), given_or(parts.conv, "'pad': 1"),
        given_or(parts.more, ""), given_or(parts.outputs, "'y'"));
    return load_text(json.text);
}

static bool folds(pair parts, plan_options options)
{
    clf_spec *spec = spec_of(parts);
    schedule planned = plan_for(spec->graph, &options);
    const bool folded = count_labelled(&planned, "upsample") == 0;
    clf_arena_free(&planned.pool);
    clf_spec_release(spec);
    return folded;
}

static void only_what_suits_is_folded(void **state)
{
    (void)state;
    const pair f32 = {.x = "'shape': [1, 256, 256, 256]",
                      .w = "'shape': [256, 256, 3, 3], 'const': true"};
    const pair narrow_weights = {.conv = "'pad': 1, 'dtype': 'f32'"};
    const pair unfolded[] = {
        f32,
        narrow_weights,
        {.w = "'shape': [256, 256, 3, 3], 'dtype': 'f16'"},
        {.w = "'shape': [256, 256, 3, 3], 'dtype': 'bf16', 'const': true",
         .conv = "'dtype': 'f16'"},
        {.x = "'shape': [1, 256, 8, 8], 'dtype': 'f16'"},
        {.upsample = "'scale': 2, 'mode': 'bilinear'"},
        {.upsample = "'scale': 2, 'dtype': 'bf16'", .conv = "'dtype': 'f16'"},
        {.upsample = "'size': [512, 384]"},
        {.upsample = "'scale': 4"},
        {.conv = "'stride': [1, 2]"},
        {.conv = "'dilation': [2, 1]"},
        {.outputs = "'y', 'big'"},
        {.more = ", {'op': 'map', 'expr': 'y + big', 'out': 'z'}", .outputs = "'z'"},
    };
    plan_options options = options_of_h100();
    for (int i = 0; i < COUNT_OF(unfolded); i++)
        if (folds(unfolded[i], options))
            fail_msg("pair %d is folded", i);
    assert_true(folds((pair){0}, options));
    assert_true(folds((pair){.upsample = "'size': [768, 512]"}, options));
    assert_true(folds((pair){0}, options_of_phone()));
    options.math = CLF_MATH_TF32;
    assert_true(folds(f32, options));
    assert_false(folds(narrow_weights, options));
    options.no_fuse = true;
    assert_false(folds((pair){0}, options));
}

static void four_convs_read_weights_that_one_program_sums_once(void **state)
{
    (void)state;
    clf_spec *spec = spec_of((pair){0});
    const plan_options options = options_of_h100();
    schedule planned = plan_for(spec->graph, &options);
    assert_int_equal(count_step_launches(&planned), 4);
    double flops = 0;
    int sums = 0, summing_program = -1;
    for (const launch *one = planned.launches; one < planned.launches + planned.launch_count;
         one++) {
        flops += one->flops;
        if (one->phase != PHASE_CONSTANTS)
            continue;
        assert_holds(one->label, "sum taps");
        assert_true(!sums++ || one->program == summing_program);
        summing_program = one->program;
    }
    assert_int_equal(sums, 4);
    assert_true(flops * 2.25 == clf_node_flops(spec->graph, &spec->graph->nodes[1]));
    clf_arena_free(&planned.pool);
    clf_spec_release(spec);
}

/* A named core folds even small convs. Cuts and split sums add launches to a phase's one. */
static size_t compare_pair(context_kind kind, const clf_tensor_params *x_params,
                           const clf_tensor_params *w_params, const clf_attr attrs[3])
{
    clf_graph *graph = new_graph();
    const clf_value x = add_input(graph, x_params), w = add_input(graph, w_params);
    const clf_value bias =
        ADD_INPUT(graph, CLF_SHAPE(graph->values[w].shape.dims[0]), .dtype = x_params->dtype);
    const clf_value big = ADD_OP(graph, "upsample", CLF_INPUTS(x), CLF_ATTRS(attrs[0]));
    const clf_value y = ADD_OP(graph, "conv", CLF_INPUTS(big, w, bias),
                               CLF_ATTRS(attrs[1], attrs[2]), .storage = x_params->storage);
    clf_tensor_params like_y = {.size = sizeof like_y, .rank = x_params->rank};
    memcpy(like_y.shape, graph->values[y].shape.dims, sizeof like_y.shape);
    const clf_value skip = add_input(graph, &like_y);
    ADD_OP(graph, "map", CLF_INPUTS(y, skip), CLF_ATTRS(CLF_TEXT("expr", "y * skip")),
           .storage = x_params->storage);
    plan_options options = options_of_phone();
    options.core_forced = true;
    const size_t launches = COMPARE(graph, .context = test_context(kind), .views = true).launches;
    schedule planned = plan_for(graph, &options);
    assert_int_equal(planned.values[big].store, -1);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
    return launches;
}

#define PAIR(kind, x, w, scale, pad, groups) \
    compare_pair(kind, x, w, (const clf_attr[]){scale, pad, CLF_NUMBERS("groups", groups)})
#define WEIGHTS(type, ...) CLF_TENSOR(CLF_SHAPE(__VA_ARGS__), .dtype = (type), .constant = true)

static void phases_of_unequal_sizes_are_right(void **state)
{
    (void)state;
    assert_int_equal(PAIR(CONTEXT_PORTABLE,
                          CLF_TENSOR(CLF_SHAPE(2, 6, 5, 4), .dtype = CLF_F16, .layout = CLF_NHWC),
                          WEIGHTS(CLF_F16, 10, 3, 4, 3), CLF_NUMBERS("scale", 2),
                          CLF_NUMBERS("pad", 3, 0), 2),
                     4);
    assert_int_equal(PAIR(CONTEXT_PORTABLE, CLF_TENSOR(CLF_SHAPE(2, 5, 7), .dtype = CLF_BF16),
                          WEIGHTS(CLF_BF16, 6, 5, 2), CLF_NUMBERS("scale", 3),
                          CLF_NUMBERS("pad", 4), 1),
                     3);
}

static void tiles_and_images_are_right(void **state)
{
    (void)state;
    PAIR(CONTEXT_ALL_PORTABLE,
         CLF_TENSOR(CLF_SHAPE(1, 6, 12, 14), .dtype = CLF_F16, .storage = CLF_IMAGE),
         WEIGHTS(CLF_F16, 5, 6, 3, 3), CLF_NUMBERS("scale", 2, 1), CLF_NUMBERS("pad", 1), 1);
    PAIR(CONTEXT_ALL_PORTABLE,
         CLF_TENSOR(CLF_SHAPE(1, 4, 96, 96), .dtype = CLF_F16, .storage = CLF_BUFFER),
         WEIGHTS(CLF_F16, 3, 4, 3, 3), CLF_NUMBERS("scale", 1, 2), CLF_NUMBERS("pad", 1), 1);
}

/* x is not an input, so a check must read it from the device. */
static const char *const chain =
    "{'version': 1, 'tensors': {'a': {'shape': [1, 8, 6, 6], 'dtype': 'f16'},"
    " 'w': {'shape': [24, 8, 3, 3], 'dtype': 'f16', 'const': true}}, 'ops': ["
    "{'op': 'map', 'expr': 'a * 2', 'out': 'x'},"
    "{'op': 'upsample', 'in': ['x'], 'out': 'big', 'scale': [1, 2]},"
    "{'op': 'conv', 'in': ['big', 'w'], 'out': 'y', 'pad': 1}], 'outputs': ['y']}";

static clf_context *small_tiles(const char *cache_dir)
{
    return open_context(
        CLF_CONTEXT(.core = CLF_CORE_PORTABLE, .max_work_group = 64, .cache_dir = cache_dir));
}

static void groups_are_checked_and_explained(void **state)
{
    clf_context *context = small_tiles(*state);
    clf_model *model = model_of(context, load_text(chain));
    assert_true(check_model(model, NULL).ok);
    group_fault fault = {0};
    verdict verdicts[1] = {0};
    ASSERT_OK(clf_check_groups(&(model_check){.model = model, .error = &error}, &fault, verdicts));
    assert_int_equal(fault.value, 0);
    assert_int_equal(verdicts[0].checked, CLF_CHECKED_SAMPLED);

    ASSERT_OK(clf_model_upload(model, clf_names_find(&model->spec->names, "w"),
                               &(data_source){DATA_FILL, .fill = real_number(0.5)}, &error));
    const clf_check_result result = check_model(model, CLF_CHECK(.explain = true));
    assert_false(result.ok);
    assert_holds(result.explanation, "the first op that goes wrong is ops[2] (conv, giving 'y')");
    clf_model_release(model);
    clf_context_release(context);
}

static void count_right(const clf_candidate *tried, void *user)
{
    assert_int_equal(tried->verdict, CLF_VERDICT_RIGHT);
    if (!tried->uses)
        return;
    assert_int_equal(tried->choice, 1); /* The first is of storage. */
    assert_null(strchr(tried->name, '+'));
    ++*(int *)user;
}

static void the_phases_are_tuned_in_one_race(void **state)
{
    clf_context *context = small_tiles(*state);
    clf_model *model = model_of(context, load_text(chain));
    int right = 0;
    ASSERT_OK(clf_model_load(model, &error));
    ASSERT_OK(clf_plan_tune(
        model->plan, CLF_TUNE(.candidates = 2, .report = count_right, .user = &right), &error));
    assert_int_equal(right, 2);
    assert_true(check_model(model, NULL).ok);
    assert_int_equal(count_labelled(&model->plan->schedule, "upsample"), 0);
    clf_model_release(model);
    clf_context_release(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_suits_is_folded),
        cmocka_unit_test(four_convs_read_weights_that_one_program_sums_once),
        cmocka_unit_test(phases_of_unequal_sizes_are_right),
        cmocka_unit_test(tiles_and_images_are_right),
        SCRATCH_TEST(groups_are_checked_and_explained),
        SCRATCH_TEST(the_phases_are_tuned_in_one_race),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
