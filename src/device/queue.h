/* Kernels, launches and events. In each clf_sync, which may be NULL, `done` may be NULL. */
#pragma once

#include "device/program.h"

/* A program's kernel with arguments of its own, for one thread at a time. It keeps its program
 * alive. A zeroed one holds nothing, and may be released. */
typedef struct device_kernel {
    cl_kernel handle;
    device_program *program;
    bool launched;
    bool refused; /* Its first launch failed in a way that a smaller work-group may mend. */
} device_kernel;

clf_status clf_kernel_create(device_program *program, device_kernel *kernel, clf_error *error);
void clf_kernel_release(device_kernel *kernel);
/* Arguments stay set from launch to launch. For memory, `value` points to the cl_mem. */
clf_status clf_kernel_set(device_kernel *kernel, int index, const void *value, size_t bytes,
                          clf_error *error);
/* One 1-D enqueue, with no lock or allocation. On an out-of-order queue it waits only for `sync`.
 * A `group_size` of 0 leaves the choice to the driver. */
clf_status clf_kernel_launch(device_session *session, device_kernel *kernel, size_t global_size,
                             size_t group_size, const clf_sync *sync, clf_error *error);

/* A command that does nothing, and completes after those in `sync`; if there are none, after all
 * earlier commands. */
clf_status clf_queue_marker(device_session *session, const clf_sync *sync, clf_error *error);
/* As a marker, but later commands wait for it on an out-of-order queue too. */
clf_status clf_queue_barrier(device_session *session, const clf_sync *sync, clf_error *error);
/* Hands the queue's commands to the device, so that their events come to be complete. */
clf_status clf_queue_flush(device_session *session, clf_error *error);
/* Flushes if the caller has been given an event, and takes that back on failure. */
clf_status clf_queue_flush_for(device_session *session, const clf_sync *sync, clf_error *error);
enum { QUEUED_LAUNCHES = 8192 };
/* After `launches` more: waits for older commands, if the driver holds over twice that
 * many, and none can be waiting for the caller. */
void clf_queue_throttle(device_session *session, int launches);

clf_status clf_event_retain(cl_event event, clf_error *error);
/* Accepts NULL. */
void clf_event_release(cl_event event);
/* Accepts NULL. */
clf_status clf_event_wait(cl_event event, clf_error *error);
/* False if the driver cannot say. */
bool clf_event_is_complete(cl_event event);
/* The device's clock at the start and end of a completed command, on a queue with profiling. */
clf_status clf_event_times(cl_event event, uint64_t *start_ns, uint64_t *end_ns, clf_error *error);
