/* Writing each run on a context as an op-spec. */
#pragma once

#include "base/text.h"
#include "runtime/plan.h"
#include "spec/names.h"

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

/* One run, between its launch and its outputs. */
typedef struct recorded_run recorded_run;

/* Starts recording if CLFUSE_RECORD asks for it. */
clf_status clf_record_from_environment(clf_context *context, clf_error *error);

/* Writes the inputs and the spec. `*run` is NULL if the run does not fit under the cap. */
clf_status clf_recording_begin(record_archive *archive, const clf_plan *plan, recorded_run **run,
                               clf_error *error);
/* Writes the outputs, and the spec again with them as its expectations. */
clf_status clf_recording_finish(recorded_run *run, clf_error *error);
void clf_recording_free(recorded_run *run);
