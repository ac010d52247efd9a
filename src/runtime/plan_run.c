/* One step of a plan: plain, timed, or a group at a time. */
#include "runtime/plan.h"

#include "device/queue.h"
#include "runtime/passes.h"
#include "runtime/writes.h"

#include <stdlib.h>

/* Only a change of sizes unbinds anything, so this is seldom needed. */
static clf_status complete_bindings(clf_plan *plan, clf_error *error)
{
    if (plan->complete)
        return CLF_OK;
    for (clf_value value = 1; value < plan->graph->value_count; value++) {
        const graph_value *wanted = &plan->graph->values[value];
        const binding *bound = &plan->bindings[value];
        if (wanted->kind == VALUE_SCALAR && !bound->has_scalar)
            return INVALID(error, "the scalar '%s' is not set: call clf_plan_set_scalar first",
                           wanted->name);
        if (wanted->kind != VALUE_SCALAR && wanted->kind != VALUE_RESULT && !bound->tensor)
            return INVALID(error, "the input '%s' is not bound: call clf_plan_bind first",
                           wanted->name);
    }
    for (int i = 0; i < plan->tensor_value_count; i++)
        TRY(clf_plan_provide(plan, plan->tensor_values[i], error));
    plan->complete = true;
    return CLF_OK;
}

/* What the refused packs would have held is from now on read in place, or made in each step. */
static void unpack_refused(clf_plan *plan)
{
    for (int i = 0; i < plan->schedule.pack_count; i++) {
        const pack *refused = &plan->schedule.packs[i];
        for (int j = 0; !plan->packs.claims[i].tensor && j < refused->source_count; j++)
            plan->graph->values[refused->sources[j]].kind = VALUE_INPUT;
    }
    plan->unpacked = true;
    clf_plan_drop_schedule(plan);
}

static clf_status begin_step(clf_plan *plan, step_kind kind, clf_error *error)
{
    TRY(complete_bindings(plan, error));
    for (bool all_fit;; unpack_refused(plan)) {
        TRY(clf_plan_ensure_executor(plan, error));
        if (plan->passes)
            return kind == STEP_WHOLE
                       ? CLF_OK
                       : clf_plan_require_whole(plan, "running launches apart", error);
        clf_status status =
            clf_packs_claim(plan->context, &plan->packs, plan->bindings, &all_fit, error);
        if (status == CLF_OK && all_fit)
            status =
                clf_executor_begin(plan->executor, plan->bindings, plan->packs.claims, kind, error);
        if (status == CLF_OK && all_fit)
            return CLF_OK;
        clf_packs_return(plan->context, &plan->packs, false, NULL);
        TRY(status);
    }
}

/* Whether a step replaces what this tensor held before it. */
static bool is_state(const clf_plan *plan, clf_value value)
{
    return plan->graph->values[value].update || plan->boundaries[value].same_as;
}

static bool overwrites_before(const clf_plan *plan, const launch *end)
{
    const schedule *steps = &plan->schedule;
    for (const launch *one = steps->launches; one < end; one++)
        for (int i = 0; i < one->argument_count; i++)
            if (one->arguments[i].written &&
                is_state(plan, steps->stores[one->arguments[i].store].value))
                return true;
    return false;
}

/* Ends a step that has begun, however it went, and passes its status on. */
static clf_status end_step(clf_plan *plan, clf_status status)
{
    for (int i = 0; i < plan->tensor_value_count; i++)
        if (is_written(&plan->graph->values[plan->tensor_values[i]]))
            clf_writes_note(plan->bindings[plan->tensor_values[i]].tensor);
    clf_packs_return(plan->context, &plan->packs, status == CLF_OK, plan->last);
    if (status == CLF_OK)
        clf_executor_end(plan->executor);
    if (status == CLF_OK && plan->refused.count > plan->proven_count) {
        clf_refusals_keep(&plan->context->refusals, plan->context->session, plan->refused);
        plan->proven_count = plan->refused.count;
    }
    const launch *refused = clf_executor_refused(plan->executor);
    if (refused) {
        plan->overwrote_state = overwrites_before(plan, refused);
        if (clf_plan_take_refusal(plan,
                                  (group_limit){plan->schedule.programs[refused->program].hash,
                                                (int64_t)refused->group_size / 2}))
            return status;
    }
    /* Drivers allocate at first use, so this may be the first sign that the device is full. */
    if (status == CLF_NO_MEMORY && clf_packs_evict(plan->context))
        clf_packs_cap(plan->context);
    return status;
}

