/* ggml's graph, which differs between hosts. */
#pragma once

#include "host.h"

#include <ggml-impl.h>

/* The same number comes again only with the same graph. It is 0 if the host makes no such promise.
 */
static inline uint64_t uid_of(const struct ggml_cgraph *graph)
{
#ifdef HOST_HAS_GRAPH_UID
    return graph->uid;
#else
    (void)graph;
    return 0;
#endif
}
