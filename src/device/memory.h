/* Buffers and RGBA images, and copies between them and the host. */
#pragma once

#include "device/session.h"

#include <stdatomic.h>

typedef enum texel_type { TEXEL_NONE, TEXEL_FLOAT, TEXEL_HALF, TEXEL_UNORM8 } texel_type;

/* A zeroed one holds nothing, and may be released. */
typedef struct device_memory {
    cl_mem handle;
    char *host;    /* In its place; see device/stream.h. */
    cl_mem pinned; /* The buffer that `host` is mapped from, or NULL. */
    uint64_t bytes;
    uint64_t start;   /* In `handle`. Only an executor's scratch has any but 0. */
    texel_type texel; /* TEXEL_NONE for a buffer. */
    size_t width, height;
    size_t row_pitch; /* In bytes, of an image that is the caller's; or else 0. */
    /* For finding overlaps: the object that holds the bytes, and where in it they start. These are
     * `handle` and 0, but for a sub-buffer or an image over a buffer. */
    cl_mem root;
    uint64_t root_offset;
    bool readable, writable; /* By kernels. */
    bool misaligned;         /* Over host memory that does not start at a multiple of 16 bytes. */
    bool wrapped;            /* The caller's, and so left out of the statistics. */
    atomic_bool shown;       /* The caller has been given its handle. */
    atomic_bool addressed;   /* Launches may use it with no word to the driver. */
    atomic_uint copies;      /* To and from the host, so far. */
} device_memory;

/* Whether the caller lacks its handle, and so cannot map, move or wrap it. */
static inline bool memory_is_private(const device_memory *memory)
{
    return !memory->wrapped && !atomic_load(&memory->shown);
}

/* Contents start undefined. A buffer of 0 bytes is allowed. */
clf_status clf_memory_buffer(device_session *session, uint64_t bytes, device_memory *memory,
                             clf_error *error);
/* One that starts with a copy of `data`, for which nothing waits. */
clf_status clf_memory_buffer_of(device_session *session, const void *data, uint64_t bytes,
                                device_memory *memory, clf_error *error);
clf_status clf_memory_image(device_session *session, texel_type texel, size_t width, size_t height,
                            device_memory *memory, clf_error *error);
/* Retains and describes the caller's object. Refuses one of another OpenCL context, and any image
 * but an RGBA image2d of a texel_type. */
clf_status clf_memory_wrap(device_session *session, cl_mem handle, device_memory *memory,
                           clf_error *error);
/* Some bytes of a buffer, which count as wrapped. NVIDIA's driver takes far longer over a launch
 * if sub-buffers overlap, so this is none. */
clf_status clf_memory_part(const device_memory *whole, uint64_t start, uint64_t bytes,
                           device_memory *memory, clf_error *error);
/* Commands that are already enqueued may go on using it. */
void clf_memory_release(device_session *session, device_memory *memory);

/* These two wait for all earlier commands, on an out-of-order queue too, and return when the copy
 * is complete. An image counts as its rows, one after another with no gaps; there `offset` and
 * `bytes` are whole texels. */
clf_status clf_memory_write(device_session *session, device_memory *memory, uint64_t offset,
                            const void *data, size_t bytes, clf_error *error);
clf_status clf_memory_read(device_session *session, device_memory *memory, uint64_t offset,
                           void *data, size_t bytes, clf_error *error);

/* `width` and `pitch` are in bytes. */
typedef struct memory_rows {
    size_t width, height, pitch;
} memory_rows;

/* As clf_memory_write, but nothing between the rows is written. They have the same pitch in `data`
 * as in the buffer. */
clf_status clf_memory_write_rows(device_session *session, device_memory *memory, uint64_t offset,
                                 const void *data, const memory_rows *rows, clf_error *error);
