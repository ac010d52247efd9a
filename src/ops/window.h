/* The attributes and sizes of ops that slide a window. Their tensors are [N, C, W] or [N, C, H, W],
 * and each pair of numbers is a height and a width, with a height of 1 for the former. */
#pragma once

#include "ops/op.h"

#define WINDOW_ATTRS \
    OPTIONAL_ATTR("stride", LIST), OPTIONAL_ATTR("pad", LIST), OPTIONAL_ATTR("dilation", LIST)

static inline void spatial_sizes(const shape *dims, int64_t pair[2])
{
    pair[0] = dims->rank == 4 ? dims->dims[2] : 1;
    pair[1] = dims->dims[dims->rank - 1];
}

static inline shape spatial_shape(int rank, int64_t batch, int64_t channels, const int64_t pair[2])
{
    return rank == 4 ? SHAPE(batch, channels, pair[0], pair[1]) : SHAPE(batch, channels, pair[1]);
}

/* Reads one number, or one for each spatial axis. The rest of `pair` is left alone. */
clf_status clf_attr_spatial(op_check *op, const char *name, int rank, int64_t low, int64_t pair[2]);
/* Fills in the node's window but for `image` and `positions`. The kernel is that of `weights`, or
 * else the attribute. */
clf_status clf_window_read(op_check *op, int rank, const shape *weights, bool stride_is_kernel);
/* The distance from the first tap to the last, both included. At most MAX_ELEMENTS. */
int64_t clf_window_span(const window_settings *window, int axis);
/* Fills in `image` and `positions`. */
clf_status clf_window_slide(op_check *op, const shape *image);
