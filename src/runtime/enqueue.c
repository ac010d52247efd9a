/* Enqueues a step's launches in order, on either kind of queue. */
#include "runtime/execution.h"

#include "lower/backend.h"

static bool runs_in_chain(const executor *self, const launch *one)
{
    return is_chained(self, one) && !self->runs_apart;
}

/* Launches take their turns in order. But a chain may span some that prepare for the step, so those
 * then all have an earlier turn too: their index less the count of launches. */
static int first_turn(const executor *self, int first)
{
    return self->chains && !self->runs_apart && self->any_due ? -self->steps->launch_count : first;
}

static int index_at(const executor *self, int turn)
{
    return turn < 0 ? turn + self->steps->launch_count : turn;
}

/* A chain's first launch stands for it. */
static bool is_due(const executor *self, int turn)
{
    const int index = index_at(self, turn);
    const launch *one = &self->steps->launches[index];
    if (one->phase != PHASE_STEP)
        return self->launches[index].due && (turn < 0 || !first_turn(self, 0));
    return turn >= 0 && (!runs_in_chain(self, one) ||
                         self->steps->chains[one->chain - 1].links->launch == index);
}

/* Enqueues launch `index`, or a marker if that is -1. */
static clf_status enqueue_one(executor *self, int index, const clf_sync *sync, clf_error *error)
{
    if (index < 0)
        return clf_queue_marker(self->session, sync, error);
    const launch *wanted = &self->steps->launches[index];
    if (runs_in_chain(self, wanted)) {
        TRY_AT(clf_chains_enqueue(self, wanted->chain - 1, sync, error), error,
               "the chain from %s: ", wanted->label);
        return CLF_OK;
    }
    ready_launch *ready = &self->launches[index];
    const clf_status status =
        wanted->library ? wanted->library->enqueue(self->session, wanted->call, ready->memory,
                                                   ready->packed, sync, error)
                        : clf_kernel_launch(self->session, &ready->kernel, wanted->global_size,
                                            wanted->group_size, sync, error);
    self->refused = ready->kernel.refused && !self->session->limits.large_groups ? wanted : NULL;
    TRY_AT(status, error, "%s: ", wanted->label);
    return CLF_OK;
}

/* As enqueue_one, after the executor's last command and `also`, which may be NULL. */
static clf_status follow(executor *self, int index, cl_event also, clf_error *error)
{
    cl_event wait[2], done = NULL;
    cl_uint count = 0;
    if (*self->last)
        wait[count++] = *self->last;
    if (also)
        wait[count++] = also;
    TRY(enqueue_one(self, index, &(clf_sync){count, count ? wait : NULL, &done}, error));
    clf_event_release(*self->last);
    *self->last = done;
    return CLF_OK;
}

static clf_status enqueue_by_events(executor *self, int first, int end, const clf_sync *sync,
                                    clf_error *error)
{
    if (sync->wait_count) {
        /* One event for the whole list, since a longer list would have to be allocated. */
        cl_event gate = NULL;
        TRY(enqueue_one(self, -1, &(clf_sync){sync->wait_count, sync->wait, &gate}, error));
        const clf_status status = follow(self, -1, gate, error);
        clf_event_release(gate);
        TRY(status);
    }
    for (int i = first; i < end; i++)
        if (is_due(self, i))
            TRY(follow(self, index_at(self, i), NULL, error));
    if (!sync->done)
        return CLF_OK;
    if (!*self->last)
        TRY(follow(self, -1, NULL, error));
    TRY(clf_event_retain(*self->last, error));
    *sync->done = *self->last;
    return CLF_OK;
}

static clf_status enqueue_in_order(executor *self, int first, int end, const clf_sync *sync,
                                   clf_error *error)
{
    int last = end - 1;
    while (last >= first && !is_due(self, last))
        last--;
    clf_sync next = {sync->wait_count, sync->wait_count ? sync->wait : NULL, NULL};
    for (int i = first; i < last; i++)
        if (is_due(self, i)) {
            TRY(enqueue_one(self, index_at(self, i), &next, error));
            next = (clf_sync){0};
        }
    next.done = sync->done;
    if (last >= first)
        return enqueue_one(self, index_at(self, last), &next, error);
    return next.wait_count || next.done ? enqueue_one(self, -1, &next, error) : CLF_OK;
}

clf_status clf_executor_enqueue(executor *self, int first, int count, const clf_sync *sync,
                                clf_error *error)
{
    const clf_sync none = {0};
    if (sync && sync->wait_count)
        atomic_store(&self->session->may_wait_for_caller, true);
    return (self->session->out_of_order ? enqueue_by_events : enqueue_in_order)(
        self, first_turn(self, first), first + count, sync ? sync : &none, error);
}

const launch *clf_executor_refused(const executor *self)
{
    return self->refused;
}
