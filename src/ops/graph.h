/* The inside of a clf_graph. Each node has been checked, and comes after those that it reads. */
#pragma once

#include "ops/list.h"
#include "ops/settings.h"

#include <clfuse/graph.h>

#include <stdatomic.h>

enum { MAX_NAMED_SIZES = 1024 };

typedef enum value_kind { VALUE_INPUT, VALUE_CONSTANT, VALUE_SCALAR, VALUE_RESULT } value_kind;

typedef struct graph_value {
    const char *name; /* Never NULL. */
    value_kind kind;
    shape shape;
    const char *sizes; /* The shape of an input in named sizes, or NULL. */
    clf_dtype dtype;   /* Never CLF_DTYPE_AUTO. */
    clf_layout layout; /* CLF_NCHW or CLF_NHWC. */
    clf_storage storage;
    int producer; /* The node that computes a result, or else -1. */
    bool is_output;
    clf_value update; /* What an input takes at the end of a step, or 0. */
} graph_value;

typedef struct graph_node {
    op_id op;
    const clf_value *inputs; /* Only maps and templates read scalars. */
    int input_count;
    clf_value results[CLF_MAX_RESULTS];
    int result_count;
    op_settings settings;
    const clf_attr *attrs; /* As the caller gave them, but with named sizes worked out. */
    int attr_count;
    const clf_attr *sized_attrs; /* The same before that, or NULL if none has any. */
    clf_dtype named_dtype;
} graph_node;

struct clf_graph {
    atomic_size_t references; /* Its owner's, and one for each copy. */
    clf_graph *source;        /* The graph that it is a copy of, or NULL. */
    arena pool;
    graph_value *values; /* Indexed by clf_value; entry 0 is unused. */
    int value_count;     /* Entry 0 included. */
    graph_node *nodes;
    int node_count;
    clf_size *sizes;
    int size_count;
    bool
        follows_inputs; /* It is a part of a graph with sizes, which reach it through its inputs. */
};

static inline bool is_resizable(const clf_graph *graph)
{
    return graph->size_count || graph->follows_inputs;
}

static inline const shape *input_shape(const clf_graph *graph, const graph_node *node, int index)
{
    return &graph->values[node->inputs[index]].shape;
}

/* Of the first result. */
static inline const shape *result_shape(const clf_graph *graph, const graph_node *node)
{
    return &graph->values[node->results[0]].shape;
}

/* Refuses a NULL graph, and a value that it does not have. `role` names the argument. */
clf_status clf_graph_check_value(const clf_graph *graph, clf_value value, const char *role,
                                 clf_error *error);
/* Appends copies of all `count` values, or of none. It refuses a bad shape or enum, and replaces a
 * NULL name and each "auto" but storage's. */
clf_status clf_graph_add_values(clf_graph *graph, const graph_value *values, int count,
                                clf_value *added, clf_error *error);

clf_status clf_check_update(const graph_value *old, const graph_value *fresh, clf_error *error);

const char *clf_op_name(op_id op);
/* The same values and nodes under the same numbers. What they point to never changes, so the copy
 * shares that, and keeps it alive. */
clf_status clf_graph_copy(const clf_graph *graph, clf_graph **copy, clf_error *error);

typedef struct graph_part {
    clf_graph *graph;
    const clf_value *outer; /* By its values: what each is in the whole. */
} graph_part;

/* The nodes from `first` to before `end`, with only the sizes that they use. Its outputs are the
 * results whose `last_reader`, by value, is a later node. `inner` is scratch: a zero for each
 * value.
 */
clf_status clf_graph_part(const clf_graph *whole, int first, int end, const int *last_reader,
                          clf_value *inner, graph_part *out, clf_error *error);

/* Whether the name is a whole word of the text. */
bool clf_formula_mentions(const char *formula, const char *name);
/* The place of a named size, or -1. */
int clf_graph_find_size(const clf_graph *graph, const char *name);
/* Works out a list of formulas in named sizes, with commas between, into the attribute's numbers.
 */
clf_status clf_graph_work_out(const clf_graph *graph, const char *formulas, clf_attr *out,
                              clf_error *error);
clf_status clf_graph_sized_shape(const clf_graph *graph, const char *formulas, shape *dims,
                                 clf_error *error);
/* Sets the entries of `all`, one for each of the graph's sizes, that `changed` names. */
clf_status clf_graph_change_sizes(const clf_graph *graph, const clf_size *changed, size_t count,
                                  int64_t *all, clf_error *error);
/* Marks the axes that are seen to change with the named sizes. */
void clf_graph_find_changing(clf_graph *graph);
/* A copy with these values for its sizes, in which every op that they reach is checked again. Any
 * axis that differs is marked as changing. `inputs` is NULL, or gives them their shapes, by value.
 */
clf_status clf_graph_resized(const clf_graph *graph, const int64_t *all, const shape *inputs,
                             clf_graph **copy, clf_error *error);
/* Multiplications and additions, counted apart, that the op's definition calls for. */
double clf_node_flops(const clf_graph *graph, const graph_node *node);
