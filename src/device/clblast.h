/* CLBlast's GEMM. The library is opened at run time, so that nothing has to link to it. */
#ifndef CLF_DEVICE_CLBLAST_H
#define CLF_DEVICE_CLBLAST_H

#include "base/gemm_shape.h"
#include "device/session.h"

typedef struct clblast_call {
    const gemm_shape *shape;
    os_function *function;
    cl_mem memory[GEMM_MATRICES];
    int64_t offsets[GEMM_MATRICES];
} clblast_call;

/* Whether it is built in, is installed, and suits the session's queue. */
bool clf_clblast_available(const device_session *session);
/* Leaves the memory and the offsets to the caller. */
clf_status clf_clblast_prepare(const gemm_shape *shape, clblast_call *call, clf_error *error);
clf_status clf_clblast_enqueue(device_session *session, const clblast_call *call,
                               const clf_sync *sync, clf_error *error);

#endif
