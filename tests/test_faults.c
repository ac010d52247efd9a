/* Fails each allocation and each OpenCL call in turn, and counts what the library holds. */
#include "api/self_check.h"
#include "backend/table.h"
#include "base/path.h"
#include "call/plan_cache.h"
#include "support/compare.h"
#include "support/faults.h"
#include "support/pictures.h"
#include "support/products.h"
#include "support/scratch.h"
#include "support/tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 32, COUNT = SIDE * SIDE, HELD_TENSORS = 4 };

/* All that a trial makes, so that it can be released wherever the trial stops. */
typedef struct trial {
    clf_context *context, *own_context;
    const char *folder, *spec_path;
    bool empties_folder; /* After each attempt, so that all make the same calls. */
    hash128 *sources;    /* Of the first plan that a spec gave. */
    const clf_graph *network;
    float *picture; /* What that gives with no fault. */
    clf_spec *spec;
    clf_model *model;
    cl_mem buffer;
    clf_tensor *tensors[HELD_TENSORS];
    clf_graph *graph;
    clf_plan *plan;
    clf_value x, w, y;
    cl_event events[2];
} trial;

typedef clf_status scenario(trial *t, clf_error *error);

static float identity[COUNT], ramp[COUNT];

static void tidy(trial *t)
{
    release_tensors(t->tensors, HELD_TENSORS);
    clf_plan_release(t->plan);
    clf_graph_release(t->graph);
    clf_model_release(t->model);
    clf_spec_release(t->spec);
    clf_context_release(t->own_context);
    for (int i = 0; i < 2; i++)
        if (t->events[i])
            clReleaseEvent(t->events[i]);
    *t = (trial){.context = t->context,
                 .folder = t->folder,
                 .empties_folder = t->empties_folder,
                 .spec_path = t->spec_path,
                 .sources = t->sources,
                 .network = t->network,
                 .picture = t->picture,
                 .buffer = t->buffer};
}

static void drop_kept_plans(clf_context *context)
{
    clf_plan_cache_release(context->kept);
    ASSERT_OK(clf_plan_cache_create(context->session->info.memory_bytes, &context->kept, &error));
}

static clf_status filled(clf_context *context, const clf_tensor_params *params, const float *values,
                         clf_tensor **tensor, clf_error *error)
{
    TRY(clf_tensor_create(context, params, tensor, error));
    return clf_tensor_write(*tensor, CLF_F32, values, COUNT, error);
}

/* A call may fail, but one that succeeds must be right. */
static clf_status expect_ramp(clf_tensor *tensor, float scale, clf_error *error)
{
    float got[COUNT];
    TRY(clf_tensor_read(tensor, CLF_F32, got, COUNT, error));
    for (int i = 0; i < COUNT; i++)
        if (got[i] != scale * ramp[i])
            fail_msg("after %s failed, element %d is %g", faults.failed, i, got[i]);
    return CLF_OK;
}

static clf_status double_in_place(clf_context *context, clf_tensor *x, const clf_sync *sync,
                                  clf_error *error)
{
    return clf_map(context, CLF_MAP(.y = x, .expr = CLF_EXPR("x + x", {"x", x, 0}), .sync = sync),
                   error);
}

static clf_status whole_life(trial *t, clf_error *error)
{
    TRY(clf_context_create(CLF_CONTEXT(.cache_dir = t->folder), &t->own_context, error));
    TRY(filled(t->own_context, CLF_TENSOR(CLF_SHAPE(COUNT)), ramp, &t->tensors[0], error));
    TRY(double_in_place(t->own_context, t->tensors[0], NULL, error));
    return expect_ramp(t->tensors[0], 2, error);
}

static clf_status copies(trial *t, clf_error *error)
{
    const bool images = t->context->session->limits.max_image_width > 0;
    TRY(filled(t->context,
               CLF_TENSOR(CLF_SHAPE(COUNT, 1), .storage = images ? CLF_IMAGE : CLF_BUFFER), ramp,
               &t->tensors[0], error));
    TRY(filled(t->context,
               CLF_TENSOR(CLF_SHAPE(COUNT), .memory = t->buffer, .strides = (const int64_t[]){2}),
               ramp, &t->tensors[1], error));
    TRY(expect_ramp(t->tensors[0], 1, error));
    return expect_ramp(t->tensors[1], 1, error);
}

static clf_status make_operands(trial *t, clf_error *error)
{
    TRY(filled(t->context, CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)), ramp, &t->tensors[0], error));
    return filled(t->context, CLF_TENSOR(CLF_SHAPE(SIDE, SIDE), .constant = true), identity,
                  &t->tensors[1], error);
}

