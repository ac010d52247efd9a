#include "view.h"

#include <string.h>

clf_dtype dtype_of(enum ggml_type type)
{
    static const clf_dtype dtypes[GGML_TYPE_COUNT] = {
        [GGML_TYPE_F32] = CLF_F32,       [GGML_TYPE_F16] = CLF_F16,
        [GGML_TYPE_BF16] = CLF_BF16,     [GGML_TYPE_I8] = CLF_I8,
        [GGML_TYPE_I32] = CLF_I32,       [GGML_TYPE_I64] = CLF_I64,
        [GGML_TYPE_Q4_0] = CLF_Q4_0,     [GGML_TYPE_Q4_1] = CLF_Q4_1,
        [GGML_TYPE_Q5_0] = CLF_Q5_0,     [GGML_TYPE_Q5_1] = CLF_Q5_1,
        [GGML_TYPE_Q8_0] = CLF_Q8_0,     [GGML_TYPE_Q2_K] = CLF_Q2_K,
        [GGML_TYPE_Q3_K] = CLF_Q3_K,     [GGML_TYPE_Q4_K] = CLF_Q4_K,
        [GGML_TYPE_Q5_K] = CLF_Q5_K,     [GGML_TYPE_Q6_K] = CLF_Q6_K,
        [GGML_TYPE_IQ4_NL] = CLF_IQ4_NL, [GGML_TYPE_IQ4_XS] = CLF_IQ4_XS,
        [GGML_TYPE_MXFP4] = CLF_MXFP4};
    return type < GGML_TYPE_COUNT ? dtypes[type] : CLF_DTYPE_AUTO;
}

shape shape_of(const ggml_tensor *tensor)
{
    return SHAPE(tensor->ne[3], tensor->ne[2], tensor->ne[1], tensor->ne[0]);
}

shape natural_shape_of(const ggml_tensor *tensor)
{
    shape dims = {.rank = ggml_n_dims(tensor)};
    for (int axis = 0; axis < dims.rank; axis++)
        dims.dims[axis] = tensor->ne[dims.rank - 1 - axis];
    return dims;
}

int64_t count_between(shape dims, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= dims.dims[axis];
    return count;
}

bool shapes_equal(shape a, shape b)
{
    return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

view view_of(const ggml_tensor *tensor)
{
    const size_t bytes = ggml_type_size(tensor->type),
                 offset = tensor->view_src ? tensor->view_offs : 0;
    const int64_t block = ggml_blck_size(tensor->type);
    view made = {root_of(tensor), dtype_of(tensor->type), shape_of(tensor),
                 .offset = (int64_t)(offset / bytes) * block};
    bool fits = offset % bytes == 0 && made.root->type == tensor->type &&
                (block == 1 || tensor->nb[0] == bytes);
    for (int axis = 0; axis < GGML_MAX_DIMS; axis++) {
        const size_t stride = tensor->nb[GGML_MAX_DIMS - 1 - axis];
        fits &= stride % bytes == 0;
        made.strides[axis] = (int64_t)(stride / bytes) * (axis < GGML_MAX_DIMS - 1 ? block : 1);
    }
    made.dtype = fits ? made.dtype : CLF_DTYPE_AUTO;
    return made;
}

view view_narrowed(view in, int axis, int64_t start, int64_t count)
{
    in.offset += start * in.strides[axis];
    in.shape.dims[axis] = count;
    return in;
}

/* From the inside out, new axes take their share of a run of old ones that are evenly spaced. */
bool view_reshape(const view *in, shape dims, view *out)
{
    view made = {in->root, in->dtype, dims, .offset = in->offset};
    int64_t run = 1, stride = 1;
    int old = in->shape.rank - 1;
    for (int axis = dims.rank - 1; axis >= 0; axis--) {
        const int64_t size = count_of(dims) ? dims.dims[axis] : 1;
        for (; run % size; old--) {
            if (old < 0 || (run > 1 && in->shape.dims[old] > 1 && in->strides[old] != stride * run))
                return false;
            stride = run > 1 ? stride : in->strides[old];
            run *= in->shape.dims[old];
        }
        made.strides[axis] = stride;
        stride *= size;
        run /= size;
    }
    *out = made;
    return true;
}

view view_without_blocks(view in)
{
    if (in.dtype < CLF_Q4_0)
        return in;
    const int last = in.shape.rank - 1;
    for (int axis = 0; axis < last; axis++)
        in.strides[axis] = (int64_t)clf_dtype_size(in.dtype, (size_t)in.strides[axis]);
    in.shape.dims[last] = (int64_t)clf_dtype_size(in.dtype, (size_t)in.shape.dims[last]);
    in.offset = (int64_t)clf_dtype_size(in.dtype, (size_t)in.offset);
    in.dtype = CLF_U8;
    return in;
}

bool view_is_whole(const view *in)
{
    const int64_t count = ggml_nelements(in->root);
    view flat;
    return ggml_is_contiguous(in->root) && count_of(in->shape) == count && !in->offset &&
           view_reshape(in, SHAPE(count), &flat) && flat.strides[0] == 1;
}

bool views_equal(const view *a, const view *b)
{
    return a->root == b->root && a->offset == b->offset && shapes_equal(a->shape, b->shape) &&
           memcmp(a->strides, b->strides, (size_t)a->shape.rank * sizeof *a->strides) == 0;
}

size_t view_first_byte(const view *in)
{
    return ggml_row_size(in->root->type, in->offset);
}

size_t view_end_byte(const view *in)
{
    int64_t last = in->offset;
    for (int axis = 0; axis < in->shape.rank; axis++)
        last += (in->shape.dims[axis] - 1) * in->strides[axis];
    return count_of(in->shape) ? ggml_row_size(in->root->type, last + 1) : view_first_byte(in);
}
