/* Lowering turns one op into stages. */
#pragma once

#include "ops/graph.h"
#include "stage/builder.h"

/* At least one result has elements; an input may have none. A result of type i32 has no epilogue.
 * Where the op only moves i32 elements, or is argmax, its views come as clf_view_bits. */
typedef struct lowering {
    const op_settings *settings;
    const view *inputs;
    int input_count;
    const target *results;
    bool bits; /* The result is i32, seen as f32. */
    /* The partial sums that a conv is asked to leave, or has left for this group norm; or NULL. */
    const view *tallies;
} lowering;

/* The views all have the result's leading axes. There is at least one key. */
typedef struct attention {
    view q, k, v;
    view mask; /* [..., queries, keys] */
    bool masked;
    attention_settings settings;
    target result;
    int query_axis; /* The last axis but one. */
    int64_t queries, keys, depth, value_depth;
} attention;

#define DECLARE_LOWERING(name, order) void clf_lower_##name(builder *build, const lowering *op);
EACH_OP(DECLARE_LOWERING)
#undef DECLARE_LOWERING

/* The result of a reshape, transpose or slice as a view of `in`, if strides can express it. */
bool clf_view_of_op(op_id op, const op_settings *settings, const view *in, const shape *dims,
                    view *out);

/* [..., M, K] by [..., K, N], with the leading axes broadcast to the target's. */
void clf_build_matmul(builder *build, const view *a, const view *b, const target *result);
