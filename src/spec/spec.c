/* Loading and describing op-specs. */
#include "spec/spec.h"

#include "base/params.h"

#include <stdlib.h>

clf_status clf_spec_load(const clf_spec_params *params, clf_spec **spec, clf_error *error)
{
    REQUIRE(spec, error);
    *spec = NULL;
    READ_PARAMS(clf_spec_params, own, params, error);
    if (!own.path && !own.text)
        return INVALID(error, "clf_spec_load: path and text are both NULL, but one must be given");
    clf_spec *made = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    atomic_init(&made->references, 1);
    RETURN_MADE(clf_spec_read(&own, made, error), made, spec, clf_spec_release);
}

void clf_spec_release(clf_spec *spec)
{
    if (!spec || atomic_fetch_sub(&spec->references, 1) > 1)
        return;
    clf_graph_release(spec->graph);
    clf_arena_free(&spec->pool);
    free(spec);
}

clf_status clf_spec_describe(const clf_spec *spec, clf_spec_info *info, clf_error *error)
{
    REQUIRE(spec, error);
    clf_spec_info own = {.name = spec->name,
                         .graph = spec->graph,
                         .input_count = (size_t)spec->input_count,
                         .output_count = (size_t)spec->output_count,
                         .op_count = (size_t)spec->graph->node_count,
                         .math = spec->math,
                         .flops = clf_spec_flops(spec)};
    for (int i = 1; i < spec->graph->value_count; i++) {
        const graph_value *value = &spec->graph->values[i];
        if (i <= spec->input_count || value->is_output)
            own.bytes += (double)dtype_size(value->dtype, clf_shape_count(&value->shape));
    }
    return clf_params_write(info, &own, sizeof own, "clf_spec_info", error);
}

static clf_status describe_value(const clf_spec *spec, clf_value id, clf_spec_value *info,
                                 clf_error *error)
{
    const graph_value *value = &spec->graph->values[id];
    clf_spec_value own = {.name = value->name,
                          .value = id,
                          .rank = value->shape.rank,
                          .count = clf_shape_count(&value->shape),
                          .dtype = value->dtype,
                          .constant = value->kind == VALUE_CONSTANT};
    memcpy(own.shape, value->shape.dims, sizeof own.shape);
    return clf_params_write(info, &own, sizeof own, "clf_spec_value", error);
}

clf_status clf_spec_input(const clf_spec *spec, size_t index, clf_spec_value *input,
                          clf_error *error)
{
    REQUIRE(spec, error);
    TRY(clf_spec_check_index("input", index, spec->input_count, error));
    return describe_value(spec, spec->inputs[index].value, input, error);
}

clf_status clf_spec_output(const clf_spec *spec, size_t index, clf_spec_value *output,
                           clf_error *error)
{
    REQUIRE(spec, error);
    TRY(clf_spec_check_index("output", index, spec->output_count, error));
    return describe_value(spec, spec->outputs[index].value, output, error);
}

clf_status clf_spec_op(const clf_spec *spec, size_t index, clf_op_params *op, clf_error *error)
{
    REQUIRE(spec, error);
    TRY(clf_spec_check_index("op", index, spec->graph->node_count, error));
    const graph_node *node = &spec->graph->nodes[index];
    const graph_value *first = &spec->graph->values[node->results[0]];
    clf_op_params own = {.op = clf_op_name(node->op),
                         .inputs = node->inputs,
                         .input_count = (size_t)node->input_count,
                         .attrs = node->attrs,
                         .attr_count = (size_t)node->attr_count,
                         .dtype = first->dtype,
                         .layout = first->layout,
                         .storage = first->storage};
    for (int i = 0; i < node->result_count; i++)
        own.names[i] = spec->graph->values[node->results[i]].name;
    return clf_params_write(op, &own, sizeof own, "clf_op_params", error);
}
