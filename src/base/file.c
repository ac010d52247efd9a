#include "base/system.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LARGEST_TRANSFER = 1 << 30, TEMPORARY_NAMES = 1000 };

#ifdef _WIN32
#define system_seek _lseeki64
#define system_sync _commit

static int system_open(const char *path, int flags, file_access access)
{
    (void)access;
    return _wopen(WIDE(path), flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
}

static bool system_rename(const char *from, const char *to)
{
    return MoveFileExW(WIDE(from), WIDE(to), MOVEFILE_REPLACE_EXISTING) || translate_error();
}

static const char *system_resolve(const char *path, char *resolved)
{
    (void)resolved;
    return path;
}

static void system_copy_permissions(const char *from, int to)
{
    (void)from, (void)to;
}
#else
#define system_seek lseek
#define system_sync fsync

static int system_open(const char *path, int flags, file_access access)
{
    /* Opening a pipe to read would wait for a writer. */
    return open(path, flags | O_CLOEXEC | (flags == O_RDONLY ? O_NONBLOCK : 0),
                access == ACCESS_PRIVATE ? 0600 : 0666);
}

static bool system_rename(const char *from, const char *to)
{
    return !rename(from, to);
}

static const char *system_resolve(const char *path, char *resolved)
{
    return realpath(path, resolved) ? resolved : path;
}

static void system_copy_permissions(const char *from, int to)
{
    struct stat facts;
    if (!stat(from, &facts))
        (void)fchmod(to, facts.st_mode & 0777);
}
#endif

static unsigned transfer_size(size_t length)
{
    return length < LARGEST_TRANSFER ? (unsigned)length : LARGEST_TRANSFER;
}

clf_status clf_file_open(const char *path, os_file *file, clf_error *error)
{
    *file = (os_file){.descriptor = system_open(path, O_RDONLY, ACCESS_NORMAL), .path = path};
    if (file->descriptor < 0)
        return path_error(error, path, "open", errno);
    const path_info facts = clf_path_info(path);
    const int64_t bytes = system_seek(file->descriptor, 0, SEEK_END);
    if (!facts.is_file || bytes < 0) {
        clf_file_close(file);
        return FAIL(error, CLF_FILE_ERROR, "%s: cannot read: it is %s", path,
                    facts.is_folder ? "a folder" : "not a regular file");
    }
    file->bytes = (uint64_t)bytes;
    return CLF_OK;
}

clf_status clf_file_read_at(const os_file *file, uint64_t offset, void *bytes, size_t length,
                            clf_error *error)
{
    if (system_seek(file->descriptor, (int64_t)offset, SEEK_SET) < 0)
        return path_error(error, file->path, "read", errno);
    for (size_t done = 0; done < length;) {
        const int64_t got =
            read(file->descriptor, (char *)bytes + done, transfer_size(length - done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return FAIL(error, CLF_FILE_ERROR, "%s: the file ends before byte %" PRIu64, file->path,
                        offset + length);
        else if (errno != EINTR)
            return path_error(error, file->path, "read", errno);
    }
    return CLF_OK;
}

void clf_file_close(os_file *file)
{
    if (file->path && file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

clf_status clf_file_load(const os_file *file, uint64_t offset, size_t length, arena *pool,
                         char **bytes, clf_error *error)
{
    TRY_ALLOC(*bytes = ARENA_NEW(pool, char, length + 1), error);
    return clf_file_read_at(file, offset, *bytes, length, error);
}

clf_status clf_file_read(const char *path, size_t max_bytes, arena *pool, char **bytes,
                         size_t *length, clf_error *error)
{
    os_file file;
    TRY(clf_file_open(path, &file, error));
    const clf_status status =
        file.bytes > max_bytes || file.bytes >= SIZE_MAX
            ? INVALID(error, "%s: the file has %" PRIu64 " bytes, but the limit is %zu", path,
                      file.bytes, max_bytes)
            : clf_file_load(&file, 0, (size_t)file.bytes, pool, bytes, error);
    if (length)
        *length = status == CLF_OK ? (size_t)file.bytes : 0;
    clf_file_close(&file);
    return status;
}

struct os_writer {
    int descriptor, failure;
    file_access access;
    char path[LONGEST_PATH];
    char temporary[LONGEST_PATH + 32]; /* Empty when `path` is written directly. */
};

static int open_temporary(os_writer *writer)
{
    int descriptor = -1;
    errno = EEXIST;
    for (int i = 0; descriptor < 0 && errno == EEXIST && i < TEMPORARY_NAMES; i++) {
        (void)snprintf(writer->temporary, sizeof writer->temporary, "%s.%d-%d" OS_TEMPORARY_SUFFIX,
                       writer->path, (int)getpid(), i);
        descriptor = system_open(writer->temporary, O_WRONLY | O_CREAT | O_EXCL, writer->access);
    }
    if (descriptor >= 0 && writer->access == ACCESS_NORMAL)
        system_copy_permissions(writer->path, descriptor);
    return descriptor;
}

clf_status clf_writer_open(const char *path, file_access access, os_writer **writer,
                           clf_error *error)
{
    *writer = NULL;
    if (!*path || strlen(path) >= LONGEST_PATH)
        return path_error(error, path, "write", *path ? ENAMETOOLONG : ENOENT);
    os_writer *made = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    const path_info old = clf_path_info(path);
    const bool direct = access == ACCESS_NORMAL && old.exists && !old.is_file;
    char resolved[LONGEST_PATH];
    const char *target = access == ACCESS_NORMAL && !direct ? system_resolve(path, resolved) : path;
    memcpy(made->path, target, strlen(target) + 1);
    made->access = access;
    made->descriptor = direct ? system_open(path, O_WRONLY, access) : open_temporary(made);
    if (made->descriptor < 0) {
        const int code = errno;
        free(made);
        return path_error(error, path, "write", code);
    }
    *writer = made;
    return CLF_OK;
}

void clf_writer_add(os_writer *writer, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length && !writer->failure;) {
        const int64_t put =
            write(writer->descriptor, (const char *)bytes + done, transfer_size(length - done));
        if (put > 0)
            done += (size_t)put;
        else if (put == 0 || errno != EINTR)
            writer->failure = put ? errno : ENOSPC;
    }
}

clf_status clf_writer_commit(os_writer *writer, clf_error *error)
{
    const bool renamed = writer->temporary[0];
    int code = writer->failure;
    if (!code && renamed && writer->access == ACCESS_NORMAL && system_sync(writer->descriptor) &&
        errno != EINVAL)
        code = errno;
    if (close(writer->descriptor) && !code)
        code = errno;
    if (!code && renamed && !system_rename(writer->temporary, writer->path))
        code = errno;
    if (code && renamed)
        (void)clf_path_remove(writer->temporary, NULL);
    const clf_status status = code ? path_error(error, writer->path, "write", code) : CLF_OK;
    free(writer);
    return status;
}

clf_status clf_file_replace(const char *path, const void *bytes, size_t length, clf_error *error)
{
    os_writer *writer;
    TRY(clf_writer_open(path, ACCESS_NORMAL, &writer, error));
    clf_writer_add(writer, bytes, length);
    return clf_writer_commit(writer, error);
}
