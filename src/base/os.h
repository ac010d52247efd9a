/* The operating system, POSIX or Windows. Paths are UTF-8, and error messages start with them. */
#ifndef CLF_BASE_OS_H
#define CLF_BASE_OS_H

#include "base/arena.h"
#include "base/error.h"

#ifdef _WIN32
typedef struct os_mutex {
    void *state; /* An SRWLOCK. */
} os_mutex;
/* clang-format off */
#define OS_MUTEX_INIT {0}
/* clang-format on */
#else
#include <pthread.h>
typedef pthread_mutex_t os_mutex;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#endif

/* Mutexes are not recursive. */
void clf_mutex_init(os_mutex *mutex);
void clf_mutex_destroy(os_mutex *mutex);
void clf_mutex_lock(os_mutex *mutex);
void clf_mutex_unlock(os_mutex *mutex);

/* Calls `work` on up to `threads` threads at once, this one among them, and waits for all. */
void clf_os_share_work(void (*work)(void *user), void *user, int threads);

/* Seconds from an arbitrary start, never going back. */
double clf_os_seconds(void);
/* Seconds since 1970, the clock of file times. */
double clf_os_date(void);
/* NULL if the variable is not set, or is empty. */
const char *clf_os_variable(const char *name);
/* Whether standard output (1) or standard error (2) is a terminal. */
bool clf_os_is_terminal(int stream);

/* Loads a shared library for the rest of the process, and finds a function in it, or gives NULL. */
typedef void os_function(void);
os_function *clf_os_function(const char *library, const char *name);

typedef struct path_info {
    const char *name; /* Only in listings. */
    bool exists, is_file, is_folder;
    bool is_ours; /* The user owns it, and it is not open for all to write. */
    uint64_t bytes;
    double modified;
} path_info;

/* Follows links. All false and zero where there is nothing. */
path_info clf_path_info(const char *path);
/* Sets a file's time to now. */
void clf_path_touch(const char *path);
/* Removes a file or an empty folder. One that is already gone is no failure. */
clf_status clf_path_remove(const char *path, clf_error *error);

/* Private files are the library's own. Normal ones are the user's: replacing one keeps its
 * permissions and any link to it, and waits for the disk. */
typedef enum file_access { ACCESS_NORMAL, ACCESS_PRIVATE } file_access;

/* Makes the folder and its parents, where they are missing. */
clf_status clf_folder_create(const char *path, file_access access, clf_error *error);
/* The entries but for . and .., sorted by the bytes of their names. */
clf_status clf_folder_list(const char *path, arena *pool, path_info **entries, size_t *count,
                           clf_error *error);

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
void clf_file_close(os_file *file);
/* The whole file, followed by a zero byte, for the caller to free(). One of more than `max_bytes`
 * is CLF_INVALID. `length` may be NULL. */
clf_status clf_file_read(const char *path, size_t max_bytes, char **bytes, size_t *length,
                         clf_error *error);

/* Writes beside `path` and renames at the end, so that readers see the old file or all of the new
 * one. A device or a pipe is written directly. A failed write is reported by the commit. */
typedef struct os_writer os_writer;

#define OS_TEMPORARY_SUFFIX ".tmp"

clf_status clf_writer_open(const char *path, file_access access, os_writer **writer,
                           clf_error *error);
void clf_writer_add(os_writer *writer, const void *bytes, size_t length);
/* Each of these two frees the writer. Abandoning keeps the old file, and accepts NULL. */
clf_status clf_writer_commit(os_writer *writer, clf_error *error);
void clf_writer_abandon(os_writer *writer);
/* Open, add and commit, with normal access. */
clf_status clf_file_replace(const char *path, const void *bytes, size_t length, clf_error *error);

#endif
