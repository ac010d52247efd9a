/* Notices the sizes that keep changing among calls that are otherwise alike. */
#pragma once

#include "base/hash.h"
#include "ops/graph.h"

enum { WATCHED_FAMILIES = 64, WATCHED_TENSORS = 8, MOST_FIXED_SIZES = 5 };

typedef struct size_history {
    int count; /* One more than the array holds, once it has overflowed. */
    uint32_t seen[MOST_FIXED_SIZES];
} size_history;

typedef struct call_family {
    hash128 key;
    size_history axes[WATCHED_TENSORS][CLF_MAX_RANK];
} call_family;

/* A zeroed one is ready. For one thread at a time. */
typedef struct size_watch {
    call_family families[WATCHED_FAMILIES];
    int oldest;
} size_watch;

/* Notes the shapes of one call, and marks the axes that have had more than MOST_FIXED_SIZES. */
void clf_watch_sizes(size_watch *watch, hash128 family, shape *const *shapes, int count);
