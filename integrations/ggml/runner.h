/* Runs ggml's graphs on one context. A graph that the host says is unchanged is not translated
 * again. */
#pragma once

#include "memory.h"
#include "plans.h"
#include "translate.h"

enum { MOST_GRAPHS = 128 };

typedef struct kept_graph {
    uint64_t uid;
    segment_list segments;
} kept_graph;

typedef struct runner {
    clf_context *context;
    size_t max_alloc;
    plan_cache plans;
    kept_graph graphs[MOST_GRAPHS];
    uint64_t graph_count, segment_count; /* Ever made. */
} runner;

/* The context of each tensor's buffer is its `memory`. Returns without waiting for the device. */
clf_status runner_run(runner *self, const struct ggml_cgraph *graph, clf_error *error);
/* Lets go of all memory. */
void runner_clear(runner *self);
