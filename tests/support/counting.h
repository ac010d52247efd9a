/* A tiny kernel for tests of the device layer: element i becomes i + `start`. */
#ifndef CLF_TESTS_COUNTING_H
#define CLF_TESTS_COUNTING_H

#include "device/memory.h"
#include "device/queue.h"

enum { COUNTING_LENGTH = 8 };

clf_status program_from_text(device_session *session, const char *source, device_program **program,
                             clf_error *error);
/* Each `start` is a program of its own. */
clf_status counting_program(device_session *session, int start, device_program **program,
                            clf_error *error);
/* Builds and launches it, and fails unless the result is right. */
clf_status counting_run(device_session *session, int start, clf_error *error);

#endif
