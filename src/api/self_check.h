/* The tensor cores rest on driver behaviour that NVIDIA does not document, so each is tried on a
 * small product before it is trusted. */
#ifndef CLF_API_SELF_CHECK_H
#define CLF_API_SELF_CHECK_H

#include "api/context.h"

#define BEST_CORE_RECORD "best core " CLF_VERSION

/* Fails, with the cause, unless the core computes a small product rightly. */
clf_status clf_try_core(const device_session *session, clf_core core, clf_error *error);
/* The best of wgmma, mma and portable that computes rightly. The answer is kept for each driver,
 * unless a better core failed for a cause that may pass. */
clf_status clf_best_core(clf_context *context, clf_core *best, clf_error *error);

#endif
