/* Wall time a step, with steps queued back to back. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <clfuse/clfuse.h>

typedef struct timed_work {
    clf_status (*step)(void *user, clf_error *error);
    void *user;
    clf_context *context; /* Waited for after each batch, unless NULL. */
    int64_t batch_steps;  /* 0 to choose. */
    double seconds;       /* To spend in all, where steps are short enough. 0 for the default. */
    int64_t queued_steps; /* The most to enqueue before waiting. 0 for steps of one launch. */
} timed_work;

typedef struct timing {
    double median_us, min_us;
    double noise; /* The spread of the batches, as a share of the median. */
} timing;

int64_t queued_steps_of(clf_model *model);
clf_status measure(const timed_work *work, timing *result, clf_error *error);
clf_status measure_model(clf_context *context, clf_model *model, int64_t batch_steps,
                         timing *result, clf_error *error);
/* A kernel that does nothing, launched straight through OpenCL. */
clf_status measure_empty_launch(clf_context *context, timing *result, clf_error *error);
/* Both, with their batches in turns, so that a change in the host's pace meets them alike. */
clf_status measure_beside_empty_launch(clf_context *context, clf_model *model, int64_t batch_steps,
                                       timing *result, timing *empty, clf_error *error);
/* Sorts the numbers. */
double median(double *numbers, int count);

#endif
