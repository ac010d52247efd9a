#include "tensor/view.h"

view clf_view_dense(const shape *dims, clf_dtype dtype, axis_order order)
{
    view dense = {.dtype = dtype, .shape = *dims};
    int64_t stride = 1;
    for (int i = dims->rank - 1; i >= 0; i--) {
        dense.strides[order.axes[i]] = stride;
        stride *= max64(dims->dims[order.axes[i]], 1);
    }
    clf_view_set_changing(&dense, dims->changing);
    return dense;
}

void clf_view_set_changing(view *whole, axis_set axes)
{
    whole->shape.changing = axes;
    whole->steady_stride = 0;
    for (int i = 0; axes && i < whole->shape.rank; i++)
        if (axes & AXIS(i) && whole->strides[i] &&
            (!whole->steady_stride || whole->strides[i] < whole->steady_stride))
            whole->steady_stride = whole->strides[i];
}

static view without_strides(const view *in, const shape *dims)
{
    return (view){in->store, in->dtype, *dims, .offset = in->offset,
                  .steady_stride = in->steady_stride};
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
    out.shape.changing = 0;
    for (int i = 0; i < in->shape.rank; i++) {
        out.shape.changing |= axis_changes(&in->shape, perm[i]) ? AXIS(i) : 0;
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

bool clf_view_extend(view *in, int axis, const view *next)
{
    bool follows = next->store == in->store && next->dtype == in->dtype &&
                   next->offset == in->offset + in->shape.dims[axis] * in->strides[axis];
    for (int i = 0; i < in->shape.rank; i++)
        follows &= next->strides[i] == in->strides[i];
    in->shape.dims[axis] += follows ? next->shape.dims[axis] : 0;
    return follows;
}

view clf_view_broadcast(const view *in, const shape *dims)
{
    view out = without_strides(in, dims);
    const int added = dims->rank - in->shape.rank;
    for (int i = 0; i < in->shape.rank; i++)
        if (in->shape.dims[i] == dims->dims[added + i])
            out.strides[added + i] = in->strides[i];
    return out;
}

/* The axes of `to` that hold any part of a changing axis of `from`. */
static axis_set follow_changing(const shape *from, const shape *to)
{
    axis_set axes = 0;
    int64_t low = 1;
    for (int i = from->rank - 1; from->changing && i >= 0; low *= from->dims[i--]) {
        int64_t inner = 1;
        for (int j = to->rank - 1; axis_changes(from, i) && j >= 0; inner *= to->dims[j--])
            if (max64(low, inner) < min64(low * from->dims[i], inner * to->dims[j]))
                axes |= AXIS(j);
    }
    return axes;
}

bool clf_view_reshape(const view *in, const shape *dims, view *out)
{
    if (clf_shape_count(dims) != clf_shape_count(&in->shape))
        return false;
    view result = without_strides(in, dims);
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
    result.shape.changing |= follow_changing(&in->shape, dims);
    *out = result;
    return true;
}