static clf_status try_step(clf_plan *plan, const clf_sync *sync, clf_error *error)
{
    clf_draft_end(plan, false);
    TRY(begin_step(plan, STEP_WHOLE, error));
    if (plan->passes)
        return clf_passes_run(plan->passes, sync, error);
    TRY(end_step(
        plan, clf_executor_enqueue(plan->executor, 0, plan->schedule.launch_count, sync, error)));
    if (plan->draft)
        clf_draft_start_building(plan->draft);
    return CLF_OK;
}

/* Copies the state to the host, or if `kept` has it already, back. */
static clf_status keep_state(clf_plan *plan, arena *pool, void **kept, clf_error *error)
{
    device_session *session = plan->context->session;
    for (int i = 0; i < plan->tensor_value_count; i++) {
        if (!is_state(plan, plan->tensor_values[i]))
            continue;
        const device_array array = clf_array_of(plan->bindings[plan->tensor_values[i]].tensor);
        const clf_dtype dtype = array.view.dtype;
        if (kept[i]) {
            TRY(clf_array_write(session, &array, dtype, kept[i], error));
            continue;
        }
        kept[i] =
            clf_arena_alloc(pool, (size_t)dtype_size(dtype, clf_shape_count(&array.view.shape)), 1);
        TRY_ALLOC(kept[i], error);
        TRY(clf_array_read(session, &array, dtype, kept[i], error));
    }
    return CLF_OK;
}

/* A later launch may be refused too, after the state has changed, so each try starts from a copy.
 */
static clf_status step_again(clf_plan *plan, const clf_sync *sync, arena *pool, clf_error *error)
{
    void **kept = ARENA_NEW(pool, void *, plan->tensor_value_count);
    TRY_ALLOC(kept, error);
    TRY(clf_queue_barrier(plan->context->session, &(clf_sync){sync->wait_count, sync->wait, NULL},
                          error));
    for (;;) {
        const int known = plan->refused.count;
        TRY(keep_state(plan, pool, kept, error));
        const clf_status status = try_step(plan, sync, error);
        if (status == CLF_OK || !clf_plan_should_retry(plan, known))
            return status;
    }
}

clf_status clf_plan_plain_step(clf_plan *plan, const clf_sync *sync, clf_error *error)
{
    const int known = plan->refused.count;
    clf_error failure; /* The caller's is written only if a failure is final. */
    clf_status status = try_step(plan, sync, &failure);
    if (status != CLF_OK && clf_plan_should_retry(plan, known) && plan->overwrote_state) {
        clf_error_prefix(&failure,
                         "the driver refused a work-group when the run had changed some of "
                         "its inputs; set them and run again, which will use a smaller one: ");
    } else if (status != CLF_OK && clf_plan_should_retry(plan, known)) {
        arena pool = {0};
        status = step_again(plan, sync, &pool, &failure);
        clf_arena_free(&pool);
    }
    if (status == CLF_OK)
        status = clf_queue_flush_for(plan->context->session, sync, &failure);
    return status == CLF_OK ? CLF_OK : FAIL(error, status, "%s", failure.message);
}

clf_status clf_sync_check(const clf_sync *sync, clf_error *error)
{
    if (sync->wait_count && !sync->wait)
        return INVALID(error, "sync.wait is NULL, but sync.wait_count is %u", sync->wait_count);
    for (cl_uint i = 0; i < sync->wait_count; i++)
        if (!sync->wait[i])
            return INVALID(error, "sync.wait[%u] is NULL, but must be an event", i);
    return CLF_OK;
}

clf_status clf_plan_step(clf_plan *plan, const clf_sync *sync, clf_error *error)
{
    const clf_sync none = {0};
    sync = sync ? sync : &none;
    TRY(clf_sync_check(sync, error));
    if (atomic_load(&plan->is_cancelled))
        atomic_store(&plan->is_cancelled, false);
    if (!atomic_load(&plan->context->recording))
        return clf_plan_plain_step(plan, sync, error);
    TRY(complete_bindings(plan, error));
    return plan->context->hooks->recorded_step(plan, sync, error);
}

