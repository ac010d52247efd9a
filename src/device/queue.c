#include "device/queue.h"

#include "device/status.h"

static const clf_sync no_sync;

/* OpenCL refuses a list that is empty but not NULL. */
static const cl_event *wait_list(const clf_sync *sync)
{
    return sync->wait_count ? sync->wait : NULL;
}

void clf_kernel_release(device_kernel *kernel)
{
    if (kernel->handle)
        (void)clReleaseKernel(kernel->handle);
    clf_program_release(kernel->program);
    *kernel = (device_kernel){0};
}

clf_status clf_kernel_set(device_kernel *kernel, int index, const void *value, size_t bytes,
                          clf_error *error)
{
    TRY_AT(cl_check(clSetKernelArg(kernel->handle, (cl_uint)index, bytes, value),
                    "set a kernel's argument", error),
           error, "argument %d, of %zu bytes: ", index, bytes);
    return CLF_OK;
}

clf_status clf_kernel_launch(device_session *session, device_kernel *kernel, size_t global_size,
                             size_t group_size, const clf_sync *sync, clf_error *error)
{
    sync = sync ? sync : &no_sync;
    if (!global_size)
        return sync->done || sync->wait_count ? clf_queue_marker(session, sync, error) : CLF_OK;
    const cl_int code = clEnqueueNDRangeKernel(session->queue, kernel->handle, 1, NULL,
                                               &global_size, group_size ? &group_size : NULL,
                                               sync->wait_count, wait_list(sync), sync->done);
    kernel->refused =
        !kernel->launched && (code == CL_OUT_OF_RESOURCES || code == CL_INVALID_WORK_GROUP_SIZE ||
                              code == CL_INVALID_WORK_ITEM_SIZE);
    TRY_AT(cl_check(code, "launch a kernel", error), error,
           "%zu work-items in groups of %zu: ", global_size, group_size);
    if (!kernel->launched)
        clf_program_note_launch(kernel->program);
    kernel->launched = true;
    return CLF_OK;
}

clf_status clf_queue_marker(device_session *session, const clf_sync *sync, clf_error *error)
{
    sync = sync ? sync : &no_sync;
    return cl_check(
        clEnqueueMarkerWithWaitList(session->queue, sync->wait_count, wait_list(sync), sync->done),
        "enqueue a marker", error);
}

clf_status clf_queue_barrier(device_session *session, const clf_sync *sync, clf_error *error)
{
    sync = sync ? sync : &no_sync;
    return cl_check(
        clEnqueueBarrierWithWaitList(session->queue, sync->wait_count, wait_list(sync), sync->done),
        "enqueue a barrier", error);
}

clf_status clf_queue_flush(device_session *session, clf_error *error)
{
    return cl_check(clFlush(session->queue), "flush the queue", error);
}

clf_status clf_queue_flush_for(device_session *session, const clf_sync *sync, clf_error *error)
{
    const clf_status status = sync->done ? clf_queue_flush(session, error) : CLF_OK;
    if (status != CLF_OK) {
        clf_event_release(*sync->done);
        *sync->done = NULL;
    }
    return status;
}

/* It waits for the marker before last, so the device is never left idle. */
void clf_queue_throttle(device_session *session, int launches)
{
    const uint64_t before = atomic_fetch_add(&session->launches, (uint64_t)launches);
    cl_event marker = NULL;
    if (before / QUEUED_LAUNCHES == (before + (uint64_t)launches) / QUEUED_LAUNCHES ||
        atomic_load(&session->may_wait_for_caller) ||
        clf_queue_marker(session, &(clf_sync){.done = &marker}, NULL) != CLF_OK)
        return;
    cl_event older = atomic_exchange(&session->marker, marker);
    if (older)
        (void)clWaitForEvents(1, &older);
    clf_event_release(older);
}

clf_status clf_event_retain(cl_event event, clf_error *error)
{
    return cl_check(clRetainEvent(event), "retain an event", error);
}

void clf_event_release(cl_event event)
{
    if (event)
        (void)clReleaseEvent(event);
}

clf_status clf_event_wait(cl_event event, clf_error *error)
{
    return event ? cl_check(clWaitForEvents(1, &event), "wait for the queue's work", error)
                 : CLF_OK;
}

bool clf_event_is_complete(cl_event event)
{
    cl_int state = CL_QUEUED;
    (void)clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return state == CL_COMPLETE;
}

static clf_status ask_time(cl_event event, cl_profiling_info what, uint64_t *ns, clf_error *error)
{
    return cl_check(clGetEventProfilingInfo(event, what, sizeof *ns, ns, NULL), "time a command",
                    error);
}

clf_status clf_event_times(cl_event event, uint64_t *start_ns, uint64_t *end_ns, clf_error *error)
{
    TRY(ask_time(event, CL_PROFILING_COMMAND_START, start_ns, error));
    return ask_time(event, CL_PROFILING_COMMAND_END, end_ns, error);
}
