/* Products of batches of matrices: matmul and attention. */
#include "base/integer.h"
#include "ops/op.h"

#include <float.h>
#include <math.h>

/* Axes that a shape lacks count as 1. */
static int64_t from_end(const shape *dims, int back)
{
    return back <= dims->rank ? dims->dims[dims->rank - back] : 1;
}

/* Sets the result to the leading axes of all operands, broadcast, and then one matrix. */
static clf_status set_result(op_check *op, const char *const *roles, int64_t rows, int64_t columns)
{
    shape *result = &op->results[0];
    for (int i = 0; i < op->node->input_count; i++) {
        shape batch = *operand_shape(op, i);
        batch.rank = (int)max64(batch.rank - 2, 0);
        if (!clf_shape_broadcast(result, &batch, result))
            return BAD_OP(op, "%s has the batch axes %s, which do not broadcast with %s", roles[i],
                          clf_shape_name(&batch).text, clf_shape_name(result).text);
    }
    result->dims[result->rank++] = rows;
    result->dims[result->rank++] = columns;
    return CLF_OK;
}

static clf_status check_matmul(op_check *op)
{
    static const char *const roles[] = {"a", "b"};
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
    return set_result(op, roles, from_end(a, trans_a ? 1 : 2), from_end(b, trans_b ? 2 : 1));
}

static double matmul_flops(const clf_graph *graph, const graph_node *node)
{
    const int64_t depth =
        from_end(input_shape(graph, node, 0), node->settings.matmul.trans_a ? 2 : 1);
    return 2 * (double)depth * (double)clf_shape_count(result_shape(graph, node));
}

static clf_status read_attention(op_check *op, int64_t queries, int64_t keys, int64_t depth)
{
    attention_settings *settings = &op->node->settings.attention;
    settings->scale = clf_attr_number(op, "scale", 1 / sqrt((double)max64(depth, 1)));
    if (!(fabs(settings->scale) <= FLT_MAX))
        return BAD_ATTR(op, "scale", "scale is %s, but must be a finite f32",
                        clf_number_name(settings->scale).text);
    const clf_attr *causal = clf_attr_find(op, "causal");
    const bool at_end = causal && causal->text;
    if (at_end && strcmp(causal->text, "end") != 0)
        return BAD_ATTR(op, "causal", "causal is \"%.80s\", but must be true, false or \"end\"",
                        causal->text);
    settings->causal = at_end || clf_attr_number(op, "causal", 0) != 0;
    settings->causal_shift = at_end ? keys - queries : 0;
    return CLF_OK;
}

static clf_status check_attention(op_check *op)
{
    static const char *const roles[] = {"q", "k", "v", "mask"};
    for (int i = 0; i < 3; i++)
        TRY(clf_check_rank(op, roles[i], operand_shape(op, i), 2, CLF_MAX_RANK));
    const shape *q = operand_shape(op, 0), *k = operand_shape(op, 1), *v = operand_shape(op, 2);
    const int64_t queries = from_end(q, 2), keys = from_end(k, 2), depth = from_end(q, 1);
    if (from_end(k, 1) != depth)
        return BAD_OP(op, "k has depth %" PRId64 ", but q has %" PRId64 "; they must be equal",
                      from_end(k, 1), depth);
    if (from_end(v, 2) != keys)
        return BAD_OP(op, "v has length %" PRId64 ", but k has %" PRId64 "; they must be equal",
                      from_end(v, 2), keys);
    if (op->node->input_count == 4) {
        const shape *mask = operand_shape(op, 3);
        const int64_t rows = from_end(mask, 2), columns = from_end(mask, 1);
        if ((rows != 1 && rows != queries) || (columns != 1 && columns != keys))
            return BAD_OP(
                op, "mask has shape %s, but must broadcast to [..., %" PRId64 ", %" PRId64 "]",
                clf_shape_name(mask).text, queries, keys);
    }
    TRY(read_attention(op, queries, keys, depth));
    return set_result(op, roles, queries, from_end(v, 1));
}

static double attention_flops(const clf_graph *graph, const graph_node *node)
{
    const shape *k = input_shape(graph, node, 1), *v = input_shape(graph, node, 2);
    shape rows = *result_shape(graph, node);
    rows.rank--;
    return 2 * (double)clf_shape_count(&rows) * (double)from_end(k, 2) *
           (double)(from_end(k, 1) + from_end(v, 1));
}

DEFINE_OP(matmul, 2, 2, 1, check_matmul,
          ATTRS(OPTIONAL_ATTR("trans_a", BOOLEAN), OPTIONAL_ATTR("trans_b", BOOLEAN)),
          .types = TYPES_SUMMED, .flops = matmul_flops);
DEFINE_OP(attention, 3, 4, 1, check_attention,
          ATTRS(OPTIONAL_ATTR("scale", NUMBER), OPTIONAL_ATTR("causal", BOOLEAN_OR_TEXT)),
          .types = TYPES_MASKED, .flops = attention_flops);
