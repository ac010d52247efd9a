/* A plan that runs as passes over regions. Each pass is a plan of its own, and so is each copy. */
#pragma once

#include "device/stream.h"
#include "regions/regions.h"
#include "runtime/plan.h"

enum { BOX_SIZES = 3 * 3 }; /* The first, a middle and the last, in each direction. */

typedef struct ready_port {
    clf_plan *plans[BOX_SIZES]; /* One copy, or a gathering for each size of box. */
    /* Where the whole lies on the host, a box goes through this, so that it can travel while the
     * device works. */
    clf_tensor *staging;
    cl_event staging_used;
    double gathered; /* Elements so far. */
} ready_port;

typedef struct ready_pass {
    const region_pass *planned;
    clf_plan *plan;
    ready_port *ports;
} ready_pass;

struct plan_passes {
    clf_plan *owner;
    region_plan planned;
    ready_pass *passes;
    clf_tensor **held; /* By value. */
    struct host_block {
        device_memory memory;
        bool is_lent;
        struct host_block *next;
    } * blocks; /* They last from run to run. */
    device_stream stream;
};

/* Takes over `planned`, on failure too. */
clf_status clf_passes_open(clf_plan *owner, region_plan *planned, struct plan_passes **out,
                           clf_error *error);
/* Accepts NULL. */
void clf_passes_close(struct plan_passes *self);
clf_status clf_passes_compile(struct plan_passes *self, clf_error *error);
clf_status clf_passes_run(struct plan_passes *self, const clf_sync *sync, clf_error *error);

/* The tensor that holds all of a value during a run. */
clf_tensor *clf_passes_tensor(const struct plan_passes *self, clf_value value);
/* A plan that is never cut, with the owner's settings. It takes over `graph`. */
clf_status clf_passes_open_plan(const struct plan_passes *self, clf_graph *graph, clf_plan **out,
                                clf_error *error);
/* One step of such a plan, after all that the queue has. */
clf_status clf_passes_step(clf_plan *plan, clf_error *error);

/* Moves what a region reads or gives through a port that is not direct. */
clf_status clf_port_move(struct plan_passes *self, const ready_pass *pass, int index,
                         int64_t region, clf_error *error);
/* Gives back its device memory. */
void clf_port_clear(ready_port *port);
