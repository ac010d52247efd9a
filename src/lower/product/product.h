/* Matmul, conv and their gradients are one thing: a sum of products of two factors, whose indices
 * are linear in the point of an index space. They differ only in those reaches. */
#pragma once

#include "stage/builder.h"

/* Each reach names one index. One that is outside its axis, or that its divisor does not divide,
 * reads as zero; a factor may have two such axes. */
typedef struct factor {
    view view;
    reach reach[MAX_AXES];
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
