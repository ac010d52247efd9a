/* A spec's control flow, as a list of steps. The spec's one graph holds the ops of every branch and
 * loop body; the steps say which runs of them are carried out. */
#pragma once

#include "ops/graph.h"

typedef enum flow_kind {
    FLOW_REQUIRE,     /* Fails unless `formula` holds. */
    FLOW_RUN,         /* The nodes from `first_node` to before `end_node`. */
    FLOW_COUNT,       /* Sets the named size `size` to the integer in `from`. */
    FLOW_JOIN,        /* `to` takes the tensor of `from`, which nothing else reads. */
    FLOW_PUSH,        /* Adds `from` to the stack of `to`. */
    FLOW_STACK,       /* `to` takes its stack, which is then empty. */
    FLOW_JUMP,        /* To the step `target`. */
    FLOW_JUMP_UNLESS, /* The same, if `from` is zero. */
} flow_kind;

typedef struct flow_step {
    flow_kind kind;
    clf_value from, to;
    int first_node, end_node, size, target;
    const char *formula;
    int counts[CLF_MAX_RANK]; /* For each axis of `to`: 1 plus the size that it sets, or 0. */
} flow_step;

typedef struct flow {
    flow_step *steps;
    int step_count;
    int first_count; /* The graph's named sizes from this one on are set by the run. */
    bool has_parts;  /* Without, the steps are only requirements, and the graph is one plan. */
} flow;

/* Checks one FLOW_REQUIRE for the sizes of `graph`. */
clf_status clf_flow_require(const flow_step *step, const clf_graph *graph, clf_error *error);
/* Checks those that come before any other step, and so are on the caller's sizes alone. */
clf_status clf_flow_require_first(const flow *steps, const clf_graph *graph, clf_error *error);
