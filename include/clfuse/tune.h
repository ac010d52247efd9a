/* Choosing kernels by measurement. */
#ifndef CLFUSE_TUNE_H
#define CLFUSE_TUNE_H

#include <clfuse/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum clf_verdict {
    CLF_VERDICT_RIGHT = 0,
    CLF_VERDICT_WRONG = 1,  /* Its result differs from the reference. */
    CLF_VERDICT_FAILED = 2, /* It cannot be built or run. */
} clf_verdict;

/* One way to do an op, as it was measured. Strings are never NULL. */
typedef struct clf_candidate {
    size_t size;
    size_t choice;           /* Counts the ops that are tuned, from 0. */
    size_t uses;             /* The ops of the graph that share this choice; 0 for "storage". */
    const char *op, *result; /* Of the first of them; or "storage" and "", for the whole plan's. */
    const char *name;        /* Such as "portable 64x64x16", or "clblast". */
    clf_verdict verdict;
    const char *reason; /* Why it is not right. */
    double time_us;     /* The median, of all the op's launches; 0 unless it is right. */
    double noise;       /* The spread of its times, as a share of the median. */
    bool is_default;    /* What an untuned plan takes. It comes first. */
    bool is_winner;     /* A choice has one winner, or none if no candidate is right. */
} clf_candidate;

/* `candidate` lasts until the function returns. The function must make no call on the plan. */
typedef void clf_tune_report(const clf_candidate *candidate, void *user);

typedef struct clf_tune_params {
    size_t size;
    size_t candidates; /* The most kernels to try for an op, likeliest first. Default: 6. */
    clf_tune_report *report;
    void *user;
} clf_tune_params;
#define CLF_TUNE(...) CLF_PARAMS(clf_tune_params, __VA_ARGS__)

/* Checks and times the candidates for each op of the plan, and keeps the winners beside the program
 * cache. This plan uses them from its next run, as do the context's one-call forms and later plans,
 * and later contexts on the device. It works on a queue and data of its own, so no tensor need be
 * bound, and none is touched. `params` may be NULL. */
CLF_API clf_status clf_plan_tune(clf_plan *plan, const clf_tune_params *params, clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
