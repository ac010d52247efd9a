#include "call/call.h"

#include "runtime/overlap.h"

size_t clf_call_operand_count(const call *request)
{
    size_t count = request->input_count;
    for (int i = 0; i < MAX_CALL_MAPS; i++)
        count += request->maps[i] ? request->maps[i]->operand_count : 0;
    return count;
}

clf_operand clf_call_operand(const call *request, size_t index)
{
    if (index < request->input_count)
        return (clf_operand){request->input_names ? request->input_names[index] : NULL,
                             request->inputs[index], 0};
    index -= request->input_count;
    for (const clf_expr *const *map = request->maps;; map++) {
        if (*map && index < (*map)->operand_count)
            return (*map)->operands[index];
        index -= *map ? (*map)->operand_count : 0;
    }
}

bool clf_call_overwrites(const call *request, const clf_operand *operand)
{
    return operand->tensor && clf_tensors_coincide(operand->tensor, request->results[0]);
}

static clf_status check_map(const clf_context *context, const clf_expr *map, clf_error *error)
{
    if (!map->text)
        return INVALID(error, "the expression's text is NULL");
    if (map->operand_count && !map->operands)
        return INVALID(error, "operands is NULL, but operand_count is %zu", map->operand_count);
    for (size_t i = 0; i < map->operand_count; i++) {
        const clf_operand *operand = &map->operands[i];
        if (!operand->name)
            return INVALID(error, "operands[%zu] has no name", i);
        if (operand->tensor && operand->tensor->context != context)
            return INVALID(error, "'%s' belongs to another context", operand->name);
    }
    return CLF_OK;
}

static clf_status check_inputs(const clf_context *context, const call *request, clf_error *error)
{
    if (request->input_count && !request->inputs)
        return INVALID(error, "inputs is NULL, but input_count is %zu", request->input_count);
    for (size_t i = 0; i < request->input_count; i++) {
        const clf_tensor *input = request->inputs[i];
        if (input && input->context == context)
            continue;
        const char *fault = input ? "belongs to another context" : "is NULL";
        return request->input_names ? INVALID(error, "%s %s", request->input_names[i], fault)
                                    : INVALID(error, "inputs[%zu] %s", i, fault);
    }
    return CLF_OK;
}

/* Checks what must hold before a key can be made. The graph checks the rest. */
static clf_status check(const clf_context *context, const call *request, clf_error *error)
{
    TRY(check_inputs(context, request, error));
    if (request->attr_count && !request->attrs)
        return INVALID(error, "attrs is NULL, but attr_count is %zu", request->attr_count);
    for (int i = 0; i < MAX_CALL_MAPS; i++)
        if (request->maps[i])
            TRY(check_map(context, request->maps[i], error));
    if (!request->results[0])
        return INVALID(error, "%s is NULL", request->result_name);
    for (int i = 0; i < CLF_MAX_RESULTS; i++)
        if (request->results[i] && request->results[i]->context != context)
            return INVALID(error, "a result belongs to another context");
    return CLF_OK;
}

static clf_status make_plan(clf_context *context, const call *request, clf_plan **plan,
                            clf_error *error)
{
    clf_graph *graph;
    clf_value results[CLF_MAX_RESULTS] = {0};
    TRY(clf_call_graph(request, &graph, results, error));
    clf_plan_cache_mark_changing(context->kept, clf_call_family(request), graph);
    TRY(clf_plan_open(context, graph, &(clf_plan_params){.size = sizeof(clf_plan_params)}, plan,
                      error));
    memcpy((*plan)->call_results, results, sizeof results);
    return CLF_OK;
}

/* Binds without retaining: the caller's references last as long as the call. */
static void lend_tensors(clf_plan *plan, const call *request)
{
    const size_t count = clf_call_operand_count(request);
    clf_value value = 0;
    bool overwritten = false;
    for (size_t i = 0; i < count; i++) {
        const clf_operand operand = clf_call_operand(request, i);
        const bool overwrites = clf_call_overwrites(request, &operand);
        if (!overwrites || !overwritten)
            plan->bindings[++value] = (binding){operand.tensor, operand.scalar, !operand.tensor};
        overwritten |= overwrites;
    }
    for (int i = 0; i < CLF_MAX_RESULTS; i++)
        if (request->results[i])
            plan->bindings[plan->call_results[i]].tensor = request->results[i];
    plan->settled = false;
}

/* Gives a plan that is bound and scheduled. After a failure there may be one to close. */
static clf_status find_plan(clf_context *context, const call *request, plan_key *key,
                            clf_plan **plan, bool *packs_fit, clf_error *error)
{
    *key = clf_call_key(request);
    *plan = clf_plan_cache_take(context->kept, key);
    if (!*plan)
        TRY(make_plan(context, request, plan, error));
    else if ((*plan)->winner_changes != atomic_load(&context->winners.changes))
        clf_plan_drop_schedule(*plan);
    lend_tensors(*plan, request);
    TRY(clf_plan_ensure_schedule(*plan, error));
    const clf_status status =
        clf_packs_claim(context, &(*plan)->packs, (*plan)->bindings, packs_fit, error);
    clf_packs_return(context, &(*plan)->packs, false, NULL);
    return status;
}

static clf_status run(clf_context *context, const call *request, clf_error *error)
{
    TRY(check(context, request, error));
    plan_key key;
    clf_plan *plan;
    bool packs_fit;
    clf_status status = find_plan(context, request, &key, &plan, &packs_fit, error);
    /* That plan stays for other weights. A refusal changes the key of these. */
    if (status == CLF_OK && !packs_fit) {
        clf_plan_cache_put(context->kept, &key, plan);
        status = find_plan(context, request, &key, &plan, &packs_fit, error);
    }
    if (status == CLF_OK)
        status = clf_plan_step(plan, request->sync, error);
    if (status == CLF_OK && !plan->unpacked && !plan->passes)
        clf_plan_cache_put(context->kept, &key, plan);
    else
        clf_plan_close(plan);
    return status;
}

clf_status clf_call_run(clf_context *context, const call *request, clf_error *error)
{
    const clf_status status = run(context, request, error);
    const size_t length = status == CLF_OK || !error ? 0 : strlen(request->name);
    /* The graph's own messages already start with the op. */
    if (length &&
        (strncmp(error->message, request->name, length) != 0 || error->message[length] != ':'))
        clf_error_prefix(error, "%s: ", request->name);
    return status;
}
