/* Writing a graph as an op-spec. */
#pragma once

#include "ops/graph.h"

/* What a spec says of a value, beyond what its graph does. */
typedef struct written_value {
    const char *file; /* Of an input. */
    float scalar;     /* Of a scalar, which becomes a tensor of rank 0. */
    bool is_output;
    const char *expected; /* The file of an output, or NULL. */
    clf_layout layout;
    clf_storage storage;
} written_value;

typedef struct spec_draft {
    const clf_graph *graph;
    clf_math math;
    const char *recording;       /* A JSON object. */
    const written_value *values; /* Indexed by clf_value. */
} spec_draft;

/* Replaces the names that a spec could not have, and puts users' templates in the text.
 * `out` has a pool, which also takes the scratch. */
void clf_spec_write(const spec_draft *draft, text *out);
