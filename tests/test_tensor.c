/* Making tensors, and copying them from and to the host. */
#include "support/compare.h"
#include "support/tensors.h"
#include "tensor/dtype.h"

#include <string.h>

/* The place in the strided array of logical element `index`. */
static int64_t element_at(const clf_tensor_info *info, int64_t index)
{
    int64_t element = info->offset;
    for (int axis = info->rank - 1; axis >= 0; index /= info->shape[axis--])
        element += index % info->shape[axis] * info->strides[axis];
    return element;
}

/* Reads the tiles themselves, as the documented layout says; all else in an image must be zero. */
static void check_tiles(clf_context *context, const clf_tensor *tensor, const float *wanted)
{
    const clf_tensor_info info = info_of(tensor);
    const bool image = info.storage == CLF_IMAGE;
    const clf_dtype stored = image && info.dtype == CLF_BF16 ? CLF_F32 : info.dtype;
    const size_t tile_bytes = (size_t)info.tile_elements * (size_t)dtype_bytes(stored);
    char *all = test_calloc(info.tile_count, tile_bytes);
    for (size_t i = 0; i < info.tile_count; i++)
        read_memory(context, clf_tensor_tile(tensor, i), all + i * tile_bytes);
    assert_null(clf_tensor_tile(tensor, info.tile_count));
    for (int64_t i = 0; i < info.count; i++) {
        assert_true(clf_element_get(all, stored, element_at(&info, i)) == wanted[i]);
        clf_element_set(all, stored, element_at(&info, i), 0);
    }
    for (size_t i = 0; image && i < info.tile_count * tile_bytes; i++)
        assert_int_equal(all[i], 0);
    test_free(all);
}

static size_t random_shape(random_source *source, int64_t largest, clf_tensor_params *params)
{
    size_t count = 1;
    params->rank = (int)random_integer(source, 0, 5);
    for (int i = 0; i < params->rank; i++)
        count *= (size_t)(params->shape[i] = random_integer(source, 1, largest));
    return count;
}

static void every_placement_keeps_its_documented_layout(void **state)
{
    (void)state;
    clf_context *context = open_context(CLF_CONTEXT(.max_image = 6, .max_alloc = 1024));
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(context, &device, &error));
    random_source source = random_start(1);
    size_t most_tiles = 0;
    for (uint64_t round = 0; round < 200; round++) {
        clf_tensor_params params = {
            .size = sizeof params,
            .dtype = (clf_dtype)random_integer(&source, CLF_F32, CLF_I32),
            .layout = (clf_layout)random_integer(&source, CLF_NCHW, CLF_NHWC),
            .storage = device.max_image_width && round % 2 ? CLF_IMAGE : CLF_BUFFER};
        float *values = small_numbers(random_shape(&source, 7, &params), round);
        clf_tensor *tensor = make_tensor(context, &params, values);
        check_tiles(context, tensor, values);
        ASSERT_VALUES(tensor, values);
        if (info_of(tensor).tile_count > most_tiles)
            most_tiles = info_of(tensor).tile_count;
        clf_tensor_release(tensor);
        test_free(values);
    }
    assert_true(most_tiles > 8);
    assert_int_equal(stats_of(context).live_bytes, 0);
    clf_context_release(context);
}

static void strided_writes_leave_the_gaps(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    random_source source = random_start(2);
    for (uint64_t round = 0; round < 100; round++) {
        int64_t strides[CLF_MAX_RANK], span = random_integer(&source, 1, 2);
        clf_tensor_params params = {
            .size = sizeof params, .offset = random_integer(&source, 0, 9), .strides = strides};
        const size_t count = random_shape(&source, 4, &params);
        for (int i = 0, axis = (int)round; i < params.rank; i++, axis++) {
            strides[axis % params.rank] = span;
            span = span * params.shape[axis % params.rank] + random_integer(&source, 0, 1);
        }
        const size_t length = (size_t)(params.offset + span);
        float *values = small_numbers(count, round), *wanted = small_numbers(length, ~round);
        float *got = test_calloc(length, sizeof *got);
        params.memory = make_buffer(context, CL_MEM_READ_WRITE, length * sizeof *got, wanted);
        clf_tensor *tensor = make_tensor(context, &params, values);
        const clf_tensor_info info = info_of(tensor);
        for (int64_t i = 0; i < info.count; i++)
            wanted[element_at(&info, i)] = values[i];
        read_memory(context, params.memory, got);
        assert_memory_equal(got, wanted, length * sizeof *got);
        clReleaseMemObject(params.memory);
        ASSERT_VALUES(tensor, values);
        clf_tensor_release(tensor);
        test_free(values), test_free(wanted), test_free(got);
    }
}

