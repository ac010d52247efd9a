/* Binding tensors and scalars to a plan, and the rules on what may share memory. */
#include "runtime/plan.h"

#include "runtime/overlap.h"
#include "runtime/writes.h"

static clf_status check_tensor_value(const clf_plan *plan, clf_value value, clf_error *error)
{
    TRY(clf_graph_check_value(plan->graph, value, "the value to bind", error));
    const graph_value *found = &plan->graph->values[value];
    if (!has_tensor(found))
        return INVALID(error, "'%s' has no tensor: it is %s", found->name,
                       found->kind == VALUE_SCALAR ? "a scalar" : "neither an input nor an output");
    return CLF_OK;
}

static clf_status bind_tensor(clf_plan *plan, clf_value value, clf_tensor *tensor, clf_error *error)
{
    TRY(check_tensor_value(plan, value, error));
    const graph_value *wanted = &plan->graph->values[value];
    const view *given = &tensor->placement.view;
    if (tensor->context != plan->context)
        return INVALID(error, "the tensor for '%s' belongs to another context", wanted->name);
    if (given->dtype != wanted->dtype || !clf_shape_equal(&given->shape, &wanted->shape))
        return INVALID(error, "'%s' is %s %s, but the tensor is %s %s", wanted->name,
                       clf_dtype_name(wanted->dtype), clf_shape_name(&wanted->shape).text,
                       clf_dtype_name(given->dtype), clf_shape_name(&given->shape).text);
    clf_tensor *old = plan->bindings[value].tensor;
    if (tensor == old)
        return CLF_OK;
    atomic_fetch_add(&tensor->references, 1);
    plan->bindings[value].tensor = tensor;
    plan->settled = false;
    clf_tensor_release(old);
    return CLF_OK;
}

clf_status clf_plan_bind(clf_plan *plan, clf_value value, clf_tensor *tensor, clf_error *error)
{
    REQUIRE(plan, error);
    REQUIRE(tensor, error);
    RETURN_LOCKED(&plan->lock, bind_tensor(plan, value, tensor, error));
}

clf_tensor *clf_plan_take(clf_plan *plan, clf_value value)
{
    clf_tensor *tensor = plan->bindings[value].tensor;
    plan->bindings[value].tensor = NULL;
    plan->settled = plan->complete = false;
    return tensor;
}

static clf_status unbind(clf_plan *plan, clf_value value, clf_error *error)
{
    TRY(check_tensor_value(plan, value, error));
    /* With no cap, only this tensor may have made it run by regions. */
    if (plan->bindings[value].tensor && plan->boundaries[value].on_host && !plan->params.max_memory)
        clf_plan_drop_schedule(plan);
    clf_tensor_release(clf_plan_take(plan, value));
    return CLF_OK;
}

clf_status clf_plan_unbind(clf_plan *plan, clf_value value, clf_error *error)
{
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, unbind(plan, value, error));
}

clf_status clf_plan_provide(clf_plan *plan, clf_value value, clf_error *error)
{
    if (plan->bindings[value].tensor)
        return CLF_OK;
    clf_tensor_params params = {.size = sizeof params};
    TRY(clf_graph_describe(plan->graph, value, &params, error));
    if (clf_plan_may_need_host(plan))
        TRY(clf_plan_ensure_schedule(plan, error));
    params.on_host = plan->passes && plan->boundaries[value].on_host;
    params.storage = params.on_host ? CLF_BUFFER : params.storage;
    plan->settled = false;
    TRY_AT(clf_tensor_create(plan->context, &params, &plan->bindings[value].tensor, error), error,
           "'%s': ", plan->graph->values[value].name);
    return CLF_OK;
}

static clf_status get_tensor(clf_plan *plan, clf_value value, clf_tensor **tensor, clf_error *error)
{
    TRY(check_tensor_value(plan, value, error));
    TRY(clf_plan_provide(plan, value, error));
    *tensor = plan->bindings[value].tensor;
    return CLF_OK;
}

