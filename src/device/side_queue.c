#include "device/side_queue.h"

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
