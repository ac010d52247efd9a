/* A strided window onto an array of elements. */
#pragma once

#include "tensor/dtype.h"
#include "tensor/shape.h"

typedef struct view {
    int store; /* Which array: an index into the stores of the plan being built. */
    clf_dtype dtype;
    shape shape;
    int64_t strides[MAX_AXES]; /* In elements, none negative. */
    int64_t offset;
    int64_t steady_stride; /* Unless 0, the strides above it change with a size. */
} view;

view clf_view_dense(const shape *dims, clf_dtype dtype, axis_order order);
/* Notes which axes change, in a view of a whole tensor. */
void clf_view_set_changing(view *whole, axis_set axes);
/* One more than the largest offset from the first element; 0 for an empty view. */
int64_t clf_view_span(const view *in);
/* The axis of size over 1 whose stride is 1, or -1. */
int clf_view_unit_axis(const view *in);

/* Axis i of the result is axis perm[i] of `in`. */
view clf_view_permute(const view *in, const int *perm);
view clf_view_swap(const view *in, int axis, int other);
view clf_view_slice(const view *in, int axis, int64_t start, int64_t count, int64_t step);
/* Makes `in` longer by `next`, if that lies right after it along the axis. */
bool clf_view_extend(view *in, int axis, const view *next);
/* Stretches to a shape that `in` broadcasts to. */
view clf_view_broadcast(const view *in, const shape *dims);
/* Returns false if the strides cannot express the new shape. Splitting axes, and adding or dropping
 * axes of size 1, always works. `out` may be `in`. */
bool clf_view_reshape(const view *in, const shape *dims, view *out);
