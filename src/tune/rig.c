#include "tune/rig.h"

#include "base/number.h"
#include "device/queue.h"
#include "spec/data.h"

#include <math.h>
#include <stdlib.h>

static const launch_group *group_of(const rig *self)
{
    return &self->layout->groups[self->group];
}

static const graph_node *node_of(const rig *self, int member)
{
    return &self->graph->nodes[group_of(self)->nodes[member]];
}

static bool is_stored(const rig *self, clf_value value)
{
    return self->layout->values[value].store >= 0;
}

static bool is_computed_here(const rig *self, clf_value value)
{
    for (int i = 0; i < group_of(self)->node_count; i++)
        if (self->graph->values[value].producer == group_of(self)->nodes[i])
            return true;
    return false;
}

/* The value that `value` is a view of, or itself. */
static clf_value root_of(const rig *self, clf_value value)
{
    clf_value root = 1;
    while (self->layout->values[root].store != self->layout->values[value].store)
        root++;
    return root;
}

static clf_status allocate(rig *self, clf_value root, clf_error *error)
{
    const view *whole = &self->layout->values[root];
    const tiling *tiles = &self->layout->stores[whole->store].tiling;
    clf_tensor *tensor = ARENA_NEW(&self->pool, clf_tensor, 1);
    TRY_ALLOC(tensor, error);
    tensor->serial = (uint64_t)root;
    tensor->placement = (placement){*whole, *tiles};
    self->bindings[root].tensor = tensor;
    return clf_tensor_allocate(self->session, tensor, error);
}

static clf_status fill(const rig *self, clf_value root, const data_source *source, clf_error *error)
{
    const clf_tensor *tensor = self->bindings[root].tensor;
    const tiling *tiles = &tensor->placement.tiling;
    device_array array = clf_array_of(tensor);
    /* A buffer's strides may overlap, so it is filled from end to end. */
    if (tiles->storage == CLF_BUFFER)
        array.view = clf_view_dense(&SHAPE(tiles->elements), tiles->dtype, clf_order_row_major());
    void *elements;
    TRY(clf_data_make(source, &array.view.shape, array.view.dtype, &elements, error));
    const clf_status status =
        clf_array_write(self->session, &array, array.view.dtype, elements, error);
    free(elements);
    return status;
}

static clf_status download(rig *self, clf_value value, clf_error *error)
{
    device_array array = clf_array_of(self->bindings[root_of(self, value)].tensor);
    array.view = self->layout->values[value];
    host_tensor *copy = &self->values[value];
    TRY(clf_host_create(&array.view.shape, array.view.dtype, copy, error));
    return clf_array_read(self->session, &array, computed_type(copy->dtype), copy->data, error);
}

static clf_status provide_scalar(rig *self, clf_value value, float number, clf_error *error)
{
    self->bindings[value] = (binding){.scalar = number, .has_scalar = true};
    TRY(clf_host_create(&(shape){0}, CLF_F32, &self->values[value], error));
    clf_host_set(&self->values[value], 0, number);
    return CLF_OK;
}

/* Gives the node's operands numbers from `low` to `high`. One that is never stored is computed on
 * the host from its own operands. */
static clf_status provide_operands(rig *self, const graph_node *node, double low, double high,
                                   clf_error *error)
{
    for (int i = 0; i < node->input_count; i++) {
        const clf_value value = node->inputs[i];
        const graph_value *declared = &self->graph->values[value];
        if (self->values[value].data || is_computed_here(self, value))
            continue;
        if (declared->kind == VALUE_SCALAR) {
            TRY(provide_scalar(self, value, (float)((low + 3 * high) / 4), error));
            continue;
        }
        if (!is_stored(self, value)) {
            const graph_node *producer = &self->graph->nodes[declared->producer];
            TRY(provide_operands(self, producer, low, high, error));
            TRY(clf_reference_node(self->graph, producer, self->values, error));
            continue;
        }
        const clf_value root = root_of(self, value);
        if (!self->bindings[root].tensor) {
            const uint64_t start = clf_random_start("tune", (uint64_t)root);
            TRY(allocate(self, root, error));
            TRY(fill(self, root, &(data_source){DATA_RANDOM, .random = {low, high, start}}, error));
        }
        TRY(download(self, value, error));
    }
    return CLF_OK;
}

/* The size of factors whose sum of products is near 1, where no activation is flat. */
static double factor_size(const rig *self)
{
    const graph_node *node = node_of(self, 0);
    const double results = (double)clf_shape_count(result_shape(self->graph, node));
    const double terms = clf_node_flops(self->graph, node) / 2 / fmax(results, 1);
    return pow(9 / fmax(terms, 1), 0.25);
}

clf_status clf_rig_open(rig *self, clf_error *error)
{
    self->bindings = ARENA_NEW(&self->pool, binding, self->graph->value_count);
    self->values = ARENA_NEW(&self->pool, host_tensor, self->graph->value_count);
    TRY_ALLOC(self->bindings && self->values, error);
    const double size = factor_size(self);
    for (int i = 0; i < group_of(self)->node_count; i++) {
        const graph_node *node = node_of(self, i);
        /* Maps get positive operands, since they may divide by them or take their roots. */
        TRY(provide_operands(self, node, i ? 0.25 : -size, i ? 1.25 : size, error));
        for (int j = 0; j < node->result_count; j++)
            if (is_stored(self, node->results[j]))
                TRY(allocate(self, node->results[j], error));
    }
    return CLF_OK;
}

