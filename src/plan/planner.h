/* A graph in, a schedule out. Planning makes no OpenCL call. */
#pragma once

#include "ops/graph.h"
#include "stage/schedule.h"

/* How the tensor for an input or output lies. */
typedef struct boundary {
    placement placement;
    clf_value same_as; /* For an output: the input whose very elements it overwrites, or 0. */
    bool on_host;      /* Only regions/ takes such a one. */
} boundary;

/* `boundaries` is indexed by clf_value. Refuses a `same_as` input that anything but a map of its
 * own shape reads. Free the result with clf_arena_free(&out->pool); on failure there is none to
 * free. */
clf_status clf_plan_schedule(const clf_graph *graph, const boundary *boundaries,
                             const plan_options *options, schedule *out, clf_error *error);
/* The device memory that an executor of these steps holds. Packs are not its own. */
uint64_t clf_schedule_bytes(const schedule *steps);
/* Its part that must last from step to step. */
uint64_t clf_schedule_lasting_bytes(const schedule *steps);
