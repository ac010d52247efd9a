/* A quick start: a plan runs a draft, of few and general programs, while a thread builds its own.
 */
#include "runtime/plan.h"

#include "backend/table.h"

#include <stdlib.h>

enum { FEWEST_MISSING_PROGRAMS = 4 };

struct plan_draft {
    clf_plan *twin; /* The thread's own plan, which is only scheduled. */
    os_thread *thread;
    atomic_bool is_built, is_unwanted;
};

static bool is_cold(device_session *session, const schedule *steps)
{
    int missing = 0;
    for (int i = 0; i < steps->program_count && missing < FEWEST_MISSING_PROGRAMS; i++)
        if (clf_schedule_builds(session, steps, i) &&
            !clf_program_is_kept(session, &steps->programs[i]))
            missing += steps->chain_count ? FEWEST_MISSING_PROGRAMS : 1;
    return missing >= FEWEST_MISSING_PROGRAMS;
}

/* The self-checks may not have run, and are taken to pass. */
static clf_status needs_draft(const clf_plan *plan, bool *needs, clf_error *error)
{
    plan_options options;
    schedule steps;
    TRY(clf_plan_unchecked_options(plan, &options, error));
    TRY(clf_plan_schedule(plan->graph, plan->boundaries, &options, &steps, error));
    *needs = is_cold(plan->context->session, &steps);
    clf_arena_free(&steps.pool);
    return CLF_OK;
}

static clf_status open_draft(clf_plan *plan, struct plan_draft *self, clf_error *error)
{
    clf_graph *copy;
    TRY(clf_graph_copy(plan->graph, &copy, error));
    TRY(clf_plan_open(plan->context, copy, &plan->params, &self->twin, error));
    memcpy(self->twin->boundaries, plan->boundaries,
           (size_t)copy->value_count * sizeof *plan->boundaries);
    self->twin->settled = self->twin->is_past_draft = self->twin->stays_whole = true;
    return CLF_OK;
}

static clf_status begin_draft(clf_plan *plan, clf_error *error)
{
    bool needs;
    TRY(needs_draft(plan, &needs, error));
    plan->is_past_draft = !needs;
    if (!needs)
        return CLF_OK;
    struct plan_draft *made = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    RETURN_MADE(open_draft(plan, made, error), made, &plan->draft, clf_draft_release);
}

static clf_status schedule_draft(clf_plan *plan, clf_graph *general, clf_error *error)
{
    for (clf_value value = 1; value < general->value_count; value++) {
        shape *dims = &general->values[value].shape;
        for (int axis = 0; axis < dims->rank; axis++)
            dims->changing |= dims->dims[axis] > 1 ? AXIS(axis) : 0;
    }
    plan_options options;
    TRY(clf_plan_unchecked_options(plan, &options, error));
    options.is_draft = options.no_addresses = true; /* They would need a self-check. */
    options.core = clf_backend_of(CLF_CORE_PORTABLE);
    options.chains = CHAINS_NEVER;
    options.library = NULL;
    options.tuned_count = 0;
    options.limits.large_groups = false;
    memset(options.limits.extensions, 0, sizeof options.limits.extensions);
    return clf_plan_schedule(general, plan->boundaries, &options, &plan->schedule, error);
}

clf_status clf_draft_schedule(clf_plan *plan, clf_error *error)
{
    const device_session *session = plan->context->session;
    const bool is_slow_in_draft = session->limits.is_cpu && !plan->context->forced;
    if (!plan->params.quick_start || plan->is_past_draft || !session->queue || is_slow_in_draft)
        return CLF_OK;
    bool may_be_cut = clf_plan_may_need_host(plan);
    for (int i = 0; i < plan->tensor_value_count; i++)
        may_be_cut |= plan->boundaries[plan->tensor_values[i]].on_host;
    if (may_be_cut) {
        clf_draft_end(plan, true);
        return CLF_OK;
    }
    if (!plan->draft)
        TRY(begin_draft(plan, error));
    if (!plan->draft)
        return CLF_OK;
    clf_graph *general;
    TRY(clf_graph_copy(plan->graph, &general, error));
    const clf_status status = schedule_draft(plan, general, error);
    clf_graph_release(general);
    return status;
}

/* The session keeps what is built. A failure shows again when the plan itself is compiled. */
static void build_programs(void *user)
{
    struct plan_draft *self = user;
    device_session *session = self->twin->context->session;
    const schedule *steps = &self->twin->schedule;
    bool goes_on = clf_plan_ensure_schedule(self->twin, NULL) == CLF_OK &&
                   clf_plan_check_driver(self->twin, NULL) == CLF_OK;
    for (int i = 0; goes_on && i < steps->program_count && !atomic_load(&self->is_unwanted); i++) {
        device_program *program = NULL;
        if (clf_schedule_builds(session, steps, i))
            goes_on = clf_program_get(session, &steps->programs[i], &program, NULL) == CLF_OK;
        clf_program_release(program);
    }
    atomic_store(&self->is_built, true);
}

void clf_draft_start_building(struct plan_draft *self)
{
    if (!self->thread && !(self->thread = clf_thread_start(build_programs, self)))
        atomic_store(&self->is_built, true);
}

void clf_draft_release(struct plan_draft *self)
{
    if (!self)
        return;
    atomic_store(&self->is_unwanted, true);
    clf_thread_join(self->thread);
    clf_plan_close(self->twin);
    free(self);
}

void clf_draft_end(clf_plan *plan, bool waits)
{
    if (plan->draft && !waits && !atomic_load(&plan->draft->is_built))
        return;
    plan->is_past_draft |= waits || plan->draft;
    if (!plan->draft)
        return;
    clf_draft_release(plan->draft);
    plan->draft = NULL;
    (void)clf_plan_drop_parked(plan);
    clf_plan_drop_schedule(plan);
}
