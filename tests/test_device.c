#include "support/testing.h"

#include "backend/nvidia/nvidia.h"
#include "backend/table.h"
#include "device/build.h"
#include "device/discover.h"
#include "device/status.h"
#include "runtime/context.h"
#include "support/counting.h"
#include "support/tensors.h"

#include <stdlib.h>
#include <string.h>

enum { THREADS = 8 };

static device_session *open_session(const clf_context_params *params)
{
    device_session *session;
    ASSERT_OK(
        clf_session_open(params ? params : CLF_CONTEXT(.device = NULL), NULL, &session, &error));
    return session;
}

static int open_shared(void **state)
{
    const backend *forced;
    return clf_session_open(CLF_CONTEXT(.profiling = true), NULL, (device_session **)state, NULL) ||
           clf_backends_open(*state, CLF_CORE_AUTO, &forced, NULL);
}

static int close_shared(void **state)
{
    clf_session_close(*state);
    return 0;
}

static void chooses_by_index_name_and_merit(void **state)
{
    (void)state;
    const device_facts devices[] = {
        {.info = {.name = "llvmpipe", .platform = "rusticl", .compute_units = 64}},
        {.info = {.name = "Xeon", .compute_units = 32}, .limits.is_cpu = true, .is_pocl = true},
        {.info = {.name = "Iris", .is_gpu = true, .compute_units = 96}, .shares_memory = true},
        {.info = {.name = "RTX 3050", .is_gpu = true, .compute_units = 20}},
        {.info = {.name = "RTX 4090", .is_gpu = true, .compute_units = 90}},
    };
    const struct {
        const char *wanted;
        size_t count, chosen;
    } cases[] = {{NULL, 5, 4},  {NULL, 4, 3},   {NULL, 3, 2},   {NULL, 2, 1},
                 {NULL, 1, 0},  {"0", 5, 0},    {"iRIS", 5, 2}, {"Rusticl", 5, 0},
                 {"rtx", 5, 4}, {"3050", 5, 3}, {"pocl", 5, 1}};
    size_t chosen;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ASSERT_OK(clf_device_choose(devices, cases[i].count, cases[i].wanted, &chosen, &error));
        assert_int_equal(chosen, cases[i].chosen);
    }
    ASSERT_FAILS(clf_device_choose(devices, 5, "5", &chosen, &error), CLF_INVALID, "4: RTX 4090");
    ASSERT_FAILS(clf_device_choose(devices, 5, "Mali", &chosen, &error), CLF_INVALID, "\"Mali\"");
    ASSERT_FAILS(clf_device_choose(devices, 0, NULL, &chosen, &error), CLF_DEVICE_ERROR,
                 "POCL_CACHE_DIR");
}

static void lists_the_device_in_use(void **state)
{
    const device_session *session = *state;
    size_t count, found = 0;
    clf_device_info info = {.size = sizeof info};
    ASSERT_OK(clf_device_count(&count, &error));
    for (size_t i = 0; i < count; i++) {
        ASSERT_OK(clf_device_describe(i, &info, &error));
        found += info.id == session->info.id && !strcmp(info.name, session->info.name);
    }
    assert_int_equal(found, 1);
    ASSERT_FAILS(clf_device_describe(count, &info, &error), CLF_INVALID, "must be below");
    ASSERT_FAILS(clf_device_describe(0, NULL, &error), CLF_INVALID, "NULL");
    ASSERT_FAILS(clf_device_count(NULL, &error), CLF_INVALID, "NULL");
    assert_string_equal(clf_version(), CLF_VERSION);
}

static void settings_only_lower_limits(void **state)
{
    const device_session *usual = *state;
    device_session *session =
        open_session(CLF_CONTEXT(.max_image = 16, .max_alloc = 65536, .max_work_group = 1));
    assert_int_equal(session->limits.max_image_height, usual->limits.max_image_height ? 16 : 0);
    assert_int_equal(session->info.max_alloc, 65536);
    assert_int_equal(session->limits.max_work_group, 1);
    device_memory memory;
    ASSERT_FAILS(clf_memory_buffer(session, 65537, &memory, &error), CLF_NO_MEMORY, "65536");
    clf_session_close(session);
    session = open_session(CLF_CONTEXT(.max_alloc = UINT64_MAX, .max_work_group = SIZE_MAX));
    assert_int_equal(session->limits.max_alloc, usual->limits.max_alloc);
    assert_int_equal(session->limits.max_work_group, usual->limits.max_work_group);
    clf_session_close(session);
}

