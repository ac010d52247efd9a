/* A batch of f32 products as BLAS describes it: c[m, n] = a[m, k] x b[k, n]. */
#ifndef CLF_BASE_GEMM_SHAPE_H
#define CLF_BASE_GEMM_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

/* CLBlast adds an offset and an index in 32 bits. */
enum { GEMM_MATRICES = 3, MAX_GEMM_ELEMENTS = 1 << 30 };

typedef struct gemm_matrix {
    bool by_columns;
    int64_t leading, batch_stride;
} gemm_matrix;

typedef struct gemm_shape {
    int64_t m, n, k, batches;
    gemm_matrix matrices[GEMM_MATRICES]; /* a, b and c. */
} gemm_shape;

#endif