clf_status clf_plan_tensor(clf_plan *plan, clf_value value, clf_tensor **tensor, clf_error *error)
{
    REQUIRE(tensor, error);
    *tensor = NULL;
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, get_tensor(plan, value, tensor, error));
}

static clf_status set_scalar(clf_plan *plan, clf_value value, float number, clf_error *error)
{
    TRY(clf_graph_check_value(plan->graph, value, "the value to bind", error));
    const graph_value *wanted = &plan->graph->values[value];
    if (wanted->kind != VALUE_SCALAR)
        return INVALID(error, "'%s' is a tensor, not a scalar", wanted->name);
    plan->bindings[value] = (binding){.scalar = number, .has_scalar = true};
    return CLF_OK;
}

clf_status clf_plan_set_scalar(clf_plan *plan, clf_value value, float number, clf_error *error)
{
    REQUIRE(plan, error);
    RETURN_LOCKED(&plan->lock, set_scalar(plan, value, number, error));
}

static clf_status check_access(const graph_value *value, const clf_tensor *tensor, clf_error *error)
{
    if (value->kind != VALUE_RESULT && !tensor->tiles->readable)
        return INVALID(error, "'%s' is read, but its memory is CL_MEM_WRITE_ONLY", value->name);
    if (is_written(value) && !tensor->tiles->writable)
        return INVALID(error, "'%s' is written, but its memory is CL_MEM_READ_ONLY", value->name);
    if (is_written(value) && tensor->overlaps_itself)
        return INVALID(error, "'%s' is written, but overlaps itself by its strides", value->name);
    return CLF_OK;
}

/* Finds the one input, if any, that the written value replaces element for element. */
static clf_status check_overlaps(const clf_plan *plan, clf_value written, clf_value *same_as,
                                 clf_error *error)
{
    const graph_value *values = plan->graph->values;
    const clf_tensor *tensor = plan->bindings[written].tensor;
    for (int i = 0; i < plan->tensor_value_count; i++) {
        const clf_value other = plan->tensor_values[i];
        const clf_tensor *bound = plan->bindings[other].tensor;
        if (other == written || !bound || !clf_tensors_overlap(tensor, bound))
            continue;
        if (*same_as || values[written].update || is_written(&values[other]) ||
            !clf_tensors_coincide(tensor, bound))
            return INVALID(error,
                           "'%s' overlaps '%s' in memory; a result may only be exactly one of its "
                           "elementwise operands",
                           values[written].name, values[other].name);
        *same_as = other;
    }
    return CLF_OK;
}

static clf_status find_boundary(const clf_plan *plan, clf_value value, boundary *found,
                                clf_error *error)
{
    const graph_value *wanted = &plan->graph->values[value];
    clf_tensor *tensor = plan->bindings[value].tensor;
    found->same_as = 0;
    found->on_host = tensor && tensor->tiles->host;
    if (!tensor)
        return clf_place(&wanted->shape, wanted->dtype, wanted->layout, wanted->storage,
                         &plan->context->session->limits, &found->placement, error);
    found->placement = tensor->placement;
    if (wanted->kind == VALUE_CONSTANT)
        clf_writes_watch(tensor);
    TRY(check_access(wanted, tensor, error));
    return is_written(wanted) ? check_overlaps(plan, value, &found->same_as, error) : CLF_OK;
}

clf_status clf_plan_settle(clf_plan *plan, clf_error *error)
{
    for (int i = 0; i < plan->tensor_value_count; i++) {
        boundary found, *held = &plan->boundaries[plan->tensor_values[i]];
        TRY(find_boundary(plan, plan->tensor_values[i], &found, error));
        const bool is_chosen = plan->passes && !plan->bindings[plan->tensor_values[i]].tensor;
        if (plan->scheduled &&
            (is_chosen || (found.same_as == held->same_as && found.on_host == held->on_host &&
                           clf_placement_equal(&found.placement, &held->placement))))
            continue;
        /* Earlier ones may still be where the passes put them. */
        i = plan->passes ? -1 : i;
        clf_plan_drop_schedule(plan);
        *held = found;
    }
    plan->settled = true;
    return CLF_OK;
}
