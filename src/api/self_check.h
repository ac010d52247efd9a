/* What OpenCL does not promise is tried before it is trusted, and the verdict is kept for each
 * driver. */
#pragma once

#include "api/trials.h"

/* The number changes with the self-checks, so that they run again. */
#define BEST_CORE_RECORD "best core 3 " CLF_VERSION

/* The first that computes rightly, of `first` and those that it falls back on. The answer is kept
 * for each driver, unless a better core failed for a cause that may pass. */
clf_status clf_best_core(clf_context *context, const struct backend *first,
                         const struct backend **best, clf_error *error);
/* For context_hooks. */
clf_status clf_checked_core(clf_context *context, const struct backend **core, clf_error *error);
clf_status clf_check_addresses(clf_context *context, clf_error *error);
clf_status clf_check_chains(clf_context *context, clf_error *error);
clf_status clf_check_extensions(clf_context *context, const struct backend *core, clf_error *error);
