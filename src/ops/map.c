#include "ops/op.h"

/* Names an earlier operand that operand `index` does not broadcast with. */
static clf_status refuse_shapes(op_check *op, int index)
{
    const char *const *names = op->node->settings.formula.names;
    const shape *dims = operand_shape(op, index);
    shape both;
    int other = 0;
    while (clf_shape_broadcast(operand_shape(op, other), dims, &both))
        other++;
    return BAD_ATTR(op, "expr", "%.80s has shape %s and %.80s has shape %s, which do not broadcast",
                    names[other], clf_shape_name(operand_shape(op, other)).text, names[index],
                    clf_shape_name(dims).text);
}

static clf_status check_map(op_check *op)
{
    expr *formula = &op->node->settings.formula;
    op->fault = "expr";
    TRY_AT(clf_expr_parse(clf_attr_find(op, "expr")->text, op->pool, formula, op->error), op->error,
           "expr: ");
    op->fault = NULL;
    if (formula->name_count != op->node->input_count)
        return BAD_OP(op, "takes one operand for each of the %d names in expr, but has %d",
                      formula->name_count, op->node->input_count);
    for (int i = 0; i < op->node->input_count; i++)
        if (!clf_shape_broadcast(&op->results[0], operand_shape(op, i), &op->results[0]))
            return refuse_shapes(op, i);
    return CLF_OK;
}

static double map_flops(const clf_graph *graph, const graph_node *node)
{
    const expr *formula = &node->settings.formula;
    int calls = 0;
    for (int i = 0; i < formula->node_count; i++)
        calls += formula->nodes[i].kind == EXPR_CALL;
    return calls * (double)clf_shape_count(result_shape(graph, node));
}

DEFINE_OP(map, 0, INT_MAX, 1, check_map, ATTRS(REQUIRED_ATTR("expr", TEXT)),
          .types = TYPES_COMPUTED, .flops = map_flops);
