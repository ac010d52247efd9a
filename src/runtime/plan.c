/* A plan's life: made, scheduled, compiled, described and released. */
#include "runtime/plan.h"

#include "base/params.h"
#include "device/queue.h"
#include "runtime/passes.h"

#include <stdlib.h>

static clf_status set_up(clf_plan *plan, clf_error *error)
{
    const int count = plan->graph->value_count;
    plan->bindings = ARENA_NEW(&plan->pool, binding, count);
    plan->boundaries = ARENA_NEW(&plan->pool, boundary, count);
    plan->tensor_values = ARENA_NEW(&plan->pool, clf_value, count);
    TRY_ALLOC(plan->bindings && plan->boundaries && plan->tensor_values, error);
    for (clf_value value = 1; value < count; value++)
        if (has_tensor(&plan->graph->values[value]))
            plan->tensor_values[plan->tensor_value_count++] = value;
    TRY(clf_refusals_get(&plan->context->refusals, plan->context->session, &plan->pool,
                         &plan->refused, error));
    plan->proven_count = plan->refused.count;
    return CLF_OK;
}

clf_status clf_plan_open(clf_context *context, clf_graph *graph, const clf_plan_params *params,
                         clf_plan **out, clf_error *error)
{
    clf_plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        clf_graph_release(graph);
        return OUT_OF_MEMORY(error);
    }
    plan->context = context;
    plan->graph = graph;
    plan->params = *params;
    plan->params.math = params->math ? params->math : context->session->math;
    plan->packs = (pack_user){.serial = clf_context_serial(context), .steps = &plan->schedule};
    clf_mutex_init(&plan->lock);
    RETURN_MADE(set_up(plan, error), plan, out, clf_plan_close);
}

void clf_plan_free_scratch(clf_plan *plan)
{
    if (plan->executor && shares_scratch(plan))
        clf_executor_park(plan->executor);
    clf_executor_release(plan->executor);
    plan->executor = NULL;
    clf_commons_free_buffers(plan->context->session, &plan->commons);
}

void clf_plan_drop_schedule(clf_plan *plan)
{
    clf_executor_release(plan->executor);
    plan->executor = NULL;
    clf_passes_close(plan->passes);
    plan->passes = NULL;
    if (plan->scheduled)
        clf_arena_free(&plan->schedule.pool);
    plan->scheduled = false;
}

void clf_plan_close(clf_plan *plan)
{
    if (!plan)
        return;
    clf_draft_release(plan->draft);
    (void)clf_plan_drop_parked(plan);
    clf_plan_drop_schedule(plan);
    clf_commons_clear(plan->context->session, &plan->commons);
    clf_arena_free(&plan->sources.pool);
    clf_graph_release(plan->declared);
    clf_event_release(plan->last);
    clf_graph_release(plan->graph);
    clf_arena_free(&plan->pool);
    clf_mutex_destroy(&plan->lock);
    free(plan);
}

clf_status clf_plan_create(clf_context *context, const clf_graph *graph,
                           const clf_plan_params *params, clf_plan **plan, clf_error *error)
{
    REQUIRE(plan, error);
    *plan = NULL;
    REQUIRE(context, error);
    REQUIRE(graph, error);
    READ_PARAMS(clf_plan_params, own, params, error);
    if ((unsigned)own.math > CLF_MATH_ROUNDED)
        return INVALID(error, "plan: math is %d, which is no clf_math", (int)own.math);
    if ((unsigned)own.storage > CLF_IMAGE)
        return INVALID(error, "plan: storage is %d, which is no clf_storage", (int)own.storage);
    clf_graph *copy;
    TRY(clf_graph_copy(graph, &copy, error));
    clf_graph_find_changing(copy);
    TRY(clf_plan_open(context, copy, &own, plan, error));
    clf_context_retain(context);
    return CLF_OK;
}

void clf_plan_release(clf_plan *plan)
{
    if (!plan)
        return;
    clf_context *context = plan->context;
    for (int i = 0; i < plan->tensor_value_count; i++)
        clf_tensor_release(plan->bindings[plan->tensor_values[i]].tensor);
    clf_plan_close(plan);
    clf_context_release(context);
}

clf_status clf_plan_ensure_schedule(clf_plan *plan, clf_error *error)
{
    if (!plan->settled)
        TRY(clf_plan_settle(plan, error));
    if (plan->scheduled)
        return CLF_OK;
    plan->winner_changes = atomic_load(&plan->context->winners.changes);
    TRY(clf_draft_schedule(plan, error));
    if (!plan->draft)
        TRY(clf_plan_choose_schedule(plan, error));
    plan->scheduled = true;
    atomic_fetch_add(&plan->context->plans_made, 1);
    plan->packs.claims = ARENA_NEW(&plan->schedule.pool, pack_claim, plan->schedule.pack_count);
    if (plan->packs.claims)
        return CLF_OK;
    clf_plan_drop_schedule(plan);
    return OUT_OF_MEMORY(error);
}

bool clf_plan_take_refusal(clf_plan *plan, group_limit limit)
{
    const bool is_news = limit.most > 0 && !clf_refusals_cover(plan->refused, &limit) &&
                         ARENA_PUSH(&plan->pool, plan->refused.items, plan->refused.count, limit);
    if (is_news || plan->refused.count > plan->proven_count)
        clf_plan_drop_schedule(plan);
    plan->refused.count = is_news ? plan->refused.count : plan->proven_count;
    return is_news;
}

