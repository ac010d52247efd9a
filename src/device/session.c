#include "device/session.h"

#include "base/process.h"
#include "device/disk.h"
#include "device/program.h"
#include "device/status.h"

#include <limits.h>
#include <stdlib.h>

enum { SMALLEST_IMAGE = 4, SMALLEST_ALLOC = 1024 };

static clf_status check_params(const clf_context_params *params, clf_error *error)
{
    if ((unsigned)params->math > CLF_MATH_ROUNDED)
        return INVALID(error, "math is %d, which is no clf_math", (int)params->math);
    if (params->queue && params->device)
        return INVALID(error, "both device and queue are set, but a queue has its own device");
    if (params->target && (params->queue || params->device))
        return INVALID(error, "both target and %s are set, but a target stands in for a device",
                       params->queue ? "queue" : "device");
    if (params->max_image && params->max_image < SMALLEST_IMAGE)
        return INVALID(error, "max_image is %zu, but must be at least %d", params->max_image,
                       SMALLEST_IMAGE);
    if (params->max_alloc && params->max_alloc < SMALLEST_ALLOC)
        return INVALID(error, "max_alloc is %" PRIu64 ", but must be at least %d bytes",
                       params->max_alloc, SMALLEST_ALLOC);
    if (params->templates_dir && !clf_path_info(params->templates_dir).is_folder)
        return FAIL(error, CLF_FILE_ERROR, "%s: there is no such folder of templates",
                    params->templates_dir);
    return CLF_OK;
}

static void lower(int64_t *limit, uint64_t setting)
{
    if (setting && setting < (uint64_t)*limit)
        *limit = (int64_t)setting;
}

static clf_status apply_settings(device_session *session, const clf_context_params *params,
                                 clf_error *error)
{
    lower(&session->limits.max_image_width, params->max_image);
    lower(&session->limits.max_image_height, params->max_image);
    lower(&session->limits.max_alloc, params->max_alloc);
    lower(&session->limits.max_work_group, params->max_work_group);
    clf_device_show_limits(&session->info, &session->limits);
    session->progress = params->progress;
    session->user = params->user;
    session->math = params->math ? params->math : CLF_MATH_EXACT;
    if (params->templates_dir) {
        session->templates_dir = clf_arena_string(&session->pool, params->templates_dir);
        TRY_ALLOC(session->templates_dir, error);
    }
    return CLF_OK;
}

static clf_status ask_queue(cl_command_queue queue, cl_command_queue_info what, void *answer,
                            size_t bytes, clf_error *error)
{
    return cl_check(clGetCommandQueueInfo(queue, what, bytes, answer, NULL), "describe the queue",
                    error);
}

static clf_status adopt_queue(device_session *session, cl_command_queue queue, device_facts *facts,
                              clf_error *error)
{
    cl_context context;
    cl_device_id device;
    cl_command_queue_properties properties;
    TRY(ask_queue(queue, CL_QUEUE_CONTEXT, &context, sizeof(cl_context), error));
    TRY(ask_queue(queue, CL_QUEUE_DEVICE, &device, sizeof(cl_device_id), error));
    TRY(ask_queue(queue, CL_QUEUE_PROPERTIES, &properties, sizeof properties, error));
    session->out_of_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    session->profiling = properties & CL_QUEUE_PROFILING_ENABLE;
    TRY(cl_check(clRetainContext(context), "retain the context", error));
    session->context = context;
    TRY(cl_check(clRetainCommandQueue(queue), "retain the queue", error));
    session->queue = queue;
    session->may_wait_for_caller = true;
    return clf_device_query(device, facts, error);
}

static clf_status make_queue(device_session *session, const clf_context_params *params,
                             device_facts *facts, clf_error *error)
{
    const bool named = params->device && *params->device;
    TRY(clf_device_find(&session->pool, named ? params->device : clf_os_variable("CLFUSE_DEVICE"),
                        facts, error));
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)facts->platform, 0};
    cl_int code;
    session->context = clCreateContext(properties, 1, &facts->info.id, NULL, NULL, &code);
    TRY(cl_check(code, "create a context", error));
    session->profiling = params->profiling;
    session->owns_queue = true;
    session->queue = clCreateCommandQueue(session->context, facts->info.id,
                                          params->profiling ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    return cl_check(code, "create a queue", error);
}

