/* The ways in which one op can be asked for: type, layout, storage, limits and epilogue. */
#ifndef CLF_TESTS_VARIANTS_H
#define CLF_TESTS_VARIANTS_H

#include "support/compare.h"
#include "support/products.h"

typedef struct variant {
    context_kind context;
    clf_dtype dtype;
    clf_layout layout;
    clf_storage storage;
    bool views, fused;
    bool crossed;     /* The result is in images if the inputs are in buffers, and the reverse. */
    int64_t elements; /* About how many a tensor needs in order to have many tiles, if it can. */
} variant;

/* Any four rounds in a row have plain buffers, views, tiled images and tiled buffers. */
variant random_variant(random_source *random, int round);
/* An input of the variant's type, layout and storage. */
clf_value add_variant_input(clf_graph *graph, const variant *how, int rank, const int64_t *dims);
/* Adds the op, then an epilogue if the variant has one, and compares the result. `params` gives
 * all but the context and the views. */
compare_counts compare_variant(clf_graph *graph, const variant *how, const clf_op_params *op,
                               const compare_params *params);
#define COMPARE_VARIANT(graph, how, op, ...) \
    compare_variant((graph), (how), (op), CLF_PARAMS(compare_params, __VA_ARGS__))

clf_attr integers_attr(const char *name, const int64_t *values, int count);

#endif
