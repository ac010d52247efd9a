#pragma once

#include "device/program.h"
#include "stage/schedule.h"

program_request clf_request_of(const schedule *steps, int program);
/* Where the driver's builds overlap, fills in what it can of the schedule's `programs` on a few
 * threads. One that fails stays NULL, for the caller to build again and report. */
void clf_prebuild(device_session *session, const schedule *steps, device_program **programs);
