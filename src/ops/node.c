/* Adding an op to a graph: the rules that all ops share. */
#include "base/params.h"
#include "ops/op.h"
#include "tensor/dtype.h"

enum { MAX_OPERANDS = 1 << 20 };

clf_status clf_check_rank(op_check *op, const char *role, const shape *dims, int low, int high)
{
    if (dims->rank >= low && dims->rank <= high)
        return CLF_OK;
    if (low == high)
        return BAD_OP(op, "%s has shape %s, but its rank must be %d", role,
                      clf_shape_name(dims).text, low);
    return BAD_OP(op, "%s has shape %s, but its rank must be %d %s %d", role,
                  clf_shape_name(dims).text, low, high == low + 1 ? "or" : "to", high);
}

clf_status clf_check_shape(op_check *op, const char *role, const shape *dims, const shape *wanted)
{
    if (clf_shape_equal(dims, wanted))
        return CLF_OK;
    return BAD_OP(op, "%s has shape %s, but must be %s", role, clf_shape_name(dims).text,
                  clf_shape_name(wanted).text);
}

static clf_status check_operand_count(op_check *op, const op_definition *definition, size_t count)
{
    const int fewest = definition->min_inputs;
    const int most = definition->max_inputs < MAX_OPERANDS ? definition->max_inputs : MAX_OPERANDS;
    if (count >= (size_t)fewest && count <= (size_t)most)
        return CLF_OK;
    if (fewest == most)
        return BAD_OP(op, "takes %d operand%s, but has %zu", most, most == 1 ? "" : "s", count);
    return BAD_OP(op, "takes %d to %d operands, but has %zu", fewest, most, count);
}

static clf_status check_operand(op_check *op, operand_types types, int index)
{
    TRY(clf_graph_check_value(op->graph, op->node->inputs[index], "an operand", op->error));
    const graph_value *value = &op->graph->values[op->node->inputs[index]];
    if (value->kind == VALUE_SCALAR && op->node->op != OP_map)
        return BAD_OP(op, "%s is a scalar, and only a map can read one", value->name);
    if (types == TYPES_FLOAT && value->dtype == CLF_I32)
        return BAD_OP(op, "%s is i32, but must be f32, f16 or bf16; a map converts it",
                      value->name);
    if (types == TYPES_INDEXED && index == 1 && value->dtype != CLF_I32)
        return BAD_OP(op, "%s is %s, but indices must be i32", value->name,
                      clf_dtype_name(value->dtype));
    return CLF_OK;
}

static clf_status take_operands(op_check *op, const op_definition *definition,
                                const clf_op_params *params)
{
    TRY(check_operand_count(op, definition, params->input_count));
    if (params->input_count && !params->inputs)
        return BAD_OP(op, "inputs is NULL, but input_count is %zu", params->input_count);
    op->node->input_count = (int)params->input_count;
    op->node->inputs =
        clf_arena_copy(op->pool, params->inputs, params->input_count, sizeof *params->inputs);
    TRY_ALLOC(op->node->inputs, op->error);
    for (int i = 0; i < op->node->input_count; i++)
        TRY(check_operand(op, definition->types, i));
    return CLF_OK;
}

/* Scalars take no part, so that scaling an f16 tensor leaves it f16. */
static clf_dtype type_of_operands(const op_check *op, operand_types types)
{
    clf_dtype common = CLF_DTYPE_AUTO;
    for (int i = 0; i < op->node->input_count; i++) {
        const graph_value *value = &op->graph->values[op->node->inputs[i]];
        if (value->kind != VALUE_SCALAR && value->dtype != CLF_I32)
            common = common == CLF_DTYPE_AUTO || common == value->dtype ? value->dtype : CLF_F32;
    }
    if (common != CLF_DTYPE_AUTO)
        return common;
    return types == TYPES_MOVED || types == TYPES_INDEXED ? CLF_I32 : CLF_F32;
}

static clf_status append(clf_graph *graph, const op_check *op, const clf_op_params *params)
{
    graph_node *node = op->node;
    const clf_layout inherited =
        node->input_count ? graph->values[node->inputs[0]].layout : CLF_NCHW;
    graph_value results[CLF_MAX_RESULTS];
    for (int i = 0; i < node->result_count; i++)
        results[i] = (graph_value){.name = params->names[i],
                                   .kind = VALUE_RESULT,
                                   .shape = op->results[i],
                                   .dtype = params->dtype ? params->dtype : op->dtype,
                                   .layout = params->layout ? params->layout : inherited,
                                   .storage = params->storage,
                                   .producer = graph->node_count};
    TRY_ALLOC(arena_reserve(op->pool, &graph->nodes, (size_t)graph->node_count, sizeof *node),
              op->error);
    TRY(clf_graph_add_values(graph, results, node->result_count, node->results, op->error));
    graph->nodes[graph->node_count++] = *node;
    return CLF_OK;
}

static clf_status check_and_append(clf_graph *graph, op_check *op, const clf_op_params *params)
{
    const op_definition *definition = clf_op_definition(op->node->op);
    op->node->result_count = definition->result_count;
    TRY(take_operands(op, definition, params));
    TRY(clf_attrs_take(op, params->attrs, params->attr_count));
    op->dtype = type_of_operands(op, definition->types);
    TRY(definition->check(op));
    if (params->dtype == CLF_I32 && op->dtype != CLF_I32 && definition->types == TYPES_FLOAT)
        return BAD_ATTR(op, "dtype",
                        "dtype is i32, but must be f32, f16 or bf16; a map converts the result");
    return append(graph, op, params);
}

clf_status clf_graph_add_op(clf_graph *graph, const clf_op_params *params, clf_value *results,
                            const char **fault, clf_error *error)
{
    *fault = NULL;
    if (!graph || !params || !results)
        return INVALID(error, "the %s is NULL",
                       !graph    ? "graph"
                       : !params ? "clf_op_params"
                                 : "place for the op's results");
    READ_PARAMS(clf_op_params, given, params, error);
    graph_node node = {0};
    TRY(clf_op_find(given.op, &node.op, error));
    op_check op = {.graph = graph, .pool = &graph->pool, .node = &node, .error = error};
    const clf_status status = check_and_append(graph, &op, &given);
    *fault = op.fault;
    TRY_AT(status, error, "%s: ", given.op);
    for (int i = 0; i < node.result_count; i++)
        results[i] = node.results[i];
    return CLF_OK;
}

clf_status clf_graph_op(clf_graph *graph, const clf_op_params *params, clf_value *results,
                        clf_error *error)
{
    const char *fault;
    return clf_graph_add_op(graph, params, results, &fault, error);
}