static void expect_refused(const clf_context_params *params, clf_status status, const char *part)
{
    clf_context *context;
    ASSERT_FAILS(clf_context_create(params, &context, &error), status, part);
    assert_null(context);
}

static void refuses_bad_settings(void **state)
{
    const device_session *usual = *state;
    expect_refused(CLF_CONTEXT(.max_image = 1), CLF_INVALID, "max_image is 1");
    expect_refused(CLF_CONTEXT(.max_alloc = 8), CLF_INVALID, "at least 1024");
    expect_refused(CLF_CONTEXT(.core = (clf_core)9), CLF_INVALID, "core is 9");
    expect_refused(CLF_CONTEXT(.math = (clf_math)-1), CLF_INVALID, "math is -1");
    expect_refused(CLF_CONTEXT(.device = "abacus"), CLF_INVALID, usual->info.name);
    expect_refused(CLF_CONTEXT(.device = "0", .queue = usual->queue), CLF_INVALID, "both");
    expect_refused(CLF_CONTEXT(.templates_dir = "absent"), CLF_FILE_ERROR, "absent");
    if (usual->limits.generation != 90)
        expect_refused(CLF_CONTEXT(.core = CLF_CORE_WGMMA), CLF_UNSUPPORTED, "Hopper");
}

static void the_environment_gives_the_default_core(void **state)
{
    (void)state;
    setenv("CLFUSE_CORE", "fastest", 1);
    expect_refused(NULL, CLF_INVALID, "CLFUSE_CORE is \"fastest\"");
    setenv("CLFUSE_CORE", "portable", 1);
    clf_context *plain = open_context(NULL);
    clf_context *forced = open_context(CLF_CONTEXT(.core = CLF_CORE_CPU));
    unsetenv("CLFUSE_CORE");
    assert_int_equal(plain->forced->core, CLF_CORE_PORTABLE);
    assert_int_equal(forced->forced->core, CLF_CORE_CPU);
    clf_context_release(plain);
    clf_context_release(forced);
}

static void copies_any_run_of_texels_and_counts_memory(void **state)
{
    if (!((device_session *)*state)->limits.max_image_width)
        skip();
    enum { WIDTH = 5, HEIGHT = 4, TEXELS = WIDTH * HEIGHT, TEXEL = 4 * sizeof(float) };
    device_session *session = open_session(NULL);
    device_memory image, buffer;
    ASSERT_OK(clf_memory_image(session, TEXEL_FLOAT, WIDTH, HEIGHT, &image, &error));
    ASSERT_OK(clf_memory_buffer(session, 100, &buffer, &error));
    float wanted[TEXELS][4] = {{0}}, got[TEXELS][4];
    ASSERT_OK(clf_memory_write(session, &image, 0, wanted, sizeof wanted, &error));
    random_source random = random_start(0);
    for (int turn = 1; turn < 50; turn++) {
        const size_t first = (size_t)random_integer(&random, 0, TEXELS - 1);
        const size_t count = (size_t)random_integer(&random, 0, TEXELS - (int64_t)first);
        for (size_t i = first; i < first + count; i++)
            wanted[i][turn % 4] = (float)(turn * TEXELS + (int)i);
        ASSERT_OK(
            clf_memory_write(session, &image, first * TEXEL, wanted[first], count * TEXEL, &error));
        ASSERT_OK(clf_memory_read(session, &image, 0, got, sizeof got, &error));
        assert_memory_equal(got, wanted, sizeof got);
        ASSERT_OK(clf_memory_read(session, &image, first * TEXEL, got, count * TEXEL, &error));
        assert_memory_equal(got, wanted[first], count * TEXEL);
    }
    ASSERT_FAILS(clf_memory_read(session, &buffer, 99, got, 2, &error), CLF_INVALID, "100 bytes");
    clf_memory_release(session, &image);
    const clf_context_stats stats = clf_session_stats(session);
    assert_true(stats.images == 1 && stats.largest_image == WIDTH);
    assert_true(stats.largest_alloc == sizeof got && stats.peak_bytes == sizeof got + 100);
    assert_int_equal(stats.live_bytes, 100);
    clf_memory_release(session, &buffer);
    clf_session_close(session);
}

