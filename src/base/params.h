/* Public structs grow, so a caller's may be shorter or longer than this build's. */
#pragma once

#include "base/error.h"

/* Copies the caller's struct into `own`, with zeros for the fields that it lacks. NULL gives all
 * defaults. A longer struct is refused if it sets a field that this build does not know. */
clf_status clf_params_read(void *own, size_t own_size, const void *given, const char *type_name,
                           clf_error *error);
/* Copies as much of `own` as the caller's struct holds, and leaves its size field alone. */
clf_status clf_params_write(void *given, const void *own, size_t own_size, const char *type_name,
                            clf_error *error);

/* Declares `own`, and reads it or returns. */
#define READ_PARAMS(type, own, given, error) \
    type own;                                \
    TRY(clf_params_read(&(own), sizeof(own), (given), #type, (error)))
