/* Writing evenly spaced rows of a buffer, and nothing between them. */
#include "device/memory.h"

#include "device/queue.h"
#include "device/status.h"

clf_status clf_memory_write_rows(device_session *session, device_memory *memory, uint64_t offset,
                                 const void *data, const memory_rows *rows, clf_error *error)
{
    /* Some drivers want a whole pitch after the start of each row, so the last goes apart. */
    const size_t region[3] = {rows->width, rows->height - 1, 1}, last = region[1] * rows->pitch;
    if (region[1]) {
        const size_t origin[3] = {(size_t)offset, 0, 0}, host_origin[3] = {0, 0, 0};
        if (session->out_of_order)
            TRY(clf_queue_barrier(session, NULL, error));
        TRY(cl_check(clEnqueueWriteBufferRect(session->queue, memory->handle, CL_TRUE, origin,
                                              host_origin, region, rows->pitch, 0, rows->pitch, 0,
                                              data, 0, NULL, NULL),
                     "copy rows to the device", error));
    }
    return clf_memory_write(session, memory, offset + last, (const char *)data + last, rows->width,
                            error);
}
