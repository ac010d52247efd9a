/* The ops that copy elements to new places: concat, pad and gather. */
#include "base/integer.h"
#include "ops/op.h"

static clf_status check_concat(op_check *op)
{
    const shape *first = operand_shape(op, 0);
    shape *result = &op->results[0];
    concat_settings *settings = &op->node->settings.concat;
    TRY(clf_attr_axis(op, first->rank, 0, &settings->axis));
    settings->interleaved = clf_attr_number(op, "interleaved", 0) != 0;
    const int axis = settings->axis;
    *result = *first;
    for (int i = 1; i < op->node->input_count; i++) {
        const shape *part = operand_shape(op, i);
        shape wanted = *first;
        wanted.dims[axis] = part->dims[axis];
        if (!clf_shape_equal(part, &wanted))
            return BAD_OP(op, "%s has shape %s, but may differ from %s only on axis %d",
                          op->graph->values[op->node->inputs[i]].name, clf_shape_name(part).text,
                          clf_shape_name(first).text, axis);
        if (settings->interleaved && !clf_shape_equal(part, first))
            return BAD_OP(op, "%s has shape %s, but to be interleaved must have the first's, %s",
                          op->graph->values[op->node->inputs[i]].name, clf_shape_name(part).text,
                          clf_shape_name(first).text);
        result->dims[axis] += part->dims[axis];
        TRY(clf_shape_check(result, op->error));
    }
    return CLF_OK;
}

/* A negative pad crops. */
static clf_status check_pads(op_check *op, const pad_settings *settings, int axis, int64_t size)
{
    const int64_t begin = settings->begin[axis], end = settings->end[axis];
    const int64_t added = max64(begin, end), cropped = max64(-begin, 0) + max64(-end, 0);
    if (cropped > size)
        return BAD_ATTR(op, "pad", "pad crops %" PRId64 " from axis %d, but its size is %" PRId64,
                        cropped, axis, size);
    if (added > 0 && settings->mode == PAD_REFLECT && added >= size)
        return BAD_ATTR(op, "pad",
                        "pad is %" PRId64
                        " on axis %d, but to reflect it must be under the size, %" PRId64,
                        added, axis, size);
    if (added > 0 && settings->mode == PAD_EDGE && size == 0)
        return BAD_ATTR(op, "pad",
                        "pad is %" PRId64 " on axis %d, but that is empty and has no edge", added,
                        axis);
    return CLF_OK;
}

static clf_status check_pad(op_check *op)
{
    static const char *const modes[] = {"constant", "reflect", "edge", NULL};
    pad_settings *settings = &op->node->settings.pad;
    shape *result = &op->results[0];
    *result = *operand_shape(op, 0);
    int64_t pads[CLF_MAX_ATTR_NUMBERS];
    int count = 0, mode = PAD_CONSTANT;
    TRY(clf_attr_choice(op, "mode", modes, &mode));
    TRY(clf_attr_integers(op, "pad", -MAX_ATTR_INTEGER, MAX_ATTR_INTEGER, pads, &count));
    if (count != 2 * result->rank)
        return BAD_ATTR(
            op, "pad",
            "pad has %d numbers, but must have %d: the leading pads of all axes, then the trailing",
            count, 2 * result->rank);
    *settings = (pad_settings){.mode = (pad_mode)mode, .value = clf_attr_number(op, "value", 0)};
    op->fault = "value";
    TRY_AT(clf_dtype_check(result_type(op), real_number(settings->value), op->error), op->error,
           "value ");
    op->fault = NULL;
    for (int axis = 0; axis < result->rank; axis++) {
        settings->begin[axis] = pads[axis];
        settings->end[axis] = pads[result->rank + axis];
        TRY(check_pads(op, settings, axis, result->dims[axis]));
        result->dims[axis] += settings->begin[axis] + settings->end[axis];
    }
    return CLF_OK;
}

