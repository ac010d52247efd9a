#include "model/parts.h"

#include "device/queue.h"

#include <limits.h>
#include <stdlib.h>

typedef struct model_part {
    graph_part cut;
    clf_plan *plan; /* NULL until it has run. */
    shape *shapes;  /* Room for those of its values. */
} model_part;

typedef struct passed_value {
    clf_tensor *tensor;
    clf_plan *plan; /* That writes it, as its value `inner`; or NULL. */
    clf_value inner;
    /* Of a stack, on the host, which has waited for each turn anyway: */
    char *bytes;
    size_t length, room;
    shape stacked;
} passed_value;

struct model_parts {
    clf_plan_params params;
    model_part *parts;    /* By step. */
    passed_value *values; /* By the spec's clf_value. */
    int step_count, value_count;
};

/* By value: its last reader, or INT_MAX if a step or the caller reads it. */
static void find_last_readers(const clf_spec *spec, int *last_reader)
{
    const clf_graph *graph = spec->graph;
    for (int i = 0; i < graph->node_count; i++)
        for (int j = 0; j < graph->nodes[i].input_count; j++)
            last_reader[graph->nodes[i].inputs[j]] = i;
    for (int i = 0; i < spec->flow.step_count; i++)
        last_reader[spec->flow.steps[i].from] = INT_MAX;
    for (int i = 0; i < spec->output_count; i++)
        last_reader[spec->outputs[i].value] = INT_MAX;
}

static clf_status cut_parts(clf_model *model, const clf_graph *whole, clf_error *error)
{
    const flow *all = &model->spec->flow;
    int *last_reader = ARENA_NEW(&model->pool, int, whole->value_count);
    clf_value *inner = ARENA_NEW(&model->pool, clf_value, whole->value_count);
    TRY_ALLOC(last_reader && inner, error);
    find_last_readers(model->spec, last_reader);
    for (int i = 0; i < all->step_count; i++) {
        model_part *part = &model->parts->parts[i];
        if (all->steps[i].kind != FLOW_RUN)
            continue;
        TRY(clf_graph_part(whole, all->steps[i].first_node, all->steps[i].end_node, last_reader,
                           inner, &part->cut, error));
        TRY_ALLOC(part->shapes = ARENA_NEW(&model->pool, shape, part->cut.graph->value_count),
                  error);
    }
    return CLF_OK;
}

static clf_status open_inputs(clf_model *model, clf_context *context, clf_error *error)
{
    clf_graph *inputs;
    TRY(clf_graph_copy(model->spec->graph, &inputs, error));
    inputs->node_count = 0;
    inputs->value_count = model->spec->input_count + 1;
    const clf_status status =
        clf_plan_create(context, inputs, &model->parts->params, &model->plan, error);
    clf_graph_release(inputs);
    return status;
}

clf_status clf_parts_open(clf_model *model, clf_context *context, const clf_plan_params *params,
                          clf_error *error)
{
    const clf_spec *spec = model->spec;
    const model_parts made = {*params, ARENA_NEW(&model->pool, model_part, spec->flow.step_count),
                              ARENA_NEW(&model->pool, passed_value, spec->graph->value_count),
                              spec->flow.step_count, spec->graph->value_count};
    TRY_ALLOC(made.parts && made.values, error);
    TRY_ALLOC(model->parts = clf_arena_copy(&model->pool, &made, 1, sizeof made), error);
    TRY(open_inputs(model, context, error));
    clf_graph *whole;
    TRY(clf_graph_copy(spec->graph, &whole, error));
    clf_graph_find_changing(whole);
    const clf_status status = cut_parts(model, whole, error);
    clf_graph_release(whole);
    return status;
}

void clf_parts_close(model_parts *parts)
{
    for (int i = 0; parts && i < parts->value_count; i++) {
        clf_tensor_release(parts->values[i].tensor);
        free(parts->values[i].bytes);
    }
    for (int i = 0; parts && i < parts->step_count; i++) {
        clf_plan_release(parts->parts[i].plan);
        clf_graph_release(parts->parts[i].cut.graph);
    }
}

clf_tensor *clf_parts_tensor(const model_parts *parts, clf_value value)
{
    return parts->values[value].tensor;
}

clf_tensor *clf_parts_take(model_parts *parts, clf_value value)
{
    passed_value *passed = &parts->values[value];
    clf_tensor *tensor = passed->tensor;
    if (passed->plan)
        clf_tensor_release(clf_plan_take(passed->plan, passed->inner));
    passed->tensor = NULL;
    return tensor;
}

