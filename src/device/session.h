/* One device in use: its queue, limits, caches and counts. Any thread may call any function. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/thread.h"
#include "device/discover.h"

#include <clfuse/context.h>

#include <stdatomic.h>

typedef struct device_session {
    /* Fixed once the session is open. */
    cl_context context;
    cl_command_queue queue;
    bool out_of_order, profiling; /* Of the queue. */
    clf_device_info info;         /* With the limits in force. */
    device_limits limits;
    clf_math math;             /* Never CLF_MATH_AUTO. */
    const char *templates_dir; /* NULL for the embedded templates. */
    clf_progress *progress;
    void *user;
    bool builds_overlap; /* Several threads build programs sooner than one. */

    /* See device/address.h. The second is set by the switch, or by a failed self-check. */
    atomic_bool passes_addresses, distrusts_addresses;
    atomic_bool may_wait_for_caller; /* The caller has the queue, or has given a wait list. */
    _Atomic(chain_use) chains; /* By the switch, or else the back end; or a failed self-check. */
    bool chains_are_switched;
    atomic_uint checked_extensions, trusted_extensions; /* A bit for each. */

    /* The rest is for device/ alone. */
    arena pool;
    bool owns_queue;
    atomic_uint_least64_t launches;
    _Atomic(cl_event) marker; /* Of clf_queue_throttle. */
    const char *build_options, *later_language;
    struct program_cache *programs;
    struct disk_cache *disk;
    os_mutex address_lock; /* Guards the kernel, which is built on first use. */
    cl_kernel address_kernel;
    os_mutex lock; /* Guards the counts. */
    clf_context_stats stats;
} device_session;

/* Checks `params`, and applies the environment's defaults. With a `described` device, it has no
 * queue. */
clf_status clf_session_open(const clf_context_params *params, const device_facts *described,
                            device_session **session, clf_error *error);
/* Fails for a target. */
clf_status clf_session_require_device(const device_session *session, clf_error *error);
/* Accepts NULL. Release its memory and kernels first. */
void clf_session_close(device_session *session);

/* Waits for all that was enqueued. */
clf_status clf_session_finish(device_session *session, clf_error *error);
/* `plans` is left at 0, for the layer that plans to fill in. */
clf_context_stats clf_session_stats(device_session *session);

/* Parameters that give another session the same disk cache. `cache_dir` is never NULL. */
clf_context_params clf_session_cache(const device_session *session);

/* Small named records, such as tuning results, kept for each device and driver beside the program
 * cache and never evicted. `name` is any string. A record that is missing or damaged gives NULL.
 * A zero byte follows any other. */
const char *clf_record_get(device_session *session, const char *name, arena *pool);
/* Fails with CLF_FILE_ERROR where nothing can be kept on disk. */
clf_status clf_record_put(device_session *session, const char *name, const void *bytes,
                          size_t length, clf_error *error);

/* In order, with profiling. */
clf_status clf_session_side_queue(const device_session *session, cl_command_queue *queue,
                                  clf_error *error);
/* Accepts NULL. */
void clf_side_queue_release(cl_command_queue queue);
/* A session on such a queue, with the same disk cache and the device's own limits. */
clf_status clf_session_open_beside(const device_session *session, device_session **side,
                                   clf_error *error);
