/* Built programs, from memory, from disk or from source. */
#pragma once

#include "base/text.h"
#include "device/session.h"

typedef struct device_program device_program;

/* Gives a reference. A program is stored on disk whether or not it is ever launched. */
clf_status clf_program_get(device_session *session, const program_source *request,
                           device_program **program, clf_error *error);
/* Whether it is in memory or on disk. */
bool clf_program_is_kept(device_session *session, const program_source *request);
/* Accepts NULL. */
void clf_program_release(device_program *program);
/* The largest work-group that its kernel can have, which may be below the device's limit. */
size_t clf_program_max_group(const device_program *program);

/* The rest is for device/ alone. */

/* PoCL makes machine code at a kernel's first launch, and a binary that is fetched earlier lacks
 * it. With `store_late`, a program is stored once it has run, or else when it leaves memory. */
clf_status clf_programs_open(device_session *session, bool store_late, clf_error *error);
void clf_programs_close(device_session *session);
/* Lowers the caps on programs that are kept in memory while nothing uses them. */
void clf_programs_limit(device_session *session, size_t count, size_t source_bytes);
/* To call when the queue has been waited for. */
void clf_programs_store_launched(device_session *session);
void clf_program_note_launch(device_program *program);
