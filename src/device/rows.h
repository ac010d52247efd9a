/* Writing evenly spaced rows of a buffer, and nothing between them. */
#pragma once

#include "device/memory.h"

/* `width` and `pitch` are in bytes. */
typedef struct memory_rows {
    size_t width, height, pitch;
} memory_rows;

/* As clf_memory_write. The rows have the same pitch in `data` as in the buffer. */
clf_status clf_memory_write_rows(device_session *session, device_memory *memory, uint64_t offset,
                                 const void *data, const memory_rows *rows, clf_error *error);
