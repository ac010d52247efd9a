/* The inside of a clf_tensor: a placement, and the memory objects that hold it. */
#pragma once

#include "base/hash.h"
#include "device/memory.h"
#include "tensor/placement.h"

#include <clfuse/tensor.h>

#include <stdatomic.h>

struct clf_tensor {
    clf_context *context;
    atomic_size_t references;
    uint64_t serial; /* From 1, and never given twice in a context, as an address may be. */
    atomic_uint_least64_t writes; /* Rises whenever the library may have changed the contents. */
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
void clf_tensor_close(device_session *session, clf_tensor *tensor);

clf_status clf_tile_allocate(device_session *session, const tile_size *size, device_memory *memory,
                             clf_error *error);