/* The axes of the indices take the place of the gathered axis. */
static clf_status gathered_shape(op_check *op, int gathered, shape *result)
{
    const shape *x = operand_shape(op, 0), *indices = operand_shape(op, 1);
    result->rank = 0;
    if (x->rank - 1 + indices->rank > CLF_MAX_RANK)
        return BAD_OP(op, "x %s and indices %s give rank %d, but the limit is %d",
                      clf_shape_name(x).text, clf_shape_name(indices).text,
                      x->rank - 1 + indices->rank, CLF_MAX_RANK);
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis != gathered)
            result->dims[result->rank++] = x->dims[axis];
        else
            for (int i = 0; i < indices->rank; i++)
                result->dims[result->rank++] = indices->dims[i];
    }
    return CLF_OK;
}

static clf_status check_gather(op_check *op)
{
    TRY(clf_attr_axis(op, operand_shape(op, 0)->rank, 0, &op->node->settings.axis));
    return gathered_shape(op, op->node->settings.axis, &op->results[0]);
}

static clf_status check_scattered(op_check *op, const scatter_settings *settings)
{
    const shape *base = operand_shape(op, 0), *indices = operand_shape(op, 1);
    shape wanted = *indices;
    if (!settings->elements)
        TRY(gathered_shape(op, settings->axis, &wanted));
    bool fits = indices->rank == base->rank;
    for (int axis = 0; fits && axis < base->rank; axis++)
        fits = axis == settings->axis || indices->dims[axis] <= base->dims[axis];
    if (settings->elements && !fits)
        return BAD_OP(op,
                      "indices has shape %s, but must have the rank of base %s, and be no longer "
                      "on any other axis",
                      clf_shape_name(indices).text, clf_shape_name(base).text);
    return clf_check_shape(op, "values", operand_shape(op, 2), &wanted);
}

static clf_status check_scatter(op_check *op)
{
    scatter_settings *settings = &op->node->settings.scatter;
    op->results[0] = *operand_shape(op, 0);
    op->dtype = operand_type(op, 0);
    TRY(clf_attr_axis(op, op->results[0].rank, 0, &settings->axis));
    settings->add = clf_attr_number(op, "add", 0) != 0;
    settings->elements = clf_attr_number(op, "elements", 0) != 0;
    if (result_type(op) != op->dtype &&
        !(dtype_is_float(op->dtype) && dtype_is_float(result_type(op))))
        return BAD_ATTR(op, "dtype", "dtype is %s, but must be that of base, %s",
                        clf_dtype_name(result_type(op)), clf_dtype_name(op->dtype));
    if (dtype_is_integer(op->dtype) != dtype_is_integer(operand_type(op, 2)))
        return BAD_OP(op, "values is %s, but base is %s; a map converts them",
                      clf_dtype_name(operand_type(op, 2)), clf_dtype_name(op->dtype));
    if (dtype_is_quantised(op->dtype) &&
        (op->dtype != CLF_Q8_0 || settings->add || settings->elements ||
         settings->axis == op->results[0].rank - 1))
        return BAD_OP(op, "base is %s, but blocks can only be replaced, in q8_0, and in whole rows",
                      clf_dtype_name(op->dtype));
    return check_scattered(op, settings);
}

DEFINE_OP(concat, 1, INT_MAX, 1, check_concat,
          ATTRS(REQUIRED_ATTR("axis", NUMBER), OPTIONAL_ATTR("interleaved", BOOLEAN)),
          .types = TYPES_MOVED);
DEFINE_OP(pad, 1, 1, 1, check_pad,
          ATTRS(REQUIRED_ATTR("pad", LIST), OPTIONAL_ATTR("mode", TEXT),
                OPTIONAL_ATTR("value", NUMBER)),
          .types = TYPES_MOVED);
DEFINE_OP(gather, 2, 2, 1, check_gather, ATTRS(OPTIONAL_ATTR("axis", NUMBER)),
          .types = TYPES_INDEXED, .quantised = 1);
DEFINE_OP(scatter, 3, 3, 1, check_scatter,
          ATTRS(OPTIONAL_ATTR("axis", NUMBER), OPTIONAL_ATTR("add", BOOLEAN),
                OPTIONAL_ATTR("elements", BOOLEAN)),
          .types = TYPES_INDEXED, .quantised = 1);