static void wraps_a_sub_buffer_of_its_own_context(void **state)
{
    device_session *session = *state, *other = open_session(NULL);
    device_memory whole, part;
    ASSERT_OK(clf_memory_buffer(session, 8192, &whole, &error));
    cl_mem handle = clCreateSubBuffer(whole.handle, CL_MEM_READ_ONLY, CL_BUFFER_CREATE_TYPE_REGION,
                                      &(cl_buffer_region){4096, 64}, NULL);
    ASSERT_FAILS(clf_memory_wrap(other, handle, &part, &error), CLF_INVALID, "another OpenCL");
    ASSERT_OK(clf_memory_wrap(session, handle, &part, &error));
    clReleaseMemObject(handle);
    assert_true(part.root == whole.handle && part.root_offset == 4096 && part.bytes == 64);
    assert_true(part.readable && !part.writable);
    char got[4];
    ASSERT_OK(clf_memory_write(session, &whole, 4100, "abc", 4, &error));
    ASSERT_OK(clf_memory_read(session, &part, 4, got, 4, &error));
    assert_string_equal(got, "abc");
    clf_memory_release(session, &part);
    assert_int_equal(clf_session_stats(session).live_bytes, 8192);
    clf_memory_release(session, &whole);
    clf_session_close(other);
}

static void notices_misaligned_host_memory(void **state)
{
    device_session *session = *state;
    static _Alignas(16) float host[32];
    for (int first = 0; first < 2; first++) {
        device_memory memory;
        cl_mem handle =
            clCreateBuffer(session->context, CL_MEM_USE_HOST_PTR, 64, host + first, NULL);
        ASSERT_OK(clf_memory_wrap(session, handle, &memory, &error));
        assert_int_equal(memory.misaligned, first);
        clf_memory_release(session, &memory);
        clReleaseMemObject(handle);
    }
}

static void a_launch_waits_for_its_list_and_is_timed(void **state)
{
    device_session *session = *state;
    device_program *program;
    device_kernel kernel;
    device_memory memory;
    ASSERT_OK(counting_program(session, 1, &program, &error));
    ASSERT_OK(clf_kernel_create(program, &kernel, &error));
    clf_program_release(program);
    ASSERT_OK(clf_memory_buffer(session, sizeof(int), &memory, &error));
    ASSERT_FAILS(clf_kernel_set(&kernel, 1, &memory.handle, sizeof(cl_mem), &error),
                 CLF_DEVICE_ERROR, "CL_INVALID_ARG_INDEX");
    ASSERT_OK(clf_kernel_set(&kernel, 0, &memory.handle, sizeof(cl_mem), &error));
    cl_event gate = clCreateUserEvent(session->context, NULL), done;
    ASSERT_OK(clf_kernel_launch(session, &kernel, 1, 1, &(clf_sync){1, &gate, &done}, &error));
    cl_int progress;
    clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof progress, &progress, NULL);
    clSetUserEventStatus(gate, CL_COMPLETE);
    assert_true(progress > CL_RUNNING);
    assert_int_equal(clWaitForEvents(1, &done), CL_SUCCESS);
    uint64_t start = 1, end = 0;
    ASSERT_OK(clf_event_times(done, &start, &end, &error));
    assert_true(start <= end);
    clf_event_release(gate);
    clf_event_release(done);
    clf_kernel_release(&kernel);
    clf_memory_release(session, &memory);
}

