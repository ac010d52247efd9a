/* What a plan is scheduled with: the device's limits, a core, and the results of tuning. */
#include "runtime/plan.h"

#include "backend/table.h"
#include "plan/fusion.h"

/* Other graphs need not wait for a self-check. */
static bool depends_on_core(const clf_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        const op_id op = graph->nodes[i].op;
        if (op == OP_matmul || op == OP_attention || op == OP_group_norm ||
            clf_result_order(op) == ORDER_CHANNELS_LAST)
            return true;
    }
    return false;
}

static bool has_won(const backend *library, const winner_list *tuned)
{
    for (int i = 0; i < tuned->count; i++)
        if (strcmp(tuned->items[i].name.text, library->name) == 0)
            return true;
    return false;
}

tuned_choice clf_storage_choice(const clf_plan *plan, clf_storage storage)
{
    const clf_graph *graph = plan->graph;
    hasher state;
    hasher_start(&state);
    hasher_add_text(&state, "storage");
    HASHER_ADD_NUMBERS(&state, plan->params.math,
                       plan->context->forced ? plan->context->forced->core : 0);
    for (const graph_value *value = graph->values + 1; value < graph->values + graph->value_count;
         value++) {
        hasher_add_text(&state,
                        value->producer < 0 ? "" : clf_op_name(graph->nodes[value->producer].op));
        hasher_add(&state, value->shape.dims,
                   (size_t)value->shape.rank * sizeof *value->shape.dims);
        HASHER_ADD_NUMBERS(&state, value->dtype);
    }
    return storage == CLF_IMAGE ? (tuned_choice){hasher_end(&state), {"images"}}
                                : (tuned_choice){hasher_end(&state), {"buffers"}};
}

static clf_storage storage_of(const clf_plan *plan, const winner_list *tuned)
{
    if (plan->params.storage || !tuned->count)
        return plan->params.storage;
    const tuned_choice images = clf_storage_choice(plan, CLF_IMAGE);
    for (int i = 0; i < tuned->count; i++)
        if (hash_equal(tuned->items[i].key, images.key))
            return clf_choices_equal(&tuned->items[i], &images) ? CLF_IMAGE : CLF_BUFFER;
    return CLF_STORAGE_AUTO;
}

/* Libraries take no wait list, so they need a queue that is in order. */
const backend *clf_context_library(const clf_context *context, const winner_list *tuned)
{
    const device_session *session = context->session;
    for (const backend *const *entry = clf_backends;
         *entry && !context->forced && !session->out_of_order; entry++)
        if ((*entry)->enqueue && (!tuned || has_won(*entry, tuned)) &&
            (*entry)->fit(&session->limits) != FIT_NONE)
            return *entry;
    return NULL;
}

clf_status clf_plan_unchecked_options(const clf_plan *plan, plan_options *options, clf_error *error)
{
    clf_context *context = plan->context;
    device_session *session = context->session;
    winner_list tuned;
    TRY(clf_winners_get(&context->winners, session, &tuned, error));
    *options = (plan_options){
        .limits = session->limits,
        .core = context->forced ? context->forced : clf_backend_default(&session->limits, true),
        .core_forced = context->forced != NULL,
        .math = plan->params.math,
        .storage = storage_of(plan, &tuned),
        .no_fuse = plan->params.no_fuse,
        .no_addresses = plan->is_rebound,
        .chains = plan->is_rebound ? CHAINS_NEVER : atomic_load(&session->chains),
        .templates_dir = session->templates_dir,
        .tuned = tuned.items,
        .tuned_count = tuned.count,
        .refused = plan->refused,
        .library = clf_context_library(context, &tuned)};
    if (session->queue && !context->forced && !depends_on_core(plan->graph))
        options->core = clf_backend_default(&session->limits, false);
    if (!session->limits.uses_extensions)
        memset(options->limits.extensions, 0, sizeof options->limits.extensions);
    return CLF_OK;
}

clf_status clf_plan_options(const clf_plan *plan, plan_options *options, clf_error *error)
{
    clf_context *context = plan->context;
    device_session *session = context->session;
    const bool is_target = !session->queue; /* It is taken to pass the self-checks. */
    TRY(clf_plan_unchecked_options(plan, options, error));
    if (!(session->limits.is_cpu && options->core->works_alone))
        TRY(context->hooks->check_extensions(context, clf_backend_of(CLF_CORE_PORTABLE), error));
    if (depends_on_core(plan->graph) && !is_target) {
        TRY(context->hooks->checked_core(context, &options->core, error));
        TRY(context->hooks->check_extensions(context, options->core, error));
    }
    const unsigned trusted = atomic_load(&session->trusted_extensions);
    for (int i = 0; i < EXTENSION_COUNT; i++)
        if (!(trusted >> i & 1))
            options->limits.extensions[i] = NULL;
    return CLF_OK;
}