/* y = 2 * (x w), in launches with memory between them. */
static clf_status make_plan(trial *t, clf_error *error)
{
    clf_value multiplied;
    TRY(make_operands(t, error));
    TRY(clf_graph_create(&t->graph, error));
    TRY(clf_graph_input(t->graph, "x", CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)), &t->x, error));
    TRY(clf_graph_input(t->graph, "w", CLF_TENSOR(CLF_SHAPE(SIDE, SIDE), .constant = true), &t->w,
                        error));
    TRY(clf_graph_op(t->graph, CLF_OP("matmul", CLF_INPUTS(t->x, t->w)), &multiplied, error));
    TRY(clf_graph_op(t->graph,
                     CLF_OP("map", CLF_INPUTS(multiplied), CLF_ATTRS(CLF_TEXT("expr", "p + p"))),
                     &t->y, error));
    TRY(clf_graph_output(t->graph, t->y, error));
    TRY(clf_plan_create(t->context, t->graph, CLF_PLAN(.no_fuse = true), &t->plan, error));
    TRY(clf_plan_bind(t->plan, t->x, t->tensors[0], error));
    return clf_plan_bind(t->plan, t->w, t->tensors[1], error);
}

static clf_status graph_runs(trial *t, clf_error *error)
{
    TRY(make_plan(t, error));
    clf_status status = clf_plan_run(t->plan, &(clf_sync){.done = &t->events[0]}, error);
    if (status == CLF_OK)
        status = clf_plan_run(t->plan, &(clf_sync){1, t->events, &t->events[1]}, error);
    if (status != CLF_OK) /* The plan itself must still work. */
        assert_int_equal(clf_plan_run(t->plan, NULL, NULL), CLF_OK);
    clf_tensor *y;
    TRY(clf_plan_tensor(t->plan, t->y, &y, error));
    TRY(expect_ramp(y, 2, error));
    return status;
}

enum { PICTURE_SIDE = 64, PICTURE_COUNT = 3 * PICTURE_SIDE * PICTURE_SIDE };

static clf_status fill_network(trial *t, clf_error *error)
{
    static float numbers[PICTURE_COUNT];
    for (int i = 0; i < PICTURE_COUNT; i++)
        numbers[i] = sinf((float)i) / 4;
    for (clf_value value = 1; t->network->values[value].kind != VALUE_RESULT; value++) {
        clf_tensor *input;
        TRY(clf_plan_tensor(t->plan, value, &input, error));
        TRY(clf_tensor_write(input, CLF_F32, numbers,
                             (size_t)clf_shape_count(&input->placement.view.shape), error));
    }
    return CLF_OK;
}

static clf_status capped_runs(trial *t, clf_error *error)
{
    static float got[PICTURE_COUNT];
    TRY(clf_plan_create(t->context, t->network, CLF_PLAN(.max_memory = 500000), &t->plan, error));
    TRY(fill_network(t, error));
    const clf_status status = clf_plan_run(t->plan, NULL, error);
    if (status != CLF_OK) /* The plan itself must still work. */
        assert_int_equal(clf_plan_run(t->plan, NULL, NULL), CLF_OK);
    clf_tensor *y;
    TRY(clf_plan_tensor(t->plan, t->network->value_count - 1, &y, error));
    TRY(clf_tensor_read(y, CLF_F32, faults.failed ? got : t->picture, PICTURE_COUNT, error));
    for (int i = 0; faults.failed && i < PICTURE_COUNT; i++)
        if (!(fabsf(got[i] - t->picture[i]) < 1e-4F))
            fail_msg("after %s failed, element %d is %g", faults.failed, i, got[i]);
    return status;
}

static clf_status multiply(trial *t, clf_error *error)
{
    return clf_gemm(t->context,
                    CLF_GEMM(.m = SIDE, .n = SIDE, .k = SIDE, .alpha = 3, .beta = 1,
                             .a = clf_tensor_tile(t->tensors[0], 0),
                             .b = clf_tensor_tile(t->tensors[1], 0),
                             .c = clf_tensor_tile(t->tensors[2], 0)),
                    error);
}

static clf_status calls(trial *t, clf_error *error)
{
    TRY(make_operands(t, error));
    TRY(filled(t->context, CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)), ramp, &t->tensors[2], error));
    TRY(multiply(t, error));
    TRY(multiply(t, error));
    TRY(double_in_place(t->context, t->tensors[2], &(clf_sync){.done = t->events}, error));
    TRY(clf_context_finish(t->context, error));
    return expect_ramp(t->tensors[2], 14, error);
}