/* Plans again for as long as the driver refuses a work-group. */
static clf_status attempt_executor(void *user, clf_error *error)
{
    clf_plan *plan = user;
    for (;;) {
        group_limit limit = {0};
        TRY(clf_plan_ensure_schedule(plan, error));
        const clf_status status = clf_executor_create(
            plan->context->session, &plan->schedule, &plan->last,
            shares_scratch(plan) ? &plan->commons : NULL, &plan->executor, &limit, error);
        if (status != CLF_OK)
            clf_commons_clear(plan->context->session, &plan->commons);
        if (status == CLF_NO_MEMORY && clf_plan_drop_parked(plan))
            continue;
        if (status == CLF_OK || !clf_plan_take_refusal(plan, limit))
            return status;
    }
}

clf_status clf_plan_check_driver(clf_plan *plan, clf_error *error)
{
    TRY(clf_session_require_device(plan->context->session, error));
    TRY(plan->context->hooks->check_addresses(plan->context, error));
    return plan->schedule.chain_count ? plan->context->hooks->check_chains(plan->context, error)
                                      : CLF_OK;
}

clf_status clf_plan_ensure_executor(clf_plan *plan, clf_error *error)
{
    TRY(clf_plan_ensure_schedule(plan, error));
    if (plan->executor || plan->passes)
        return CLF_OK;
    if (!plan->draft)
        TRY(clf_plan_check_driver(plan, error));
    return clf_context_with_room(plan->context, attempt_executor, plan, error);
}

static clf_status compile(clf_plan *plan, clf_error *error)
{
    clf_draft_end(plan, true);
    TRY(clf_plan_ensure_executor(plan, error));
    return plan->passes ? clf_passes_compile(plan->passes, error) : CLF_OK;
}

clf_status clf_plan_compile(clf_plan *plan, clf_error *error)
{
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, compile(plan, error));
}

static clf_status count_launches(clf_plan *plan, size_t *count, clf_error *error)
{
    TRY(clf_plan_ensure_schedule(plan, error));
    *count = (size_t)plan->schedule.launch_count;
    for (int i = 0; plan->passes && i < plan->passes->planned.pass_count; i++) {
        size_t own;
        TRY(count_launches(plan->passes->passes[i].plan, &own, error));
        *count += own;
    }
    return CLF_OK;
}

clf_status clf_plan_launch_count(clf_plan *plan, size_t *count, clf_error *error)
{
    REQUIRE(plan, error);
    REQUIRE(count, error);
    RETURN_LOCKED(&plan->lock, count_launches(plan, count, error));
}

/* The name of the value that launch `index` works toward. */
static const char *result_name(const clf_plan *plan, int index)
{
    const launch_group *groups = plan->schedule.groups;
    int low = 0, high = plan->schedule.group_count;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (groups[middle].first_launch + groups[middle].launch_count <= index)
            low = middle + 1;
        else
            high = middle;
    }
    const clf_value result = low < plan->schedule.group_count ? groups[low].result : 0;
    return result ? plan->graph->values[result].name : "";
}

/* A program that several passes have is numbered by its first launch. */
static size_t first_with_program(const struct plan_passes *passes, hash128 program)
{
    size_t first = 0;
    for (const ready_pass *pass = passes->passes;; pass++) {
        const schedule *steps = &pass->plan->schedule;
        for (int i = 0; i < steps->launch_count; i++, first++)
            if (hash_equal(steps->programs[steps->launches[i].program].hash, program))
                return first;
    }
}

static clf_status describe_launch(clf_plan *whole, size_t index, clf_launch_info *info,
                                  clf_error *error)
{
    size_t count, chains_before = 0;
    TRY(count_launches(whole, &count, error));
    if (index >= count)
        return INVALID(error, "the launch index is %zu, but the plan has %zu launches", index,
                       count);
    const ready_pass *pass = whole->passes ? whole->passes->passes : NULL;
    for (; pass && index >= (size_t)pass->plan->schedule.launch_count; pass++) {
        index -= (size_t)pass->plan->schedule.launch_count;
        chains_before += (size_t)pass->plan->schedule.chain_count;
    }
    const clf_plan *plan = pass ? pass->plan : whole;
    const launch *one = &plan->schedule.launches[index];
    const program_source *program = &plan->schedule.programs[one->program];
    const bool is_chained =
        one->chain && atomic_load(&plan->context->session->chains) != CHAINS_NEVER;
    const clf_launch_info own = {.kernel = one->label,
                                 .result = result_name(plan, (int)index),
                                 .source = program->source,
                                 .program = pass ? first_with_program(whole->passes, program->hash)
                                                 : (size_t)one->program,
                                 .once = one->phase != PHASE_STEP,
                                 .flops = one->flops,
                                 .bytes = one->bytes,
                                 .chain = is_chained ? chains_before + (size_t)one->chain : 0};
    return clf_params_write(info, &own, sizeof own, "clf_launch_info", error);
}

clf_status clf_plan_launch(clf_plan *plan, size_t index, clf_launch_info *info, clf_error *error)
{
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, describe_launch(plan, index, info, error));
}
