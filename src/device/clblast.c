#include "device/clblast.h"

#include "device/queue.h"
#include "device/status.h"

#include <inttypes.h>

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
    return clf_os_function(CLF_CLBLAST_FILE,
                           batched ? "CLBlastSgemmStridedBatched" : "CLBlastSgemm");
#else
    (void)batched;
    return NULL;
#endif
}

/* CLBlast takes no wait list, so it needs a queue that is in order. */
bool clf_clblast_available(const device_session *session)
{
    return !session->out_of_order && find_gemm(true);
}

clf_status clf_clblast_prepare(const gemm_shape *shape, clblast_call *call, clf_error *error)
{
    *call = (clblast_call){.shape = shape, .function = find_gemm(shape->batches > 1)};
    return call->function ? CLF_OK : FAIL(error, CLF_UNSUPPORTED, "CLBlast cannot be loaded");
}

static int multiply(const clblast_call *call, cl_command_queue queue, cl_event *done)
{
    const gemm_shape *shape = call->shape;
    const gemm_matrix *in = shape->matrices;
    const size_t m = (size_t)shape->m, n = (size_t)shape->n, k = (size_t)shape->k;
    const int layout = in[2].by_columns ? COLUMN_MAJOR : ROW_MAJOR;
    const int trans_a = in[0].by_columns == in[2].by_columns ? AS_IS : TRANSPOSED;
    const int trans_b = in[1].by_columns == in[2].by_columns ? AS_IS : TRANSPOSED;
#define MATRIX(i) call->memory[i], (size_t)call->offsets[i], (size_t)in[i].leading
#define BATCH(i) MATRIX(i), (size_t)in[i].batch_stride
    if (shape->batches == 1)
        return ((single_gemm *)call->function)(layout, trans_a, trans_b, m, n, k, 1, MATRIX(0),
                                               MATRIX(1), 0, MATRIX(2), &queue, done);
    return ((batched_gemm *)call->function)(layout, trans_a, trans_b, m, n, k, 1, BATCH(0),
                                            BATCH(1), 0, BATCH(2), (size_t)shape->batches, &queue,
                                            done);
#undef BATCH
#undef MATRIX
}

clf_status clf_clblast_enqueue(device_session *session, const clblast_call *call,
                               const clf_sync *sync, clf_error *error)
{
    for (int i = 0; i < GEMM_MATRICES; i++)
        if (call->offsets[i] > MAX_GEMM_ELEMENTS)
            return FAIL(error, CLF_UNSUPPORTED, "the offset %" PRId64 " is too large for CLBlast",
                        call->offsets[i]);
    if (sync->wait_count)
        TRY(clf_queue_barrier(session, &(clf_sync){sync->wait_count, sync->wait, NULL}, error));
    const int code = multiply(call, session->queue, sync->done);
    if (code <= OWN_STATUSES)
        return FAIL(error, CLF_DEVICE_ERROR, "CLBlast fails with its status %d", code);
    return cl_check(code, "run CLBlast's GEMM", error);
}
