/* Along which axes each op can be cut, and what a part of its result then reads. */
#pragma once

#include "ops/graph.h"

/* Index j of the result reads the input from (scale * j + first) / divisor to (scale * j + last) /
 * divisor, rounded down. Shortening both axes in that ratio gives the same op on a region. */
typedef struct axis_link {
    int input; /* -1 where the result follows no input along that axis. */
    int input_axis, result_axis;
    int64_t scale, first, last, divisor;
} axis_link;

typedef struct link_list {
    axis_link *items;
    int count;
} link_list;

/* `pool` has an escape. */
link_list clf_node_links(const clf_graph *graph, const graph_node *node, arena *pool);
/* Brings the node's settings in line with the shortened shapes of its values. */
void clf_node_shorten(const clf_graph *graph, graph_node *node);
