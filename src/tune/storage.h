/* Whether a plan's results in between are sooner kept in buffers or in images. */
#pragma once

#include "runtime/plan.h"
#include "tune/race.h"

enum { STORAGE_KINDS = 2 };

/* Whether the plan leaves that open, on a device that has the choice. */
bool clf_storage_is_open(const clf_plan *plan);
/* Runs the whole plan both ways, on a queue and data of its own. The default comes first, and the
 * other is right if its outputs agree. */
clf_status clf_race_storages(const clf_plan *plan, clf_storage kinds[STORAGE_KINDS],
                             entrant entrants[STORAGE_KINDS], clf_error *error);
