/* ggml's types and tensors in clfuse's terms: axes run outermost first, and strides count elements.
 */
#pragma once

#include <clfuse/clfuse.h>
#include <ggml.h>

typedef struct ggml_tensor ggml_tensor;

typedef struct shape {
    int rank;
    int64_t dims[CLF_MAX_RANK];
} shape;
#define SHAPE(...) ((shape){(int)CLF_COUNT(int64_t, __VA_ARGS__), {__VA_ARGS__}})

typedef struct view {
    const ggml_tensor *root; /* The tensor that owns the memory. */
    clf_dtype dtype;         /* CLF_DTYPE_AUTO if clfuse cannot read it so. */
    shape shape;
    int64_t strides[CLF_MAX_RANK], offset;
} view;

/* CLF_DTYPE_AUTO for a type that clfuse lacks. */
clf_dtype dtype_of(enum ggml_type type);

static inline const ggml_tensor *root_of(const ggml_tensor *tensor)
{
    return tensor->view_src ? tensor->view_src : tensor;
}

/* Always of rank 4. */
shape shape_of(const ggml_tensor *tensor);
/* Without the leading axes of size 1. */
shape natural_shape_of(const ggml_tensor *tensor);
/* The elements in the axes from `first` to before `end`. */
int64_t count_between(shape dims, int first, int end);
static inline int64_t count_of(shape dims)
{
    return count_between(dims, 0, dims.rank);
}
bool shapes_equal(shape a, shape b);

view view_of(const ggml_tensor *tensor);
view view_narrowed(view in, int axis, int64_t start, int64_t count);
/* Returns false if no strides give those elements that shape. */
bool view_reshape(const view *in, shape dims, view *out);
/* The same memory as u8, if it is in blocks. */
view view_without_blocks(view in);
/* Whether it is all of its root, in the root's own order. */
bool view_is_whole(const view *in);
bool views_equal(const view *a, const view *b);
/* From its root's first byte to its own, and to just past its last. */
size_t view_first_byte(const view *in);
size_t view_end_byte(const view *in);
