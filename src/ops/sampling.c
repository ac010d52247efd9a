/* What choosing among scores takes: sorting, cumulative sums and random numbers. */
#include "ops/op.h"

static clf_status check_sorted(op_check *op, bool descending)
{
    sort_settings *settings = &op->node->settings.sort;
    const shape *x = operand_shape(op, 0);
    TRY(clf_attr_axis(op, x->rank, -1, &settings->axis));
    if (x->dims[settings->axis] > INT32_MAX)
        return BAD_OP(op, "x has shape %s, but the sorted axis must be under 2^31",
                      clf_shape_name(x).text);
    settings->descending = clf_attr_number(op, "descending", descending) != 0;
    op->results[0] = op->results[1] = *x;
    return CLF_OK;
}

static clf_status check_argsort(op_check *op)
{
    op->dtype = CLF_I32;
    return check_sorted(op, false);
}

static clf_status check_top_k(op_check *op)
{
    TRY(check_sorted(op, true));
    int64_t *count = &op->results[0].dims[op->node->settings.sort.axis];
    TRY(clf_attr_integer(op, "k", 0, *count, count));
    op->results[1] = op->results[0];
    op->later_dtype = CLF_I32;
    return CLF_OK;
}

static clf_status check_cumsum(op_check *op)
{
    op->results[0] = *operand_shape(op, 0);
    op->dtype = dtype_is_integer(op->dtype) ? CLF_I64 : op->dtype;
    return clf_attr_axis(op, op->results[0].rank, -1, &op->node->settings.axis);
}

static clf_status check_random(op_check *op)
{
    static const char *const distributions[] = {"uniform", "normal", NULL};
    int normal = 0;
    TRY(clf_check_indices(op, "the seed", 0));
    if (clf_shape_count(operand_shape(op, 0)) != 1)
        return BAD_OP(op, "the seed has shape %s, but must have one element",
                      clf_shape_name(operand_shape(op, 0)).text);
    TRY(clf_attr_choice(op, "distribution", distributions, &normal));
    op->node->settings.normal = normal;
    return clf_attr_shape(op, "shape", &op->results[0]);
}

DEFINE_OP(argsort, 1, 1, 1, check_argsort,
          ATTRS(OPTIONAL_ATTR("axis", NUMBER), OPTIONAL_ATTR("descending", BOOLEAN)),
          .types = TYPES_MOVED);
DEFINE_OP(top_k, 1, 1, 2, check_top_k,
          ATTRS(REQUIRED_ATTR("k", NUMBER), OPTIONAL_ATTR("axis", NUMBER),
                OPTIONAL_ATTR("descending", BOOLEAN)),
          .types = TYPES_MOVED);
DEFINE_OP(cumsum, 1, 1, 1, check_cumsum, ATTRS(OPTIONAL_ATTR("axis", NUMBER)),
          .types = TYPES_MOVED);
DEFINE_OP(random, 1, 1, 1, check_random,
          ATTRS(REQUIRED_ATTR("shape", LIST), OPTIONAL_ATTR("distribution", TEXT)),
          .types = TYPES_COMPUTED);
