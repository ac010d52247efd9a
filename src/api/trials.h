/* Trying what OpenCL does not promise, each time in a context of its own. A failure gives the
 * cause. */
#pragma once

#include "runtime/context.h"

/* `core` is the one to try it on, or NULL for any. `which` is for an extension. */
typedef clf_status trial_of_driver(const device_session *session, const struct backend *core,
                                   int which, clf_error *error);
trial_of_driver clf_try_addresses, clf_try_chains, clf_try_extension;
/* The core's self-checks. */
clf_status clf_try_core(const device_session *session, const struct backend *core,
                        clf_error *error);
/* Those, and then its race, if it has one. */
clf_status clf_try_as_default(const device_session *session, const struct backend *core,
                              clf_error *error);
/* Any other failure may pass, so it holds for one context only. */
bool clf_will_fail_again(const clf_error *failure);
