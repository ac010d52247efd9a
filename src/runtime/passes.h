/* A plan that runs as passes over regions. Each pass is a plan of its own, and so is each copy. */
#pragma once

#include "device/stream.h"
#include "regions/regions.h"
#include "runtime/plan.h"

enum { BOX_SIZES = 3 * 3 }; /* The first, a middle and the last, in each direction. */

typedef struct ready_port {
    clf_plan *plans[BOX_SIZES]; /* One copy, or a gathering for each size of box. */
    double gathered;            /* Elements so far. */
} ready_port;

/* What lies on the host goes through these in turn, so that it can travel while the device works.
 */
typedef struct staging_ring {
    struct staging {
        clf_tensor *buffer;
        cl_event used;
    } items[STAGING_BUFFERS];
    int next;
} staging_ring;

typedef struct ready_pass {
    const region_pass *planned;
    clf_plan *plan;
    ready_port *ports;
    bool has_tensors; /* Those of its own. */
} ready_pass;

struct plan_passes {
    clf_plan *owner;
    region_plan planned;
    ready_pass *passes;
    clf_tensor **held; /* By value. */
    device_memory heap;
    clf_tensor *slots[MOST_SLOTS];
    device_memory *blocks; /* On the host. */
    staging_ring rings[2]; /* From the device, and to it. */
    device_stream stream;
};

/* Takes over `planned`, on failure too. */
clf_status clf_passes_open(clf_plan *owner, region_plan *planned, struct plan_passes **out,
                           clf_error *error);
/* Accepts NULL. */
void clf_passes_close(struct plan_passes *self);
clf_status clf_passes_compile(struct plan_passes *self, clf_error *error);
clf_status clf_passes_run(struct plan_passes *self, const clf_sync *sync, clf_error *error);

enum { ALL_PASSES = -1 };

/* These two make what is missing: the heap, if it has one; and with it, what a pass starts to hold.
 */
clf_status clf_holdings_make_heap(struct plan_passes *self, clf_error *error);
clf_status clf_holdings_begin(struct plan_passes *self, int pass, clf_error *error);
/* Frees the device's values that no later pass reads. */
void clf_holdings_end(struct plan_passes *self, int pass);
void clf_holdings_close(struct plan_passes *self);
/* One with no room, if there is no heap. */
heap_area clf_heap_area(const struct plan_passes *self, int64_t offset, int64_t bytes);
/* A buffer in the area if that has room, or else any tensor with memory of its own. */
clf_status clf_passes_new_tensor(struct plan_passes *self, clf_tensor_params params,
                                 heap_area *area, clf_tensor **out, clf_error *error);
clf_status clf_passes_next_staging(struct plan_passes *self, bool reads, struct staging **out,
                                   clf_error *error);
/* Where a value lies whole during a run: on the device, or but for its slots, on the host. */
clf_tensor *clf_passes_tensor(const struct plan_passes *self, clf_value value);
char *clf_passes_host_array(const struct plan_passes *self, clf_value value);

/* A plan that is never cut, with the owner's settings and the pass's scratch. It takes over
 * `graph`. */
clf_status clf_passes_open_plan(const struct plan_passes *self, const ready_pass *pass,
                                clf_graph *graph, clf_plan **out, clf_error *error);
/* One step of such a plan, after all that the queue has. */
clf_status clf_passes_step(clf_plan *plan, clf_error *error);

/* Moves what a region reads or gives through a port that is not direct. */
clf_status clf_port_move(struct plan_passes *self, const ready_pass *pass, int index,
                         int64_t region, clf_error *error);
/* Gives back its device memory. */
void clf_port_clear(ready_port *port);
