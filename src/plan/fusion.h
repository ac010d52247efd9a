/* Gathers a graph's nodes into groups that run as one, and puts the groups in order. */
#pragma once

#include "ops/graph.h"
#include "stage/options.h"

/* An op, then maps of the same shape, each of which reads a result of those before it. */
typedef struct fused_group {
    int *nodes;
    int node_count;
    bool has_readers; /* Among the other groups. */
} fused_group;

typedef struct value_use {
    int reader_count; /* Live nodes that read it, and updates that take it. */
    int last_reader;  /* A node, or -1. */
    bool escapes;     /* It is needed outside the group that computes it. */
    bool constant;    /* It depends on constants alone. */
} value_use;

typedef struct fusion {
    fused_group *groups; /* In the order to run them. Nodes that no output needs are in none. */
    int group_count;
    int *group_of; /* By node: the first node of its group, or -1. */
    value_use *uses;
} fusion;

result_order clf_result_order(op_id op);
/* How many maps, from `first` on, the conv after them could do as it loads; or 0. */
int clf_count_prologue_maps(const clf_graph *graph, const value_use *uses,
                            const device_limits *limits, const graph_node *first);
/* What the conv would read in place of its x, if that is an upsample that it may fold; or NULL. */
const shape *clf_foldable_operand(const clf_graph *graph, const graph_node *conv,
                                  const plan_options *options);
/* `pool` has an escape. */
void clf_fuse(const clf_graph *graph, const plan_options *options, arena *pool, fusion *out);
