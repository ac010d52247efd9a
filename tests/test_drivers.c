/* Drivers that refuse work-groups or fail queries, played by wrappers round the real one. */
#include "base/integer.h"
#include "runtime/context.h"
#include "runtime/overlap.h"
#include "support/planning.h"
#include "support/specs.h"
#include "support/tensors.h"

#include <stdlib.h>

static struct {
    size_t most_built, most_launched; /* Work-groups; 0 for no limit. */
    int refusals, flushes, waits;
    size_t largest_launched;
    cl_device_info ghost_fails; /* Unless 0, each platform lists first a device that fails this. */
    bool is_embedded;
} driver;
static cl_device_id real_device;
#define GHOST ((cl_device_id)&driver)

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker picks these
 * names. */
#define WRAP(type, name, parameters)                         \
    type __real_##name parameters, __wrap_##name parameters; \
    type __wrap_##name parameters

WRAP(cl_int, clEnqueueNDRangeKernel,
     (cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
      const size_t *global, const size_t *group, cl_uint count, const cl_event *wait,
      cl_event *done))
{
    if (driver.most_launched && *group > driver.most_launched)
        return driver.refusals++, CL_OUT_OF_RESOURCES;
    driver.largest_launched = *group > driver.largest_launched ? *group : driver.largest_launched;
    return __real_clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, group, count, wait,
                                         done);
}

/* It refuses only products, as a compiler does that runs out of registers. */
WRAP(cl_program, clCreateProgramWithSource,
     (cl_context context, cl_uint count, const char **sources, const size_t *lengths, cl_int *code))
{
    const char *size = strstr(*sources, "#define GROUP_SIZE "), *refused = "#error no\n";
    if (driver.most_built && strstr(*sources, "KERNEL product") && size &&
        strtoul(size + strlen("#define GROUP_SIZE "), NULL, 10) > driver.most_built)
        driver.refusals++, sources = &refused;
    return __real_clCreateProgramWithSource(context, count, sources, lengths, code);
}

WRAP(cl_int, clGetDeviceIDs,
     (cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
      cl_uint *count))
{
    const cl_uint ghosts = driver.ghost_fails != 0;
    const cl_int code = __real_clGetDeviceIDs(platform, type, devices ? room - ghosts : 0,
                                              devices ? devices + ghosts : NULL, count);
    if (count)
        *count += ghosts;
    if (devices && ghosts) {
        devices[0] = GHOST;
        real_device = devices[1];
    }
    return code;
}

WRAP(cl_int, clGetDeviceInfo,
     (cl_device_id device, cl_device_info what, size_t size, void *answer, size_t *needed))
{
    if (driver.is_embedded && what == CL_DEVICE_PROFILE) {
        static const char profile[] = "EMBEDDED_PROFILE";
        if (answer)
            memcpy(answer, profile, sizeof profile);
        else
            *needed = sizeof profile;
        return CL_SUCCESS;
    }
    if (device != GHOST || what != driver.ghost_fails)
        return __real_clGetDeviceInfo(device == GHOST ? real_device : device, what, size, answer,
                                      needed);
    if (what == CL_DEVICE_AVAILABLE)
        *(cl_bool *)answer = CL_FALSE;
    return what == CL_DEVICE_AVAILABLE ? CL_SUCCESS : CL_INVALID_DEVICE;
}

WRAP(cl_int, clFlush, (cl_command_queue queue))
{
    return driver.flushes++, __real_clFlush(queue);
}