void clf_rig_close(rig *self)
{
    for (int i = 0; self->bindings && self->values && i < self->graph->value_count; i++) {
        if (self->bindings[i].tensor)
            clf_tensor_close(self->session, self->bindings[i].tensor);
        clf_host_free(&self->values[i]);
    }
    clf_arena_free(&self->pool);
}

/* Leaves the objects that no launch of the part takes empty. */
static void size_objects(const schedule *whole, schedule *part)
{
    for (int i = 0; i < part->launch_count; i++)
        for (int j = 0; j < part->launches[i].argument_count; j++) {
            const launch_argument *argument = &part->launches[i].arguments[j];
            if (argument->kind != ARGUMENT_TILE || part->stores[argument->store].value)
                continue;
            const int object = part->stores[argument->store].objects[argument->number];
            part->objects[object] = whole->objects[object];
        }
}

clf_status clf_rig_load(rig *self, const schedule *whole, rig_kernel *kernel, clf_error *error)
{
    schedule *part = &kernel->part;
    *part = *whole;
    part->pack_count = 0; /* The executor keeps them itself. */
    part->launches += whole->groups[self->group].first_launch;
    part->launch_count = whole->groups[self->group].launch_count;
    part->stores =
        clf_arena_copy(&self->pool, whole->stores, (size_t)whole->store_count, sizeof(store));
    part->objects = ARENA_NEW(&self->pool, tile_size, whole->object_count);
    TRY_ALLOC(part->stores && part->objects, error);
    for (int i = 0; i < part->store_count; i++)
        part->stores[i].value = 0;
    for (clf_value value = 1; value < self->graph->value_count; value++)
        if (self->bindings[value].tensor || self->bindings[value].has_scalar)
            part->stores[whole->values[value].store].value = value;
    size_objects(whole, part);
    return clf_executor_create(self->session, part, &kernel->last, NULL, &kernel->executor,
                               &(group_limit){0}, error);
}

static clf_status step(const rig *self, rig_kernel *kernel, cl_event *done, clf_error *error)
{
    TRY(clf_executor_begin(kernel->executor, self->bindings, NULL, false, error));
    TRY(clf_executor_enqueue(kernel->executor, 0, kernel->part.launch_count,
                             &(clf_sync){.done = done}, error));
    clf_executor_end(kernel->executor);
    return CLF_OK;
}

static clf_status poison(rig *self, clf_value value, clf_error *error)
{
    clf_host_free(&self->values[value]);
    const data_source source = clf_data_poison(self->graph->values[value].dtype);
    return fill(self, value, &source, error);
}

static clf_status compare(rig *self, clf_value value, bool *wrong, clf_error *error)
{
    difference found;
    TRY(download(self, value, error));
    const tolerance limit =
        clf_default_tolerance(self->graph, self->math, self->values[value].dtype);
    TRY(clf_difference_sampled(
        self->graph, self->values, value, clf_node_flops(self->graph, node_of(self, 0)) + 1, limit,
        clf_default_tolerance(self->graph, self->math, CLF_F32).nmse, &found, error));
    *wrong = !clf_difference_within(&found, limit);
    if (!*wrong)
        return CLF_OK;
    return FAIL(error, CLF_DEVICE_ERROR, "element %" PRId64 " of '%s' is %s, but should be %s",
                found.worst, self->graph->values[value].name,
                clf_element_name(found.worst_got).text, clf_element_name(found.worst_want).text);
}

static bool is_stored_result(const rig *self, clf_value value)
{
    return self->bindings[value].tensor && is_computed_here(self, value);
}

clf_status clf_rig_check(rig *self, rig_kernel *kernel, bool *wrong, clf_error *error)
{
    for (clf_value value = 1; value < self->graph->value_count; value++)
        if (is_stored_result(self, value))
            TRY(poison(self, value, error));
    TRY(step(self, kernel, NULL, error));
    for (clf_value value = 1; value < self->graph->value_count; value++)
        if (is_stored_result(self, value))
            TRY(compare(self, value, wrong, error));
    return CLF_OK;
}

/* From the end of one step to the end of a later one, so that the gaps between launches count, and
 * so do the kernels of a library that have no event. */
static clf_status time_steps(const rig *self, rig_kernel *kernel, int steps, cl_event ends[2],
                             double *time_us, clf_error *error)
{
    for (int i = 0; i <= steps; i++)
        TRY(step(self, kernel, i == 0 ? &ends[0] : i == steps ? &ends[1] : NULL, error));
    TRY(clf_session_finish(self->session, error));
    uint64_t start, first, last;
    TRY(clf_event_times(ends[0], &start, &first, error));
    TRY(clf_event_times(ends[1], &start, &last, error));
    *time_us = fmax((double)(int64_t)(last - first), 1) / 1e3 / steps;
    return CLF_OK;
}

clf_status clf_rig_time(rig *self, rig_kernel *kernel, int steps, double *time_us, clf_error *error)
{
    cl_event ends[2] = {0};
    const clf_status status = time_steps(self, kernel, steps, ends, time_us, error);
    clf_event_release(ends[0]);
    clf_event_release(ends[1]);
    return status;
}
