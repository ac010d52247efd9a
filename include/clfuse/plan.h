/* A graph compiled for one context: compile once, run many times. */
#ifndef CLFUSE_PLAN_H
#define CLFUSE_PLAN_H

#include <clfuse/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct clf_plan_params {
    size_t size;
    clf_math math;       /* Default: the context's. */
    clf_storage storage; /* Of the results that are stored but are not outputs. */
    bool no_fuse;        /* Runs each map apart. */
    /* Bounds its device memory, bound tensors included. What does not fit runs region by region. */
    uint64_t max_memory;
    /* On a GPU, while its programs are not cached: runs slower, general ones until a thread has
     * built them. Release the plan before the process ends. */
    bool quick_start;
} clf_plan_params;
#define CLF_PLAN(...) CLF_PARAMS(clf_plan_params, __VA_ARGS__)

/* Takes a copy of the graph. `params` may be NULL. */
CLF_API clf_status clf_plan_create(clf_context *context, const clf_graph *graph,
                                   const clf_plan_params *params, clf_plan **plan,
                                   clf_error *error);
CLF_API void clf_plan_release(clf_plan *plan);

/* Attaches a tensor of the right shape and type to an input or output, and retains it. Rebinding
 * compiles nothing unless the strides, storage or 16-byte alignment differ. An output may be
 * exactly an input that only maps read, element for element; any other overlap is an error. */
CLF_API clf_status clf_plan_bind(clf_plan *plan, clf_value value, clf_tensor *tensor,
                                 clf_error *error);
/* Releases what is bound to an input or output, if anything is. */
CLF_API clf_status clf_plan_unbind(clf_plan *plan, clf_value value, clf_error *error);
/* The tensor bound to an input or output, made on demand. The plan owns the reference. */
CLF_API clf_status clf_plan_tensor(clf_plan *plan, clf_value value, clf_tensor **tensor,
                                   clf_error *error);
CLF_API clf_status clf_plan_set_scalar(clf_plan *plan, clf_value value, float number,
                                       clf_error *error);
/* Changes some of the graph's named sizes. Inputs and outputs whose shapes change are unbound, and
 * the others keep their tensors. Sizes that break an op's rules leave the plan as it was. */
CLF_API clf_status clf_plan_resize(clf_plan *plan, const clf_size *sizes, size_t count,
                                   clf_error *error);
/* Plans, builds the programs and allocates scratch memory. The first run does this if need be. */
CLF_API clf_status clf_plan_compile(clf_plan *plan, clf_error *error);
/* Enqueues one step, and returns without waiting for it, unless it must run region by region to
 * fit. */
CLF_API clf_status clf_plan_run(clf_plan *plan, const clf_sync *sync, clf_error *error);

/* From any thread, or from the context's `progress`: ends the run in progress at its next region,
 * with CLF_CANCELLED. The outputs then hold anything. */
CLF_API void clf_plan_cancel(clf_plan *plan);

/* The caller sets `size`. */
typedef struct clf_region_info {
    size_t size;
    uint64_t passes, regions;          /* In a run. Both are 0 if it runs whole. */
    uint64_t device_bytes, host_bytes; /* The most that it has in either place at once. */
    uint64_t rolling_passes;           /* Those whose regions keep rows for the next. */
} clf_region_info;

/* Plans the graph if need be. */
CLF_API clf_status clf_plan_describe_regions(clf_plan *plan, clf_region_info *info,
                                             clf_error *error);

/* One kernel launch. The caller sets `size`. Its strings last until the plan is compiled again. */
typedef struct clf_launch_info {
    size_t size;
    const char *kernel; /* Such as "conv wgmma 128x256". */
    const char *result; /* The name of the value that it works toward. */
    const char *source;
    size_t program; /* Launches with equal numbers share their source. */
    bool once;      /* Preparation, such as packing weights, that is not part of each step. */
    double flops, bytes;
    size_t chain; /* Unless 0, a run makes one launch of all that have this number. */
} clf_launch_info;

/* These two plan the graph if need be, but build no program. A pass counts as one of its regions.
 */
CLF_API clf_status clf_plan_launch_count(clf_plan *plan, size_t *count, clf_error *error);
CLF_API clf_status clf_plan_launch(clf_plan *plan, size_t index, clf_launch_info *info,
                                   clf_error *error);

typedef struct clf_launch_time {
    double start_us, duration_us;
} clf_launch_time;

/* Runs one step, waits, and gives the device's times for each of the `count` launches; zeros for
 * those that run once. Chained launches run apart here. The queue must have profiling enabled. */
CLF_API clf_status clf_plan_profile(clf_plan *plan, clf_launch_time *times, size_t count,
                                    clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
