/* Messages, progress and JSON. */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

#include "base/text.h"

#include <clfuse/context.h>

#include <cjson/cJSON.h>

/* A line on stderr. */
void print_message(const char *format, ...) PRINTF_LIKE(1);
/* These two print the message, and return the exit status that goes with it. */
int usage_error(const char *format, ...) PRINTF_LIKE(1);
int report_failure(const clf_error *error);
int exit_status_of(clf_status status);

/* A line that rewrites itself, where stderr is a terminal. A total of 0 shows no count. */
void show_progress(const char *subject, const char *task, int64_t done, int64_t total);
void clear_progress(void);

/* Appends the string, with '?' for each byte that is not valid UTF-8. */
void add_valid_utf8(text *out, const char *string);
void json_set_text(cJSON *object, const char *key, const char *string);
/* NaN and infinities become strings, as in a spec. */
void json_set_number(cJSON *object, const char *key, double number);
void json_set_device(cJSON *line, const clf_device_info *device);
/* A new object at the end of `list`. */
cJSON *json_append_object(cJSON *list);
void json_print_line(const cJSON *object);
/* Replaces the file atomically. */
clf_status json_save(const char *path, const cJSON *document, clf_error *error);

#endif
