/* The kernels for products that gain nothing from a core's tiles. All back ends share them. */
#pragma once

#include "lower/backend.h"

void clf_product_direct(builder *build, const geometry *given);
/* Returns false, having added nothing, for a product that does not suit it. */
bool clf_product_sliding(builder *build, const geometry *given);
/* The rows must be the few. */
void clf_product_thin(builder *build, const geometry *given);
