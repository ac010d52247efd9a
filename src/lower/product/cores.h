/* The kernels that compute products. */
#ifndef CLF_LOWER_PRODUCT_CORES_H
#define CLF_LOWER_PRODUCT_CORES_H

#include "lower/product/geometry.h"

/* How tensor cores would do a product: in f16, in bf16, or in tf32 if `dtype` is f32. */
typedef struct tensor_math {
    clf_dtype dtype;
    bool in_planes; /* One tf32 product is not exact enough, so it takes three. */
} tensor_math;
tensor_math clf_tensor_math(const builder *build, const geometry *form);

void clf_product_cpu(builder *build, const geometry *given);
void clf_product_portable(builder *build, const geometry *given);
void clf_product_direct(builder *build, const geometry *given);
/* These two return false, having added nothing, for a product that does not suit them. */
bool clf_product_sliding(builder *build, const geometry *given);
bool clf_product_wgmma(builder *build, const geometry *given);
void clf_product_mma(builder *build, const geometry *given);
/* The rows must be the few. */
void clf_product_thin(builder *build, const geometry *given);

#endif
