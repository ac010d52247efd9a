/* One launch of a reduction, and how its work is shared out. */
#pragma once

#include "lower/reduction.h"

/* Where a pass puts each slot. Only the first may have fused maps. */
typedef struct slot_targets {
    target slots[MAX_SLOTS];
    int count;
} slot_targets;

int clf_slot_count(statistic kind);

/* In these two, the axes of the job's inputs are in memory order. */

/* The most elements that one pass should gather into one statistic. */
int64_t clf_reduce_pass_capacity(const builder *build, const reduction *job);
/* Gathers each run of lengths[i] indices along axis i into one. At most one axis has several runs
 * that are longer than 1, and the axes before it have a length of 1. */
void clf_reduce_pass(builder *build, const reduction *job, const int64_t *lengths,
                     const slot_targets *results, bool finishes);
