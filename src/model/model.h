/* The inside of a clf_model. */
#pragma once

#include "runtime/plan.h"
#include "spec/spec.h"

typedef enum input_state {
    INPUT_EMPTY,
    INPUT_FROM_SPEC, /* It was given the spec's data, which updates may since have changed. */
    INPUT_FROM_CALLER,
} input_state;

typedef struct verdict {
    clf_checked checked;
    difference found;
} verdict;

struct clf_model {
    arena pool;
    clf_spec *spec;
    clf_plan *plan;
    input_state *inputs;
    bool loaded;  /* No input is empty. */
    bool has_run; /* The outputs hold results. */
    /* Of the last check. */
    verdict *verdicts;
    arena texts;
    text mismatch, explanation, note;
};

/* Gives the spec's data to the inputs that are empty. */
clf_status clf_model_load(clf_model *model, clf_error *error);
clf_status clf_model_upload(clf_model *model, clf_value value, const data_source *source,
                            clf_error *error);
/* Refuses a model that has been resized, since the spec's expectations are for its own sizes. */
clf_status clf_model_require_own_sizes(const clf_model *model, clf_error *error);
/* A copy on the host of a value that clf_plan_read_value can read. */
clf_status clf_plan_download(const clf_plan *plan, clf_value value, host_tensor *tensor,
                             clf_error *error);
