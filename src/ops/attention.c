/* Attention, and the rotary embedding of its queries and keys. */
#include "ops/op.h"

#include <float.h>
#include <math.h>

enum { MAX_ROTATED = 4096 };

static clf_status read_positive(op_check *op, const char *name, double fallback, double *number)
{
    *number = clf_attr_number(op, name, fallback);
    if (!clf_attr_find(op, name) || (*number >= FLT_MIN && *number <= FLT_MAX))
        return CLF_OK;
    return BAD_ATTR(op, name, "%s is %s, but must be a finite f32 above 0", name,
                    clf_number_name(*number).text);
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
    settings->aligns_ends = at_end;
    TRY(clf_attr_integer(op, "window", 1, MAX_ATTR_INTEGER, &settings->window));
    if (settings->window && !settings->causal)
        return BAD_ATTR(op, "window",
                        "window counts back from each query's own key, so it needs causal");
    return read_positive(op, "soft_cap", 0, &settings->soft_cap);
}

/* Their types tell the two apart. */
static clf_status find_mask_and_lengths(op_check *op)
{
    attention_settings *settings = &op->node->settings.attention;
    const int last = op->node->input_count - 1;
    const bool ends_in_integers =
        dtype_is_integer(operand_type(op, last)) && operand_type(op, last) != CLF_BOOL;
    settings->lengths = last == 4 || ends_in_integers ? last : 0;
    settings->mask = last >= 3 && settings->lengths != 3 ? 3 : 0;
    if (settings->mask && dtype_is_integer(operand_type(op, 3)) && operand_type(op, 3) != CLF_BOOL)
        return BAD_OP(op, "mask is %s, but must be bool, f32, f16 or bf16; a map converts it",
                      clf_dtype_name(operand_type(op, 3)));
    return settings->lengths ? clf_check_indices(op, "lengths", last) : CLF_OK;
}

/* Sets the result to the batch axes. Heads of k and v that are not broadcast serve a group each. */
static clf_status broadcast_batches(op_check *op, const char *const *roles)
{
    attention_settings *settings = &op->node->settings.attention;
    const int64_t heads = from_end(operand_shape(op, 0), 3),
                  shared = from_end(operand_shape(op, 1), 3);
    const bool is_grouped = shared > 1 && heads > shared && heads % shared == 0 &&
                            from_end(operand_shape(op, 2), 3) == shared;
    settings->group = is_grouped ? heads / shared : 1;
    for (int i = 0; i < (settings->mask ? 4 : 3); i++) {
        shape batch = batch_of(operand_shape(op, i));
        if (is_grouped && (i == 1 || i == 2))
            batch.dims[batch.rank - 1] = heads;
        TRY(clf_broadcast_batch(op, roles[i], batch));
    }
    if (!settings->lengths)
        return CLF_OK;
    const shape *lengths = operand_shape(op, settings->lengths), *batch = &op->results[0];
    if (clf_shape_count(lengths) == 1 ||
        (lengths->rank == 1 && batch->rank && lengths->dims[0] == batch->dims[0]))
        return CLF_OK;
    return BAD_OP(op,
                  "lengths has shape %s, but must have one element, or one for each index on the "
                  "first of the batch axes %s",
                  clf_shape_name(lengths).text, clf_shape_name(batch).text);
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
    TRY(find_mask_and_lengths(op));
    if (op->node->settings.attention.mask) {
        const shape *mask = operand_shape(op, 3);
        const int64_t rows = from_end(mask, 2), columns = from_end(mask, 1);
        if ((rows != 1 && rows != queries) || (columns != 1 && columns != keys))
            return BAD_OP(
                op, "mask has shape %s, but must broadcast to [..., %" PRId64 ", %" PRId64 "]",
                clf_shape_name(mask).text, queries, keys);
    }
    TRY(read_attention(op, queries, keys, depth));
    TRY(broadcast_batches(op, roles));
    shape *result = &op->results[0];
    result->dims[result->rank++] = queries;
    result->dims[result->rank++] = from_end(v, 1);
    return CLF_OK;
}

static double attention_flops(const clf_graph *graph, const graph_node *node)
{
    const shape *k = input_shape(graph, node, 1), *v = input_shape(graph, node, 2);
    shape rows = *result_shape(graph, node);
    rows.rank--;
    return 2 * (double)clf_shape_count(&rows) * (double)from_end(k, 2) *
           (double)(from_end(k, 1) + from_end(v, 1));
}

static clf_status check_rope(op_check *op)
{
    const shape *x = operand_shape(op, 0), *positions = operand_shape(op, 1);
    rope_settings *settings = &op->node->settings.rope;
    TRY(clf_check_rank(op, "x", x, 1, CLF_MAX_RANK));
    for (int i = 0; i < op->node->input_count; i += 2)
        if (dtype_is_integer(operand_type(op, i)) || dtype_is_integer(result_type(op)))
            return BAD_OP(
                op, "x, factors and the result must be f32, f16 or bf16; a map converts them");
    shape rows = *x, both;
    rows.rank--;
    if (!clf_shape_broadcast(&rows, positions, &both) || !clf_shape_equal(&both, &rows))
        return BAD_OP(op, "positions has shape %s, but must broadcast to %s",
                      clf_shape_name(positions).text, clf_shape_name(&rows).text);
    settings->dims = from_end(x, 1);
    TRY(clf_attr_integer(op, "dims", 0, settings->dims, &settings->dims));
    if (settings->dims % 2 || settings->dims > MAX_ROTATED)
        return BAD_ATTR(op, "dims", "dims is %" PRId64 ", but must be even, and at most %d",
                        settings->dims, MAX_ROTATED);
    if (op->node->input_count == 3)
        TRY(clf_check_shape(op, "factors", operand_shape(op, 2), &SHAPE(settings->dims / 2)));
    settings->interleaved = clf_attr_number(op, "interleaved", 0) != 0;
    op->results[0] = *x;
    TRY(read_positive(op, "base", 10000, &settings->base));
    return read_positive(op, "scale", 1, &settings->scale);
}

float clf_rope_frequency(const rope_settings *settings, int64_t pair)
{
    return (float)(settings->scale *
                   pow(settings->base, -2.0 * (double)pair / (double)settings->dims));
}

DEFINE_OP(attention, 3, 5, 1, check_attention,
          ATTRS(OPTIONAL_ATTR("scale", NUMBER), OPTIONAL_ATTR("causal", BOOLEAN_OR_TEXT),
                OPTIONAL_ATTR("window", NUMBER), OPTIONAL_ATTR("soft_cap", NUMBER)),
          .types = TYPES_MASKED, .quantised = 6, .flops = attention_flops);
DEFINE_OP(rope, 2, 3, 1, check_rope,
          ATTRS(OPTIONAL_ATTR("base", NUMBER), OPTIONAL_ATTR("scale", NUMBER),
                OPTIONAL_ATTR("dims", NUMBER), OPTIONAL_ATTR("interleaved", BOOLEAN)),
          .types = TYPES_INDEXED);
