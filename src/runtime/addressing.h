/* Which of a schedule's buffers its launches can take by address; see device/address.h. */
#pragma once

#include "device/address.h"
#include "runtime/tensor.h"
#include "stage/schedule.h"

typedef struct located_store {
    bool asked;
    uint64_t serial;  /* Of the tensor that was bound, or 0 for a store of the schedule's own. */
    uint64_t address; /* 0 until it is known. */
} located_store;

/* A zeroed one knows no address. */
typedef struct addressing {
    address_query query;
    located_store *stores;
    int store_count;
} addressing;

/* Asks for the addresses of the schedule's `objects` and of the `tensors` that its stores have now.
 */
clf_status clf_addressing_start(addressing *self, device_session *session, const schedule *steps,
                                device_memory *objects, clf_tensor *const *tensors, arena *pool,
                                clf_error *error);
/* True once: when the addresses have come. */
bool clf_addressing_poll(addressing *self, device_session *session);
/* The address of a store, or 0. `tensor` is what is bound to it, or NULL. */
uint64_t clf_addressing_find(const addressing *self, int index, const clf_tensor *tensor);
