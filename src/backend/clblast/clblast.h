/* CLBlast's GEMM, as a candidate in tuning. It is opened at run time, so nothing links to it. */
#pragma once

#include "lower/backend.h"

#define CLBLAST_NAME "clblast"
extern const backend clf_backend_clblast;

/* CLBlast adds an offset and an index in 32 bits. */
enum { GEMM_MATRICES = 3, MAX_GEMM_ELEMENTS = 1 << 30 };

typedef struct gemm_matrix {
    bool by_columns;
    int64_t leading, batch_stride;
} gemm_matrix;

/* A batch of f32 products as BLAS describes it: c[m, n] = a[m, k] x b[k, n]. */
typedef struct gemm_shape {
    int64_t m, n, k, batches;
    gemm_matrix matrices[GEMM_MATRICES]; /* a, b and c. */
} gemm_shape;

bool clf_clblast_matmul(builder *build, const view *a, const view *b, const target *result);
