/* What all sizes of one plan have in common: scratch buffers, each of which grows to the most that
 * any size has needed; and kernels, since PoCL takes longer to release one the more there are. */
#pragma once

#include "base/integer.h"
#include "device/memory.h"
#include "device/queue.h"
#include "tensor/placement.h"

/* The bytes of a buffer that have not been handed out yet. A zeroed one has none. */
typedef struct heap_area {
    const device_memory *heap;
    int64_t next, end;
} heap_area;

/* Gives the offset of that many bytes, or -1 if it has no room. */
static inline int64_t area_take(heap_area *area, int64_t bytes)
{
    const int64_t offset = area->next;
    if (!area->heap || offset + bytes > area->end)
        return -1;
    area->next += round_up(bytes, HEAP_ALIGNMENT);
    return offset;
}

typedef struct plan_commons {
    arena pool;
    struct lent_buffer {
        device_memory *memory; /* It stays where it is as the list grows. */
    } * buffers;
    int count;
    heap_area area, unused; /* Where they lie, if it has room; and what the latest size leaves. */
    unsigned replacements;  /* An executor from before the latest must not run again. */
    device_kernel *kernels; /* By launch, while no executor has them. */
    int kernel_count;
} plan_commons;

/* Lends buffer number `index`, which is at most `count`, with at least this size. */
clf_status clf_commons_lend(device_session *session, plan_commons *self, int index, tile_size size,
                            device_memory **buffer, clf_error *error);
/* Takes over the kernel of a launch, and leaves `kernel` empty. */
void clf_commons_keep(plan_commons *self, int index, device_kernel *kernel);
/* Gives that kernel back if it is of this program, or else creates one. `self` may be NULL. */
clf_status clf_commons_kernel(plan_commons *self, int index, device_program *program,
                              device_kernel *kernel, clf_error *error);
void clf_commons_free_buffers(device_session *session, plan_commons *self);
/* Frees all that it holds. */
void clf_commons_clear(device_session *session, plan_commons *self);
