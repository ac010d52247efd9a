/* Non-maximum suppression of boxes. */
#include "ops/op.h"

static clf_status check_nms(op_check *op)
{
    const shape *boxes = operand_shape(op, 0), *order = operand_shape(op, 1);
    TRY(clf_check_rank(op, "boxes", boxes, 3, 3));
    TRY(clf_check_rank(op, "order", order, 3, 3));
    TRY(clf_check_shape(op, "boxes", boxes, &SHAPE(order->dims[0], boxes->dims[1], 4)));
    if (dtype_is_integer(operand_type(op, 0)) || dtype_is_integer(operand_type(op, 2)))
        return BAD_OP(op, "the boxes and the threshold must be f32, f16 or bf16");
    if (clf_shape_count(operand_shape(op, 2)) != 1)
        return BAD_OP(op, "the threshold has shape %s, but must have one element",
                      clf_shape_name(operand_shape(op, 2)).text);
    if (boxes->dims[1] > INT32_MAX)
        return BAD_OP(op, "boxes has shape %s, but there must be under 2^31 of them",
                      clf_shape_name(boxes).text);
    op->dtype = CLF_I32;
    op->results[0] = *order;
    return clf_attr_integer(op, "k", 0, order->dims[2], &op->results[0].dims[2]);
}

DEFINE_OP(nms, 3, 3, 1, check_nms, ATTRS(OPTIONAL_ATTR("k", NUMBER)), .types = TYPES_INDEXED);
