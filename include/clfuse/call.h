/* One-call forms. Each builds a graph of one op and its epilogue, and the context keeps the plan,
 * so that a repeated call only launches. Calls return without waiting for the device. */
#ifndef CLFUSE_CALL_H
#define CLFUSE_CALL_H

#include <clfuse/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A name in an expression: a tensor, or `scalar` where `tensor` is NULL. */
typedef struct clf_operand {
    const char *name;
    clf_tensor *tensor;
    float scalar;
} clf_operand;

/* An elementwise expression. In an epilogue, `acc` names the op's own result. */
typedef struct clf_expr {
    const char *text;
    const clf_operand *operands;
    size_t operand_count;
} clf_expr;
#define CLF_EXPR(text, ...) \
    (&(clf_expr){(text), (const clf_operand[]){__VA_ARGS__}, CLF_COUNT(clf_operand, __VA_ARGS__)})
#define CLF_ACTIVATION(text) (&(clf_expr){(text), NULL, 0})

typedef struct clf_matmul_params {
    size_t size;
    clf_tensor *a, *b, *y;
    bool trans_a, trans_b;
    const clf_expr *epilogue;
    const clf_sync *sync;
} clf_matmul_params;
#define CLF_MATMUL(...) CLF_PARAMS(clf_matmul_params, __VA_ARGS__)
CLF_API clf_status clf_matmul(clf_context *context, const clf_matmul_params *params,
                              clf_error *error);

/* A 1-D conv reads the first of each pair. */
typedef struct clf_conv_params {
    size_t size;
    clf_tensor *x, *w, *bias, *y;
    int64_t stride[2], dilation[2], pad_begin[2], pad_end[2], groups;
    const clf_expr *epilogue;
    const clf_sync *sync;
} clf_conv_params;
#define CLF_CONV(...) CLF_PARAMS(clf_conv_params, __VA_ARGS__)
CLF_API clf_status clf_conv(clf_context *context, const clf_conv_params *params, clf_error *error);

typedef struct clf_map_params {
    size_t size;
    clf_tensor *y;
    const clf_expr *expr;
    const clf_sync *sync;
} clf_map_params;
#define CLF_MAP(...) CLF_PARAMS(clf_map_params, __VA_ARGS__)
CLF_API clf_status clf_map(clf_context *context, const clf_map_params *params, clf_error *error);

/* Any op of the op-spec. The epilogue applies to the first result. */
typedef struct clf_call_params {
    size_t size;
    const char *op;
    clf_tensor *const *inputs;
    size_t input_count;
    clf_tensor *results[CLF_MAX_RESULTS];
    const clf_attr *attrs;
    size_t attr_count;
    const clf_expr *epilogue;
    const clf_sync *sync;
} clf_call_params;
#define CLF_CALL(...) CLF_PARAMS(clf_call_params, .op = __VA_ARGS__)
#define CLF_TENSORS(...)                          \
    .inputs = (clf_tensor *const[]){__VA_ARGS__}, \
    .input_count = CLF_COUNT(clf_tensor *, __VA_ARGS__)
CLF_API clf_status clf_call(clf_context *context, const clf_call_params *params, clf_error *error);

/* C = alpha * op(A) * op(B) + beta * C on plain buffers, as in BLAS. Offsets and leading dimensions
 * count elements; a leading dimension of 0 means dense. With beta 0, C is not read. */
typedef struct clf_gemm_params {
    size_t size;
    clf_dtype dtype;
    bool column_major, trans_a, trans_b;
    size_t m, n, k;
    float alpha, beta;
    cl_mem a, b, c;
    size_t a_offset, b_offset, c_offset;
    size_t a_ld, b_ld, c_ld;
    size_t batch_count; /* Default 1. */
    size_t a_batch_stride, b_batch_stride, c_batch_stride;
    const clf_expr *epilogue; /* `acc` is the whole right-hand side, of shape [(batch,) m, n]. */
    const clf_sync *sync;
} clf_gemm_params;
#define CLF_GEMM(...) CLF_PARAMS(clf_gemm_params, __VA_ARGS__)
CLF_API clf_status clf_gemm(clf_context *context, const clf_gemm_params *params, clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
