/* The inside of a clf_tensor: a placement, and the memory objects that hold it. */
#pragma once

#include "base/hash.h"
#include "device/memory.h"
#include "tensor/placement.h"

#include <clfuse/tensor.h>

/* Of a list that can be left with no search. `back` points to whatever points to the link. */
typedef struct list_link {
    struct list_link *next, **back;
    void *item;
} list_link;

static inline void list_enter(list_link **list, list_link *link, void *item)
{
    *link = (list_link){*list, list, item};
    if (*list)
        (*list)->back = &link->next;
    *list = link;
}

static inline void list_leave(const list_link *link)
{
    *link->back = link->next;
    if (link->next)
        link->next->back = link->back;
}

struct clf_tensor {
    clf_context *context;
    atomic_size_t references;
    uint64_t serial;              /* From clf_context_serial. */
    atomic_uint_least64_t writes; /* Rises whenever the library may have changed the contents. */
    atomic_bool watched;          /* See runtime/writes.h, as for the next. */
    list_link watch;
    list_link *packs; /* See runtime/packs.h, as for the next. */
    atomic_uint refused_in;
    bool constant;
    placement placement;
    hash128 hash;   /* Of the two above: all that a plan depends on. */
    int64_t offset; /* In elements, into a wrapped buffer. */
    bool overlaps_itself;
    device_memory *tiles; /* Points to `only_tile` where one is enough. */
    int64_t tile_count;
    device_memory only_tile;
};

/* Checks `params`, and fills in the zeroed `tensor` from `constant` on. Wrapping allocates nothing.
 * On failure there is nothing to close. */
clf_status clf_tensor_open(device_session *session, const clf_tensor_params *params,
                           clf_tensor *tensor, clf_error *error);
/* Gives a zeroed tensor, whose placement is set, its own memory. Close it after a failure too. */
clf_status clf_tensor_allocate(device_session *session, clf_tensor *tensor, clf_error *error);
void clf_tensor_close(device_session *session, clf_tensor *tensor);

clf_status clf_tile_allocate(device_session *session, const tile_size *size, device_memory *memory,
                             clf_error *error);

/* What stands for a graph's input, output or scalar. Arrays of these are indexed by clf_value. */
typedef struct binding {
    clf_tensor *tensor;
    float scalar;
    bool has_scalar;
} binding;
