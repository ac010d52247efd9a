/* Decides whether a plan runs whole, or region by region. */
#include "runtime/passes.h"

#include "base/params.h"

#include <math.h>

/* Of a device that a plan with no cap does not fit. The rest is for the driver and other programs.
 */
#define USABLE_SHARE 0.75

typedef struct memory_survey {
    double bound;     /* The bytes of its inputs and outputs on the device, */
    double own_bound; /* and those of them that the context has counted. */
    bool has_host_tensors, has_state;
} memory_survey;

static memory_survey survey(const clf_plan *plan)
{
    memory_survey found = {0};
    for (const clf_value *value = plan->tensor_values;
         value < plan->tensor_values + plan->tensor_value_count; value++) {
        const clf_tensor *tensor = plan->bindings[*value].tensor;
        const boundary *place = &plan->boundaries[*value];
        const double bytes =
            place->on_host ? 0 : (double)clf_tiling_bytes(&place->placement.tiling);
        found.has_host_tensors |= place->on_host;
        found.has_state |= plan->graph->values[*value].update || place->same_as;
        found.bound += bytes;
        found.own_bound += tensor && !tensor->tiles->wrapped ? bytes : 0;
    }
    return found;
}

bool clf_plan_may_need_host(const clf_plan *plan)
{
    double bytes = 0;
    for (clf_value value = 1; value < plan->graph->value_count; value++) {
        const graph_value *declared = &plan->graph->values[value];
        bytes += (double)dtype_size(declared->dtype, clf_shape_count(&declared->shape));
    }
    return !plan->stays_whole &&
           (plan->params.max_memory || bytes > (double)plan->context->session->info.memory_bytes);
}

static double whole_bytes(const clf_plan *plan, const memory_survey *found)
{
    const schedule *steps = &plan->schedule;
    double bytes = found->bound + (double)clf_schedule_bytes(steps);
    /* With no cap, packs give way. */
    for (int i = 0; i < steps->pack_count && plan->params.max_memory; i++)
        bytes += (double)clf_tiling_bytes(&steps->stores[steps->packs[i].store].tiling);
    return bytes;
}

static bool has_long_launch(const schedule *steps, const plan_options *options)
{
    const double longest = clf_longest_launch_flops(options);
    for (const launch *one = steps->launches; one < steps->launches + steps->launch_count; one++)
        if (one->flops > longest)
            return true;
    return false;
}

/* Leaves the plan without passes if they do not fit. `least` is what they need. */
static clf_status try_passes(clf_plan *plan, const plan_options *options, uint64_t max_bytes,
                             bool is_by_choice, double *least, clf_error *error)
{
    arena pool = {0};
    bool *is_open = ARENA_NEW(&pool, bool, plan->graph->value_count);
    TRY_ALLOC(is_open, error);
    for (clf_value value = 1; value < plan->graph->value_count; value++)
        is_open[value] = has_tensor(&plan->graph->values[value]) && !plan->bindings[value].tensor &&
                         plan->graph->values[value].kind != VALUE_CONSTANT && !is_by_choice;
    region_plan planned;
    const clf_status status = clf_plan_regions(plan->graph, plan->boundaries, is_open, options,
                                               max_bytes, &planned, error);
    clf_arena_free(&pool);
    *least = (double)planned.bytes;
    if (status != CLF_OK || planned.bytes > max_bytes) {
        clf_region_plan_free(&planned);
        return status;
    }
    for (int i = 0; i < plan->tensor_value_count; i++)
        plan->boundaries[plan->tensor_values[i]] = planned.holdings[plan->tensor_values[i]].place;
    return clf_passes_open(plan, &planned, &plan->passes, error);
}

static clf_status refuse(const clf_plan *plan, const memory_survey *found, double least,
                         clf_error *error)
{
    const char *reason =
        found->has_state ? ", since one that overwrites an input is never cut" : "";
    if (least == INFINITY)
        return FAIL(error, CLF_UNSUPPORTED,
                    "a plan that overwrites an input cannot have tensors on the host");
    return FAIL(error, CLF_NO_MEMORY, "%s is %" PRIu64 " bytes, but the plan needs at least %.0f%s",
                plan->params.max_memory ? "max_memory" : "the device's memory",
                plan->params.max_memory ? plan->params.max_memory
                                        : plan->context->session->info.memory_bytes,
                least, reason);
}

