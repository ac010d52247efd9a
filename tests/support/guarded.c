#include "support/guarded.h"

#include "base/integer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Both patterns are NaN in every float type, so a stray read shows. They differ, so a stray copy
 * from an input's guard to an output's shows too. */
enum { GUARD_ELEMENTS = 64, INPUT_PATTERN = 0xffff, POISON_PATTERN = 0x7fa5 };

static void lay_out(guarded_tensor *guarded, random_source *scatter)
{
    const shape *dims = &guarded->value->shape;
    const axis_order order =
        guarded->value->layout == CLF_NHWC ? clf_order_channels_last(4) : clf_order_row_major();
    int64_t pitch = scatter ? random_integer(scatter, 1, 2) : 1;
    for (int i = dims->rank - 1; i >= 0; i--) {
        guarded->strides[order.axes[i]] = pitch;
        pitch *= max64(dims->dims[order.axes[i]], 1);
        pitch += scatter ? random_integer(scatter, 1, 4) : 0;
    }
    guarded->offset = GUARD_ELEMENTS + (scatter ? random_integer(scatter, 1, 4) : 0);
    guarded->bytes =
        (size_t)((guarded->offset + pitch + GUARD_ELEMENTS) * dtype_bytes(guarded->value->dtype));
}

static cl_mem create_buffer(cl_command_queue queue, size_t bytes)
{
    cl_context context = NULL;
    cl_int status =
        clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    assert_int_equal(status, CL_SUCCESS);
    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    assert_int_equal(status, CL_SUCCESS);
    return memory;
}

guarded_tensor guarded_create(clf_context *context, const graph_value *value,
                              random_source *scatter)
{
    guarded_tensor guarded = {.value = value, .queue = clf_context_queue(context)};
    clf_tensor_params params = {.size = sizeof params,
                                .rank = value->shape.rank,
                                .dtype = value->dtype,
                                .layout = value->layout,
                                .storage = value->storage,
                                .constant = value->kind == VALUE_CONSTANT};
    memcpy(params.shape, value->shape.dims, sizeof params.shape);
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(context, &device, &error));
    lay_out(&guarded, scatter);
    if (value->storage != CLF_IMAGE && !dtype_is_quantised(value->dtype) &&
        guarded.bytes <= device.max_alloc) {
        params.memory = guarded.memory = create_buffer(guarded.queue, guarded.bytes);
        params.offset = guarded.offset;
        params.strides = scatter ? guarded.strides : NULL;
        guarded.written = malloc(guarded.bytes);
        assert_non_null(guarded.written);
    }
    ASSERT_OK(clf_tensor_create(context, &params, &guarded.tensor, &error));
    return guarded;
}

/* Where the element with this row-major index lies in the buffer. */
static int64_t place_of(const guarded_tensor *guarded, int64_t index)
{
    const shape *dims = &guarded->value->shape;
    int64_t place = guarded->offset;
    for (int axis = dims->rank - 1; axis >= 0; axis--) {
        place += index % dims->dims[axis] * guarded->strides[axis];
        index /= dims->dims[axis];
    }
    return place;
}

static void write_by_library(const guarded_tensor *guarded, const host_tensor *contents)
{
    const graph_value *value = guarded->value;
    const int64_t count = clf_shape_count(&value->shape);
    host_tensor poison = {0};
    if (!contents) {
        ASSERT_OK(clf_host_create(&value->shape, value->dtype, &poison, &error));
        for (int64_t i = 0; i < count; i++)
            clf_host_set(&poison, i, dtype_is_integer(value->dtype) ? (double)INT32_MAX : NAN);
        contents = &poison;
    }
    ASSERT_OK(clf_tensor_write(guarded->tensor, computed_type(value->dtype), contents->data,
                               (size_t)count, &error));
    clf_host_free(&poison);
}

void guarded_write(guarded_tensor *guarded, const host_tensor *contents)
{
    if (!guarded->memory) {
        write_by_library(guarded, contents);
        return;
    }
    const uint16_t pattern = contents ? INPUT_PATTERN : POISON_PATTERN;
    for (size_t byte = 0; byte < guarded->bytes; byte++)
        ((char *)guarded->written)[byte] = ((const char *)&pattern)[byte % sizeof pattern];
    const int64_t count = contents ? clf_shape_count(&contents->shape) : 0;
    for (int64_t i = 0; i < count; i++)
        clf_element_write(guarded->written, contents->dtype, place_of(guarded, i),
                          host_read(contents, i));
    assert_int_equal(clEnqueueWriteBuffer(guarded->queue, guarded->memory, CL_TRUE, 0,
                                          guarded->bytes, guarded->written, 0, NULL, NULL),
                     CL_SUCCESS);
}

int64_t guarded_read(const guarded_tensor *guarded, host_tensor *contents)
{
    const clf_dtype dtype = guarded->value->dtype;
    const int64_t count = clf_shape_count(&guarded->value->shape), width = dtype_bytes(dtype);
    ASSERT_OK(clf_host_create(&guarded->value->shape, dtype, contents, &error));
    if (!guarded->memory) {
        ASSERT_OK(clf_tensor_read(guarded->tensor, computed_type(dtype), contents->data,
                                  (size_t)count, &error));
        return -1;
    }
    const char *before = guarded->written;
    char *after = malloc(guarded->bytes);
    assert_non_null(after);
    assert_int_equal(clEnqueueReadBuffer(guarded->queue, guarded->memory, CL_TRUE, 0,
                                         guarded->bytes, after, 0, NULL, NULL),
                     CL_SUCCESS);
    /* With each element put back as it was, only damage to guards is left. */
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = place_of(guarded, i);
        clf_host_write(contents, i, clf_element_read(after, dtype, place));
        memcpy(after + place * width, before + place * width, (size_t)width);
    }
    size_t same = 0;
    while (same < guarded->bytes && after[same] == before[same])
        same++;
    free(after);
    return same < guarded->bytes ? (int64_t)same : -1;
}

void guarded_release(guarded_tensor *guarded)
{
    clf_tensor_release(guarded->tensor);
    if (guarded->memory)
        assert_int_equal(clReleaseMemObject(guarded->memory), CL_SUCCESS);
    free(guarded->written);
    *guarded = (guarded_tensor){0};
}
