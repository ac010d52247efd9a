/* Tensors' memory on the host, and copies to and from it that overlap the queue's own work. */
#pragma once

#include "device/memory.h"

/* A stand-in for a buffer, which no kernel can use. It is pinned where the driver can do that. */
clf_status clf_memory_on_host(device_session *session, uint64_t bytes, device_memory *memory,
                              clf_error *error);
device_memory clf_memory_wrap_host(void *data, uint64_t bytes);

/* A queue for each way. A zeroed one has none yet, and may be closed. */
typedef struct device_stream {
    cl_command_queue queues[2];
} device_stream;

/* Enqueues a copy between rows on the host, and the same with no gaps in a buffer. It starts after
 * `event`, unless that is NULL, and its own event then takes that one's place. */
clf_status clf_stream_copy(device_session *session, device_stream *self, bool to_device,
                           const device_memory *buffer, uint64_t offset, char *host,
                           const memory_rows *rows, cl_event *event, clf_error *error);
/* Waits for its copies. */
clf_status clf_stream_finish(const device_stream *self, clf_error *error);
void clf_stream_close(device_stream *self);
