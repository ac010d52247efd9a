/* Every op. An entry `name` is defined by clf_op_name in ops/, computed on the host by
 * clf_reference_name in reference/, and turned into kernels by clf_lower_name in lower/. */
#pragma once

/* The memory order that suits a result which the caller never sees. */
typedef enum result_order {
    ORDER_ROW_MAJOR,
    ORDER_CHANNELS_LAST,
    ORDER_OF_OPERAND, /* That of the first operand of the same rank. */
    ORDER_VIEW,       /* The result is a view of the operand where strides can express it. */
} result_order;

#define EACH_OP(OP)                           \
    OP(map, ORDER_OF_OPERAND)                 \
    OP(matmul, ORDER_ROW_MAJOR)               \
    OP(conv, ORDER_CHANNELS_LAST)             \
    OP(conv_transpose, ORDER_CHANNELS_LAST)   \
    OP(conv_grad_input, ORDER_CHANNELS_LAST)  \
    OP(conv_grad_weight, ORDER_CHANNELS_LAST) \
    OP(max_pool, ORDER_OF_OPERAND)            \
    OP(avg_pool, ORDER_OF_OPERAND)            \
    OP(max_pool_grad, ORDER_OF_OPERAND)       \
    OP(avg_pool_grad, ORDER_OF_OPERAND)       \
    OP(im2col, ORDER_ROW_MAJOR)               \
    OP(col2im, ORDER_ROW_MAJOR)               \
    OP(reduce, ORDER_OF_OPERAND)              \
    OP(softmax, ORDER_OF_OPERAND)             \
    OP(log_softmax, ORDER_OF_OPERAND)         \
    OP(softmax_grad, ORDER_OF_OPERAND)        \
    OP(layer_norm, ORDER_ROW_MAJOR)           \
    OP(rms_norm, ORDER_ROW_MAJOR)             \
    OP(group_norm, ORDER_OF_OPERAND)          \
    OP(layer_norm_grad, ORDER_ROW_MAJOR)      \
    OP(group_norm_grad, ORDER_OF_OPERAND)     \
    OP(attention, ORDER_ROW_MAJOR)            \
    OP(upsample, ORDER_OF_OPERAND)            \
    OP(reshape, ORDER_VIEW)                   \
    OP(transpose, ORDER_VIEW)                 \
    OP(slice, ORDER_VIEW)                     \
    OP(concat, ORDER_OF_OPERAND)              \
    OP(pad, ORDER_OF_OPERAND)                 \
    OP(gather, ORDER_ROW_MAJOR)               \
    OP(template, ORDER_ROW_MAJOR)

#define OP_ID(name, order) OP_##name,
typedef enum op_id { EACH_OP(OP_ID) OP_COUNT } op_id;
#undef OP_ID
