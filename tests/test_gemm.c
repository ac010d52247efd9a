/* clf_gemm against BLAS's definition, with every element of C's buffer checked. */
#include "support/compare.h"
#include "support/tensors.h"

#include <math.h>

enum { LENGTH = 512 };

static size_t place(bool column_major, size_t row, size_t column, size_t rows, size_t columns,
                    size_t ld)
{
    return column_major ? column * (ld ? ld : rows) + row : row * (ld ? ld : columns) + column;
}

static void host_gemm(const clf_gemm_params *p, const float *a, const float *b, float *c)
{
    const bool order = p->column_major;
    for (size_t at = 0; at < (p->batch_count ? p->batch_count : 1) * p->m * p->n; at++) {
        const size_t j = at % p->n, i = at / p->n % p->m, batch = at / p->n / p->m;
        float sum = 0;
        for (size_t l = 0; l < p->k && p->alpha != 0; l++) {
            const size_t in_a = p->trans_a ? place(order, l, i, p->k, p->m, p->a_ld)
                                           : place(order, i, l, p->m, p->k, p->a_ld);
            const size_t in_b = p->trans_b ? place(order, j, l, p->n, p->k, p->b_ld)
                                           : place(order, l, j, p->k, p->n, p->b_ld);
            sum += a[p->a_offset + batch * p->a_batch_stride + in_a] *
                   b[p->b_offset + batch * p->b_batch_stride + in_b];
        }
        float *out =
            &c[p->c_offset + batch * p->c_batch_stride + place(order, i, j, p->m, p->n, p->c_ld)];
        *out = p->alpha * sum + (p->beta != 0 ? p->beta * *out : 0);
        if (p->epilogue)
            *out = fmaxf(*out, 0);
    }
}

/* An epilogue must be a ReLU. What BLAS does not read is NaN. */
static void check_gemm(clf_gemm_params *params)
{
    clf_context *context = test_context(CONTEXT_DEFAULT);
    float *host[3], got[LENGTH];
    clf_tensor *tensors[3];
    for (int i = 0; i < 3; i++) {
        host[i] = small_numbers(LENGTH, (uint64_t)i);
        for (int at = 0; at < LENGTH && (i < 2 ? params->alpha : params->beta) == 0; at++)
            host[i][at] = NAN;
        tensors[i] = TENSOR(context, host[i], CLF_SHAPE(LENGTH), .dtype = params->dtype,
                            .storage = CLF_BUFFER);
    }
    params->a = clf_tensor_tile(tensors[0], 0);
    params->b = clf_tensor_tile(tensors[1], 0);
    params->c = clf_tensor_tile(tensors[2], 0);
    ASSERT_OK(clf_gemm(context, params, &error));
    host_gemm(params, host[0], host[1], host[2]);
    ASSERT_OK(clf_tensor_read(tensors[2], CLF_F32, got, LENGTH, &error));
    for (int at = 0; at < LENGTH; at++)
        if (got[at] != host[2][at] && !(isnan(got[at]) && isnan(host[2][at])))
            fail_msg("element %d of C is %g, but should be %g", at, got[at], host[2][at]);
    for (int i = 0; i < 3; i++)
        test_free(host[i]);
    release_tensors(tensors, 3);
}

static void orders_and_transposes_match_blas(void **state)
{
    (void)state;
    for (int form = 0; form < 8; form++)
        check_gemm(CLF_GEMM(.column_major = form & 1, .trans_a = form & 2, .trans_b = form & 4,
                            .m = 5, .n = 7, .k = 6, .alpha = 2, .beta = -0.5F, .a_offset = 3,
                            .b_offset = 1, .c_offset = 5, .a_ld = 9, .b_ld = 9, .c_ld = 9));
}

static void zero_factors_read_nothing(void **state)
{
    (void)state;
    check_gemm(CLF_GEMM(.m = 5, .n = 7, .k = 6, .alpha = 1));
    check_gemm(CLF_GEMM(.m = 5, .n = 7, .k = 6, .alpha = 0, .beta = 3));
    check_gemm(CLF_GEMM(.m = 5, .n = 7, .k = 0, .alpha = 1, .beta = 3));
    check_gemm(CLF_GEMM(.m = 0, .n = 7, .k = 6, .alpha = 1));
}

static void batches_take_an_epilogue(void **state)
{
    (void)state;
    check_gemm(CLF_GEMM(.dtype = CLF_F16, .m = 5, .n = 7, .k = 6, .alpha = -3, .batch_count = 3,
                        .a_batch_stride = 32, .c_batch_stride = 40,
                        .epilogue = CLF_ACTIVATION("relu(acc)")));
}

#define REFUSED(part, ...)                                                                     \
    ASSERT_FAILS(clf_gemm(context, CLF_GEMM(.alpha = 1, .m = 2, .n = 2, __VA_ARGS__), &error), \
                 CLF_INVALID, part)

static void bad_arguments_are_named(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    cl_mem a = make_buffer(context, CL_MEM_READ_WRITE, 64, NULL);
    cl_mem c = make_buffer(context, CL_MEM_READ_WRITE, 64, NULL);
    REFUSED("gemm: b is NULL", .k = 2, .a = a, .c = c);
    REFUSED("a_ld is 2, but must be at least 3", .k = 3, .a = a, .b = a, .c = c, .a_ld = 2);
    REFUSED("gemm: c: f32 [2, 2] at offset 13", .k = 2, .a = a, .b = a, .c = c, .c_offset = 13);
    REFUSED("b_offset is", .k = 2, .a = a, .b = a, .c = c, .b_offset = SIZE_MAX);
    REFUSED("k is", .k = SIZE_MAX, .a = a, .b = a, .c = c);
    REFUSED("'c' overlaps 'b'", .k = 2, .a = a, .b = c, .c = c, .c_offset = 3);
    REFUSED("overlaps itself", .k = 2, .a = a, .b = a, .c = c, .batch_count = 2);
    clReleaseMemObject(a), clReleaseMemObject(c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_and_transposes_match_blas),
        cmocka_unit_test(zero_factors_read_nothing),
        cmocka_unit_test(batches_take_an_epilogue),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
