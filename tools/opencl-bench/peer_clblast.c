/* CLBlast gets dense NCHW buffers that are already on the device, and its scratch memory ahead. */
#include "peer.h"

#ifndef CLF_HAVE_CLBLAST

clf_status time_clblast(job *work, const peer_task *task, timing *time)
{
    (void)task;
    (void)time;
    return CANNOT(work, "opencl-bench was built without it");
}

#else

#include <clblast_c.h>

enum { A, B, Y, SCRATCH, BUFFERS };
enum { HALF_ONE = 0x3C00 };

typedef struct clblast_call {
    const peer_task *task;
    cl_command_queue queue;
    clf_tensor *tensors[BUFFERS];
    cl_mem memory[BUFFERS];
    CLBlastTranspose trans_a, trans_b;
    size_t a_ld, b_ld;
} clblast_call;

static CLBlastStatusCode convgemm(clblast_call *call)
{
    const peer_task *t = call->task;
    return (t->dtype == CLF_F32 ? CLBlastSconvgemm : CLBlastHconvgemm)(
        CLBlastKernelModeCrossCorrelation, (size_t)t->a.shape[1], t->image[0], t->image[1],
        t->kernel[0], t->kernel[1], t->pad[0], t->pad[1], t->stride[0], t->stride[1],
        t->dilation[0], t->dilation[1], (size_t)t->b.shape[0], (size_t)t->a.shape[0],
        call->memory[A], 0, call->memory[B], 0, call->memory[Y], 0, &call->queue, NULL);
}

/* The two precisions differ in the type of alpha and beta. */
#define GEMM(function, one)                                                                      \
    function(CLBlastLayoutRowMajor, call->trans_a, call->trans_b, t->m, t->n, t->k, one,         \
             call->memory[A], 0, call->a_ld, call->memory[B], 0, call->b_ld, 0, call->memory[Y], \
             0, t->n, &call->queue, NULL, call->memory[SCRATCH])
#define BATCHED_GEMM(function, one)                                                       \
    function(CLBlastLayoutRowMajor, call->trans_a, call->trans_b, t->m, t->n, t->k, one,  \
             call->memory[A], 0, call->a_ld, t->a_stride, call->memory[B], 0, call->b_ld, \
             t->b_stride, 0, call->memory[Y], 0, t->n, t->m * t->n, t->batch, &call->queue, NULL)

static CLBlastStatusCode gemm(clblast_call *call)
{
    const peer_task *t = call->task;
    if (t->dtype == CLF_F32)
        return t->batch == 1 ? GEMM(CLBlastSgemmWithTempBuffer, 1)
                             : BATCHED_GEMM(CLBlastSgemmStridedBatched, 1);
    return t->batch == 1 ? GEMM(CLBlastHgemmWithTempBuffer, HALF_ONE)
                         : BATCHED_GEMM(CLBlastHgemmStridedBatched, HALF_ONE);
}

static clf_status check_code(CLBlastStatusCode code, clf_error *error)
{
    if (code == CLBlastNoHalfPrecision)
        return FAIL(error, CLF_UNSUPPORTED, "its f16 needs cl_khr_fp16, which the device lacks");
    return code == CLBlastSuccess
               ? CLF_OK
               : FAIL(error, CLF_UNSUPPORTED, "it failed with status %d", (int)code);
}

static clf_status step(void *user, clf_error *error)
{
    clblast_call *call = user;
    return check_code(call->task->is_conv ? convgemm(call) : gemm(call), error);
}

/* `data` may be NULL. */
static clf_status make_buffer(job *work, clblast_call *call, int index, int64_t count,
                              const float *data)
{
    clf_tensor **tensor = &call->tensors[index];
    TRY(clf_tensor_create(
        work->context,
        CLF_TENSOR(CLF_SHAPE(count), .dtype = call->task->dtype, .storage = CLF_BUFFER), tensor,
        &work->error));
    if (clf_tensor_tile(*tensor, 1))
        return CANNOT(work, "an operand is over the largest allocation");
    call->memory[index] = clf_tensor_tile(*tensor, 0);
    return data ? clf_tensor_write(*tensor, CLF_F32, data, (size_t)count, &work->error) : CLF_OK;
}

static clf_status make_scratch(job *work, clblast_call *call)
{
    const peer_task *t = call->task;
    size_t bytes = 0;
    TRY(check_code((t->dtype == CLF_F32 ? CLBlastSGemmTempBufferSize : CLBlastHGemmTempBufferSize)(
                       CLBlastLayoutRowMajor, call->trans_a, call->trans_b, t->m, t->n, t->k, 0,
                       call->a_ld, 0, call->b_ld, 0, t->n, &call->queue, &bytes),
                   &work->error));
    return bytes ? make_buffer(work, call, SCRATCH, (int64_t)bytes / (t->dtype == CLF_F32 ? 4 : 2),
                               NULL)
                 : CLF_OK;
}

static clf_status run(job *work, clblast_call *call, timing *time)
{
    const peer_task *task = call->task;
    TRY(make_buffer(work, call, A, task->a.count, task->a_data));
    TRY(make_buffer(work, call, B, task->b.count, task->b_data));
    TRY(make_buffer(work, call, Y, task->y.count, task->y_data));
    if (!task->is_conv && task->batch == 1)
        TRY(make_scratch(work, call));
    TRY(measure(&(timed_work){step, call, work->context, work->settings->steps, 0, 0}, time,
                &work->error));
    return clf_tensor_read(call->tensors[Y], CLF_F32, task->y_data, (size_t)task->y.count,
                           &work->error);
}

clf_status time_clblast(job *work, const peer_task *task, timing *time)
{
    if (task->dtype == CLF_BF16)
        return CANNOT(work, "it has no bf16");
    clblast_call call = {.task = task,
                         .queue = clf_context_queue(work->context),
                         .trans_a = task->trans_a ? CLBlastTransposeYes : CLBlastTransposeNo,
                         .trans_b = task->trans_b ? CLBlastTransposeYes : CLBlastTransposeNo,
                         .a_ld = task->trans_a ? task->m : task->k,
                         .b_ld = task->trans_b ? task->k : task->n};
    const clf_status status = run(work, &call, time);
    for (int i = 0; i < BUFFERS; i++)
        clf_tensor_release(call.tensors[i]);
    return status;
}

#endif
