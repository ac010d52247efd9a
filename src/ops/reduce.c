/* Reductions, and the softmaxes. */
#include "ops/op.h"

static const char *const kinds[] = {"sum", "mean", "max", "min", "argmax", NULL};

/* An empty list, like none, stands for all axes. */
static clf_status read_axes(op_check *op, int rank, axis_set *set)
{
    int axes[CLF_MAX_RANK], count = 0;
    TRY(clf_attr_axes(op, "axes", rank, axes, &count));
    *set = count ? 0 : AXIS(rank) - 1;
    for (int i = 0; i < count; i++)
        *set |= AXIS(axes[i]);
    return CLF_OK;
}

static clf_status check_reduced_sizes(op_check *op, reduce_kind kind, const shape *reduced)
{
    const int64_t count = clf_shape_count(reduced);
    if (kind == REDUCE_ARGMAX && reduced->rank != 1)
        return BAD_ATTR(op, "axes", "axes covers %d axes, but argmax takes exactly one",
                        reduced->rank);
    if (kind == REDUCE_ARGMAX && count > INT32_MAX)
        return BAD_ATTR(op, "axes",
                        "the axis has size %" PRId64 ", but argmax gives i32, so the limit is %d",
                        count, INT32_MAX);
    if (count == 0 && kind != REDUCE_SUM && kind != REDUCE_MEAN)
        return BAD_ATTR(op, "axes", "axes covers the sizes %s, but %s needs at least one element",
                        clf_shape_name(reduced).text, kinds[kind]);
    return CLF_OK;
}

static clf_status check_reduce(op_check *op)
{
    reduce_settings *settings = &op->node->settings.reduce;
    const shape *x = operand_shape(op, 0);
    int kind = REDUCE_SUM;
    TRY(clf_attr_choice(op, "kind", kinds, &kind));
    TRY(read_axes(op, x->rank, &settings->axes));
    settings->kind = (reduce_kind)kind;
    settings->keep = clf_attr_number(op, "keep", 0) != 0;
    shape *result = &op->results[0], reduced = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        shape *side = settings->axes & AXIS(axis) ? &reduced : result;
        side->dims[side->rank++] = x->dims[axis];
        if (side == &reduced && settings->keep)
            result->dims[result->rank++] = 1;
    }
    if (kind == REDUCE_ARGMAX)
        op->dtype = CLF_I32;
    else if (dtype_is_integer(op->dtype))
        op->dtype = kind == REDUCE_SUM    ? CLF_I64
                    : kind == REDUCE_MEAN ? CLF_F32
                                          : operand_type(op, 0);
    return check_reduced_sizes(op, settings->kind, &reduced);
}

static clf_status check_softmax(op_check *op)
{
    if (op->node->op == OP_softmax_grad)
        TRY(clf_check_shape(op, "dy", operand_shape(op, 0), operand_shape(op, 1)));
    op->results[0] = *operand_shape(op, 0);
    return clf_attr_axis(op, op->results[0].rank, -1, &op->node->settings.axis);
}

static const attr_definition softmax_attrs[] = {OPTIONAL_ATTR("axis", NUMBER), {0}};

DEFINE_OP(reduce, 1, 1, 1, check_reduce,
          ATTRS(OPTIONAL_ATTR("kind", TEXT), OPTIONAL_ATTR("axes", LIST),
                OPTIONAL_ATTR("keep", BOOLEAN)),
          .types = TYPES_SUMMED);
DEFINE_OP(softmax, 1, 1, 1, check_softmax, .attrs = softmax_attrs);
DEFINE_OP(log_softmax, 1, 1, 1, check_softmax, .attrs = softmax_attrs);
DEFINE_OP(softmax_grad, 2, 2, 1, check_softmax, .attrs = softmax_attrs);
