/* The ways to compute attention. */
#ifndef CLF_LOWER_ATTENTION_H
#define CLF_LOWER_ATTENTION_H

#include "lower/lower.h"

/* The views all have the result's leading axes. There is at least one key. */
typedef struct attention {
    view q, k, v;
    view mask; /* [..., queries, keys] */
    bool masked;
    attention_settings settings;
    target result;
    int query_axis; /* The last axis but one. */
    int64_t queries, keys, depth, value_depth;
} attention;

/* One launch with an online softmax. Returns false, having added nothing, if the keys lie in too
 * many tiles, or are too many for the driver's loops. */
bool clf_try_flash_attention(builder *build, const attention *job);

/* The same on Hopper's tensor cores, for f16 and bf16. */
bool clf_try_wgmma_attention(builder *build, const attention *job);

#endif
