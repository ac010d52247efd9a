/* The scratch buffers that all sizes of one plan share. Each grows to the most that any has needed.
 */
#pragma once

#include "device/memory.h"
#include "tensor/placement.h"

typedef struct shared_scratch {
    arena pool;
    device_memory **buffers;
    int count;
    unsigned replacements; /* An executor from before the latest must not run again. */
} shared_scratch;

/* Lends buffer number `index`, which is at most `count`, with at least this size. */
clf_status clf_scratch_lend(device_session *session, shared_scratch *self, int index,
                            tile_size size, device_memory **buffer, clf_error *error);
/* Frees all of them. */
void clf_scratch_clear(device_session *session, shared_scratch *self);
