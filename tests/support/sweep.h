/* Seeded random cases, each in its own type, layout, storage and limits. */
#ifndef CLF_TESTS_SWEEP_H
#define CLF_TESTS_SWEEP_H

#include "support/compare.h"

typedef struct sweep_case {
    random_source random;
    int number;
    clf_graph *graph;
    clf_context *context;
    input_fill fill;        /* For one input, if its value is set. */
    clf_tensor_params like; /* The type, layout and storage of the case's tensors. */
} sweep_case;

/* Calls `describe` for `count` cases, or CLFUSE_TEST_ROUNDS times as many. It adds ops to the
 * graph, and passes the result to sweep_compare. */
void sweep(uint64_t salt, int count, void (*describe)(sweep_case *current));
/* Gives `like` a random shape of about `most` elements or fewer. */
void sweep_shape(sweep_case *current, int least_rank, int most_rank, int64_t most);
/* Puts a map after `result`, unless it is 0, in half of the cases, and compares with the reference.
 */
void sweep_compare(sweep_case *current, clf_value result);

#endif