static void tensors_larger_than_the_staging_window_survive(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const size_t count = (size_t)2 * 37 * 251 * 263;
    float *values = test_malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)i;
    clf_tensor *tensor = TENSOR(context, values, CLF_SHAPE(2, 37, 251, 263), .layout = CLF_NHWC,
                                .storage = CLF_BUFFER);
    ASSERT_VALUES(tensor, values);
    if (info_of(tensor).tile_count == 1)
        check_tiles(context, tensor, values);
    clf_tensor_release(tensor);
    test_free(values);
}

static void host_types_convert_and_round(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *half = TENSOR(context, FLOATS(2049, 2051, -1.5F), CLF_SHAPE(3), .dtype = CLF_F16);
    ASSERT_VALUES(half, FLOATS(2048, 2052, -1.5F));
    uint16_t bits[3];
    ASSERT_OK(clf_tensor_read(half, CLF_F16, bits, 3, &error));
    assert_int_equal(bits[2], 0xBE00);
    const int32_t whole[] = {16777217, -7, 0};
    int32_t back[3];
    clf_tensor *indices = TENSOR(context, NULL, CLF_SHAPE(3), .dtype = CLF_I32);
    ASSERT_OK(clf_tensor_write(indices, CLF_I32, whole, 3, &error));
    ASSERT_OK(clf_tensor_read(indices, CLF_I32, back, 3, &error));
    assert_memory_equal(back, whole, sizeof whole);
    clf_tensor *empty = TENSOR(context, NULL, CLF_SHAPE(3, 0));
    ASSERT_OK(clf_tensor_write(empty, CLF_F32, NULL, 0, &error));
    ASSERT_OK(clf_tensor_read(empty, CLF_F32, NULL, 0, &error));
    RELEASE(half, indices, empty);
}

static void a_repeating_view_is_read_but_not_written(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    cl_mem buffer = make_buffer(context, CL_MEM_READ_WRITE, 12, FLOATS(1, 2, 3));
    clf_tensor *rows = TENSOR(context, NULL, CLF_SHAPE(2, 2), .memory = buffer, .offset = 1,
                              .strides = (const int64_t[]){0, 1});
    ASSERT_VALUES(rows, FLOATS(2, 3, 2, 3));
    ASSERT_FAILS(clf_tensor_write(rows, CLF_F32, FLOATS(1, 2, 3, 4), 4, &error), CLF_INVALID,
                 "overlaps itself");
    clf_tensor_release(rows);
    clReleaseMemObject(buffer);
}

#define REFUSED(status, part, ...) \
    ASSERT_FAILS(clf_tensor_create(context, CLF_TENSOR(__VA_ARGS__), &tensor, &error), status, part)

