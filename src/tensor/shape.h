/* Shapes, and sets of axes. */
#pragma once

#include "base/error.h"
#include "base/integer.h"

/* More than CLF_MAX_RANK, because kernels split axes and add the ones that they sum over. */
enum { MAX_AXES = 10 };
/* Leaves room for padding and for sizes in bytes. */
#define MAX_ELEMENTS ((int64_t)1 << 48)

/* Bit i stands for axis i. */
typedef unsigned axis_set;
#define AXIS(index) (1U << (index))
#define ALL_AXES (AXIS(MAX_AXES) - 1)

typedef struct shape {
    int rank;
    /* Sizes that are likely to differ next time. They only keep numbers out of sources, so any set
     * is correct. */
    axis_set changing;
    int64_t dims[MAX_AXES];
} shape;
#define SHAPE(...) ((shape){.rank = CLF_COUNT(int64_t, __VA_ARGS__), .dims = {__VA_ARGS__}})

static inline bool axis_changes(const shape *dims, int axis)
{
    return dims->changing & AXIS(axis);
}

/* The size to choose a vector's length for. One that changes gets the longest. */
static inline int64_t size_for_lanes(const shape *dims, int axis)
{
    enum { MOST_LANES = 16 };
    return axis_changes(dims, axis) ? round_up(max64(dims->dims[axis], 1), MOST_LANES)
                                    : dims->dims[axis];
}

/* The axes of a shape, outermost in memory first. */
typedef struct axis_order {
    int axes[MAX_AXES];
} axis_order;

typedef struct shape_name {
    char text[24 * MAX_AXES];
} shape_name;

/* Refuses a rank over CLF_MAX_RANK, a negative size, and sizes (zeros aside) whose product is over
 * MAX_ELEMENTS. */
clf_status clf_shape_check(const shape *dims, clf_error *error);
int64_t clf_shape_count(const shape *dims);
bool clf_shape_equal(const shape *a, const shape *b);
/* The axes along which two shapes of one rank differ. */
axis_set clf_shape_difference(const shape *a, const shape *b);
/* As in NumPy. Returns false if the two do not broadcast. `result` may be `a` or `b`. */
bool clf_shape_broadcast(const shape *a, const shape *b, shape *result);
/* "[2, 3]", for messages: printf("%s", clf_shape_name(&dims).text). */
shape_name clf_shape_name(const shape *dims);

axis_order clf_order_row_major(void);
/* Axis 1 innermost, for a rank of 3 or more. */
axis_order clf_order_channels_last(int rank);
/* The order that `strides` has. Axes of size 1 count as outermost. */
axis_order clf_order_of(const shape *dims, const int64_t *strides);
