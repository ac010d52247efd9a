/* Lowering turns one op into stages. */
#pragma once

#include "lower/product/product.h"
#include "ops/graph.h"
#include "stage/builder.h"

enum { MOST_SIBLINGS = 2, MOST_DOT_ROWS = 4 };

/* A rope, less its x. */
typedef struct rotation {
    const rope_settings *settings; /* NULL for none. */
    view positions;                /* Of the shape of x, with a last axis of 1. */
    view factors;                  /* Of rank 0 if there are none. */
} rotation;

/* The operands of a scatter. */
typedef struct scattered {
    view indices, values;
    rotation rotation; /* Of the values. */
} scattered;

/* What else the launch of an op takes on. */
typedef struct op_extras {
    /* Unless NULL, the first operand is this map of `mapped`, which have its shape. For a conv, all
     * but the first of those are the same at every position. */
    const expr *prologue;
    view mapped[MOST_PROLOGUE_OPERANDS];
    /* For a matmul of few rows, whose b, and its siblings', have trans_b: */
    bool normalises, has_gamma; /* Or an RMS norm of a comes first. */
    double eps;
    view gamma;
    int sibling_count; /* Products of the same a, with no more columns, that are only stored. */
    view weights[MOST_SIBLINGS], results[MOST_SIBLINGS];
    /* For attention's q, or a scatter's values: */
    rotation rotation;
    /* For a scatter with a sibling, which has its shapes and settings and updates results[0]: */
    scattered sibling;
} op_extras;

/* At least one result has elements; an input may have none. */
typedef struct lowering {
    op_id id;
    const op_settings *settings;
    const view *inputs;
    int input_count;
    const target *results;
    /* The partial sums that a conv is asked to leave, or has left for this group norm; or NULL. */
    const view *partials;
    const op_extras *extras;
} lowering;

/* The views all have the result's leading axes. There is at least one key. */
typedef struct attention {
    view q, k, v;
    view mask;         /* [..., queries, keys] */
    view lengths;      /* [..., 1, 1] */
    rotation rotation; /* Of q, for the one hook that takes it. */
    bool masked;
    attention_settings settings;
    target result;
    int query_axis; /* The last axis but one. */
    int64_t queries, keys, depth, value_depth;
} attention;

/* For a shape that only splits axes, or adds or drops those of size 1, and so cannot fail. */
static inline view clf_view_as(const view *in, const shape *dims)
{
    view out = *in;
    (void)clf_view_reshape(in, dims, &out);
    return out;
}

#define DECLARE_LOWERING(name, order, lowered_as) \
    void clf_lower_##lowered_as(builder *build, const lowering *op);
EACH_OP(DECLARE_LOWERING)
#undef DECLARE_LOWERING

/* The result of a reshape, transpose or slice as a view of `in`, if strides can express it. */
bool clf_view_of_op(op_id op, const op_settings *settings, const view *in, const shape *dims,
                    view *out);

/* A conv of stride 1 and dilation 1, whose x is the operand of a nearest upsample that is never
 * stored. That has elements, and its spatial sizes divide those of the window's image. */
void clf_lower_upsampled_conv(builder *build, const lowering *op);
/* A 2-D conv into images, whose groups are so narrow that one texel holds results of several.
 * `result` includes any bias. Returns false, having added nothing, for any other conv. */
bool clf_try_narrow_groups(builder *build, const lowering *op, const target *result);
/* Adds the norm's gamma and beta, as far as it has them, in this shape. */
void clf_stage_norm_weights(stage *kernel, const lowering *op, const shape *dims);
/* `inputs` are those of a rope. */
rotation clf_rotation_of(const rope_settings *settings, const view *inputs, int input_count);
/* Gives a kernel what templates/rotation.cl takes, and returns the positions. */
stage_operand *clf_stage_rotation(stage *kernel, const rotation *turn);
/* The rotated x in scratch, or x itself if there is no rotation. */
view clf_build_rotated(builder *build, const view *x, const rotation *turn);
/* Gives a kernel what templates/key_range.cl takes. */
void clf_stage_key_range(stage *kernel, const attention *job, int query_axis, int key_axis);
/* Starts a kernel that does all of the attention, and returns the keys' axis, which is summed. */
int clf_stage_start_attention(builder *build, stage *kernel, const char *template_name,
                              const attention *job);

/* The result's shape implies the padding at the ends. */
void clf_build_pad(builder *build, const view *x, const pad_settings *settings,
                   const target *result);
/* [..., M, K] by [..., K, N], with the leading axes broadcast to the target's. */
void clf_build_matmul(builder *build, const view *a, const view *b, const target *result);
/* The same in one launch that reads each column of b along its depth, for up to MOST_DOT_ROWS rows
 * at a time. With `picks`, b is [matrices, K, N]. Either pointer may be NULL, and extras need
 * matrices of rank 2. Returns false, having added nothing, if no launch can take it. */
bool clf_try_dots(builder *build, const view *a, const view *b, const view *picks,
                  const op_extras *extras, const target *result);
/* Whether that is the quickest way for a product with such a b. */
bool clf_dots_suit(const builder *build, int64_t rows, int64_t depth, clf_dtype b,
                   bool saves_launches);
/* On a CPU, whether it still is for more rows, MOST_DOT_ROWS at a time. */
bool clf_dots_beat_tiles(const builder *build, int64_t rows, const view *b);
/* Whether a work-item would prepare the rows for many columns, so that a prologue costs little. */
bool clf_dots_take_strips(const builder *build, int64_t depth);