static void bad_tensors_are_refused(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT), *other = open_context(NULL);
    cl_mem buffer = make_buffer(context, CL_MEM_READ_WRITE, 64, NULL);
    cl_mem foreign = make_buffer(other, CL_MEM_READ_WRITE, 64, NULL);
    clf_tensor *tensor;
    REFUSED(CLF_INVALID, "the rank is 7", .rank = 7);
    REFUSED(CLF_INVALID, "negative", CLF_SHAPE(2, -1));
    REFUSED(CLF_INVALID, "too large", CLF_SHAPE(INT64_MAX, 2));
    REFUSED(CLF_INVALID, "dtype is 99", .dtype = (clf_dtype)99);
    REFUSED(CLF_INVALID, "layout is 9", .layout = (clf_layout)9);
    REFUSED(CLF_INVALID, "storage is 9", .storage = (clf_storage)9);
    REFUSED(CLF_NO_MEMORY, "but the device has", CLF_SHAPE(1 << 24, 1 << 23));
    REFUSED(CLF_INVALID, "memory is NULL", CLF_SHAPE(2), .offset = 1);
    REFUSED(CLF_INVALID, "needs 68 bytes", CLF_SHAPE(4, 4), .memory = buffer, .offset = 1);
    REFUSED(CLF_INVALID, "offset is -1", CLF_SHAPE(4), .memory = buffer, .offset = -1);
    REFUSED(CLF_INVALID, "offset is", CLF_SHAPE(4), .memory = buffer, .offset = INT64_MAX);
    REFUSED(CLF_INVALID, "strides[0] is -1", CLF_SHAPE(4), .memory = buffer,
            .strides = (const int64_t[]){-1});
    REFUSED(CLF_INVALID, "past 2^48", CLF_SHAPE(5), .memory = buffer,
            .strides = (const int64_t[]){INT64_C(1) << 62});
    REFUSED(CLF_INVALID, "is a buffer", CLF_SHAPE(4), .memory = buffer, .storage = CLF_IMAGE);
    if (opencl_context(other) != opencl_context(context))
        REFUSED(CLF_INVALID, "another OpenCL context", CLF_SHAPE(4), .memory = foreign);
    assert_null(tensor);
    ASSERT_FAILS(clf_tensor_create(NULL, CLF_TENSOR(.rank = 0), &tensor, &error), CLF_INVALID,
                 "context is NULL");
    ASSERT_FAILS(clf_tensor_create(context, NULL, &tensor, &error), CLF_INVALID, "params is NULL");

    tensor = TENSOR(context, NULL, CLF_SHAPE(2));
    float two[2];
    ASSERT_FAILS(clf_tensor_read(tensor, CLF_F32, two, 3, &error), CLF_INVALID, "count is 3");
    ASSERT_FAILS(clf_tensor_read(tensor, CLF_F32, NULL, 2, &error), CLF_INVALID, "data is NULL");
    ASSERT_FAILS(clf_tensor_read(tensor, CLF_DTYPE_AUTO, two, 2, &error), CLF_INVALID, "host_type");
    clf_tensor_release(tensor);
    clReleaseMemObject(buffer);
    clReleaseMemObject(foreign);
    clf_context_release(other);
}

static void structs_of_other_versions_work(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor_params older;
    memset(&older, 0xFF, sizeof older);
    older.size = offsetof(clf_tensor_params, dtype);
    older.rank = 1;
    older.shape[0] = 2;
    clf_tensor *tensor = make_tensor(context, &older, FLOATS(0.1F, 2));
    ASSERT_VALUES(tensor, FLOATS(0.1F, 2));

    clf_tensor_info info = {.size = offsetof(clf_tensor_info, dtype), .tile_count = 77};
    ASSERT_OK(clf_tensor_describe(tensor, &info, &error));
    assert_int_equal(info.count, 2);
    assert_int_equal(info.tile_count, 77);
    clf_tensor_release(tensor);

    struct {
        clf_tensor_params known;
        int64_t added;
    } newer = {{.size = sizeof newer}, 0};
    clf_tensor_release(make_tensor(context, &newer.known, NULL));
    newer.added = 1;
    ASSERT_FAILS(clf_tensor_create(context, &newer.known, &tensor, &error), CLF_UNSUPPORTED,
                 "sets a field");
}

static void a_tensor_outlives_its_context(void **state)
{
    (void)state;
    clf_context *context = open_context(NULL);
    clf_tensor *tensor = TENSOR(context, FLOATS(1, 2), CLF_SHAPE(2), .constant = true);
    clf_context_release(context);
    ASSERT_VALUES(tensor, FLOATS(1, 2));
    clf_tensor_release(tensor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strided_writes_leave_the_gaps),
        cmocka_unit_test(every_placement_keeps_its_documented_layout),
        cmocka_unit_test(tensors_larger_than_the_staging_window_survive),
        cmocka_unit_test(host_types_convert_and_round),
        cmocka_unit_test(a_repeating_view_is_read_but_not_written),
        cmocka_unit_test(bad_tensors_are_refused),
        cmocka_unit_test(structs_of_other_versions_work),
        cmocka_unit_test(a_tensor_outlives_its_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
