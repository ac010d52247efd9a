/* One group of launches taken out of its graph, with memory and data of its own. Data that had come
 * through the whole graph could be all zeros or NaN, on which a wrong kernel would pass. */
#pragma once

#include "reference/reference.h"
#include "runtime/executor.h"

/* The caller sets the first five fields, and zeros the rest. */
typedef struct rig {
    device_session *session; /* With a queue that is in order, and has profiling. */
    const clf_graph *graph;
    const schedule *layout; /* Any schedule of the graph: all of them place its values alike. */
    int group;
    clf_math math;

    arena pool;
    binding *bindings;   /* A store's tensor is bound to the first value that lies in it. */
    host_tensor *values; /* What the group reads. */
} rig;

/* The rig's group as one schedule has it. It must not move once it is loaded. */
typedef struct rig_kernel {
    schedule part;
    executor *executor;
    cl_event last;
} rig_kernel;

/* The rig must be closed after a failure too. */
clf_status clf_rig_open(rig *self, clf_error *error);
void clf_rig_close(rig *self);

/* Builds the programs. The caller releases the kernel's executor. */
clf_status clf_rig_load(rig *self, const schedule *whole, rig_kernel *kernel, clf_error *error);
/* Runs it once, and compares what it stores with the reference. A mismatch is a failure that also
 * sets `wrong`. */
clf_status clf_rig_check(rig *self, rig_kernel *kernel, bool *wrong, clf_error *error);
/* The time of one step, among `steps` that are queued back to back. */
clf_status clf_rig_time(rig *self, rig_kernel *kernel, int steps, double *time_us,
                        clf_error *error);
