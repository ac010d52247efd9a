/* Random matmuls and convolutions, for the tests of the product cores. */
#ifndef CLF_TESTS_PRODUCTS_H
#define CLF_TESTS_PRODUCTS_H

#include "support/compare.h"

typedef struct product_mix {
    clf_dtype dtype;   /* CLF_DTYPE_AUTO draws a type for each tensor. */
    clf_layout layout; /* CLF_LAYOUT_AUTO draws one. */
    clf_storage storage;
    int64_t scale;    /* Channels and matrix sides go up to about this. */
    int64_t multiple; /* Channels, columns and depths are a multiple of this; 0 means 1. */
} product_mix;

/* Each adds the op, and at times an epilogue, to a new graph. */
clf_graph *random_matmul(random_source *source, const product_mix *mix);
/* `op` is conv, conv_transpose, conv_grad_input or conv_grad_weight. */
clf_graph *random_conv(random_source *source, const product_mix *mix, const char *op);
/* Goes round matmul and the four convolutions. */
clf_graph *random_product(random_source *source, const product_mix *mix, int turn);

/* How many rounds a property test runs: `usual`, times CLFUSE_TEST_ROUNDS if that is set. */
int test_rounds(int usual);

#endif