static clf_status planning(trial *t, clf_error *error)
{
    clf_spec_info spec = {.size = sizeof spec};
    size_t count;
    TRY(clf_spec_load(CLF_SPEC(.path = t->spec_path), &t->spec, error));
    TRY(clf_spec_describe(t->spec, &spec, error));
    TRY(clf_plan_create(t->context, spec.graph, NULL, &t->plan, error));
    TRY(clf_plan_launch_count(t->plan, &count, error));
    hash128 sources = {0, 0};
    for (size_t i = 0; i < count; i++) {
        clf_launch_info info = {.size = sizeof info};
        TRY(clf_plan_launch(t->plan, i, &info, error));
        sources = clf_hash_more(sources, info.source, strlen(info.source));
    }
    if (!faults.failed)
        *t->sources = sources;
    else if (!hash_equal(sources, *t->sources))
        fail_msg("%s: after %s failed, the sources differ", t->spec_path, faults.failed);
    return CLF_OK;
}

static clf_status recorded_check(trial *t, clf_error *error)
{
    clf_check_result result = {.size = sizeof result};
    TRY(clf_context_create(CLF_CONTEXT(.queue = clf_context_queue(t->context)), &t->own_context,
                           error));
    TRY(clf_spec_load(
        CLF_SPEC(.text = "{\"version\": 1, \"tensors\": {\"x\": {\"shape\": [1024]}},"
                         "\"ops\": [{\"op\": \"map\", \"out\": \"y\", \"expr\": \"x + x\"}],"
                         "\"outputs\": [\"y\"]}"),
        &t->spec, error));
    TRY(clf_model_create(t->own_context, t->spec, NULL, &t->model, error));
    TRY(clf_context_record(t->own_context, CLF_RECORD(.folder = t->folder), error));
    TRY(clf_model_check(t->model, NULL, &result, error));
    if (!result.ok)
        fail_msg("after %s failed, the check says: %s", faults.failed, result.mismatch);
    TRY(clf_model_run(t->model, NULL, error));
    return clf_model_save(t->model, t->folder, error);
}

static void empty_folder(const char *folder)
{
    arena pool = {0};
    path_info *entries;
    size_t count;
    ASSERT_OK(clf_folder_list(folder, &pool, &entries, &count, &error));
    for (size_t i = 0; i < count; i++) {
        const scratch_path path = scratch_join(folder, entries[i].name);
        if (entries[i].is_folder)
            empty_folder(path.text);
        ASSERT_OK(clf_path_remove(path.text, &error));
    }
    clf_arena_free(&pool);
}

/* Fails the call with this number, unless it is 0, and returns whether there was such a call. */
static bool attempt(scenario *run, trial *t, long number)
{
    clf_error error = {CLF_OK, ""};
    faults.failed = NULL;
    faults.countdown = number;
    const clf_status status = run(t, &error);
    tidy(t);
    faults.countdown = 0;
    if (t->empties_folder)
        empty_folder(t->folder);
    if (t->context)
        drop_kept_plans(t->context);
    if (status != CLF_OK &&
        (!faults.failed || status == CLF_INVALID || error.status != status || !error.message[0]))
        fail_msg("call %ld (%s) gave status %d: %s", number, faults.failed, (int)status,
                 error.message);
    return faults.failed != NULL;
}

static uint64_t count_programs(const trial *t)
{
    return t->context ? stats_of(t->context).compiled + stats_of(t->context).cached : 0;
}

static void fail_each_call(scenario *run, trial t)
{
    attempt(run, &t, 0);
    faults.calls = 0;
    attempt(run, &t, 0);
    /* Those with a folder make a context each time, and may compile. */
    const long stride = t.network ? 1 + faults.calls / test_rounds(150) /* It has many thousands. */
                                  : fault_stride(faults.calls, t.folder ? 8 : 100);
    fault_state before = faults;
    const uint64_t bytes = t.context ? stats_of(t.context).live_bytes : 0;
    long number = 1;
    for (uint64_t programs = count_programs(&t); attempt(run, &t, number); number += stride) {
        /* A plan that gives up its packs may need other programs, which the context keeps. */
        if (programs != count_programs(&t)) {
            programs = count_programs(&t);
            before = faults;
            attempt(run, &t, number);
        }
        if (faults.blocks != before.blocks || faults.handles != before.handles ||
            (t.context && stats_of(t.context).live_bytes != bytes))
            fail_msg("call %ld (%s) left %ld blocks and %ld handles", number, faults.failed,
                     faults.blocks - before.blocks, faults.handles - before.handles);
    }
    assert_true(number > 10);
}

