#include "api/self_check.h"

#include "device/build.h"
#include "device/side_queue.h"

#include <clfuse/call.h>

#include <stdlib.h>
#include <string.h>

#define WRONG_RESULT "its result is wrong"

/* Deep enough to go round the ring of local memory. */
enum { ROWS = 72, COLUMNS = 40, DEPTH = 448 };

/* Small whole numbers, so that the sums are exact. */
static float pattern(int index, int side)
{
    return (float)((index * (side ? 5 : 7) + index / 11) % 9 - 4);
}

static bool is_right(const float *result)
{
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        float sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += pattern(i / COLUMNS * DEPTH + k, 0) * pattern(k * COLUMNS + i % COLUMNS, 1);
        if (result[i] != sum)
            return false;
    }
    return true;
}

static clf_status multiply(clf_context *trial, clf_tensor **tensors, float *host, clf_error *error)
{
    const int64_t shapes[3][2] = {{ROWS, DEPTH}, {DEPTH, COLUMNS}, {ROWS, COLUMNS}};
    for (int i = 0; i < 3; i++) {
        const int count = (int)(shapes[i][0] * shapes[i][1]);
        TRY(clf_tensor_create(
            trial,
            CLF_TENSOR(CLF_SHAPE(shapes[i][0], shapes[i][1]), .dtype = i < 2 ? CLF_F16 : CLF_F32),
            &tensors[i], error));
        for (int j = 0; j < count; j++)
            host[j] = pattern(j, i);
        TRY(clf_tensor_write(tensors[i], CLF_F32, host, (size_t)count, error));
    }
    TRY(clf_matmul(trial, CLF_MATMUL(.a = tensors[0], .b = tensors[1], .y = tensors[2]), error));
    return clf_tensor_read(tensors[2], CLF_F32, host, (size_t)ROWS * COLUMNS, error);
}

/* Runs in a context of its own, so that it waits for none of the caller's work. */
clf_status clf_try_core(const device_session *session, clf_core core, clf_error *error)
{
    float *host = malloc(sizeof *host * ROWS * DEPTH);
    clf_context *trial = NULL;
    clf_tensor *tensors[3] = {0};
    cl_command_queue queue = NULL;
    clf_status status =
        host ? clf_session_side_queue(session, &queue, error) : OUT_OF_MEMORY(error);
    if (status == CLF_OK)
        status = clf_context_create(CLF_CONTEXT(.queue = queue, .core = core, .cache_dir = "",
                                                .templates_dir = session->templates_dir),
                                    &trial, error);
    clf_side_queue_release(queue);
    if (status == CLF_OK) {
        atomic_store(&trial->best_core, core);
        status = multiply(trial, tensors, host, error);
    }
    if (status == CLF_OK && !is_right(host))
        status = FAIL(error, CLF_DEVICE_ERROR, WRONG_RESULT);
    for (int i = 0; i < 3; i++)
        clf_tensor_release(tensors[i]);
    clf_context_release(trial);
    free(host);
    return status;
}

static clf_core recorded_core(device_session *session)
{
    void *bytes;
    size_t length;
    if (!clf_record_get(session, BEST_CORE_RECORD, &bytes, &length))
        return CLF_CORE_AUTO;
    const unsigned char core = length == 1 ? *(const unsigned char *)bytes : 0;
    free(bytes);
    return core >= CLF_CORE_PORTABLE && core <= CLF_CORE_WGMMA ? (clf_core)core : CLF_CORE_AUTO;
}

/* Any other failure may pass, so it holds for this context only. */
static bool is_lasting(const clf_error *failure)
{
    return clf_build_was_refused(failure) || strcmp(failure->message, WRONG_RESULT) == 0;
}

clf_status clf_best_core(clf_context *context, clf_core *best, clf_error *error)
{
    device_session *session = context->session;
    *best = (clf_core)atomic_load(&context->best_core);
    if (!*best)
        *best = recorded_core(session);
    if (!*best) {
        unsigned char core = session->limits.nvidia_sm == 90 ? CLF_CORE_WGMMA : CLF_CORE_MMA;
        bool lasting = true;
        for (; core > CLF_CORE_PORTABLE; core--) {
            clf_error failure;
            const clf_status status = clf_try_core(session, (clf_core)core, &failure);
            if (status == CLF_OK)
                break;
            /* That says nothing about the core. */
            if (status == CLF_NO_MEMORY)
                return FAIL(error, status, "%s", failure.message);
            lasting &= is_lasting(&failure);
        }
        /* With nowhere to keep it, the next process checks again. */
        if (lasting && !session->templates_dir)
            (void)clf_record_put(session, BEST_CORE_RECORD, &core, 1, NULL);
        *best = (clf_core)core;
    }
    atomic_store(&context->best_core, *best);
    return CLF_OK;
}
