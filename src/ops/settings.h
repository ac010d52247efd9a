/* Each op's attributes once checked: defaults filled in, and axes counted from 0. */
#pragma once

#include "expr/expr.h"
#include "tensor/shape.h"

/* Convs, pools, im2col, col2im and their gradients. The arrays are height, then width. A 1-D op is
 * given as 2-D with a height of 1. */
typedef struct window_settings {
    int64_t kernel[2], stride[2], dilation[2], pad_begin[2], pad_end[2];
    int64_t image[2];     /* The size that the window slides over. */
    int64_t positions[2]; /* The places that it takes. */
    int64_t groups;
    bool count_pad;
} window_settings;

typedef struct matmul_settings {
    bool trans_a, trans_b;
} matmul_settings;

typedef enum reduce_kind {
    REDUCE_SUM,
    REDUCE_MEAN,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_ARGMAX,
    REDUCE_MOMENTS /* Only the planner's. It has these results: */
} reduce_kind;

/* The mean is the sum of the first two. The spread is the variance plus eps. */
enum { MOMENT_MEAN, MOMENT_RESIDUE, MOMENT_SPREAD, MOMENT_COUNT };

typedef struct reduce_settings {
    reduce_kind kind;
    axis_set axes;
    bool keep;
    double eps;
} reduce_settings;

typedef struct norm_settings {
    double eps;
    int64_t groups;
} norm_settings;

/* No score could change such a mask, so it takes the score's place, and hides its key. */
#define HIDING_MASK (-1e30F)

typedef struct attention_settings {
    double scale;
    double soft_cap; /* 0 for none. */
    bool causal, aligns_ends;
    int64_t
        causal_shift;  /* Query i sees key j where j <= i + causal_shift, if all keys are in use; */
    int64_t window;    /* and unless this is 0, only that many of them. */
    int64_t group;     /* The heads of q that share one of k and v, if those are not broadcast. */
    int mask, lengths; /* Which operand each is, or 0. */
} attention_settings;

typedef struct rope_settings {
    double base, scale;
    int64_t dims;
    bool interleaved;
} rope_settings;

float clf_rope_frequency(const rope_settings *settings, int64_t pair);

enum { MAX_HIDDEN = 2048 }; /* Two copies of a state fill the least local memory. */

typedef enum recurrent_cell { CELL_TANH, CELL_RELU, CELL_GRU, CELL_LSTM } recurrent_cell;
typedef enum recurrent_direction {
    DIRECTION_FORWARD,
    DIRECTION_REVERSE,
    DIRECTION_BOTH
} recurrent_direction;

typedef struct recurrent_settings {
    recurrent_cell cell;
    recurrent_direction direction;
} recurrent_settings;

static inline int gate_count(recurrent_cell cell)
{
    return cell == CELL_LSTM ? 4 : cell == CELL_GRU ? 3 : 1;
}

static inline int state_count(recurrent_cell cell)
{
    return cell == CELL_LSTM ? 2 : 1;
}

typedef struct scatter_settings {
    int axis;
    bool add, elements;
} scatter_settings;

typedef struct sort_settings {
    int axis;
    bool descending;
} sort_settings;

typedef struct upsample_settings {
    bool bilinear, align_corners;
} upsample_settings;

/* The result's shape gives the count. */
typedef struct slice_settings {
    int axis;
    int64_t start, step;
} slice_settings;

typedef struct concat_settings {
    int axis;
    bool interleaved;
} concat_settings;

typedef enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE } pad_mode;

typedef struct pad_settings {
    int64_t begin[CLF_MAX_RANK], end[CLF_MAX_RANK];
    pad_mode mode;
    double value;
} pad_settings;

typedef union op_settings {
    expr formula; /* map */
    matmul_settings matmul;
    window_settings window;
    reduce_settings reduce;
    norm_settings norm;
    attention_settings attention;
    rope_settings rope;
    recurrent_settings recurrent;
    scatter_settings scatter;
    sort_settings sort;
    bool normal; /* random */
    upsample_settings upsample;
    slice_settings slice;
    concat_settings concat;
    pad_settings pad;
    int axis;               /* The softmaxes, gather and cumsum. */
    int perm[CLF_MAX_RANK]; /* transpose */
    const struct template_settings *user;
} op_settings;