clf_plan *clf_parts_plan(const model_parts *parts, size_t index)
{
    for (int i = 0; i < parts->step_count; i++)
        if (parts->parts[i].plan && !index--)
            return parts->parts[i].plan;
    return NULL;
}

static clf_tensor *tensor_of(const clf_model *model, clf_value value)
{
    return value <= model->spec->input_count ? model->plan->bindings[value].tensor
                                             : model->parts->values[value].tensor;
}

/* Takes over the reference. */
static void hold(passed_value *passed, clf_tensor *tensor)
{
    clf_tensor_release(passed->tensor);
    passed->tensor = tensor;
}

static clf_status fit_part(clf_model *model, model_part *part, clf_error *error)
{
    const clf_graph *graph = part->cut.graph, *present = model->plan->graph;
    int64_t sizes[MAX_NAMED_SIZES];
    for (int i = 0; i < graph->size_count; i++)
        sizes[i] = present->sizes[clf_graph_find_size(present, graph->sizes[i].name)].value;
    for (clf_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].kind != VALUE_RESULT)
            part->shapes[value] = tensor_of(model, part->cut.outer[value])->placement.view.shape;
    if (!part->plan)
        TRY(clf_plan_create(model->plan->context, graph, &model->parts->params, &part->plan,
                            error));
    return clf_plan_reshape(part->plan, sizes, part->shapes, error);
}

static clf_status run_part(clf_model *model, model_part *part, clf_error *error)
{
    const clf_graph *graph = part->cut.graph;
    TRY(clf_model_load(model, error));
    TRY(fit_part(model, part, error));
    for (clf_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].kind != VALUE_RESULT)
            TRY(clf_plan_bind(part->plan, value, tensor_of(model, part->cut.outer[value]), error));
    TRY(clf_plan_run(part->plan, NULL, error));
    for (clf_value value = 1; value < graph->value_count; value++) {
        if (!graph->values[value].is_output)
            continue;
        passed_value *passed = &model->parts->values[part->cut.outer[value]];
        clf_tensor *tensor = part->plan->bindings[value].tensor;
        atomic_fetch_add(&tensor->references, 1);
        hold(passed, tensor);
        passed->plan = part->plan;
        passed->inner = value;
    }
    return CLF_OK;
}

static clf_status read_integer(clf_model *model, clf_value value, int64_t *number, clf_error *error)
{
    TRY(clf_model_load(model, error));
    TRY_AT(clf_tensor_read(tensor_of(model, value), CLF_I64, number, 1, error), error,
           "%.200s: ", model->spec->graph->values[value].name);
    return CLF_OK;
}

static clf_status set_count(clf_model *model, int size, int64_t number, clf_error *error)
{
    return clf_model_change_sizes(model, CLF_SIZES({model->spec->graph->sizes[size].name, number}),
                                  error);
}

static clf_status declared_shape(const clf_model *model, clf_value value, shape *dims,
                                 clf_error *error)
{
    const graph_value *declared = &model->spec->graph->values[value];
    *dims = declared->shape;
    return declared->sizes ? clf_graph_sized_shape(model->plan->graph, declared->sizes, dims, error)
                           : CLF_OK;
}

/* Sets the counts in the shape of the step's `to`, and checks its other sizes. */
static clf_status take_shape(clf_model *model, const flow_step *step, const shape *dims,
                             clf_error *error)
{
    for (int axis = 0; axis < dims->rank; axis++)
        if (step->counts[axis])
            TRY(set_count(model, step->counts[axis] - 1, dims->dims[axis], error));
    shape wanted;
    TRY(declared_shape(model, step->to, &wanted, error));
    if (clf_shape_equal(dims, &wanted))
        return CLF_OK;
    return INVALID(error, "%.200s has shape %s, but is given a value of %s",
                   model->spec->graph->values[step->to].name, clf_shape_name(&wanted).text,
                   clf_shape_name(dims).text);
}

static clf_status join(clf_model *model, const flow_step *step, clf_error *error)
{
    clf_tensor *tensor = clf_parts_take(model->parts, step->from);
    hold(&model->parts->values[step->to], tensor);
    return take_shape(model, step, &tensor->placement.view.shape, error);
}

