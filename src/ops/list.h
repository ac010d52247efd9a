/* Every op. An entry `name` is defined by clf_op_name in ops/, computed on the host by
 * clf_reference_name in reference/, and turned into kernels by clf_lower_<lowered_as> in lower/. */
#pragma once

/* The memory order that suits a result which the caller never sees. */
typedef enum result_order {
    ORDER_ROW_MAJOR,
    ORDER_CHANNELS_LAST,
    ORDER_OF_OPERAND, /* That of the first operand of the same rank. */
    ORDER_VIEW,       /* The result is a view of the operand where strides can express it. */
} result_order;

#define EACH_OP(OP)                                             \
    OP(map, ORDER_OF_OPERAND, map)                              \
    OP(matmul, ORDER_ROW_MAJOR, matmul)                         \
    OP(conv, ORDER_CHANNELS_LAST, conv)                         \
    OP(conv_transpose, ORDER_CHANNELS_LAST, conv_transpose)     \
    OP(conv_grad_input, ORDER_CHANNELS_LAST, conv_transpose)    \
    OP(conv_grad_weight, ORDER_CHANNELS_LAST, conv_grad_weight) \
    OP(max_pool, ORDER_OF_OPERAND, pool)                        \
    OP(avg_pool, ORDER_OF_OPERAND, pool)                        \
    OP(max_pool_grad, ORDER_OF_OPERAND, pool_grad)              \
    OP(avg_pool_grad, ORDER_OF_OPERAND, pool_grad)              \
    OP(im2col, ORDER_ROW_MAJOR, im2col)                         \
    OP(col2im, ORDER_ROW_MAJOR, col2im)                         \
    OP(reduce, ORDER_OF_OPERAND, reduce)                        \
    OP(softmax, ORDER_OF_OPERAND, softmax)                      \
    OP(log_softmax, ORDER_OF_OPERAND, softmax)                  \
    OP(softmax_grad, ORDER_OF_OPERAND, softmax_grad)            \
    OP(layer_norm, ORDER_ROW_MAJOR, layer_norm)                 \
    OP(rms_norm, ORDER_ROW_MAJOR, rms_norm)                     \
    OP(group_norm, ORDER_OF_OPERAND, group_norm)                \
    OP(layer_norm_grad, ORDER_ROW_MAJOR, layer_norm_grad)       \
    OP(group_norm_grad, ORDER_OF_OPERAND, group_norm_grad)      \
    OP(rope, ORDER_OF_OPERAND, rope)                            \
    OP(recurrent, ORDER_ROW_MAJOR, recurrent)                   \
    OP(attention, ORDER_ROW_MAJOR, attention)                   \
    OP(upsample, ORDER_OF_OPERAND, upsample)                    \
    OP(reshape, ORDER_VIEW, view)                               \
    OP(transpose, ORDER_VIEW, view)                             \
    OP(slice, ORDER_VIEW, view)                                 \
    OP(concat, ORDER_OF_OPERAND, concat)                        \
    OP(pad, ORDER_OF_OPERAND, pad)                              \
    OP(gather, ORDER_ROW_MAJOR, gather)                         \
    OP(scatter, ORDER_OF_OPERAND, scatter)                      \
    OP(argsort, ORDER_ROW_MAJOR, sort)                          \
    OP(top_k, ORDER_ROW_MAJOR, sort)                            \
    OP(nms, ORDER_ROW_MAJOR, nms)                               \
    OP(cumsum, ORDER_OF_OPERAND, cumsum)                        \
    OP(random, ORDER_ROW_MAJOR, random)                         \
    OP(template, ORDER_ROW_MAJOR, template)

#define OP_ID(name, order, lowered_as) OP_##name,
typedef enum op_id { EACH_OP(OP_ID) OP_COUNT } op_id;
#undef OP_ID
