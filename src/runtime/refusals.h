/* Work-groups that the driver has refused, and their record on disk. Any thread may call any
 * function. */
#pragma once

#include "device/session.h"
#include "stage/options.h"

typedef struct refusals {
    os_mutex lock;
    arena pool;
    group_limit_list list;
    bool loaded;
} refusals;

/* Makes `list` a copy of those that are known, in `pool`, to which ARENA_PUSH can add. */
clf_status clf_refusals_get(refusals *self, device_session *session, arena *pool,
                            group_limit_list *list, clf_error *error);
/* For limits with which a step has run. A failure costs only a later retry, so none is reported. */
void clf_refusals_keep(refusals *self, device_session *session, group_limit_list proven);
/* Whether the list has this program, with no larger limit. */
bool clf_refusals_cover(group_limit_list list, const group_limit *limit);
