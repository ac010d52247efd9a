#include "tune/storage.h"

#include "base/clock.h"
#include "lower/backend.h"
#include "spec/data.h"

#include <math.h>

enum { ROUNDS = 5 };

bool clf_storage_is_open(const clf_plan *plan)
{
    const device_limits *limits = &plan->context->session->limits;
    int stored = 0;
    for (int i = 0; i < plan->graph->node_count; i++) {
        const graph_node *node = &plan->graph->nodes[i];
        const graph_value *result = &plan->graph->values[node->results[0]];
        stored += node->op != OP_map && !result->storage && dtype_is_float(result->dtype);
    }
    /* A CPU's own core is several times slower on images. */
    return stored > 1 && !plan->params.storage && !plan->params.max_memory &&
           limits->max_image_width &&
           (!limits->is_cpu || (plan->context->forced && !plan->context->forced->works_alone));
}

/* Weights are scaled so that values keep their size through the layers. */
static clf_status fill(clf_plan *plan, clf_value value, clf_error *error)
{
    const graph_value *input = &plan->graph->values[value];
    if (input->kind == VALUE_SCALAR)
        return clf_plan_set_scalar(plan, value, 1, error);
    const int64_t count = clf_shape_count(&input->shape);
    const double bound = input->kind == VALUE_CONSTANT && input->shape.rank > 1 && count
                             ? sqrt(3.0 * (double)input->shape.dims[0] / (double)count)
                             : 1;
    const data_source data =
        dtype_is_integer(input->dtype)
            ? (data_source){DATA_FILL, .fill = integer_number(0)}
            : (data_source){DATA_RANDOM, .random = {-bound, bound, (uint64_t)value}};
    clf_tensor *tensor;
    host_tensor numbers;
    TRY(clf_plan_tensor(plan, value, &tensor, error));
    TRY(clf_data_host(&data, &input->shape, decoded_type(input->dtype), &numbers, error));
    const clf_status status =
        clf_tensor_write(tensor, computed_type(numbers.dtype), numbers.data, (size_t)count, error);
    clf_host_free(&numbers);
    return status;
}

static clf_status open_entrant(clf_context *side, const clf_plan *model, clf_storage storage,
                               clf_plan **plan, clf_error *error)
{
    clf_plan_params params = model->params;
    params.storage = storage;
    params.quick_start = false;
    TRY(clf_plan_create(side, model->graph, &params, plan, error));
    for (clf_value value = 1; value < model->graph->value_count; value++)
        if (model->graph->values[value].kind != VALUE_RESULT)
            TRY(fill(*plan, value, error));
    return clf_plan_plain_step(*plan, &(clf_sync){0}, error);
}

static clf_status compare_output(clf_plan *const *plans, clf_value value, entrant *other,
                                 clf_error *error)
{
    const clf_graph *graph = plans[0]->graph;
    const clf_dtype dtype = graph->values[value].dtype;
    host_tensor results[STORAGE_KINDS] = {0};
    clf_status status = CLF_OK;
    for (int i = 0; i < STORAGE_KINDS && status == CLF_OK; i++)
        if ((status = clf_host_create(&graph->values[value].shape, decoded_type(dtype), &results[i],
                                      error)) == CLF_OK)
            status =
                clf_plan_read_value(plans[i], value, computed_type(dtype), results[i].data, error);
    const difference apart =
        status == CLF_OK ? clf_difference_of(&results[1], results) : (difference){0};
    if (!clf_difference_within(&apart,
                               clf_default_tolerance(graph, plans[0]->params.math, dtype))) {
        other->verdict = CLF_VERDICT_WRONG;
        clf_error_set(&other->reason, CLF_DEVICE_ERROR,
                      "%.200s differs from the default's, by an NMSE of %g",
                      graph->values[value].name, clf_difference_nmse(&apart));
    }
    clf_host_free(&results[0]);
    clf_host_free(&results[1]);
    return status;
}

static clf_status time_step(clf_plan *plan, entrant *timed, clf_error *error)
{
    TRY(clf_context_finish(plan->context, error));
    const double start = clf_os_seconds();
    TRY(clf_plan_plain_step(plan, &(clf_sync){0}, error));
    TRY(clf_context_finish(plan->context, error));
    clf_race_add_time(timed, 1e6 * (clf_os_seconds() - start));
    return CLF_OK;
}

static clf_status race(clf_context *side, const clf_plan *model, const clf_storage *kinds,
                       entrant *entrants, clf_plan **plans, clf_error *error)
{
    for (int i = 0; i < STORAGE_KINDS; i++) {
        entrants[i] = (entrant){.verdict = CLF_VERDICT_RIGHT};
        if (open_entrant(side, model, kinds[i], &plans[i], &entrants[i].reason) != CLF_OK)
            entrants[i].verdict = CLF_VERDICT_FAILED;
    }
    for (clf_value value = 1; value < model->graph->value_count; value++)
        if (model->graph->values[value].is_output && !entrants[0].verdict && !entrants[1].verdict)
            TRY(compare_output(plans, value, &entrants[1], error));
    for (int i = 0; i < ROUNDS * STORAGE_KINDS; i++)
        if (entrants[i % STORAGE_KINDS].verdict == CLF_VERDICT_RIGHT)
            TRY(time_step(plans[i % STORAGE_KINDS], &entrants[i % STORAGE_KINDS], error));
    return CLF_OK;
}

static clf_status open_beside(const clf_context *context, clf_context **side, clf_error *error)
{
    const device_session *session = context->session;
    clf_context_params params = clf_session_cache(session);
    params.core = context->forced ? context->forced->core : CLF_CORE_AUTO;
    params.templates_dir = session->templates_dir;
    params.max_image =
        (size_t)max64(session->limits.max_image_width, session->limits.max_image_height);
    params.max_alloc = session->info.max_alloc;
    params.max_work_group = session->info.max_work_group;
    TRY(clf_session_side_queue(session, &params.queue, error));
    const clf_status status = clf_context_create(&params, side, error);
    clf_side_queue_release(params.queue);
    return status;
}

clf_status clf_race_storages(const clf_plan *plan, clf_storage kinds[STORAGE_KINDS],
                             entrant entrants[STORAGE_KINDS], clf_error *error)
{
    const bool prefers_images = plan->context->session->limits.prefers_images;
    kinds[prefers_images] = CLF_BUFFER;
    kinds[!prefers_images] = CLF_IMAGE;
    clf_context *side;
    clf_plan *plans[STORAGE_KINDS] = {0};
    TRY(open_beside(plan->context, &side, error));
    const clf_status status = race(side, plan, kinds, entrants, plans, error);
    for (int i = 0; i < STORAGE_KINDS; i++)
        clf_plan_release(plans[i]);
    clf_context_release(side);
    return status;
}
