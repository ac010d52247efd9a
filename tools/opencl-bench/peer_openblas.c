/* OpenBLAS is opened at run time, so that any build of it can be the peer. */
#include "peer.h"

#include "base/process.h"

#include <limits.h>

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

typedef void sgemm_function(int order, int trans_a, int trans_b, int m, int n, int k, float alpha,
                            const float *a, int a_ld, const float *b, int b_ld, float beta,
                            float *c, int c_ld);

typedef struct openblas_call {
    sgemm_function *sgemm;
    const peer_task *task;
} openblas_call;

static clf_status step(void *user, clf_error *error)
{
    (void)error;
    const openblas_call *call = user;
    const peer_task *task = call->task;
    const int m = (int)task->m, n = (int)task->n, k = (int)task->k;
    for (size_t i = 0; i < task->batch; i++)
        call->sgemm(ROW_MAJOR, task->trans_a ? TRANSPOSE : NO_TRANSPOSE,
                    task->trans_b ? TRANSPOSE : NO_TRANSPOSE, m, n, k, 1,
                    task->a_data + i * task->a_stride, task->trans_a ? m : k,
                    task->b_data + i * task->b_stride, task->trans_b ? k : n, 0,
                    task->y_data + i * task->m * task->n, n);
    return CLF_OK;
}

clf_status time_openblas(job *work, const peer_task *task, timing *time)
{
    if (task->is_conv || task->dtype != CLF_F32)
        return CANNOT(work, "it does only f32 matmul");
    if (task->m > INT_MAX || task->n > INT_MAX || task->k > INT_MAX)
        return CANNOT(work, "its sizes are 32-bit");
    const char *library = clf_os_variable("OPENBLAS_LIBRARY");
    library = library ? library : "libopenblas.so.0";
    /* The builds that come with SciPy and NumPy put a prefix on each name. */
    os_function *found = clf_os_function(library, "cblas_sgemm");
    found = found ? found : clf_os_function(library, "scipy_cblas_sgemm");
    if (!found)
        return CANNOT(work, "cblas_sgemm cannot be loaded from %s; OPENBLAS_LIBRARY names another",
                      library);
    openblas_call call = {(sgemm_function *)found, task};
    return measure(&(timed_work){step, &call, NULL, work->settings->steps, 0, 0}, time,
                   &work->error);
}
