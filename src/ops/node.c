/* Adding an op to a graph: the rules that all ops share. */
#include "base/params.h"
#include "ops/op.h"
#include "tensor/placement.h"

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

clf_status clf_check_indices(op_check *op, const char *role, int index)
{
    const graph_value *value = &op->graph->values[op->node->inputs[index]];
    if (dtype_is_integer(value->dtype) && value->dtype != CLF_BOOL)
        return CLF_OK;
    return BAD_OP(op, "%s is %s, but %s must be i32, i64, i8 or u8", value->name,
                  clf_dtype_name(value->dtype), role);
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

static clf_status check_operand(op_check *op, const op_definition *definition, int index)
{
    const operand_types types = definition->types;
    TRY(clf_graph_check_value(op->graph, op->node->inputs[index], "an operand", op->error));
    const graph_value *value = &op->graph->values[op->node->inputs[index]];
    if (value->kind == VALUE_SCALAR && op->node->op != OP_map && op->node->op != OP_template)
        return BAD_OP(op, "%s is a scalar, and only a map or a template can read one", value->name);
    const bool is_integer = dtype_is_integer(value->dtype);
    const char *type = clf_dtype_name(value->dtype);
    if (dtype_is_quantised(value->dtype) && !(definition->quantised >> min64(index, 31) & 1))
        return BAD_OP(op, "%s is %s, but this operand cannot be quantised; a map decodes it",
                      value->name, type);
    if (index == 2 && op->node->op == OP_matmul)
        return clf_check_indices(op, "indices", index);
    if (is_integer && (types == TYPES_FLOAT || (types == TYPES_MASKED && index < 3)))
        return BAD_OP(op, "%s is %s, but must be f32, f16 or bf16; a map converts it", value->name,
                      type);
    if (types == TYPES_SUMMED && is_integer != dtype_is_integer(operand_type(op, 0)))
        return BAD_OP(op, "%s is %s, but the first operand is %s; a map converts the integers",
                      value->name, type, clf_dtype_name(operand_type(op, 0)));
    return types == TYPES_INDEXED && index == 1 ? clf_check_indices(op, "indices", index) : CLF_OK;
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
        TRY(check_operand(op, definition, i));
    return CLF_OK;
}

/* Scalars and blocks take no part, so that scaling an f16 tensor leaves it f16. */
static clf_dtype type_of_operands(const op_check *op, operand_types types)
{
    clf_dtype floats = CLF_DTYPE_AUTO, integers = types == TYPES_SUMMED ? CLF_I32 : CLF_DTYPE_AUTO;
    for (int i = 0; i < (types == TYPES_INDEXED ? 1 : op->node->input_count); i++) {
        const graph_value *value = &op->graph->values[op->node->inputs[i]];
        clf_dtype *common = dtype_is_integer(value->dtype) ? &integers : &floats;
        const bool fits_i32 = *common != CLF_I64 && value->dtype != CLF_I64;
        const clf_dtype mixed = common == &floats ? CLF_F32 : fits_i32 ? CLF_I32 : CLF_I64;
        if (value->kind != VALUE_SCALAR && !dtype_is_quantised(value->dtype))
            *common = !*common || *common == value->dtype ? value->dtype : mixed;
    }
    const bool has_blocks = op->node->input_count && dtype_is_quantised(operand_type(op, 0));
    return floats ? floats : types >= TYPES_SUMMED && !has_blocks ? integers : CLF_F32;
}

static clf_status append(clf_graph *graph, const op_check *op, const clf_op_params *params)
{
    graph_node *node = op->node;
    const clf_layout inherited =
        node->input_count ? graph->values[node->inputs[0]].layout : CLF_NCHW;
    graph_value results[CLF_MAX_RESULTS];
    for (int i = 0; i < node->result_count; i++)
        results[i] =
            (graph_value){.name = params->names[i],
                          .kind = VALUE_RESULT,
                          .shape = op->results[i],
                          .dtype = i && op->later_dtype ? op->later_dtype : result_type(op),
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
    TRY(clf_check_format(&SHAPE(0), params->dtype, params->layout, params->storage, op->error));
    op->named_dtype = op->node->named_dtype = params->dtype;
    TRY(definition->check(op));
    if (dtype_is_quantised(params->dtype) && params->dtype != op->dtype)
        return BAD_ATTR(op, "dtype", "dtype is %s, but only a scatter into q8_0 makes blocks",
                        clf_dtype_name(params->dtype));
    if (dtype_is_integer(params->dtype) && !dtype_is_integer(op->dtype) &&
        (definition->types <= TYPES_MASKED ||
         (definition->types == TYPES_SUMMED && !dtype_is_integer(operand_type(op, 0)))))
        return BAD_ATTR(op, "dtype",
                        "dtype is %s, but must be f32, f16 or bf16; a map converts the result",
                        clf_dtype_name(params->dtype));
    return append(graph, op, params);
}

clf_status clf_graph_check_again(clf_graph *graph, graph_node *node, clf_error *error)
{
    const op_definition *definition = clf_op_definition(node->op);
    op_check op = {.graph = graph,
                   .pool = &graph->pool,
                   .node = node,
                   .named_dtype = node->named_dtype,
                   .error = error};
    op.dtype = type_of_operands(&op, definition->types);
    if (node->op != OP_map)
        memset(&node->settings, 0, sizeof node->settings);
    const size_t count = (size_t)node->attr_count;
    if (node->sized_attrs) {
        node->attr_count = 0;
        TRY(clf_attrs_take(&op, node->sized_attrs, count));
    }
    const int result_count = node->result_count;
    TRY(definition->check(&op));
    if (node->result_count != result_count)
        return INVALID(error, "the count of results cannot follow a size");
    for (int i = 0; i < node->result_count; i++) {
        graph_value *result = &graph->values[node->results[i]];
        result->shape = op.results[i];
        TRY(clf_check_format(&result->shape, result->dtype, result->layout, result->storage,
                             error));
    }
    return CLF_OK;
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