static void outlives_the_callers_hold_on_an_out_of_order_queue(void **state)
{
    const device_session *usual = *state;
    cl_command_queue queue = clCreateCommandQueue(usual->context, usual->info.id,
                                                  CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (!queue)
        skip();
    device_session *session = open_session(CLF_CONTEXT(.queue = queue));
    clReleaseCommandQueue(queue);
    assert_true(session->out_of_order && !session->profiling);
    for (int i = 0; i < 20; i++)
        ASSERT_OK(counting_run(session, 1 + i % 2, &error));
    clf_session_close(session);
}

static void reports_what_is_wrong_with_a_source(void **state)
{
    device_program *program;
    for (int attempt = 0; attempt < 2; attempt++)
        ASSERT_FAILS(
            program_from_text(*state, "kernel void k() { missing = 1; }", &program, &error),
            CLF_INVALID, "missing");
    ASSERT_FAILS(program_from_text(*state, "kernel void a(int x) {} kernel void b(int x) {}",
                                   &program, &error),
                 CLF_INVALID, "2 kernels");
    assert_string_equal(clf_build_log_errors("a warning\nb: error: c\nd"), "b: error: c\nd");
    assert_string_equal(clf_cl_error_name(CL_OUT_OF_RESOURCES), "CL_OUT_OF_RESOURCES");
    assert_non_null(strstr(clf_cl_error_name(-9999), "driver"));
}

static void builds_for_sm90a(void **state)
{
    device_session *session = *state;
    if (session->limits.generation != 90)
        skip();
    const char *source = "kernel void k(global int *y) { int x = 0; asm volatile(\"/*90a "
                         "wgmma.fence.sync.aligned; mov.u32 %0, 7; 90a*/ "
                         "/*90a-entry .maxnreg 64 90a*/\" : \"+r\"(x)); *y = x; }";
    const program_source request = {source, clf_hash(source, strlen(source)), true,
                                    .rewrite = clf_ptx_retarget};
    device_program *program;
    device_kernel kernel;
    device_memory memory;
    int got = 0;
    ASSERT_OK(clf_program_get(session, &request, &program, &error));
    ASSERT_OK(clf_kernel_create(program, &kernel, &error));
    ASSERT_OK(clf_memory_buffer(session, sizeof got, &memory, &error));
    ASSERT_OK(clf_kernel_set(&kernel, 0, &memory.handle, sizeof(cl_mem), &error));
    ASSERT_OK(clf_kernel_launch(session, &kernel, 128, 128, NULL, &error));
    ASSERT_OK(clf_memory_read(session, &memory, 0, &got, sizeof got, &error));
    assert_int_equal(got, 7);
    clf_memory_release(session, &memory);
    clf_kernel_release(&kernel);
    clf_program_release(program);
}

static void *run_twice(void *session)
{
    return counting_run(session, 1, NULL) || counting_run(session, 2, NULL) ? NULL : session;
}

static void threads_build_each_program_once(void **state)
{
    (void)state;
    device_session *session = open_session(CLF_CONTEXT(.cache_dir = ""));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_twice, session), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(clf_session_stats(session).compiled, 2);
    clf_session_close(session);
}

static void memory_keeps_the_latest_programs_and_those_in_use(void **state)
{
    (void)state;
    device_session *session = open_session(CLF_CONTEXT(.cache_dir = ""));
    clf_programs_limit(session, 2, SIZE_MAX);
    const int starts[] = {1, 2, 1, 3, 1, 2}, compiled[] = {1, 2, 2, 3, 3, 4};
    for (int i = 0; i < 6; i++) {
        ASSERT_OK(counting_run(session, starts[i], &error));
        assert_int_equal(clf_session_stats(session).compiled, compiled[i]);
    }
    device_program *held;
    ASSERT_OK(counting_program(session, 1, &held, &error));
    clf_programs_limit(session, 100, 10);
    ASSERT_OK(counting_run(session, 1, &error));
    assert_int_equal(clf_session_stats(session).compiled, 4);
    ASSERT_OK(counting_run(session, 2, &error));
    assert_int_equal(clf_session_stats(session).compiled, 5);
    clf_program_release(held);
    clf_session_close(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chooses_by_index_name_and_merit),
        cmocka_unit_test(lists_the_device_in_use),
        cmocka_unit_test(settings_only_lower_limits),
        cmocka_unit_test(refuses_bad_settings),
        cmocka_unit_test(the_environment_gives_the_default_core),
        cmocka_unit_test(copies_any_run_of_texels_and_counts_memory),
        cmocka_unit_test(wraps_a_sub_buffer_of_its_own_context),
        cmocka_unit_test(notices_misaligned_host_memory),
        cmocka_unit_test(a_launch_waits_for_its_list_and_is_timed),
        cmocka_unit_test(outlives_the_callers_hold_on_an_out_of_order_queue),
        cmocka_unit_test(reports_what_is_wrong_with_a_source),
        cmocka_unit_test(builds_for_sm90a),
        cmocka_unit_test(threads_build_each_program_once),
        cmocka_unit_test(memory_keeps_the_latest_programs_and_those_in_use),
    };
    return cmocka_run_group_tests(tests, open_shared, close_shared);
}