/* It is on unless the variable is 0. */
static clf_status read_switch(const char *name, bool *is_on, clf_error *error)
{
    const char *given = clf_os_variable(name);
    *is_on = !given || strcmp(given, "1") == 0;
    return *is_on || strcmp(given, "0") == 0
               ? CLF_OK
               : INVALID(error, "%s is \"%.40s\", but must be 0 or 1", name, given);
}

static clf_status start(device_session *session, const clf_context_params *params,
                        const device_facts *described, clf_error *error)
{
    device_facts facts;
    if (described)
        facts = *described;
    else
        TRY(params->queue ? adopt_queue(session, params->queue, &facts, error)
                          : make_queue(session, params, &facts, error));
    if (!facts.has_longs)
        return FAIL(error, CLF_UNSUPPORTED,
                    "%s has no 64-bit integers, which clfuse's kernels need: its profile is "
                    "EMBEDDED_PROFILE, without cles_khr_int64",
                    facts.info.name);
    bool trusts_addresses;
    TRY(read_switch("CLFUSE_ADDRESSES", &trusts_addresses, error));
    TRY(read_switch("CLFUSE_EXTENSIONS", &facts.limits.uses_extensions, error));
    session->distrusts_addresses = !trusts_addresses;
    bool chains;
    TRY(read_switch("CLFUSE_CHAINS", &chains, error));
    session->chains_are_switched = clf_os_variable("CLFUSE_CHAINS") != NULL;
    session->chains = session->chains_are_switched && chains ? CHAINS_ALWAYS : CHAINS_NEVER;
    session->info = facts.info;
    session->limits = facts.limits;
    session->build_options = facts.build_options;
    session->later_language = facts.later_language;
    session->checked_extensions = session->trusted_extensions = described ? UINT_MAX : 0;
    TRY(apply_settings(session, params, error));
    TRY(clf_disk_open(params, &facts, &session->disk, error));
    return clf_programs_open(session, facts.is_pocl, error);
}

clf_status clf_session_open(const clf_context_params *params, const device_facts *described,
                            device_session **session, clf_error *error)
{
    *session = NULL;
    TRY(check_params(params, error));
    device_session *made = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    clf_mutex_init(&made->lock);
    clf_mutex_init(&made->address_lock);
    made->stats.size = sizeof made->stats;
    RETURN_MADE(start(made, params, described, error), made, session, clf_session_close);
}

clf_status clf_session_require_device(const device_session *session, clf_error *error)
{
    return session->queue ? CLF_OK
                          : FAIL(error, CLF_UNSUPPORTED,
                                 "%s can be planned for, but it is no device, so it cannot hold or "
                                 "run anything",
                                 session->info.name);
}

void clf_session_close(device_session *session)
{
    if (!session)
        return;
    /* A driver's threads may crash if the process ends under them. The caller's own queue is not
     * waited for: it may hold commands that wait for the caller. */
    if (session->queue && session->owns_queue)
        (void)clFinish(session->queue);
    if (session->marker)
        (void)clReleaseEvent(session->marker);
    if (session->address_kernel)
        (void)clReleaseKernel(session->address_kernel);
    clf_programs_close(session);
    clf_disk_close(session->disk);
    if (session->queue)
        (void)clReleaseCommandQueue(session->queue);
    if (session->context)
        (void)clReleaseContext(session->context);
    clf_mutex_destroy(&session->lock);
    clf_mutex_destroy(&session->address_lock);
    clf_arena_free(&session->pool);
    free(session);
}

clf_status clf_session_finish(device_session *session, clf_error *error)
{
    TRY(clf_session_require_device(session, error));
    TRY(cl_check(clFinish(session->queue), "finish the queue's work", error));
    clf_programs_store_launched(session);
    return CLF_OK;
}

clf_context_stats clf_session_stats(device_session *session)
{
    clf_mutex_lock(&session->lock);
    const clf_context_stats stats = session->stats;
    clf_mutex_unlock(&session->lock);
    return stats;
}

clf_status clf_session_side_queue(const device_session *session, cl_command_queue *queue,
                                  clf_error *error)
{
    TRY(clf_session_require_device(session, error));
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
    const clf_status status = clf_session_open(&params, NULL, side, error);
    clf_side_queue_release(params.queue);
    if (status == CLF_OK)
        (*side)->builds_overlap = session->builds_overlap;
    return status;
}