clf_status clf_plan_run(clf_plan *plan, const clf_sync *sync, clf_error *error)
{
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, clf_plan_step(plan, sync, error));
}

static clf_status enqueue_groups(clf_plan *plan, group_callback *after_group, void *user,
                                 clf_error *error)
{
    for (int i = 0; i < plan->schedule.group_count; i++) {
        const launch_group *group = &plan->schedule.groups[i];
        TRY(clf_executor_enqueue(plan->executor, group->first_launch, group->launch_count, NULL,
                                 error));
        TRY(after_group(user, plan, group, error));
    }
    return CLF_OK;
}

clf_status clf_plan_run_groups(clf_plan *plan, group_callback *after_group, void *user,
                               clf_error *error)
{
    clf_mutex_lock(&plan->lock);
    clf_status status = begin_step(plan, STEP_REFILLED, error);
    if (status == CLF_OK)
        status = end_step(plan, enqueue_groups(plan, after_group, user, error));
    clf_mutex_unlock(&plan->lock);
    return status;
}

clf_status clf_plan_read_value(const clf_plan *plan, clf_value value, clf_dtype host_type,
                               void *data, clf_error *error)
{
    const graph_value *wanted = &plan->graph->values[value];
    const binding *bound = &plan->bindings[value];
    if (bound->has_scalar) {
        clf_element_set(data, host_type, 0, bound->scalar);
        return CLF_OK;
    }
    if (bound->tensor) {
        const device_array array = clf_array_of(bound->tensor);
        return clf_array_read(plan->context->session, &array, host_type, data, error);
    }
    if (!plan->executor || !plan->complete || plan->schedule.values[value].store < 0)
        return INVALID(error, "'%s' is not stored, so it cannot be read", wanted->name);
    return clf_executor_read(plan->executor, &plan->schedule.values[value], host_type, data, error);
}

static clf_status enqueue_timed(clf_plan *plan, cl_event *events, size_t count, clf_error *error)
{
    if (count != (size_t)plan->schedule.launch_count)
        return INVALID(error, "count is %zu, but the compiled plan has %d launches", count,
                       plan->schedule.launch_count);
    for (int i = 0; i < plan->schedule.launch_count; i++) {
        const bool timed = plan->schedule.launches[i].phase == PHASE_STEP;
        TRY(clf_executor_enqueue(plan->executor, i, 1,
                                 &(clf_sync){.done = timed ? &events[i] : NULL}, error));
    }
    return CLF_OK;
}

static clf_status time_launches(clf_plan *plan, cl_event *events, clf_launch_time *times,
                                size_t count, clf_error *error)
{
    TRY(begin_step(plan, STEP_APART, error));
    TRY(end_step(plan, enqueue_timed(plan, events, count, error)));
    TRY(clf_session_finish(plan->context->session, error));
    uint64_t origin = UINT64_MAX;
    for (int i = 0; i < plan->schedule.launch_count; i++) {
        times[i] = (clf_launch_time){0};
        if (!events[i])
            continue;
        uint64_t start, end;
        TRY(clf_event_times(events[i], &start, &end, error));
        origin = origin == UINT64_MAX ? start : origin;
        times[i] = (clf_launch_time){(double)(int64_t)(start - origin) / 1e3,
                                     (double)(int64_t)(end - start) / 1e3};
    }
    return CLF_OK;
}

static clf_status profile(clf_plan *plan, clf_launch_time *times, size_t count, clf_error *error)
{
    if (!plan->context->session->profiling)
        return INVALID(error, "the queue does not time its launches: create the context with "
                              "`profiling`, or its queue with CL_QUEUE_PROFILING_ENABLE");
    cl_event *events = calloc(count ? count : 1, sizeof(cl_event));
    TRY_ALLOC(events, error);
    const clf_status status = time_launches(plan, events, times, count, error);
    for (size_t i = 0; i < count; i++)
        clf_event_release(events[i]);
    free(events);
    return status;
}

clf_status clf_plan_profile(clf_plan *plan, clf_launch_time *times, size_t count, clf_error *error)
{
    REQUIRE(plan, error);
    if (count)
        REQUIRE(times, error);
    RETURN_LOCKED(&plan->lock, profile(plan, times, count, error));
}
