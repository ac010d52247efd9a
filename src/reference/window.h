/* What the references of window ops share. Axis 0 is the height, and axis 1 the width. */
#pragma once

#include "reference/job.h"

/* An element's index along a spatial axis, for a result of rank 3 or 4. */
static inline int64_t spatial_index(const reference_job *job, const element *wanted, int axis)
{
    return axis == 0 && job->result->rank == 3 ? 0 : wanted->at[job->result->rank - 2 + axis];
}

/* The index in the image under one tap of the window. It may be outside. */
static inline int64_t under_tap(const window_settings *window, int axis, int64_t position,
                                int64_t tap)
{
    return position * window->stride[axis] + tap * window->dilation[axis] - window->pad_begin[axis];
}

static inline bool in_image(const window_settings *window, int axis, int64_t index)
{
    return index >= 0 && index < window->image[axis];
}

static inline int64_t area_of(const int64_t sizes[2])
{
    return sizes[0] * sizes[1];
}
