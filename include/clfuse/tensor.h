/* Tensors in device memory. */
#ifndef CLFUSE_TENSOR_H
#define CLFUSE_TENSOR_H

#include <clfuse/common.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct clf_tensor_params {
    size_t size;
    int rank;
    int64_t shape[CLF_MAX_RANK];
    clf_dtype dtype;
    clf_layout layout;
    clf_storage storage;
    bool constant; /* Weights: the library may repack them once, and again after each write. */
    /* Wraps the caller's buffer, or an RGBA image2d (float, half or UNORM_INT8) as [1, C <= 4, H,
     * W]. It is retained, not copied. */
    cl_mem memory;
    int64_t offset; /* In elements, into a wrapped buffer. */
    const int64_t
        *strides; /* In elements, one an axis, none negative. Default: dense in `layout`. */
    /* For clf_graph_input, in place of `rank` and `shape`: a shape in named sizes, such as "1,
     * length, 64". */
    const char *sizes;
    /* Wraps the caller's array, such as a mapped file, which is dense in `layout`. It must outlive
     * the tensor. A plan streams such a tensor to or from the device. */
    void *host;
    bool on_host; /* The same, in memory of the library's own. */
} clf_tensor_params;
#define CLF_TENSOR(...) CLF_PARAMS(clf_tensor_params, __VA_ARGS__)
#define CLF_SHAPE(...) .rank = (int)CLF_COUNT(int64_t, __VA_ARGS__), .shape = {__VA_ARGS__}

CLF_API clf_status clf_tensor_create(clf_context *context, const clf_tensor_params *params,
                                     clf_tensor **tensor, clf_error *error);
CLF_API void clf_tensor_release(clf_tensor *tensor);

/* Copy all `count` elements from or to the host, where they are dense, in logical order and of type
 * `host_type`. Both wait for earlier work on the context, and return when the copy is complete.
 * A value that an integer type cannot hold is an error, and then no element is written to a tensor.
 * A quantised tensor also takes its own type, for the blocks as they are; `count` is still of
 * elements. */
CLF_API clf_status clf_tensor_write(clf_tensor *tensor, clf_dtype host_type, const void *data,
                                    size_t count, clf_error *error);
CLF_API clf_status clf_tensor_read(clf_tensor *tensor, clf_dtype host_type, void *data,
                                   size_t count, clf_error *error);

/* The elements from `start` to `start + shape` along each of a tensor's axes. In a quantised tensor
 * they are whole blocks. */
typedef struct clf_part {
    size_t size;
    int64_t start[CLF_MAX_RANK];
    int rank;
    int64_t shape[CLF_MAX_RANK];
} clf_part;
#define CLF_PART(...) CLF_PARAMS(clf_part, __VA_ARGS__)

/* The same for a part, which is dense on the host. A NULL `part` is the whole. */
CLF_API clf_status clf_tensor_write_part(clf_tensor *tensor, const clf_part *part,
                                         clf_dtype host_type, const void *data, size_t count,
                                         clf_error *error);
CLF_API clf_status clf_tensor_read_part(clf_tensor *tensor, const clf_part *part,
                                        clf_dtype host_type, void *data, size_t count,
                                        clf_error *error);
/* Makes a tensor that is a part of another, and keeps that memory alive. The other must be one
 * buffer: an image, or a tensor over the allocation limit, gives CLF_UNSUPPORTED. */
CLF_API clf_status clf_tensor_view(clf_tensor *tensor, const clf_part *part, clf_tensor **out,
                                   clf_error *error);

/* Reports a write that did not go through the library, such as one by the caller's own kernel, so
 * that the constants in that memory are packed again. Call it once the write is enqueued. */
CLF_API clf_status clf_tensor_mark_written(clf_tensor *tensor, clf_error *error);

/* The caller sets `size`. */
typedef struct clf_tensor_info {
    size_t size;
    int rank;
    int64_t shape[CLF_MAX_RANK], strides[CLF_MAX_RANK], offset, count;
    clf_dtype dtype;
    clf_storage storage;
    size_t tile_count;     /* The memory objects that hold it; 0 on the host. */
    int64_t tile_elements; /* Element e of the strided array lies in tile e / tile_elements. */
    size_t image_width;    /* Texels in a row of each tile; 0 for buffers. */
} clf_tensor_info;

CLF_API clf_status clf_tensor_describe(const clf_tensor *tensor, clf_tensor_info *info,
                                       clf_error *error);
/* One of the tensor's memory objects, which the tensor owns, or NULL past the last. */
CLF_API cl_mem clf_tensor_tile(const clf_tensor *tensor, size_t index);

#ifdef __cplusplus
}
#endif
#endif
