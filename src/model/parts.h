/* Running a spec that has control flow. Each run of ops between two steps is a plan of its own, and
 * tensors pass from one to the next on the device. The model's own plan only holds the inputs. */
#pragma once

#include "model/model.h"

/* Makes the model's `plan` and `parts`. */
clf_status clf_parts_open(clf_model *model, clf_context *context, const clf_plan_params *params,
                          clf_error *error);
/* Accepts NULL. */
void clf_parts_close(model_parts *parts);
clf_status clf_parts_run(clf_model *model, const clf_sync *sync, clf_error *error);
/* The tensor that the last run gave a value which outlives its part, or NULL. */
clf_tensor *clf_parts_tensor(const model_parts *parts, clf_value value);
/* The same, with its reference. No later run writes it. */
clf_tensor *clf_parts_take(model_parts *parts, clf_value value);
/* Counts those that have run. NULL past the last. */
clf_plan *clf_parts_plan(const model_parts *parts, size_t index);
