/* A transposed conv of stride s meets only every s-th tap at each position. Taken one phase of the
 * positions at a time, it is an ordinary conv with those taps, and wastes nothing. */
#pragma once

#include "lower/product/product.h"

/* Builds the phases along one axis. Returns false, having added nothing, if there is none to split.
 */
bool clf_product_in_phases(builder *build, const product *work);