static void making_a_context_survives_any_fault(void **state)
{
    test_context(CONTEXT_DEFAULT); /* Keeps the driver loaded. */
    fail_each_call(whole_life, (trial){.folder = *state});
    fail_each_call(whole_life, (trial){.folder = *state, .empties_folder = true});
}

/* On a device with no tensor cores every try fails, and none of them in the compiler. */
static void a_passing_fault_is_no_verdict_on_a_core(void **state)
{
    clf_context *context = open_context(CLF_CONTEXT(.cache_dir = *state));
    for (long number = 1; number <= 4; number++) {
        const backend *best, *first = clf_backend_of(CLF_CORE_MMA);
        if (context->session->limits.generation == 90)
            first = clf_backend_of(CLF_CORE_WGMMA);
        atomic_store(&context->best_core, NULL);
        faults.countdown = number;
        (void)clf_best_core(context, first, &best, NULL);
        faults.countdown = 0;
        arena pool = {0};
        const char *record = clf_record_get(context->session, BEST_CORE_RECORD, &pool);
        if (record) {
            assert_true(context->session->limits.generation >= 80);
            ASSERT_OK(clf_best_core(test_context(CONTEXT_DEFAULT), first, &best, &error));
            assert_int_equal(*(const unsigned char *)record, best->core);
            empty_folder(*state);
        }
        clf_arena_free(&pool);
    }
    clf_context_release(context);
}

static void copies_survive_any_fault(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_SMALL_IMAGES);
    cl_mem buffer = make_buffer(context, CL_MEM_READ_WRITE, 2 * sizeof ramp, NULL);
    fail_each_call(copies, (trial){.context = context, .buffer = buffer});
    clReleaseMemObject(buffer);
}

static void plans_and_calls_survive_any_fault(void **state)
{
    (void)state;
    fail_each_call(graph_runs, (trial){.context = test_context(CONTEXT_DEFAULT)});
    fail_each_call(calls, (trial){.context = test_context(CONTEXT_DEFAULT)});
}

static void passes_survive_any_fault(void **state)
{
    (void)state;
    if (test_context(CONTEXT_DEFAULT)->session->limits.dialect)
        skip(); /* Its pinned buffers come from a function that cannot be counted. */
    static float picture[PICTURE_COUNT];
    clf_graph *network = residual_stack(1, PICTURE_SIDE, 32, 3);
    fail_each_call(
        capped_runs,
        (trial){.context = test_context(CONTEXT_DEFAULT), .network = network, .picture = picture});
    clf_graph_release(network);
}

static void passing_addresses_survives_any_fault(void **state)
{
    (void)state;
    clf_context *context = open_context(NULL);
    context->session->passes_addresses |= context->session->limits.is_cpu;
    fail_each_call(graph_runs, (trial){.context = context});
    clf_context_release(context);
}

static void out_of_order_plans_survive_any_fault(void **state)
{
    (void)state;
    clf_context *context = open_out_of_order(test_context(CONTEXT_DEFAULT));
    if (!context)
        skip();
    fail_each_call(graph_runs, (trial){.context = context});
    clf_context_release(context);
}

static void plan_each_spec(const char *folder, context_kind kind)
{
    arena pool = {0};
    path_info *entries;
    size_t count;
    hash128 sources;
    ASSERT_OK(clf_folder_list(folder, &pool, &entries, &count, &error));
    for (size_t i = 0; i < count; i++) {
        const scratch_path path = scratch_join(folder, entries[i].name);
        if (strstr(entries[i].name, ".json"))
            fail_each_call(planning, (trial){.context = test_context(kind),
                                             .spec_path = path.text,
                                             .sources = &sources});
    }
    clf_arena_free(&pool);
}

static void reading_and_planning_specs_survive_any_fault(void **state)
{
    (void)state;
    plan_each_spec("tests/cases", CONTEXT_DEFAULT);
    plan_each_spec("tests/small", CONTEXT_ALL_PORTABLE);
    plan_each_spec("docs/examples", CONTEXT_DEFAULT);
}

static void checking_and_recording_survive_any_fault(void **state)
{
    fail_each_call(recorded_check, (trial){.context = test_context(CONTEXT_DEFAULT),
                                           .folder = *state,
                                           .empties_folder = true});
}