WRAP(cl_int, clWaitForEvents, (cl_uint count, const cl_event *events))
{
    return driver.waits++, __real_clWaitForEvents(count, events);
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

/* Two updates, with a product between them, so that a second try must not repeat the first. */
static const char training[] = "{'version': 1, 'tensors': {'w': {'shape': [96, 96]}, 'x': "
                               "{'shape': [96, 96]}, 'n': {'shape': [4096], 'fill': 0}},"
                               "'ops': [{'op': 'map', 'out': 'm', 'expr': 'n + 1'}, {'op': "
                               "'matmul', 'in': ['x', 'x'], 'out': 'g'},"
                               "{'op': 'map', 'out': 'v', 'expr': 'w - g'}], 'outputs': ['m', "
                               "'v'], 'updates': {'n': 'm', 'w': 'v'}}";

static clf_context *open_portable(const char *cache)
{
    if (test_context(CONTEXT_DEFAULT)->session->limits.large_groups)
        skip();
    return open_context(CLF_CONTEXT(.core = CLF_CORE_PORTABLE, .cache_dir = cache));
}

/* Returns the count of refusals that it took. */
static int train(const char *cache)
{
    clf_context *context = open_portable(cache);
    clf_model *model = model_of(context, load_text(training));
    float counts[4096];
    driver.refusals = 0;
    driver.largest_launched = 0;
    ASSERT_OK(clf_model_run(model, NULL, &error));
    ASSERT_OK(clf_model_get(model, 0, CLF_F32, counts, COUNT_OF(counts), &error));
    assert_true(counts[0] == 1 && counts[4095] == 1);
    assert_true(check_model(model, CLF_CHECK(.steps = 2)).ok);
    clf_model_release(model);
    clf_context_release(context);
    return driver.refusals;
}

static int reset_driver(void **state)
{
    memset(&driver, 0, sizeof driver);
    return scratch_folder_make(state);
}

static void a_refused_build_shrinks_that_stage_alone_and_is_remembered(void **state)
{
    driver.most_built = 16;
    assert_true(train(*state) > 0);
    assert_true(driver.largest_launched > 16);
    assert_int_equal(train(*state), 0);
}

static void a_refused_launch_is_tried_again_from_the_same_state(void **state)
{
    driver.most_launched = 16;
    assert_true(train(*state) > 1);
    assert_int_equal(train(*state), 0);
}

static void a_refusal_after_an_update_is_reported_once(void **state)
{
    clf_context *context = open_portable(*state);
    clf_model *model = model_of(context, load_text(training));
    driver.most_launched = context->session->limits.is_cpu ? 64 : 0;
    if (driver.most_launched)
        ASSERT_FAILS(clf_model_run(model, NULL, &error), CLF_DEVICE_ERROR,
                     "set them and run again");
    assert_true(check_model(model, NULL).ok);
    clf_model_release(model);
    clf_context_release(context);
}

static void a_broken_device_hides_no_other(void **state)
{
    (void)state;
    size_t before, count;
    ASSERT_OK(clf_device_count(&before, &error));
    for (int i = 0; i < 2; i++) {
        driver.ghost_fails = i ? CL_DEVICE_AVAILABLE : CL_DEVICE_NAME;
        ASSERT_OK(clf_device_count(&count, &error));
        assert_int_equal(count, before);
        clf_context_release(open_context(NULL));
    }
}

static void a_device_without_longs_is_refused(void **state)
{
    (void)state;
    clf_context *context;
    driver.is_embedded = true;
    ASSERT_FAILS(clf_context_create(NULL, &context, &error), CLF_UNSUPPORTED, "no 64-bit integers");
}

static void the_queue_is_flushed_for_an_event_and_kept_short(void **state)
{
    (void)state;
    clf_context *context = open_context(NULL);
    clf_model *model = model_of(context, load_file("docs/examples/momentum.json"));
    cl_event done;
    ASSERT_OK(clf_model_run(model, NULL, &error));
    driver.flushes = driver.waits = 0;
    ASSERT_OK(clf_model_run(model, &(clf_sync){.done = &done}, &error));
    assert_int_equal(driver.flushes, 1);
    for (int gated = 0; gated < 2; gated++) {
        driver.waits = 0;
        for (int step = 0; step < 20000; step++)
            ASSERT_OK(clf_model_run(model, &(clf_sync){.wait_count = (cl_uint)gated, .wait = &done},
                                    &error));
        assert_int_equal(driver.waits > 0, !gated);
    }
    clReleaseEvent(done);
    clf_model_release(model);
    clf_context_release(context);
}

static void an_images_rows_lie_a_pitch_apart(void **state)
{
    (void)state;
    device_memory rows = {.bytes = 128,
                          .texel = TEXEL_FLOAT,
                          .width = 2,
                          .height = 4,
                          .row_pitch = 256,
                          .wrapped = true};
    device_memory buffer = {.bytes = 1024, .wrapped = true};
    const clf_tensor image = {.placement = clf_place_in_picture(&SHAPE(1, 4, 4, 2), CLF_F32),
                              .tiles = &rows,
                              .tile_count = 1};
    clf_tensor piece = {.placement = clf_place_in_buffer(
                            &(view){.dtype = CLF_F32, .shape = SHAPE(4), .strides = {1}}),
                        .tiles = &buffer,
                        .tile_count = 1};
    piece.offset = 3 * 256 / 4;
    assert_true(clf_tensors_overlap(&image, &piece));
    piece.offset = 32 / 4;
    assert_false(clf_tensors_overlap(&image, &piece));
}

static void a_thin_product_fits_local_memory(void **state)
{
    (void)state;
    plan_options options = options_of_phone();
    options.limits.local_bytes = 1024;
    options.limits.max_work_group = 256;
    clf_graph *graph = new_graph();
    const clf_value row =
        ADD_INPUT(graph, CLF_SHAPE(1, 4096), .dtype = CLF_F16, .storage = CLF_BUFFER);
    ADD_OP(graph, "matmul",
           CLF_INPUTS(row, ADD_INPUT(graph, CLF_SHAPE(4096, 4096), .dtype = CLF_F16,
                                     .storage = CLF_BUFFER)),
           .storage = CLF_BUFFER);
    schedule planned = plan_for(graph, &options);
    assert_holds(planned.launches->label, "thin");
    assert_in_range(planned.launches->group_size * 8 * sizeof(float), 1, 1024);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
}

#define DRIVER_TEST(test) cmocka_unit_test_setup_teardown(test, reset_driver, scratch_folder_remove)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(a_refused_build_shrinks_that_stage_alone_and_is_remembered),
        DRIVER_TEST(a_refused_launch_is_tried_again_from_the_same_state),
        DRIVER_TEST(a_refusal_after_an_update_is_reported_once),
        DRIVER_TEST(a_broken_device_hides_no_other),
        DRIVER_TEST(a_device_without_longs_is_refused),
        DRIVER_TEST(the_queue_is_flushed_for_an_event_and_kept_short),
        DRIVER_TEST(an_images_rows_lie_a_pitch_apart),
        DRIVER_TEST(a_thin_product_fits_local_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
