/* BLAS's gemm, as a matmul of tensors that wrap the caller's buffers for the length of the call. */
#include "call/call.h"

#include "base/params.h"

enum { MATRICES = 3 };

typedef struct matrix {
    const char *name;
    cl_mem memory;
    size_t rows, columns, offset, leading, batch_stride;
    bool column_major; /* As it takes part in the product, that is, after any transposition. */
} matrix;

static clf_status check_size(const char *prefix, const char *name, size_t size, clf_error *error)
{
    if ((uint64_t)size > MAX_ELEMENTS)
        return INVALID(error, "%s%s is %zu, but the limit is 2^48", prefix, name, size);
    return CLF_OK;
}

static clf_status wrap_matrix(clf_context *context, const clf_gemm_params *gemm, const matrix *in,
                              clf_tensor *tensor, clf_error *error)
{
    if (!in->memory)
        return INVALID(error, "%s is NULL", in->name);
    TRY(check_size(in->name, "_offset", in->offset, error));
    TRY(check_size(in->name, "_ld", in->leading, error));
    TRY(check_size(in->name, "_batch_stride", in->batch_stride, error));
    const size_t line = in->column_major ? in->rows : in->columns;
    if (in->leading && in->leading < line)
        return INVALID(error, "%s_ld is %zu, but must be at least %zu", in->name, in->leading,
                       line);
    const int64_t leading = (int64_t)(in->leading ? in->leading : line);
    const int64_t dims[] = {(int64_t)gemm->batch_count, (int64_t)in->rows, (int64_t)in->columns};
    const int64_t strides[] = {(int64_t)in->batch_stride, in->column_major ? 1 : leading,
                               in->column_major ? leading : 1};
    const int skipped = gemm->batch_count <= 1;
    clf_tensor_params params = {.rank = 3 - skipped,
                                .dtype = gemm->dtype,
                                .storage = CLF_BUFFER,
                                .memory = in->memory,
                                .offset = (int64_t)in->offset,
                                .strides = strides + skipped};
    memcpy(params.shape, dims + skipped, (size_t)params.rank * sizeof *dims);
    TRY_AT(clf_tensor_init(context, &params, tensor, error), error, "%s: ", in->name);
    return CLF_OK;
}

static clf_status multiply(clf_context *context, const clf_gemm_params *gemm, clf_tensor *tensors,
                           clf_error *error)
{
    const clf_operand operands[] = {
        {"alpha", NULL, gemm->alpha}, {"beta", NULL, gemm->beta}, {"c_before", &tensors[2], 0}};
    const clf_expr scale = {"alpha * acc", operands, 1};
    const clf_expr blend = {"alpha * acc + beta * c_before", operands, 3};
    const call request = {.name = "gemm",
                          .op = "matmul",
                          CLF_TENSORS(&tensors[0], &tensors[1]),
                          .input_names = (const char *const[]){"a", "b"},
                          .maps = {gemm->beta != 0    ? &blend
                                   : gemm->alpha != 1 ? &scale
                                                      : NULL,
                                   gemm->epilogue},
                          .results = {&tensors[2]},
                          .result_name = "c",
                          .sync = gemm->sync};
    return clf_call_run(context, &request, error);
}

/* `wrapped` counts the tensors that must be closed. */
static clf_status wrap_matrices(clf_context *context, const clf_gemm_params *gemm,
                                clf_tensor *tensors, int *wrapped, clf_error *error)
{
    TRY(check_size("", "m", gemm->m, error));
    TRY(check_size("", "n", gemm->n, error));
    TRY(check_size("", "k", gemm->k, error));
    TRY(check_size("", "batch_count", gemm->batch_count, error));
    if (!gemm->c)
        return INVALID(error, "c is NULL");
    /* As in BLAS, an alpha of 0 reads neither factor: the sum is then empty. */
    const size_t k = gemm->alpha != 0 ? gemm->k : 0;
    const matrix matrices[MATRICES] = {
        {"a", k ? gemm->a : gemm->c, gemm->m, k, gemm->a_offset, gemm->a_ld, gemm->a_batch_stride,
         gemm->column_major != gemm->trans_a},
        {"b", k ? gemm->b : gemm->c, k, gemm->n, gemm->b_offset, gemm->b_ld, gemm->b_batch_stride,
         gemm->column_major != gemm->trans_b},
        {"c", gemm->c, gemm->m, gemm->n, gemm->c_offset, gemm->c_ld, gemm->c_batch_stride,
         gemm->column_major}};
    for (; *wrapped < MATRICES; ++*wrapped)
        TRY(wrap_matrix(context, gemm, &matrices[*wrapped], &tensors[*wrapped], error));
    return CLF_OK;
}

clf_status clf_gemm(clf_context *context, const clf_gemm_params *params, clf_error *error)
{
    REQUIRE(context, error);
    REQUIRE(params, error);
    READ_PARAMS(clf_gemm_params, own, params, error);
    clf_tensor tensors[MATRICES];
    int wrapped = 0;
    clf_status status = wrap_matrices(context, &own, tensors, &wrapped, error);
    if (status == CLF_OK)
        status = multiply(context, &own, tensors, error);
    else
        clf_error_prefix(error, "gemm: ");
    while (wrapped)
        clf_tensor_close(context->session, &tensors[--wrapped]);
    return status;
}
