/* The single launch for ops that work on one row at a time. */
#pragma once

#include "lower/lower.h"

/* templates/row.cl has the same numbers. */
typedef enum row_kind {
    ROW_SOFTMAX,
    ROW_LOG_SOFTMAX,
    ROW_SOFTMAX_GRAD, /* Takes dy and y. */
    ROW_LAYER_NORM,
    ROW_RMS_NORM,
} row_kind;

/* Returns false, having added nothing, unless the rows along `axis` are contiguous, short enough
 * for private memory, and in few enough tiles. */
bool clf_try_rows(builder *build, row_kind kind, const view *inputs, int axis, double eps,
                  const target *result);

void clf_build_softmax(builder *build, row_kind kind, const view *in, int axis,
                       const target *result);
