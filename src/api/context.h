/* The inside of a clf_context. */
#ifndef CLF_API_CONTEXT_H
#define CLF_API_CONTEXT_H

#include "api/winners.h"
#include "device/session.h"

#include <clfuse/tensor.h>

#include <stdatomic.h>

/* Sees each run of a plan, those of one-call forms included, possibly from many threads at once. A
 * failure of `before` or `after` fails the run. Neither may keep the plan or its tensors. */
typedef struct run_observer {
    /* The plan is scheduled and bound, but no program need have been built. Reading a tensor waits
     * for the run's wait list. `note` starts as NULL, and is handed to `after`. */
    clf_status (*before)(struct run_observer *self, const clf_plan *plan, void **note,
                         clf_error *error);
    /* Follows each `before` that succeeds. `enqueued` is false if the run failed. */
    clf_status (*after)(struct run_observer *self, const clf_plan *plan, void *note, bool enqueued,
                        clf_error *error);
    /* Called as the context ends. */
    void (*release)(struct run_observer *self);
} run_observer;

struct clf_context {
    device_session *session;
    atomic_size_t
        references; /* The caller's, and one for each of the caller's tensors and plans. */
    atomic_uint_least64_t last_serial, plans_made;
    atomic_int best_core; /* The best that passed its self-check, or CLF_CORE_AUTO before that. */
    struct plan_cache *kept;          /* The plans of one-call forms. */
    _Atomic(run_observer *) recorder; /* Or NULL. */
    winners winners;
};

/* Refuses a public call's NULL argument, by name. */
#define REQUIRE(argument, error)                                          \
    do {                                                                  \
        if (!(argument))                                                  \
            return INVALID(error, "%s: %s is NULL", __func__, #argument); \
    } while (0)

clf_context *clf_context_retain(clf_context *context);
/* Makes a tensor in the caller's memory, with no reference to the context. clf_tensor_close ends
 * it. */
clf_status clf_tensor_init(clf_context *context, const clf_tensor_params *params,
                           clf_tensor *tensor, clf_error *error);

#endif
