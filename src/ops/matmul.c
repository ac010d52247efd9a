/* Products of batches of matrices. */
#include "ops/op.h"

clf_status clf_broadcast_batch(op_check *op, const char *role, shape batch)
{
    shape *result = &op->results[0];
    if (clf_shape_broadcast(result, &batch, result))
        return CLF_OK;
    return BAD_OP(op, "%s has the batch axes %s, which do not broadcast with %s", role,
                  clf_shape_name(&batch).text, clf_shape_name(result).text);
}

/* Each index picks a matrix of b, so their axes take the place of its batch axes. */
static clf_status check_picks(op_check *op)
{
    if (dtype_is_integer(operand_type(op, 0)))
        return BAD_OP(op, "a and b are integers, but with indices they must be floats");
    TRY(clf_check_rank(op, "b", operand_shape(op, 1), 3, 3));
    TRY(clf_check_rank(op, "indices", operand_shape(op, 2), 0, CLF_MAX_RANK - 2));
    return clf_broadcast_batch(op, "indices", *operand_shape(op, 2));
}

static clf_status check_matmul(op_check *op)
{
    const shape *a = operand_shape(op, 0), *b = operand_shape(op, 1);
    TRY(clf_check_rank(op, "a", a, 2, CLF_MAX_RANK));
    TRY(clf_check_rank(op, "b", b, 2, CLF_MAX_RANK));
    const bool trans_a = clf_attr_number(op, "trans_a", 0) != 0;
    const bool trans_b = clf_attr_number(op, "trans_b", 0) != 0;
    op->node->settings.matmul = (matmul_settings){trans_a, trans_b};
    const int64_t columns = from_end(a, trans_a ? 2 : 1), rows = from_end(b, trans_b ? 1 : 2);
    if (columns != rows)
        return BAD_OP(op,
                      "a %s%s has %" PRId64 " columns, but b %s%s has %" PRId64
                      " rows; they must be equal",
                      clf_shape_name(a).text, trans_a ? " transposed" : "", columns,
                      clf_shape_name(b).text, trans_b ? " transposed" : "", rows);
    TRY(clf_broadcast_batch(op, "a", batch_of(a)));
    TRY(op->node->input_count == 3 ? check_picks(op) : clf_broadcast_batch(op, "b", batch_of(b)));
    shape *result = &op->results[0];
    result->dims[result->rank++] = from_end(a, trans_a ? 1 : 2);
    result->dims[result->rank++] = from_end(b, trans_b ? 2 : 1);
    return CLF_OK;
}

static double matmul_flops(const clf_graph *graph, const graph_node *node)
{
    const int64_t depth =
        from_end(input_shape(graph, node, 0), node->settings.matmul.trans_a ? 2 : 1);
    return 2 * (double)depth * (double)clf_shape_count(result_shape(graph, node));
}

DEFINE_OP(matmul, 2, 3, 1, check_matmul,
          ATTRS(OPTIONAL_ATTR("trans_a", BOOLEAN), OPTIONAL_ATTR("trans_b", BOOLEAN)),
          .types = TYPES_SUMMED, .quantised = 3, .flops = matmul_flops);