static void ten_thousand_runs_allocate_nothing(void **state)
{
    (void)state;
    trial t = {.context = test_context(CONTEXT_DEFAULT)};
    ASSERT_OK(make_plan(&t, &error));
    t.tensors[2] = TENSOR(t.context, ramp, CLF_SHAPE(SIDE, SIDE));
    for (int i = 0; i < 2; i++) { /* The second takes up the buffers' addresses. */
        ASSERT_OK(multiply(&t, &error));
        ASSERT_OK(double_in_place(t.context, t.tensors[2], NULL, &error));
        ASSERT_OK(clf_plan_run(t.plan, NULL, &error));
        ASSERT_OK(clf_context_finish(t.context, &error));
    }
    const fault_state before = faults;
    const clf_context_stats stats = stats_of(t.context);
    for (int i = 0; i < 10000; i++) {
        ASSERT_OK(clf_plan_run(t.plan, NULL, &error));
        ASSERT_OK(double_in_place(t.context, t.tensors[2], NULL, &error));
        if (i % 100 == 99)
            ASSERT_OK(clf_context_finish(t.context, &error));
    }
    assert_int_equal(faults.arguments_set, before.arguments_set);
    for (int i = 0; i < 100; i++)
        ASSERT_OK(multiply(&t, &error));
    assert_int_equal(faults.allocations, before.allocations);
    assert_int_equal(faults.handles, before.handles);
    assert_int_equal(stats_of(t.context).live_bytes, stats.live_bytes);
    assert_int_equal(stats_of(t.context).plans, stats.plans);
    tidy(&t);
}

static void a_hundred_lives_leave_nothing(void **state)
{
    const long stride = fault_stride(100, 8);
    const fault_state before = faults;
    for (long i = 0; i < 100; i += stride)
        attempt(whole_life, &(trial){.folder = *state}, 0);
    assert_int_equal(faults.blocks, before.blocks);
    assert_int_equal(faults.handles, before.handles);
}

static long launches_of_matmul(const trial *t, clf_tensor *weights)
{
    const long before = faults.launches;
    ASSERT_OK(clf_matmul(
        t->context,
        CLF_MATMUL(.a = t->tensors[0], .b = weights, .y = t->tensors[2], .trans_b = true), &error));
    return faults.launches - before;
}

static void weights_that_take_turns_are_packed_once(void **state)
{
    (void)state;
    trial t = {.context = test_context(CONTEXT_DEFAULT)};
    const uint64_t bytes = stats_of(t.context).live_bytes;
    float negated[COUNT];
    for (int i = 0; i < COUNT; i++)
        negated[i] = -identity[i];
    ASSERT_OK(make_operands(&t, &error));
    t.tensors[2] = TENSOR(t.context, NULL, CLF_SHAPE(SIDE, SIDE));
    t.tensors[3] = TENSOR(t.context, negated, CLF_SHAPE(SIDE, SIDE), .constant = true);
    const long first = launches_of_matmul(&t, t.tensors[1]),
               repeated = launches_of_matmul(&t, t.tensors[1]);
    launches_of_matmul(&t, t.tensors[3]);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(launches_of_matmul(&t, t.tensors[i % 2 ? 3 : 1]), repeated);
        ASSERT_OK(expect_ramp(t.tensors[2], i % 2 ? -1 : 1, &error));
    }
    tidy(&t);
    if (first == repeated) /* This device's core takes the weights as they are. */
        skip();
    assert_int_equal(stats_of(t.context).live_bytes, bytes);
}

static void a_kernels_own_group_limit_is_obeyed(void **state)
{
    (void)state;
    trial t = {.context = open_context(CLF_CONTEXT(.core = CLF_CORE_PORTABLE, .cache_dir = ""))};
    faults.group_limit = 2;
    faults.largest_group = 0;
    attempt(graph_runs, &t, 0);
    faults.group_limit = 0;
    assert_in_range(faults.largest_group, 1, 2);
    assert_true(stats_of(t.context).plans > 1);
    clf_context_release(t.context);
}

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        identity[i] = (float)(i / SIDE == i % SIDE);
        ramp[i] = (float)i;
    }
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(making_a_context_survives_any_fault),
        SCRATCH_TEST(a_passing_fault_is_no_verdict_on_a_core),
        cmocka_unit_test(copies_survive_any_fault),
        cmocka_unit_test(plans_and_calls_survive_any_fault),
        cmocka_unit_test(passes_survive_any_fault),
        cmocka_unit_test(passing_addresses_survives_any_fault),
        cmocka_unit_test(out_of_order_plans_survive_any_fault),
        cmocka_unit_test(reading_and_planning_specs_survive_any_fault),
        SCRATCH_TEST(checking_and_recording_survive_any_fault),
        cmocka_unit_test(ten_thousand_runs_allocate_nothing),
        SCRATCH_TEST(a_hundred_lives_leave_nothing),
        cmocka_unit_test(weights_that_take_turns_are_packed_once),
        cmocka_unit_test(a_kernels_own_group_limit_is_obeyed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
