/* Giving a spec's file new expectations. */
#pragma once

#include "spec/spec.h"

typedef clf_status output_fetcher(void *user, int output, host_tensor *tensor, clf_error *error);

/* Keeps all but the expected values. Each file is replaced atomically, and the spec's own last. */
clf_status clf_spec_rewrite(const clf_spec *spec, output_fetcher *fetch, void *user,
                            clf_error *error);
