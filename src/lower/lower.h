/* Lowering turns one op into stages. */
#ifndef CLF_LOWER_LOWER_H
#define CLF_LOWER_LOWER_H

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
    /* What a conv is asked to fill, or has filled for this group norm; see nvidia/tallies.h. */
    const view *tallies;
} lowering;

#define DECLARE_LOWERING(name, order) void clf_lower_##name(builder *build, const lowering *op);
EACH_OP(DECLARE_LOWERING)
#undef DECLARE_LOWERING

/* The result of a reshape, transpose or slice as a view of `in`, if strides can express it. */
bool clf_view_of_op(op_id op, const op_settings *settings, const view *in, const shape *dims,
                    view *out);

/* [..., M, K] by [..., K, N], with the leading axes broadcast to the target's. */
void clf_build_matmul(builder *build, const view *a, const view *b, const target *result);

#endif
