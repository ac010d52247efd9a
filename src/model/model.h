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
    bool has_other_shape; /* Than the expected one: */
    shape shape;
} verdict;

typedef struct model_parts model_parts;

struct clf_model {
    arena pool;
    clf_spec *spec;
    clf_plan *plan;
    model_parts *parts; /* NULL without control flow. */
    input_state *inputs;
    int64_t *sizes; /* Those that the inputs were last loaded for. */
    double *filled; /* By input: what its formula then gave. */
    bool loaded;    /* No input is empty. */
    bool has_run;   /* The outputs hold results. */
    /* Of the last check. */
    verdict *verdicts;
    arena texts;
    text mismatch, explanation, note;
};

/* Gives the spec's data to the inputs that are empty. */
clf_status clf_model_load(clf_model *model, clf_error *error);
clf_status clf_model_upload(clf_model *model, clf_value value, const data_source *source,
                            clf_error *error);
/* As clf_model_resize, with no regard for the spec's requirements. */
clf_status clf_model_change_sizes(clf_model *model, const clf_size *sizes, size_t count,
                                  clf_error *error);
/* A copy on the host of an output, once the model has run. */
clf_status clf_model_download(clf_model *model, int output, host_tensor *tensor, clf_error *error);
/* Refuses a model that has been resized, since the spec's expectations are for its own sizes. */
clf_status clf_model_require_own_sizes(const clf_model *model, clf_error *error);
/* A copy on the host of a value that clf_plan_read_value can read. */
clf_status clf_plan_download(const clf_plan *plan, clf_value value, host_tensor *tensor,
                             clf_error *error);