static clf_status schedule_whole(clf_plan *plan, plan_options options, clf_error *error)
{
    options.sources = is_resizable(plan->graph) ? &plan->sources : NULL;
    return clf_plan_schedule(plan->graph, plan->boundaries, &options, &plan->schedule, error);
}

static clf_status choose(clf_plan *plan, const plan_options *options, clf_error *error)
{
    device_session *session = plan->context->session;
    const memory_survey found = survey(plan);
    const double memory = (double)session->info.memory_bytes,
                 cap = plan->params.max_memory ? fmin((double)plan->params.max_memory, memory)
                                               : memory;
    double whole = INFINITY, least = INFINITY;
    if (!found.has_host_tensors) {
        TRY(schedule_whole(plan, *options, error));
        whole = whole_bytes(plan, &found);
    }
    if (whole <= cap && !has_long_launch(&plan->schedule, options))
        return CLF_OK;
    const double others = (double)clf_session_stats(session).live_bytes - found.own_bound,
                 room = fmax(USABLE_SHARE * memory - fmax(others, 0), 0);
    const bool is_capped = plan->params.max_memory && cap < memory;
    if (!found.has_state)
        TRY(try_passes(plan, options, (uint64_t)(is_capped ? cap : room), whole <= cap, &least,
                       error));
    if (plan->passes) {
        clf_arena_free(&plan->schedule.pool);
        plan->schedule = (schedule){.core = options->core};
    }
    /* With no cap, the allocation that fails says so. */
    return plan->passes || whole <= cap || (!is_capped && whole < INFINITY)
               ? CLF_OK
               : refuse(plan, &found, fmin(whole, least), error);
}

clf_status clf_plan_choose_schedule(clf_plan *plan, clf_error *error)
{
    plan_options options;
    TRY(clf_plan_options(plan, &options, error));
    if (plan->stays_whole)
        return schedule_whole(plan, options, error);
    /* Those of other sizes would count against the cap. */
    for (int i = 0; i < plan->tensor_value_count && plan->params.max_memory; i++)
        clf_packs_drop_unused(plan->bindings[plan->tensor_values[i]].tensor);
    plan->schedule = (schedule){0};
    const clf_status status = choose(plan, &options, error);
    if (status != CLF_OK)
        clf_arena_free(&plan->schedule.pool);
    return status;
}

clf_status clf_plan_require_whole(clf_plan *plan, const char *task, clf_error *error)
{
    TRY(clf_plan_ensure_schedule(plan, error));
    return plan->passes ? FAIL(error, CLF_UNSUPPORTED,
                               "%s needs a plan that runs whole, but this "
                               "runs region by region",
                               task)
                        : CLF_OK;
}

void clf_plan_cancel(clf_plan *plan)
{
    if (plan)
        atomic_store(&plan->is_cancelled, true);
}

static clf_status describe_regions(clf_plan *plan, clf_region_info *info, clf_error *error)
{
    TRY(clf_plan_ensure_schedule(plan, error));
    const region_plan *planned = plan->passes ? &plan->passes->planned : NULL;
    const memory_survey found = survey(plan);
    clf_region_info own = {.device_bytes =
                               planned ? planned->bytes : (uint64_t)whole_bytes(plan, &found)};
    for (int i = 0; planned && i < planned->block_count; i++)
        own.host_bytes += (uint64_t)planned->block_bytes[i];
    for (int i = 0; planned && i < plan->tensor_value_count; i++) {
        const boundary *place = &planned->holdings[plan->tensor_values[i]].place;
        own.host_bytes += place->on_host ? (uint64_t)clf_tiling_bytes(&place->placement.tiling) : 0;
    }
    for (int i = 0; planned && i < planned->pass_count; i++) {
        own.passes++;
        own.rolling_passes += planned->passes[i].rolls;
        own.regions += (uint64_t)clf_count_regions(&planned->passes[i]);
    }
    return clf_params_write(info, &own, sizeof own, "clf_region_info", error);
}

clf_status clf_plan_describe_regions(clf_plan *plan, clf_region_info *info, clf_error *error)
{
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, describe_regions(plan, info, error));
}
