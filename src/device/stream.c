#include "device/stream.h"

#include "device/queue.h"
#include "device/status.h"

#include <stdlib.h>

device_memory clf_memory_wrap_host(void *data, uint64_t bytes)
{
    return (device_memory){.bytes = bytes,
                           .host = data,
                           .root_offset = (uintptr_t)data,
                           .readable = true,
                           .writable = true,
                           .wrapped = true};
}

/* Of cl_nv_create_buffer. A mapped CL_MEM_ALLOC_HOST_PTR buffer would take as much of the device's
 * memory. */
typedef cl_mem CL_API_CALL host_buffer_maker(cl_context context, cl_mem_flags flags,
                                             cl_bitfield location, size_t bytes, void *data,
                                             cl_int *code);
enum { LOCATION_HOST = 1 };

static host_buffer_maker *find_maker(const device_session *session)
{
    cl_platform_id platform;
    host_buffer_maker *maker = NULL;
    if (!session->limits.uses_extensions || !session->limits.dialect ||
        clGetDeviceInfo(session->info.id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform,
                        NULL) != CL_SUCCESS)
        return NULL;
    void *found = clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
    memcpy(&maker, &found, sizeof maker);
    return maker;
}

/* NULL if the driver cannot. */
static void *pin(const device_session *session, uint64_t bytes, cl_mem *buffer)
{
    host_buffer_maker *maker = find_maker(session);
    cl_int code;
    *buffer = maker ? maker(session->context, CL_MEM_READ_WRITE, LOCATION_HOST, (size_t)bytes, NULL,
                            &code)
                    : NULL;
    void *data = *buffer ? clEnqueueMapBuffer(session->queue, *buffer, CL_TRUE,
                                              CL_MAP_WRITE_INVALIDATE_REGION, 0, (size_t)bytes, 0,
                                              NULL, NULL, NULL)
                         : NULL;
    if (*buffer && !data)
        (void)clReleaseMemObject(*buffer);
    *buffer = data ? *buffer : NULL;
    return data;
}

clf_status clf_memory_on_host(device_session *session, uint64_t bytes, device_memory *memory,
                              clf_error *error)
{
    cl_mem pinned = NULL;
    void *data = pin(session, bytes, &pinned);
    data = data || bytes >= SIZE_MAX ? data : malloc((size_t)bytes + 1);
    if (!data)
        return FAIL(error, CLF_NO_MEMORY, "out of host memory, for %" PRIu64 " bytes", bytes);
    *memory = clf_memory_wrap_host(data, bytes);
    memory->pinned = pinned;
    memory->wrapped = false;
    return CLF_OK;
}

clf_status clf_stream_copy(device_session *session, device_stream *self, bool to_device,
                           const device_memory *buffer, uint64_t offset, char *host,
                           const memory_rows *rows, cl_event *event, clf_error *error)
{
    cl_command_queue *queue = &self->queues[to_device];
    if (!*queue)
        TRY(clf_session_side_queue(session, queue, error));
    const size_t origin[3] = {0, (size_t)offset / rows->width, 0}, start[3] = {0, 0, 0},
                 region[3] = {rows->width, rows->height, 1};
    const cl_event *after = *event ? event : NULL;
    cl_event done;
    cl_int code;
    if (rows->height == 1 && to_device)
        code = clEnqueueWriteBuffer(*queue, buffer->handle, CL_FALSE, (size_t)offset, rows->width,
                                    host, after != NULL, after, &done);
    else if (rows->height == 1)
        code = clEnqueueReadBuffer(*queue, buffer->handle, CL_FALSE, (size_t)offset, rows->width,
                                   host, after != NULL, after, &done);
    else if (to_device)
        code = clEnqueueWriteBufferRect(*queue, buffer->handle, CL_FALSE, origin, start, region,
                                        rows->width, 0, rows->pitch, 0, host, after != NULL, after,
                                        &done);
    else
        code = clEnqueueReadBufferRect(*queue, buffer->handle, CL_FALSE, origin, start, region,
                                       rows->width, 0, rows->pitch, 0, host, after != NULL, after,
                                       &done);
    TRY(cl_check(code, to_device ? "copy to the device" : "copy from the device", error));
    clf_event_release(*event);
    *event = done;
    return cl_check(clFlush(*queue), "flush a queue", error);
}

clf_status clf_stream_finish(const device_stream *self, clf_error *error)
{
    cl_int code = CL_SUCCESS;
    for (int i = 0; i < 2; i++) {
        const cl_int own = self->queues[i] ? clFinish(self->queues[i]) : CL_SUCCESS;
        code = code == CL_SUCCESS ? own : code;
    }
    return cl_check(code, "finish the copies", error);
}

void clf_stream_close(device_stream *self)
{
    for (int i = 0; i < 2; i++)
        clf_side_queue_release(self->queues[i]);
    *self = (device_stream){0};
}
