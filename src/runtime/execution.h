/* The inside of an executor. Private to the files that implement runtime/executor.h. */
#pragma once

#include "runtime/executor.h"

#include "device/address.h"
#include "device/queue.h"

/* A change to a binding is stamped with the number of its step, and so is the setting of a kernel's
 * arguments. Thus a step that fails midway leaves nothing to undo. */
typedef struct store_state {
    uint64_t identity; /* The tensor's serial, or the scalar's bits. */
    unsigned copies;
    uint64_t changed_in;
    uint64_t address, readdressed_in; /* 0 while it is passed as a buffer. */
    /* Where the buffer with this identity lies, once the query is answered. */
    uint64_t located_identity, located_at;
    bool asked;
    bool stale; /* The launches on constants that write it are due. */
} store_state;

typedef struct ready_launch {
    device_kernel kernel;
    cl_mem memory[MOST_LIBRARY_OPERANDS]; /* For a library, whose offsets are in `packed`. */
    int64_t packed[MOST_PACKED];
    uint64_t set_in; /* 0 until the arguments are first set. */
    bool due;        /* If it is not of PHASE_STEP: until a step ends. */
} ready_launch;

struct executor {
    device_session *session;
    const schedule *steps;
    arena pool;
    device_memory **objects; /* Each is the same one of `own_objects`, or is borrowed. */
    device_memory *own_objects;
    uint64_t own_bytes;
    plan_commons *shared;
    unsigned replacements; /* Of that, when it borrowed. */
    device_program **programs;
    ready_launch *launches;
    struct ready_chain *chains;     /* NULL if there are none, or they are not to be used. */
    bool runs_apart, can_run_apart; /* In this step; and whether chained launches have kernels. */
    uint64_t rebound_since,
        rebound_in;       /* The latest run of steps that each rebound a chained launch. */
    store_state *stores;  /* Indexed as the schedule's. */
    clf_tensor **tensors; /* The same: this step's bound tensor or pack, or else NULL. */
    int *bound;           /* The stores that have a value. */
    int bound_count;
    int *address_launches; /* Those of PHASE_BINDINGS. */
    int address_launch_count;
    address_query query;
    uint64_t step;
    bool arguments_lost; /* Another executor has had the kernels. */
    bool arguments_stale, any_due, located;
    cl_event *last;
    const launch *refused;
};

static inline bool is_chained(const executor *self, const launch *one)
{
    return self->chains && one->chain;
}

static inline bool uses_addresses(const executor *self)
{
    return !self->steps->no_addresses && atomic_load(&self->session->passes_addresses);
}

static inline uint32_t scalar_bits(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* What an argument stands for in this step. The address is 0 if it goes as a buffer. */
static inline const device_memory *tile_of(const executor *self, const launch_argument *tile)
{
    const clf_tensor *tensor = self->tensors[tile->store];
    return tensor ? &tensor->tiles[tile->number]
                  : self->objects[self->steps->stores[tile->store].objects[tile->number]];
}

static inline uint64_t address_of(const executor *self, const launch_argument *given)
{
    return given->by_address ? self->stores[given->store].address : 0;
}

/* The bytes before a store of the schedule's own, in a buffer that it shares. */
static inline uint64_t start_of(const executor *self, const launch_argument *given)
{
    const int *objects = self->steps->stores[given->store].objects;
    return objects ? self->objects[*objects]->start : 0;
}

static inline int64_t first_element_of(const executor *self, const launch_argument *offset)
{
    return offset->number +
           (self->tensors[offset->store] ? self->tensors[offset->store]->offset : 0);
}

/* Gives the chained launches kernels of their own, unless they have them. */
clf_status clf_executor_prepare_apart(executor *self, clf_error *error);

/* If the driver refuses a chain, this succeeds with none, and the session makes no more. */
clf_status clf_chains_create(executor *self, clf_error *error);
void clf_chains_release(executor *self);
/* Its arguments are being set again; `is_rebound` if they have new values from the caller. */
void clf_chains_note_change(executor *self, const launch *changed, bool is_rebound);
/* Whether a step's tables would cost more than its chains save. */
bool clf_chains_keep_changing(const executor *self);
clf_status clf_chains_refresh(executor *self, const binding *bindings, clf_error *error);
clf_status clf_chains_enqueue(executor *self, int index, const clf_sync *sync, clf_error *error);

/* Where the driver's builds overlap, fills in what it can of the `programs` on a few
 * threads. One that fails stays NULL, for the caller to build again and report. */
void clf_prebuild(executor *self);
