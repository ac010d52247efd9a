/* What the two ways of checking a model share. */
#pragma once

#include "model/model.h"

typedef struct model_check {
    clf_model *model;
    clf_check_params params;
    clf_error *error;
    bool every_element; /* Groups are checked in full, not by samples. */
} model_check;

/* The first group of launches whose result is wrong for its own inputs. */
typedef struct group_fault {
    clf_value value; /* 0 if there is none. */
    int first_node;  /* The op that `value` is fused into, or its own. */
    difference found;
    tolerance limit;
} group_fault;

static inline void report_progress(const model_check *check, const char *task, int64_t done,
                                   int64_t total)
{
    if (check->params.progress)
        check->params.progress(check->params.user, task, done, total);
}

/* Runs one step, and compares what each group of launches stores with the reference, on the group's
 * own inputs. Passes over groups that hold a `template` op. Keeps a fault that is already there.
 * `verdicts` is NULL, or takes the verdict on each output that is compared. */
clf_status clf_check_groups(const model_check *check, group_fault *fault, verdict *verdicts);

/* These write the model's texts. `template_node` is the first `template` op, or -1. The first also
 * sets `ok` and `checked`. */
void clf_report_findings(clf_model *model, const group_fault *fault, int template_node,
                         clf_check_result *result);
void clf_report_explanation(clf_model *model, const group_fault *fault, int template_node);
void clf_report_strays(clf_model *model);
