/* The ops whose results can be views: reshape, transpose and slice. */
#include "base/integer.h"
#include "ops/op.h"

/* Blocks stay blocks, which they can only if each stays whole. */
static clf_status keep_blocks(op_check *op, bool keeps_last_axis)
{
    const clf_dtype dtype = operand_type(op, 0);
    const shape *result = &op->results[0];
    if (!dtype_is_quantised(dtype))
        return CLF_OK;
    op->dtype = dtype;
    if (keeps_last_axis && result->rank &&
        result->dims[result->rank - 1] % block_length(dtype) == 0)
        return CLF_OK;
    return BAD_OP(op, "x is %s, whose last axis must stay whole blocks of %d; a map decodes it",
                  clf_dtype_name(dtype), block_length(dtype));
}

static clf_status check_reshape(op_check *op)
{
    const shape *x = operand_shape(op, 0);
    const int64_t count = clf_shape_count(x);
    shape *result = &op->results[0];
    TRY(clf_attr_sizes(op, "shape", -1, result));
    const shape_name given = clf_shape_name(result);
    int64_t *unknown = NULL, known = 1;
    bool fits = true;
    for (int axis = 0; axis < result->rank; axis++) {
        if (result->dims[axis] >= 0)
            fits = fits && checked_mul(known, result->dims[axis], &known);
        else if (unknown)
            return BAD_ATTR(op, "shape", "shape is %s, but only one size may be -1", given.text);
        else
            unknown = &result->dims[axis];
    }
    if (unknown && known == 0)
        return BAD_ATTR(op, "shape", "shape is %s, but -1 has no one value beside a 0", given.text);
    if (!fits || (unknown ? count % known != 0 : count != known))
        return BAD_ATTR(op, "shape", "shape is %s, but must hold the %" PRId64 " elements of x %s",
                        given.text, count, clf_shape_name(x).text);
    if (unknown)
        *unknown = count / known;
    return keep_blocks(op, true);
}

static clf_status check_transpose(op_check *op)
{
    const shape *x = operand_shape(op, 0);
    int *perm = op->node->settings.perm, count = 0;
    TRY(clf_attr_axes(op, "perm", x->rank, perm, &count));
    if (count != x->rank)
        return BAD_ATTR(op, "perm", "perm names %d axes, but must name all %d of x", count,
                        x->rank);
    op->results[0].rank = x->rank;
    for (int axis = 0; axis < x->rank; axis++)
        op->results[0].dims[axis] = x->dims[perm[axis]];
    return keep_blocks(op, x->rank && perm[x->rank - 1] == x->rank - 1);
}

/* As in Python, a bound counts from the end if it is negative, and is then clamped. */
static clf_status read_bound(op_check *op, const char *name, int64_t size, int64_t *bound)
{
    TRY(clf_attr_integer(op, name, INT64_MIN, INT64_MAX, bound));
    *bound = clamp64(*bound < 0 ? *bound + size : *bound, 0, size);
    return CLF_OK;
}

static clf_status check_slice(op_check *op)
{
    shape *result = &op->results[0];
    *result = *operand_shape(op, 0);
    int axis;
    TRY(clf_attr_axis(op, result->rank, 0, &axis));
    int64_t start = 0, stop = result->dims[axis], step = 1;
    TRY(read_bound(op, "start", result->dims[axis], &start));
    TRY(read_bound(op, "stop", result->dims[axis], &stop));
    TRY(clf_attr_integer(op, "step", 1, INT64_MAX, &step));
    const int64_t count = stop > start ? (stop - start - 1) / step + 1 : 0;
    result->dims[axis] = count;
    /* A start or step that is never used must not reach offsets and strides. */
    op->node->settings.slice = (slice_settings){axis, count ? start : 0, count > 1 ? step : 1};
    return keep_blocks(op, axis < result->rank - 1);
}

DEFINE_OP(reshape, 1, 1, 1, check_reshape, ATTRS(REQUIRED_ATTR("shape", LIST)),
          .types = TYPES_MOVED, .quantised = 1);
DEFINE_OP(transpose, 1, 1, 1, check_transpose, ATTRS(REQUIRED_ATTR("perm", LIST)),
          .types = TYPES_MOVED, .quantised = 1);
DEFINE_OP(slice, 1, 1, 1, check_slice,
          ATTRS(REQUIRED_ATTR("axis", NUMBER), OPTIONAL_ATTR("start", NUMBER),
                OPTIONAL_ATTR("stop", NUMBER), OPTIONAL_ATTR("step", NUMBER)),
          .types = TYPES_MOVED, .quantised = 1);
