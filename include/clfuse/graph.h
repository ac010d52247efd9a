/* Graphs of ops. A graph belongs to no device; clf_plan_create makes it runnable on one. */
#ifndef CLFUSE_GRAPH_H
#define CLFUSE_GRAPH_H

#include <clfuse/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor within a graph. Values count from 1; 0 means none. */
typedef int32_t clf_value;

#define CLF_MAX_RESULTS 3
#define CLF_MAX_ATTR_NUMBERS 12

/* An attribute of an op, under its name in the op-spec: text, or numbers (a boolean is 0 or 1).
 * Numbers may also be given as text in named sizes, such as "length / 2, -1". */
typedef struct clf_attr {
    const char *name;
    const char *text;
    size_t count;
    double numbers[CLF_MAX_ATTR_NUMBERS];
} clf_attr;
/* clang-format off */
#define CLF_NUMBERS(key, ...) {(key), NULL, CLF_COUNT(double, __VA_ARGS__), {__VA_ARGS__}}
#define CLF_TEXT(key, text) {(key), (text), 0, {0}}
/* clang-format on */
#define CLF_ATTRS(...) \
    .attrs = (const clf_attr[]){__VA_ARGS__}, .attr_count = CLF_COUNT(clf_attr, __VA_ARGS__)

typedef struct clf_op_params {
    size_t size;
    const char *op;          /* As the op-spec names it: "conv", "softmax". */
    const clf_value *inputs; /* For "map", one for each name in `expr`, by first appearance. */
    size_t input_count;
    const clf_attr *attrs;
    size_t attr_count;
    clf_dtype dtype;
    /* Of the results, where they are outputs. The default layout is that of the first operand. */
    clf_layout layout;
    clf_storage storage;
    const char *names[CLF_MAX_RESULTS]; /* Optional, for messages and recordings. */
} clf_op_params;
#define CLF_OP(...) CLF_PARAMS(clf_op_params, .op = __VA_ARGS__)
#define CLF_INPUTS(...) \
    .inputs = (const clf_value[]){__VA_ARGS__}, .input_count = CLF_COUNT(clf_value, __VA_ARGS__)

CLF_API clf_status clf_graph_create(clf_graph **graph, clf_error *error);
CLF_API void clf_graph_release(clf_graph *graph);

/* A named size. Shapes and attributes may then use it, and clf_plan_resize changes it. */
typedef struct clf_size {
    const char *name;
    int64_t value;
} clf_size;
#define CLF_SIZES(...) (const clf_size[]){__VA_ARGS__}, CLF_COUNT(clf_size, __VA_ARGS__)

CLF_API clf_status clf_graph_size(clf_graph *graph, const char *name, int64_t value,
                                  clf_error *error);
/* Declares a tensor that is bound later. Takes the shape, dtype, layout, storage and `constant` of
 * `params`. `name` may be NULL. */
CLF_API clf_status clf_graph_input(clf_graph *graph, const char *name,
                                   const clf_tensor_params *params, clf_value *value,
                                   clf_error *error);
/* Declares a number for expressions that can change between runs with no compile or upload. */
CLF_API clf_status clf_graph_scalar(clf_graph *graph, const char *name, clf_value *value,
                                    clf_error *error);
/* Checks an op and appends it. `results` receives one value; two for top_k; three for a norm's
 * gradient. A refused op leaves the graph as it was. */
CLF_API clf_status clf_graph_op(clf_graph *graph, const clf_op_params *params, clf_value *results,
                                clf_error *error);
/* Marks a value as one to be stored for the caller. */
CLF_API clf_status clf_graph_output(clf_graph *graph, clf_value value, clf_error *error);
/* Gives `input` the contents of `next` at the end of each run. */
CLF_API clf_status clf_graph_update(clf_graph *graph, clf_value input, clf_value next,
                                    clf_error *error);
/* Fills in the parameters that create a tensor for `value`. The caller sets `size`. */
CLF_API clf_status clf_graph_describe(const clf_graph *graph, clf_value value,
                                      clf_tensor_params *params, clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
