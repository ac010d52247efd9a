/* Reading files, and replacing them whole. */
#pragma once

#include "base/path.h"

/* A regular file, open for reading. `path` must outlive it. */
typedef struct os_file {
    int descriptor;
    const char *path;
    uint64_t bytes;
} os_file;

clf_status clf_file_open(const char *path, os_file *file, clf_error *error);
/* Reads exactly `length` bytes, or fails. One thread at a time. */
clf_status clf_file_read_at(const os_file *file, uint64_t offset, void *bytes, size_t length,
                            clf_error *error);
/* The same into `pool`, which has no escape, followed by a zero byte. */
clf_status clf_file_load(const os_file *file, uint64_t offset, size_t length, arena *pool,
                         char **bytes, clf_error *error);
void clf_file_close(os_file *file);
/* The whole file, likewise. One of more than `max_bytes`
 * is CLF_INVALID. `length` may be NULL. */
clf_status clf_file_read(const char *path, size_t max_bytes, arena *pool, char **bytes,
                         size_t *length, clf_error *error);

/* Writes beside `path` and renames at the end, so that readers see the old file or all of the new
 * one. A device or a pipe is written directly. A failed write is reported by the commit. */
typedef struct os_writer os_writer;

#define OS_TEMPORARY_SUFFIX ".tmp"

clf_status clf_writer_open(const char *path, file_access access, os_writer **writer,
                           clf_error *error);
void clf_writer_add(os_writer *writer, const void *bytes, size_t length);
/* Frees the writer. */
clf_status clf_writer_commit(os_writer *writer, clf_error *error);
/* Open, add and commit, with normal access. */
clf_status clf_file_replace(const char *path, const void *bytes, size_t length, clf_error *error);
