/* A graph's life, and its values. */
#include "ops/graph.h"
#include "base/params.h"
#include "tensor/placement.h"

#include <stdlib.h>

enum { MAX_VALUES = 1 << 24 };

clf_status clf_graph_create(clf_graph **graph, clf_error *error)
{
    if (!graph)
        return INVALID(error, "the place for the new graph is NULL");
    *graph = NULL;
    clf_graph *made = calloc(1, sizeof *made);
    if (!made || !ARENA_PUSH(&made->pool, made->values, made->value_count,
                             (graph_value){.name = "", .producer = -1})) {
        free(made);
        return OUT_OF_MEMORY(error);
    }
    atomic_init(&made->references, 1);
    *graph = made;
    return CLF_OK;
}

void clf_graph_release(clf_graph *graph)
{
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1)
        return;
    clf_graph_release(graph->source);
    clf_arena_free(&graph->pool);
    free(graph);
}

static bool place_value(clf_graph *graph, clf_value number, graph_value value)
{
    value.name = value.name ? clf_arena_string(&graph->pool, value.name)
                            : clf_arena_format(&graph->pool, "v%d", (int)number);
    if (value.dtype == CLF_DTYPE_AUTO)
        value.dtype = CLF_F32;
    if (value.layout == CLF_LAYOUT_AUTO || value.shape.rank != 4)
        value.layout = CLF_NCHW;
    return value.name && ARENA_PUSH(&graph->pool, graph->values, number, value);
}

clf_status clf_graph_add_values(clf_graph *graph, const graph_value *values, int count,
                                clf_value *added, clf_error *error)
{
    if (!graph || !added)
        return INVALID(error, "the %s is NULL", graph ? "place for the new value" : "graph");
    if (count > MAX_VALUES - graph->value_count)
        return INVALID(error, "the graph is full: the limit is %d values", MAX_VALUES - 1);
    for (int i = 0; i < count; i++) {
        TRY(clf_check_format(&values[i].shape, values[i].dtype, values[i].layout, values[i].storage,
                             error));
        TRY_ALLOC(place_value(graph, graph->value_count + i, values[i]), error);
    }
    for (int i = 0; i < count; i++)
        added[i] = graph->value_count++;
    return CLF_OK;
}

clf_status clf_graph_input(clf_graph *graph, const char *name, const clf_tensor_params *params,
                           clf_value *value, clf_error *error)
{
    if (!params)
        return INVALID(error, "the input's clf_tensor_params is NULL");
    READ_PARAMS(clf_tensor_params, given, params, error);
    graph_value input = {.name = name,
                         .kind = given.constant ? VALUE_CONSTANT : VALUE_INPUT,
                         .shape.rank = given.rank,
                         .dtype = given.dtype,
                         .layout = given.layout,
                         .storage = given.storage,
                         .producer = -1};
    for (int i = 0; i < given.rank && i < CLF_MAX_RANK; i++)
        input.shape.dims[i] = given.shape[i];
    if (graph && given.sizes) {
        TRY(clf_graph_sized_shape(graph, given.sizes, &input.shape, error));
        TRY_ALLOC(input.sizes = clf_arena_string(&graph->pool, given.sizes), error);
    }
    return clf_graph_add_values(graph, &input, 1, value, error);
}

clf_status clf_graph_scalar(clf_graph *graph, const char *name, clf_value *value, clf_error *error)
{
    const graph_value scalar = {.name = name, .kind = VALUE_SCALAR, .producer = -1};
    return clf_graph_add_values(graph, &scalar, 1, value, error);
}

clf_status clf_graph_check_value(const clf_graph *graph, clf_value value, const char *role,
                                 clf_error *error)
{
    if (!graph)
        return INVALID(error, "the graph is NULL");
    if (value < 1 || value >= graph->value_count)
        return INVALID(error, "%s is value %d, but the graph has %d, counted from 1", role,
                       (int)value, graph->value_count - 1);
    return CLF_OK;
}

static clf_status check_tensor(const clf_graph *graph, clf_value value, const char *role,
                               clf_error *error)
{
    TRY(clf_graph_check_value(graph, value, role, error));
    if (graph->values[value].kind == VALUE_SCALAR)
        return INVALID(error, "%s is the scalar %s, but must be a tensor", role,
                       graph->values[value].name);
    return CLF_OK;
}

clf_status clf_graph_output(clf_graph *graph, clf_value value, clf_error *error)
{
    TRY(check_tensor(graph, value, "the output", error));
    graph->values[value].is_output = true;
    return CLF_OK;
}

clf_status clf_check_update(const graph_value *old, const graph_value *fresh, clf_error *error)
{
    if (old->dtype == fresh->dtype && clf_shape_equal(&old->shape, &fresh->shape))
        return CLF_OK;
    return INVALID(error, "%s is %s %s and %s is %s %s, but an update keeps shape and type",
                   old->name, clf_dtype_name(old->dtype), clf_shape_name(&old->shape).text,
                   fresh->name, clf_dtype_name(fresh->dtype), clf_shape_name(&fresh->shape).text);
}

clf_status clf_graph_update(clf_graph *graph, clf_value input, clf_value next, clf_error *error)
{
    TRY(check_tensor(graph, input, "the input to update", error));
    TRY(check_tensor(graph, next, "the update", error));
    graph_value *old = &graph->values[input];
    if (old->kind != VALUE_INPUT)
        return INVALID(error, "%s is %s, and cannot be updated", old->name,
                       old->kind == VALUE_CONSTANT ? "const" : "the result of an op");
    if (old->update)
        return INVALID(error, "%s is already updated by %s, and can take only one value", old->name,
                       graph->values[old->update].name);
    TRY(clf_check_update(old, &graph->values[next], error));
    old->update = next;
    return CLF_OK;
}

clf_status clf_graph_describe(const clf_graph *graph, clf_value value, clf_tensor_params *params,
                              clf_error *error)
{
    TRY(clf_graph_check_value(graph, value, "the value to describe", error));
    const graph_value *found = &graph->values[value];
    clf_tensor_params own = {.rank = found->shape.rank,
                             .dtype = found->dtype,
                             .layout = found->layout,
                             .storage = found->storage,
                             .constant = found->kind == VALUE_CONSTANT};
    memcpy(own.shape, found->shape.dims, (size_t)own.rank * sizeof *own.shape);
    return clf_params_write(params, &own, sizeof own, "clf_tensor_params", error);
}

clf_status clf_graph_copy(const clf_graph *graph, clf_graph **copy, clf_error *error)
{
    clf_graph *made;
    TRY(clf_graph_create(&made, error));
    made->source = (clf_graph *)graph;
    atomic_fetch_add(&made->source->references, 1);
    arena *pool = &made->pool;
    made->value_count = graph->value_count;
    made->node_count = graph->node_count;
    made->size_count = graph->size_count;
    made->follows_inputs = graph->follows_inputs;
    made->values = clf_arena_copy_growable(pool, graph->values, (size_t)graph->value_count,
                                           sizeof *made->values);
    made->nodes =
        clf_arena_copy_growable(pool, graph->nodes, (size_t)graph->node_count, sizeof *made->nodes);
    made->sizes =
        clf_arena_copy_growable(pool, graph->sizes, (size_t)graph->size_count, sizeof *made->sizes);
    const bool copied = made->values && made->nodes && made->sizes;
    RETURN_MADE(copied ? CLF_OK : OUT_OF_MEMORY(error), made, copy, clf_graph_release);
}
