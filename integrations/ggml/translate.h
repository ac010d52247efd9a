/* From ggml's nodes to segments. */
#pragma once

#include "segment.h"

typedef LIST(segment) segment_list;

/* Whether the node has a translation that the library accepts. */
bool can_translate(const ggml_tensor *node, size_t max_alloc);
/* The caller frees the segments, also on failure. */
clf_status translate_graph(const struct ggml_cgraph *graph, size_t max_alloc,
                           segment_list *segments, clf_error *error);
