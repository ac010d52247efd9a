#include "backend/clblast/clblast.h"

#include "base/process.h"
#include "device/queue.h"
#include "device/status.h"

/* From CLBlast's C interface. Its statuses down to -999 are OpenCL's. */
enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102, AS_IS = 111, TRANSPOSED = 112, OWN_STATUSES = -1000 };
typedef int single_gemm(int layout, int trans_a, int trans_b, size_t m, size_t n, size_t k,
                        float alpha, cl_mem a, size_t a_offset, size_t a_ld, cl_mem b,
                        size_t b_offset, size_t b_ld, float beta, cl_mem c, size_t c_offset,
                        size_t c_ld, cl_command_queue *queue, cl_event *done);
typedef int batched_gemm(int layout, int trans_a, int trans_b, size_t m, size_t n, size_t k,
                         float alpha, cl_mem a, size_t a_offset, size_t a_ld, size_t a_stride,
                         cl_mem b, size_t b_offset, size_t b_ld, size_t b_stride, float beta,
                         cl_mem c, size_t c_offset, size_t c_ld, size_t c_stride, size_t batches,
                         cl_command_queue *queue, cl_event *done);

static os_function *find_gemm(bool batched)
{
#ifdef CLF_CLBLAST_FILE
    static _Atomic(os_function *) found[2];
    if (!found[batched])
        found[batched] = clf_os_function(CLF_CLBLAST_FILE,
                                         batched ? "CLBlastSgemmStridedBatched" : "CLBlastSgemm");
    return found[batched];
#else
    (void)batched;
    return NULL;
#endif
}

static device_fit fit(const device_limits *limits)
{
    (void)limits;
    return find_gemm(false) && find_gemm(true) ? FIT_IF_CHOSEN : FIT_NONE;
}

static int multiply(const gemm_shape *gemm, const cl_mem *memory, const int64_t *offsets,
                    cl_command_queue queue, cl_event *done)
{
    const gemm_matrix *in = gemm->matrices;
    const size_t m = (size_t)gemm->m, n = (size_t)gemm->n, k = (size_t)gemm->k;
    const int layout = in[2].by_columns ? COLUMN_MAJOR : ROW_MAJOR;
    const int trans_a = in[0].by_columns == in[2].by_columns ? AS_IS : TRANSPOSED;
    const int trans_b = in[1].by_columns == in[2].by_columns ? AS_IS : TRANSPOSED;
#define MATRIX(i) memory[i], (size_t)offsets[i], (size_t)in[i].leading
#define BATCH(i) MATRIX(i), (size_t)in[i].batch_stride
    if (gemm->batches == 1)
        return ((single_gemm *)find_gemm(false))(layout, trans_a, trans_b, m, n, k, 1, MATRIX(0),
                                                 MATRIX(1), 0, MATRIX(2), &queue, done);
    return ((batched_gemm *)find_gemm(true))(layout, trans_a, trans_b, m, n, k, 1, BATCH(0),
                                             BATCH(1), 0, BATCH(2), (size_t)gemm->batches, &queue,
                                             done);
#undef BATCH
#undef MATRIX
}

static clf_status enqueue(device_session *session, const void *call, const cl_mem *memory,
                          const int64_t *offsets, const clf_sync *sync, clf_error *error)
{
    for (int i = 0; i < GEMM_MATRICES; i++)
        if (offsets[i] > MAX_GEMM_ELEMENTS)
            return FAIL(error, CLF_UNSUPPORTED, "the offset %" PRId64 " is too large for CLBlast",
                        offsets[i]);
    if (sync->wait_count)
        TRY(clf_queue_barrier(session, &(clf_sync){sync->wait_count, sync->wait, NULL}, error));
    const int code = multiply(call, memory, offsets, session->queue, sync->done);
    if (code <= OWN_STATUSES)
        return FAIL(error, CLF_DEVICE_ERROR, "CLBlast fails with its status %d", code);
    return cl_check(code, "run CLBlast's GEMM", error);
}

const backend clf_backend_clblast = {
    .name = CLBLAST_NAME, .fit = fit, .matmul = clf_clblast_matmul, .enqueue = enqueue};
