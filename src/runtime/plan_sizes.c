/* Changing a plan's named sizes. What it was for recent ones is parked, and comes back as it was.
 */
#include "runtime/plan.h"

/* What parked plans do not share, such as images, may take up to this part of the device's memory.
 */
enum { PARKED_SHARE = 16 };

static parked_plan exchange(clf_plan *plan, const parked_plan *next)
{
    const parked_plan old = {plan->graph, plan->schedule,   plan->scheduled, plan->unpacked,
                             plan->packs, plan->boundaries, plan->executor};
    plan->graph = next->graph;
    plan->schedule = next->schedule;
    plan->scheduled = next->scheduled;
    plan->unpacked = next->unpacked;
    plan->packs = next->packs;
    plan->boundaries = next->boundaries;
    plan->executor = next->executor;
    return old;
}

static parked_plan take_parked(clf_plan *plan, int place)
{
    const parked_plan taken = plan->parked[place];
    memmove(&plan->parked[place], &plan->parked[place + 1],
            (size_t)(--plan->parked_count - place) * sizeof taken);
    return taken;
}

/* An executor finds its schedule in the plan, so it is released there. */
static void drop_oldest(clf_plan *plan)
{
    const parked_plan oldest = take_parked(plan, 0), present = exchange(plan, &oldest);
    struct plan_passes *passes = plan->passes; /* These are never parked. */
    plan->passes = NULL;
    clf_plan_drop_schedule(plan);
    plan->passes = passes;
    clf_graph_release(exchange(plan, &present).graph);
}

bool clf_plan_drop_parked(clf_plan *plan)
{
    const bool had_any = plan->parked_count > 0;
    while (plan->parked_count)
        drop_oldest(plan);
    return had_any;
}

static uint64_t parked_bytes(const clf_plan *plan)
{
    uint64_t bytes = 0;
    for (const parked_plan *one = plan->parked; one < plan->parked + plan->parked_count; one++)
        bytes += one->executor ? clf_executor_own_bytes(one->executor) : 0;
    return bytes;
}

static bool has_sizes(const clf_graph *graph, const int64_t *all, const shape *inputs)
{
    for (clf_value value = 1; inputs && value < graph->value_count; value++)
        if (graph->values[value].kind != VALUE_RESULT &&
            !clf_shape_equal(&graph->values[value].shape, &inputs[value]))
            return false;
    for (int i = 0; i < graph->size_count; i++)
        if (graph->sizes[i].value != all[i])
            return false;
    return true;
}

static clf_status find_or_make(clf_plan *plan, const int64_t *all, const shape *inputs,
                               parked_plan *next, clf_error *error)
{
    for (int i = 0; i < plan->parked_count; i++)
        if (has_sizes(plan->parked[i].graph, all, inputs)) {
            *next = take_parked(plan, i);
            return CLF_OK;
        }
    if (!plan->parked)
        TRY_ALLOC(plan->parked = ARENA_NEW(&plan->pool, parked_plan, MOST_PARKED + 1), error);
    if (!plan->declared)
        TRY(clf_graph_copy(plan->graph, &plan->declared, error));
    *next = (parked_plan){.packs = {clf_context_serial(plan->context), &plan->schedule, NULL}};
    TRY(clf_graph_resized(plan->declared, all, inputs, &next->graph, error));
    next->boundaries = ARENA_NEW(&next->graph->pool, boundary, next->graph->value_count);
    if (next->boundaries)
        return CLF_OK;
    clf_graph_release(next->graph);
    return OUT_OF_MEMORY(error);
}

clf_status clf_plan_reshape(clf_plan *plan, const int64_t *all, const shape *inputs,
                            clf_error *error)
{
    if (has_sizes(plan->graph, all, inputs))
        return CLF_OK;
    parked_plan next;
    TRY(find_or_make(plan, all, inputs, &next, error));
    for (const clf_value *value = plan->tensor_values;
         value < plan->tensor_values + plan->tensor_value_count; value++) {
        if (clf_shape_equal(&plan->graph->values[*value].shape, &next.graph->values[*value].shape))
            continue;
        clf_tensor_release(plan->bindings[*value].tensor);
        plan->bindings[*value].tensor = NULL;
    }
    if (plan->passes || !shares_scratch(plan))
        clf_plan_drop_schedule(plan);
    if (plan->executor)
        clf_executor_park(plan->executor);
    plan->parked[plan->parked_count++] = exchange(plan, &next);
    if (plan->executor && !clf_executor_resume(plan->executor)) {
        clf_executor_release(plan->executor);
        plan->executor = NULL;
    }
    plan->settled = plan->complete = false;
    while (plan->parked_count > MOST_PARKED ||
           parked_bytes(plan) > plan->context->session->info.memory_bytes / PARKED_SHARE)
        drop_oldest(plan);
    return CLF_OK;
}

static clf_status resize(clf_plan *plan, const clf_size *sizes, size_t count, clf_error *error)
{
    int64_t all[MAX_NAMED_SIZES] = {0};
    for (int i = 0; i < plan->graph->size_count; i++)
        all[i] = plan->graph->sizes[i].value;
    TRY(clf_graph_change_sizes(plan->graph, sizes, count, all, error));
    return clf_plan_reshape(plan, all, NULL, error);
}

clf_status clf_plan_resize(clf_plan *plan, const clf_size *sizes, size_t count, clf_error *error)
{
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, resize(plan, sizes, count, error));
}
