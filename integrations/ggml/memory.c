#include "memory.h"

#include "failure.h"

#include <string.h>

clf_status memory_open(memory *self, clf_context *context, size_t size, size_t max_alloc,
                       clf_error *error)
{
    *self = (memory){context, size, .is_tiled = size > max_alloc};
    if (size > INT64_MAX)
        return FAIL(error, CLF_NO_MEMORY, "no device has %zu bytes", size);
    if (self->is_tiled)
        return CLF_OK;
    return clf_tensor_create(
        context, CLF_TENSOR(CLF_SHAPE((int64_t)size), .dtype = CLF_U8, .storage = CLF_BUFFER),
        &self->tensor, error);
}

void memory_close(memory *self)
{
    clf_tensor_release(self->tensor);
}

static clf_tensor_params params_of(clf_dtype dtype, shape dims)
{
    clf_tensor_params params = {sizeof params, dims.rank, .dtype = dtype, .storage = CLF_BUFFER};
    memcpy(params.shape, dims.dims, sizeof params.shape);
    return params;
}

clf_status memory_place(memory *self, const ggml_tensor *tensor, clf_error *error)
{
    if (!self->is_tiled || tensor->view_src)
        return CLF_OK;
    if (self->tensor || memory_offset_of(tensor))
        return FAIL(error, CLF_UNSUPPORTED,
                    "'%s' is not alone in a buffer of %zu bytes, which is over the device's "
                    "largest allocation",
                    tensor->name, self->size);
    /* No op takes a type that clfuse lacks, but the host may still keep one here. */
    const clf_dtype dtype = dtype_of(tensor->type);
    const clf_tensor_params params = dtype ? params_of(dtype, natural_shape_of(tensor))
                                           : params_of(CLF_U8, SHAPE((int64_t)ggml_nbytes(tensor)));
    return clf_tensor_create(self->context, &params, &self->tensor, error);
}

static cl_int transfer_in_tile(cl_command_queue queue, cl_mem tile, const transfer *job,
                               size_t done, size_t offset, size_t size)
{
    if (job->from)
        return clEnqueueWriteBuffer(queue, tile, !job->is_async, offset, size,
                                    (const char *)job->from + done, 0, NULL, NULL);
    if (job->to)
        return clEnqueueReadBuffer(queue, tile, !job->is_async, offset, size,
                                   (char *)job->to + done, 0, NULL, NULL);
    return clEnqueueFillBuffer(queue, tile, &job->fill, 1, offset, size, 0, NULL, NULL);
}

clf_status memory_transfer(const memory *self, transfer job, clf_error *error)
{
    if (!self->tensor)
        return job.from || job.to ? FAIL(error, CLF_NO_MEMORY,
                                         "a tensor of about %zu bytes has no memory", self->size)
                                  : CLF_OK;
    clf_tensor_info info = {.size = sizeof info};
    TRY(clf_tensor_describe(self->tensor, &info, error));
    const size_t held = clf_dtype_size(info.dtype, (size_t)info.count);
    const size_t tile_bytes =
        info.tile_count > 1 ? clf_dtype_size(info.dtype, (size_t)info.tile_elements) : held;
    /* ggml pads a buffer beyond its last tensor. */
    const size_t end = job.offset + job.size < held ? job.offset + job.size : held;
    for (size_t at = job.offset, size; at < end; at += size) {
        size = tile_bytes - at % tile_bytes < end - at ? tile_bytes - at % tile_bytes : end - at;
        TRY(check_opencl(transfer_in_tile(clf_context_queue(self->context),
                                          clf_tensor_tile(self->tensor, at / tile_bytes), &job,
                                          at - job.offset, at % tile_bytes, size),
                         "reach a tensor's memory", error));
    }
    return CLF_OK;
}

clf_status memory_wrap(const memory *self, const view *in, clf_tensor **tensor, clf_error *error)
{
    *tensor = NULL;
    if (!self->tensor)
        return FAIL(error, CLF_NO_MEMORY, "'%s' has no memory", in->root->name);
    if (self->is_tiled)
        return CLF_OK;
    clf_tensor_params params = params_of(in->dtype, in->shape);
    params.memory = clf_tensor_tile(self->tensor, 0);
    params.strides = in->strides;
    params.offset = in->offset;
    const cl_buffer_region region = {memory_offset_of(in->root), ggml_nbytes(in->root)};
    if (in->dtype < CLF_Q4_0) {
        params.offset += (int64_t)(region.origin / clf_dtype_size(in->dtype, 1));
        return clf_tensor_create(self->context, &params, tensor, error);
    }
    /* Offsets count whole blocks, whose size need not divide the tensor's place. */
    cl_int code;
    params.memory =
        clCreateSubBuffer(params.memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    TRY(check_opencl(code, "make a sub-buffer", error));
    const clf_status status = clf_tensor_create(self->context, &params, tensor, error);
    (void)clReleaseMemObject(params.memory);
    return status;
}

clf_status memory_copy(clf_context *context, clf_tensor *from, clf_tensor *to, clf_error *error)
{
    clf_tensor_info target = {.size = sizeof target};
    TRY(clf_tensor_describe(to, &target, error));
    clf_tensor_params alike = {sizeof alike, target.rank, .dtype = target.dtype,
                               .memory = clf_tensor_tile(from, 0)};
    memcpy(alike.shape, target.shape, sizeof alike.shape);
    clf_tensor *source;
    TRY(clf_tensor_create(context, &alike, &source, error));
    const clf_status status = clf_map(
        context, CLF_MAP(.y = to, .expr = CLF_EXPR("x", {.name = "x", .tensor = source})), error);
    clf_tensor_release(source);
    return status;
}
