/* Matmul, conv and their gradients are one thing: a sum of products of two factors, whose indices
 * are linear in the point of an index space. They differ only in those reaches. */
#pragma once

#include "stage/builder.h"

enum { MOST_PROLOGUE_OPERANDS = 5 };

/* A map that a conv applies to its image. The first operand is the factor's own view. */
typedef struct prologue {
    const expr *formula;
    view operands[MOST_PROLOGUE_OPERANDS]; /* Broadcast to [sample, 1, channel, height, width]. */
} prologue;

/* Each reach names one index. One that is outside its axis, or that its divisor does not divide,
 * reads as zero; a factor may have two such axes. */
typedef struct factor {
    view view;
    reach reach[MAX_AXES];
    const prologue *prologue; /* Or NULL. It comes before the padding. */
} factor;

typedef struct product {
    target result;
    shape space; /* The result's axes, then the summed ones. */
    factor factors[2];
    axis_set varying;
    const view *partials; /* Of a conv, or NULL. A kernel may leave them out. */
} product;

/* Picks a kernel for the device and the shape, and adds it. */
void clf_build_product(builder *build, const product *work);
/* Splits a strided transposed conv along one axis. Returns false, having added nothing, if not. */
bool clf_product_in_phases(builder *build, const product *work);
/* Gives the factor a view of its prologue's result, for a kernel that cannot do that itself. */
void clf_factor_store_prologue(builder *build, factor *in);
/* Whether the prologue differs from sample to sample. */
bool clf_prologue_has_samples(const factor *in);
/* Gives a kernel PROLOGUE, and its operands after the first as term1, term2 and so on. */
void clf_stage_factor_prologue(builder *build, stage *kernel, const factor *in, int run);
