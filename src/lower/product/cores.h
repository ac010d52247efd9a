/* The kernels that compute products. */
#ifndef CLF_LOWER_PRODUCT_CORES_H
#define CLF_LOWER_PRODUCT_CORES_H

#include "lower/product/geometry.h"

void clf_product_cpu(builder *build, const geometry *given);
void clf_product_portable(builder *build, const geometry *given);
void clf_product_direct(builder *build, const geometry *given);
/* The rows must be the few. */
void clf_product_thin(builder *build, const geometry *given);

#endif
