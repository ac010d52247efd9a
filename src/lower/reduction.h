/* Reductions over any axes, of any length. Long ones take several passes, each of which merges the
 * partial statistics of the one before. */
#pragma once

#include "lower/lower.h"

enum { MAX_SLOTS = 4 };

/* Each is held in one or more slots: floats, or longs for integers. templates/reduce.cl has the
 * same numbers. */
typedef enum statistic {
    STATISTIC_SUM, /* Of one input, or of the product of two. */
    STATISTIC_MAX,
    STATISTIC_MIN,
    STATISTIC_ARGMAX,
    STATISTIC_EXPONENTIALS, /* The maximum, and the sum of exp(x - maximum). */
    STATISTIC_MOMENTS,
} statistic;

/* The slots of STATISTIC_MOMENTS. The mean is MEAN + RESIDUE, since one float is too coarse where
 * the values lie far from zero. SPREAD is the sum of squared distances from it, and in a finished
 * statistic 1 / sqrt(variance + eps). */
enum { SLOT_MEAN, SLOT_RESIDUE, SLOT_SPREAD, SLOT_COUNT };

typedef struct reduction {
    statistic kind;
    view inputs[MAX_SLOTS]; /* All of one shape. */
    int input_count;
    bool of_partials; /* The inputs are the slots of unfinished statistics, not elements. */
    axis_set axes;
    int64_t divisor; /* Of the finished sum, unless it is 0. */
    double eps;
} reduction;

/* The result has the shape of `in`, with each of `axes` either dropped or of size 1. */
void clf_build_reduce(builder *build, reduce_kind kind, const view *in, axis_set axes,
                      const target *result);
/* The same for any statistic whose result is one number. */
void clf_build_reduction(builder *build, const reduction *job, const target *result);
/* Gives each slot as scratch that broadcasts against the inputs. */
void clf_build_statistics(builder *build, const reduction *job, view *slots);

/* The number of elements that lie along `axes`. */
int64_t clf_count_along(const shape *dims, axis_set axes);

/* The rest is for one pass, which is one launch. */

/* Where a pass puts each slot. Only the first may have fused maps. */
typedef struct slot_targets {
    target slots[MAX_SLOTS];
    int count;
} slot_targets;

int clf_slot_count(statistic kind);

/* In these two, the axes of the job's inputs are in memory order. */

/* The most elements that one pass should gather into one statistic. */
int64_t clf_reduce_pass_capacity(const builder *build, const reduction *job);
/* Gathers each run of lengths[i] indices along axis i into one. At most one axis has several runs
 * that are longer than 1, and the axes before it have a length of 1. */
void clf_reduce_pass(builder *build, const reduction *job, const int64_t *lengths,
                     const slot_targets *results, bool finishes);
