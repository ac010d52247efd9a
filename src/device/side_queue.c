#include "device/session.h"

#include "device/status.h"

clf_status clf_session_side_queue(const device_session *session, cl_command_queue *queue,
                                  clf_error *error)
{
    cl_int code;
    *queue =
        clCreateCommandQueue(session->context, session->info.id, CL_QUEUE_PROFILING_ENABLE, &code);
    return cl_check(code, "create a queue", error);
}

void clf_side_queue_release(cl_command_queue queue)
{
    if (queue)
        (void)clReleaseCommandQueue(queue);
}

clf_status clf_session_open_beside(const device_session *session, device_session **side,
                                   clf_error *error)
{
    clf_context_params params = clf_session_cache(session);
    TRY(clf_session_side_queue(session, &params.queue, error));
    const clf_status status = clf_session_open(&params, side, error);
    clf_side_queue_release(params.queue);
    if (status == CLF_OK)
        (*side)->builds_overlap = session->builds_overlap;
    return status;
}
