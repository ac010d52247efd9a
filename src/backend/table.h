/* The back ends, and choosing among them. */
#pragma once

#include "device/session.h"
#include "lower/backend.h"

/* Best first, then NULL. */
extern const backend *const clf_backends[];

/* Lets each back end recognise the session's driver. Then finds the one that `core`, or else
 * CLFUSE_CORE, forces, or NULL; and refuses one that the device cannot run. */
clf_status clf_backends_open(device_session *session, clf_core core, const backend **forced,
                             clf_error *error);
/* NULL for CLF_CORE_AUTO, and for a number that is no core. */
const backend *clf_backend_of(clf_core core);
/* The best core that suits the device. Unless it `may_need_check`, one that has no self-check. */
const backend *clf_backend_default(const device_limits *limits, bool may_need_check);
