/* Writing each run on a context as an op-spec. */
#pragma once

#include "base/names.h"
#include "runtime/plan.h"

/* The folder that a context records into. */
typedef struct record_archive {
    arena pool;
    const char *folder; /* NULL while nothing is recorded. */
    uint64_t max_bytes, used_bytes;
    uint64_t runs, next_listing;
    char prefix[40];      /* Of the names of this context's specs. */
    name_table constants; /* From a tensor's serial and writes to an index into `files`, plus 1. */
    const char **files;
} record_archive;

/* Gives the context its recorder, which starts at once if CLFUSE_RECORD asks for it. */
clf_status clf_recorder_create(clf_context *context, clf_error *error);
/* Accepts NULL. */
void clf_recorder_release(struct recorder *self);
/* For context_hooks. */
clf_status clf_recorded_step(clf_plan *plan, const clf_sync *sync, clf_error *error);

/* Writes the inputs and the spec before any program is built, runs the step, and then adds the
 * outputs. A run that does not fit under the cap is only run. */
clf_status clf_record_run(record_archive *archive, clf_plan *plan, const clf_sync *sync,
                          clf_error *error);