static clf_status push(clf_model *model, const flow_step *step, clf_error *error)
{
    passed_value *stack = &model->parts->values[step->to];
    clf_tensor *tensor = tensor_of(model, step->from);
    const view *item = &tensor->placement.view;
    shape dims = {item->shape.rank + 1, .dims = {stack->stacked.dims[0]}};
    memcpy(dims.dims + 1, item->shape.dims, (size_t)item->shape.rank * sizeof *dims.dims);
    if (dims.dims[0] && !clf_shape_equal(&dims, &stack->stacked))
        return INVALID(error, "%.200s has shape %s so far, and cannot take a value of %s",
                       model->spec->graph->values[step->to].name,
                       clf_shape_name(&stack->stacked).text, clf_shape_name(&item->shape).text);
    const int64_t count = clf_shape_count(&item->shape);
    const size_t length = stack->length + (size_t)dtype_size(item->dtype, count);
    if (length >= stack->room) {
        char *bytes = realloc(stack->bytes, 2 * length + 1);
        TRY_ALLOC(bytes, error);
        stack->bytes = bytes;
        stack->room = 2 * length + 1;
    }
    TRY(clf_tensor_read(tensor, item->dtype, stack->bytes + stack->length, (size_t)count, error));
    stack->length = length;
    stack->stacked = dims;
    stack->stacked.dims[0]++;
    return CLF_OK;
}

static clf_status end_stack(clf_model *model, const flow_step *step, clf_error *error)
{
    passed_value *stack = &model->parts->values[step->to];
    shape dims = stack->stacked;
    if (!dims.dims[0]) {
        TRY(declared_shape(model, step->to, &dims, error));
        dims.dims[0] = 0;
    }
    stack->length = 0;
    stack->stacked.dims[0] = 0;
    TRY(take_shape(model, step, &dims, error));
    clf_tensor_params params = {sizeof params, dims.rank,
                                .dtype = model->spec->graph->values[step->to].dtype};
    memcpy(params.shape, dims.dims, sizeof params.shape);
    hold(stack, NULL);
    TRY(clf_tensor_create(model->plan->context, &params, &stack->tensor, error));
    return clf_tensor_write(stack->tensor, params.dtype, stack->bytes,
                            (size_t)clf_shape_count(&dims), error);
}

/* `place` moves to the step that comes next. */
static clf_status run_step(clf_model *model, int *place, clf_error *error)
{
    const flow_step *step = &model->spec->flow.steps[(*place)++];
    int64_t number = 0;
    if (step->kind == FLOW_COUNT || step->kind == FLOW_JUMP_UNLESS)
        TRY(read_integer(model, step->from, &number, error));
    switch (step->kind) {
    case FLOW_REQUIRE:
        return clf_flow_require(step, model->plan->graph, error);
    case FLOW_RUN:
        return run_part(model, &model->parts->parts[*place - 1], error);
    case FLOW_COUNT:
        return set_count(model, step->size, number, error);
    case FLOW_JOIN:
        return join(model, step, error);
    case FLOW_PUSH:
        return push(model, step, error);
    case FLOW_STACK:
        return end_stack(model, step, error);
    case FLOW_JUMP:
    case FLOW_JUMP_UNLESS:
        *place = number ? *place : step->target;
    }
    return CLF_OK;
}

/* The queue may be out of order, and a plan waits only for its own last run. */
static clf_status order_queue(const clf_model *model, const clf_sync *sync, clf_error *error)
{
    return clf_queue_barrier(model->plan->context->session, sync, error);
}

clf_status clf_parts_run(clf_model *model, const clf_sync *sync, clf_error *error)
{
    const flow *all = &model->spec->flow;
    const clf_sync ends = sync ? *sync : (clf_sync){0};
    TRY(clf_sync_check(&ends, error));
    for (int i = 0; i < all->step_count; i++) { /* A failed run may have left some. */
        model->parts->values[all->steps[i].to].length = 0;
        model->parts->values[all->steps[i].to].stacked.dims[0] = 0;
    }
    TRY(order_queue(model, &(clf_sync){ends.wait_count, ends.wait, NULL}, error));
    for (int place = 0; place < all->step_count;) {
        const bool launches = all->steps[place].kind == FLOW_RUN;
        TRY(run_step(model, &place, error));
        if (launches)
            TRY(order_queue(model, &(clf_sync){0}, error));
    }
    if (ends.done)
        TRY(order_queue(model, &(clf_sync){.done = ends.done}, error));
    return clf_queue_flush_for(model->plan->context->session, &ends, error);
}
