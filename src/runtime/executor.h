/* Carries out a schedule on a device. For one thread at a time. */
#pragma once

#include "runtime/commons.h"
#include "runtime/packs.h"
#include "runtime/transfer.h"

typedef struct executor executor;

/* Whether an executor of these steps builds that program at once. */
bool clf_schedule_builds(const device_session *session, const schedule *steps, int program);

/* Builds the programs and allocates the schedule's own memory; `steps` must outlive the result. If
 * this fails, and a smaller work-group for one program may help, it says so in `refused`, which is
 * otherwise left alone.
 *
 * On an out-of-order queue each command follows the event in `last`, if any, and then takes its
 * place there. The caller releases the final one. `shared` may be NULL. */
clf_status clf_executor_create(device_session *session, const schedule *steps, cl_event *last,
                               plan_commons *shared, executor **out, group_limit *refused,
                               clf_error *error);
/* Accepts NULL. */
void clf_executor_release(executor *self);

/* Leaves its kernels in the commons, while the plan has other sizes. */
void clf_executor_park(executor *self);
/* Takes them back. If that fails, or its scratch has been replaced, it can only be released. */
bool clf_executor_resume(executor *self);
uint64_t clf_executor_own_bytes(const executor *self);

typedef enum step_kind {
    STEP_WHOLE, /* One enqueue takes all launches, and so can use the chains. */
    STEP_APART,
    STEP_REFILLED, /* Apart; and all launches on constants run, whether or not they need to. */
} step_kind;

/* A step is one begin, enqueues that cover the launches in order, and one end. A step that fails
 * is simply not ended. Tensors are used only during the step. There is a claim for each of the
 * schedule's packs. */
clf_status clf_executor_begin(executor *self, const binding *bindings, const pack_claim *claims,
                              step_kind kind, clf_error *error);
/* Enqueues those that are due of `count` launches from `first`. `sync` may be NULL. */
clf_status clf_executor_enqueue(executor *self, int first, int count, const clf_sync *sync,
                                clf_error *error);
void clf_executor_end(executor *self);
/* After a launch has failed: that launch, if a smaller work-group may help it; or else NULL. */
const launch *clf_executor_refused(const executor *self);

/* During a step, copies a view of a store to the host, dense. */
clf_status clf_executor_read(const executor *self, const view *stored, clf_dtype host_type,
                             void *data, clf_error *error);
