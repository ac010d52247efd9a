/* Which kernel family computes a graph's products on a context's device. */
#ifndef CLF_API_CORE_CHOICE_H
#define CLF_API_CORE_CHOICE_H

#include "api/context.h"
#include "ops/graph.h"
#include "stage/options.h"

/* Refuses a forced core that the device cannot run. */
clf_status clf_check_core(const device_session *session, clf_error *error);
/* Sets the core in `options`, whose other fields are filled in, just before `graph` is planned. */
clf_status clf_choose_core(clf_context *context, const clf_graph *graph, plan_options *options,
                           clf_error *error);

#endif
