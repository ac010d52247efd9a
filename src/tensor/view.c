#include "tensor/view.h"

view clf_view_dense(const shape *dims, clf_dtype dtype, axis_order order)
{
    view dense = {.dtype = dtype, .shape = *dims};
    int64_t stride = 1;
    for (int i = dims->rank - 1; i >= 0; i--) {
        dense.strides[order.axes[i]] = stride;
        stride *= max64(dims->dims[order.axes[i]], 1);
    }
    return dense;
}

int64_t clf_view_span(const view *in)
{
    int64_t span = 1;
    for (int i = 0; i < in->shape.rank; i++) {
        if (in->shape.dims[i] == 0)
            return 0;
        span += (in->shape.dims[i] - 1) * in->strides[i];
    }
    return span;
}

int clf_view_unit_axis(const view *in)
{
    for (int i = in->shape.rank - 1; i >= 0; i--)
        if (in->strides[i] == 1 && in->shape.dims[i] > 1)
            return i;
    return -1;
}

view clf_view_permute(const view *in, const int *perm)
{
    view out = *in;
    for (int i = 0; i < in->shape.rank; i++) {
        out.shape.dims[i] = in->shape.dims[perm[i]];
        out.strides[i] = in->strides[perm[i]];
    }
    return out;
}

view clf_view_swap(const view *in, int axis, int other)
{
    axis_order perm = clf_order_row_major();
    perm.axes[axis] = other;
    perm.axes[other] = axis;
    return clf_view_permute(in, perm.axes);
}

view clf_view_slice(const view *in, int axis, int64_t start, int64_t count, int64_t step)
{
    view out = *in;
    out.offset += count ? start * in->strides[axis] : 0;
    out.shape.dims[axis] = count;
    out.strides[axis] *= count > 1 ? step : 1;
    return out;
}

view clf_view_broadcast(const view *in, const shape *dims)
{
    view out = {.store = in->store, .dtype = in->dtype, .shape = *dims, .offset = in->offset};
    const int added = dims->rank - in->shape.rank;
    for (int i = 0; i < in->shape.rank; i++)
        if (in->shape.dims[i] == dims->dims[added + i])
            out.strides[added + i] = in->strides[i];
    return out;
}

bool clf_view_reshape(const view *in, const shape *dims, view *out)
{
    if (clf_shape_count(dims) != clf_shape_count(&in->shape))
        return false;
    view result = {.store = in->store, .dtype = in->dtype, .shape = *dims, .offset = in->offset};
    /* Walks outward through `in`, holding a run of `left` evenly spaced elements to hand out. */
    int source = in->shape.rank;
    int64_t left = 1, stride = 1;
    for (int i = clf_shape_count(dims) ? dims->rank - 1 : -1; i >= 0; i--) {
        while (left % dims->dims[i]) {
            const int64_t size = in->shape.dims[--source];
            if (size > 1 && left == 1)
                stride = in->strides[source];
            else if (size > 1 && in->strides[source] != stride * left)
                return false;
            left *= size;
        }
        result.strides[i] = stride;
        stride *= dims->dims[i];
        left /= dims->dims[i];
    }
    *out = result;
    return true;
}
