/* Running a graph on the device and comparing it with the host reference:
 *
 *     clf_graph *graph = new_graph();
 *     clf_value x = ADD_INPUT(graph, CLF_SHAPE(5, 33), .dtype = CLF_F16);
 *     clf_value y = ADD_OP(graph, "softmax", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("axis", 0)));
 *     ADD_MAP(graph, "log(y) - x", y, x);
 *     assert_int_equal(COMPARE(graph, .views = true, FILLS(RANGE(x, -9, 9))).launches, 1);
 *     clf_graph_release(graph);
 *
 * Everything here fails the running test when a call is refused. */
#ifndef CLF_TESTS_COMPARE_H
#define CLF_TESTS_COMPARE_H

#include "support/testing.h"

typedef enum context_kind {
    CONTEXT_DEFAULT,
    CONTEXT_PORTABLE,     /* The portable GPU core. */
    CONTEXT_SMALL_IMAGES, /* max_image 16 */
    CONTEXT_SMALL_ALLOC,  /* max_alloc 65536 */
    CONTEXT_GROUP_1,      /* max_work_group 1 */
    CONTEXT_GROUP_48,     /* max_work_group 48 */
    CONTEXT_ALL_LIMITS,   /* max_image 16, max_alloc 65536 and max_work_group 48 */
    CONTEXT_ALL_PORTABLE, /* The same, with the portable core. */
    CONTEXT_KINDS
} context_kind;

/* Made on first use, and kept until the process ends. */
clf_context *test_context(context_kind kind);

clf_graph *new_graph(void);
clf_value add_input(clf_graph *graph, const clf_tensor_params *params);
clf_value add_scalar(clf_graph *graph);
/* Returns the first result; any others have the next numbers. */
clf_value add_op(clf_graph *graph, const clf_op_params *params);
/* Returns `value`. */
clf_value add_output(clf_graph *graph, clf_value value);

#define ADD_INPUT(graph, ...) add_input((graph), CLF_TENSOR(__VA_ARGS__))
#define ADD_OP(graph, ...) add_op((graph), CLF_OP(__VA_ARGS__))
/* One operand for each name in the expression, by first appearance. */
#define ADD_MAP(graph, expression, ...) \
    ADD_OP(graph, "map", CLF_INPUTS(__VA_ARGS__), CLF_ATTRS(CLF_TEXT("expr", expression)))

/* The contents of an input or a scalar: random from `low` to `high` (whole, with both included, for
 * integers), or else `data`, in logical order. Those not listed are random from -1 to 1. */
typedef struct input_fill {
    clf_value value;
    double low, high;
    const double *data;
} input_fill;
#define FILLS(...) \
    .fills = (const input_fill[]){__VA_ARGS__}, .fill_count = CLF_COUNT(input_fill, __VA_ARGS__)
/* clang-format off */
#define RANGE(value, low, high) {(value), (low), (high), NULL}
#define DATA(value, array) {(value), 0, 0, (array)}
/* clang-format on */

typedef struct compare_params {
    size_t size;
    clf_context *context;        /* Default: test_context(CONTEXT_DEFAULT). */
    const clf_plan_params *plan; /* May be NULL. */
    uint64_t seed;
    const input_fill *fills;
    size_t fill_count;
    /* Binds inputs and outputs as offset, non-contiguous views of larger buffers. Images, blocks
     * and tensors too large for one allocation, are always the library's own. */
    bool views;
    bool twice;    /* Runs again, and demands the same bits. Not for graphs with updates. */
    bool changing; /* Plans as if random axes had named sizes. */
    bool exact;    /* Demands the reference's very values, as from ops that only move elements. */
} compare_params;

typedef struct compare_counts {
    size_t launches; /* In a step: without those that run once. */
    size_t programs; /* Distinct sources, of all launches. */
} compare_counts;

/* Runs one step with outputs poisoned and guarded, and compares each output, and each updated
 * input, with the reference at the default limit. If the graph has neither, the results of its last
 * op become its outputs. A failure prints the seed, the graph and the worst element. */
compare_counts compare_graph(clf_graph *graph, const compare_params *params);
#define COMPARE(graph, ...) compare_graph((graph), CLF_PARAMS(compare_params, __VA_ARGS__))

#endif
