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

/* An f32 cannot hold an i64, so an integer that is made of one stays one. */
static clf_status assign_types(op_check *op, expr *formula)
{
    bool *integers = ARENA_NEW(op->pool, bool, formula->name_count), has_i64 = false;
    TRY_ALLOC(integers, op->error);
    for (int i = 0; i < formula->name_count; i++) {
        integers[i] = dtype_is_integer(operand_type(op, i));
        has_i64 |= operand_type(op, i) == CLF_I64;
    }
    const bool wanted = op->named_dtype ? dtype_is_integer(op->named_dtype) : has_i64;
    TRY(clf_expr_assign_types(formula, integers, wanted, op->pool, op->error));
    op->dtype = has_i64 && expr_gives_integer(formula) ? CLF_I64 : op->dtype;
    return CLF_OK;
}

static clf_status find_shape(op_check *op, const expr *formula)
{
    shape *result = &op->results[0], given = {0};
    for (int i = 0; i < op->node->input_count; i++)
        if (!clf_shape_broadcast(result, operand_shape(op, i), result))
            return refuse_shapes(op, i);
    TRY(clf_attr_shape(op, "shape", &given));
    if (!clf_shape_broadcast(result, &given, result))
        return BAD_ATTR(op, "shape", "shape is %s, which does not broadcast with the operands' %s",
                        clf_shape_name(&given).text, clf_shape_name(result).text);
    for (int i = 0; i < formula->index_count; i++)
        if (formula->index_axes[i] < -result->rank || formula->index_axes[i] >= result->rank)
            return BAD_ATTR(op, "expr", "index(%d) names no axis of the result's shape, %s",
                            formula->index_axes[i], clf_shape_name(result).text);
    return CLF_OK;
}

static clf_status check_map(op_check *op)
{
    expr *formula = &op->node->settings.formula;
    if (formula->nodes) /* It is checked again, for other sizes. */
        return find_shape(op, formula);
    op->fault = "expr";
    TRY_AT(clf_expr_parse(clf_attr_find(op, "expr")->text, op->pool, formula, op->error), op->error,
           "expr: ");
    op->fault = NULL;
    if (formula->name_count > op->node->input_count)
        clf_expr_take_infinity(formula);
    if (formula->name_count != op->node->input_count)
        return BAD_OP(op, "takes one operand for each of the %d names in expr, but has %d",
                      formula->name_count, op->node->input_count);
    TRY(find_shape(op, formula));
    op->fault = "expr";
    TRY_AT(assign_types(op, formula), op->error, "expr: ");
    op->fault = NULL;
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

DEFINE_OP(map, 0, INT_MAX, 1, check_map,
          ATTRS(REQUIRED_ATTR("expr", TEXT), OPTIONAL_ATTR("shape", LIST)), .types = TYPES_COMPUTED,
          .quantised = UINT_MAX, .flops = map_flops);
