/* A second queue on a session's device, for work that must not wait for the caller's. */
#pragma once

#include "device/session.h"

/* In order, with profiling. */
clf_status clf_session_side_queue(const device_session *session, cl_command_queue *queue,
                                  clf_error *error);
/* Accepts NULL. */
void clf_side_queue_release(cl_command_queue queue);
/* A session on such a queue, with the same disk cache and the device's own limits. */
clf_status clf_session_open_beside(const device_session *session, device_session **side,
                                   clf_error *error);
