/* The driver's compiler and loader. */
#pragma once

#include "device/program.h"

/* A zeroed one holds nothing. */
typedef struct built_program {
    cl_program handle;
    char *kernel_name;
    size_t max_group;
    text rewritten; /* What a rewritten program was loaded from. */
} built_program;

/* After a failure of either, `built` holds nothing. */
clf_status clf_build_source(const device_session *session, const program_source *request,
                            built_program *built, clf_error *error);
clf_status clf_build_binary(const device_session *session, const void *binary, size_t length,
                            built_program *built, clf_error *error);
/* What clf_build_binary() takes, in `pool` or in `built`. A zero byte follows it. */
clf_status clf_build_fetch(const device_session *session, const built_program *built, arena *pool,
                           const char **binary, size_t *length, clf_error *error);
void clf_build_release(built_program *built);

/* Whether this failure is the compiler's verdict on a program, and so will come again. */
bool clf_build_was_refused(const clf_error *error);
/* The part of a compiler's log that starts at its first error, or all of it if none is marked. */
const char *clf_build_log_errors(const char *log);
/* Adds `log` to `out`, with each citation of a line of the whole source turned into the file and
 * line that the source's #line directives give, which some compilers ignore. */
void clf_log_follow_lines(const char *log, const char *source, text *out);
