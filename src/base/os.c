/* First the calls that differ between systems, once for each; then all that is built on them. A
 * system_ function that fails gives false or -1, and sets errno. */
// NOLINTBEGIN(bugprone-reserved-identifier): the C library asks for these names
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#define _FILE_OFFSET_BITS 64
// NOLINTEND(bugprone-reserved-identifier)

#include "base/os.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { LARGEST_TRANSFER = 1 << 30, LONGEST_PATH = 4096, TEMPORARY_NAMES = 1000 };

typedef struct listing {
    arena *pool;
    path_info *entries;
    size_t count;
} listing;

static bool listing_add(listing *list, const char *name)
{
    if (!strcmp(name, ".") || !strcmp(name, ".."))
        return true;
    const char *copy = clf_arena_string(list->pool, name);
    list->entries = clf_arena_grow(list->pool, list->entries, list->count, sizeof(path_info));
    if (!copy || !list->entries) {
        errno = ENOMEM;
        return false;
    }
    list->entries[list->count++].name = copy;
    return true;
}

/* Drivers' compilers recurse deeply. */
enum { THREAD_STACK_BYTES = 8 << 20 };

typedef struct shared_job {
    void (*work)(void *user);
    void *user;
} shared_job;

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <direct.h>
#include <io.h>
#include <process.h>
#include <sys/utime.h>
#include <windows.h>

#define SEPARATORS "/\\"
#define WIDE(path) widen((path), (wchar_t[LONGEST_PATH]){0})
#define system_seek _lseeki64
#define system_sync _commit

/* Text from argv and getenv is in the system's code page, so that is the second guess. */
static wchar_t *widen(const char *path, wchar_t *wide)
{
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, LONGEST_PATH) &&
        !MultiByteToWideChar(CP_ACP, 0, path, -1, wide, LONGEST_PATH))
        wide[0] = 0;
    return wide;
}

static bool translate_error(void)
{
    const DWORD code = GetLastError();
    errno = code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND ? ENOENT : EACCES;
    return false;
}

void clf_mutex_init(os_mutex *mutex)
{
    InitializeSRWLock((SRWLOCK *)mutex);
}

void clf_mutex_destroy(os_mutex *mutex)
{
    (void)mutex;
}

void clf_mutex_lock(os_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void clf_mutex_unlock(os_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

typedef HANDLE system_thread;

static unsigned __stdcall do_job(void *job)
{
    ((shared_job *)job)->work(((shared_job *)job)->user);
    return 0;
}

static bool system_start(system_thread *thread, shared_job *job)
{
    *thread = (HANDLE)_beginthreadex(NULL, THREAD_STACK_BYTES, do_job, job, 0, NULL);
    return *thread != NULL;
}

static void system_join(system_thread thread)
{
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

double clf_os_seconds(void)
{
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

os_function *clf_os_function(const char *library, const char *name)
{
    const HMODULE module = LoadLibraryW(WIDE(library));
    return module ? (os_function *)GetProcAddress(module, name) : NULL;
}

/* Files inherit their folder's access list, which in a user's profile is private. */
path_info clf_path_info(const char *path)
{
    struct _stat64 facts;
    if (_wstat64(WIDE(path), &facts))
        return (path_info){0};
    return (path_info){.exists = true,
                       .is_file = (facts.st_mode & _S_IFMT) == _S_IFREG,
                       .is_folder = (facts.st_mode & _S_IFMT) == _S_IFDIR,
                       .is_ours = true,
                       .bytes = (uint64_t)facts.st_size,
                       .modified = (double)facts.st_mtime};
}

void clf_path_touch(const char *path)
{
    (void)_wutime(WIDE(path), NULL);
}

static int system_open(const char *path, int flags, file_access access)
{
    (void)access;
    return _wopen(WIDE(path), flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
}

static bool system_make_folder(const char *path, file_access access)
{
    (void)access;
    return !_wmkdir(WIDE(path));
}

static bool system_remove(const char *path)
{
    return !(clf_path_info(path).is_folder ? _wrmdir(WIDE(path)) : _wunlink(WIDE(path)));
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

static bool system_list(const char *path, listing *list)
{
    char name[LONGEST_PATH];
    (void)snprintf(name, sizeof name, "%s\\*", path);
    WIN32_FIND_DATAW found;
    const HANDLE search = FindFirstFileW(WIDE(name), &found);
    if (search == INVALID_HANDLE_VALUE)
        return translate_error();
    bool good = true;
    do {
        if (WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, name, sizeof name, NULL, NULL))
            good = listing_add(list, name);
    } while (good && FindNextFileW(search, &found));
    FindClose(search);
    return good;
}

#else

#include <dirent.h>
#include <dlfcn.h>
#include <unistd.h>

#define SEPARATORS "/"
#define system_seek lseek
#define system_sync fsync

void clf_mutex_init(os_mutex *mutex)
{
    *mutex = (os_mutex)OS_MUTEX_INIT;
}

void clf_mutex_destroy(os_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

void clf_mutex_lock(os_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void clf_mutex_unlock(os_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

typedef pthread_t system_thread;

static void *do_job(void *job)
{
    ((shared_job *)job)->work(((shared_job *)job)->user);
    return NULL;
}

static bool system_start(system_thread *thread, shared_job *job)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes))
        return false;
    const bool started = !pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES) &&
                         !pthread_create(thread, &attributes, do_job, job);
    pthread_attr_destroy(&attributes);
    return started;
}

static void system_join(system_thread thread)
{
    pthread_join(thread, NULL);
}

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double clf_os_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return seconds_of(now);
}

os_function *clf_os_function(const char *library, const char *name)
{
    void *module = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *address = module ? dlsym(module, name) : NULL;
    os_function *function;
    memcpy(&function, &address, sizeof function);
    return function;
}

path_info clf_path_info(const char *path)
{
    struct stat facts;
    if (stat(path, &facts))
        return (path_info){0};
    return (path_info){.exists = true,
                       .is_file = S_ISREG(facts.st_mode),
                       .is_folder = S_ISDIR(facts.st_mode),
                       .is_ours = facts.st_uid == geteuid() && !(facts.st_mode & S_IWOTH),
                       .bytes = (uint64_t)facts.st_size,
#ifdef __APPLE__
                       .modified = seconds_of(facts.st_mtimespec)};
#else
                       .modified = seconds_of(facts.st_mtim)};
#endif
}

void clf_path_touch(const char *path)
{
    (void)utimensat(AT_FDCWD, path, NULL, 0);
}

static int system_open(const char *path, int flags, file_access access)
{
    /* Opening a pipe to read would wait for a writer. */
    return open(path, flags | O_CLOEXEC | (flags == O_RDONLY ? O_NONBLOCK : 0),
                access == ACCESS_PRIVATE ? 0600 : 0666);
}

static bool system_make_folder(const char *path, file_access access)
{
    return !mkdir(path, access == ACCESS_PRIVATE ? 0700 : 0777);
}

static bool system_remove(const char *path)
{
    return !remove(path);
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

static bool system_list(const char *path, listing *list)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool good = true;
    for (const struct dirent *entry; good && (entry = readdir(folder));)
        good = listing_add(list, entry->d_name);
    closedir(folder);
    return good;
}

#endif

static clf_status path_error(clf_error *error, const char *path, const char *action, int code)
{
    if (code == ENOMEM)
        return OUT_OF_MEMORY(error);
    return FAIL(error, CLF_FILE_ERROR, "%s: cannot %s: %s", path, action, strerror(code));
}

static unsigned transfer_size(size_t length)
{
    return length < LARGEST_TRANSFER ? (unsigned)length : LARGEST_TRANSFER;
}

double clf_os_date(void)
{
    return (double)time(NULL);
}

const char *clf_os_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool clf_os_is_terminal(int stream)
{
    return isatty(stream);
}

clf_status clf_path_remove(const char *path, clf_error *error)
{
    return system_remove(path) || errno == ENOENT ? CLF_OK
                                                  : path_error(error, path, "remove", errno);
}

clf_status clf_folder_create(const char *path, file_access access, clf_error *error)
{
    char part[LONGEST_PATH];
    const size_t length = strlen(path);
    int code = length < sizeof part ? 0 : ENAMETOOLONG;
    for (size_t end = 1; end <= length && length < sizeof part; end++) {
        if (end < length && !strchr(SEPARATORS, path[end]))
            continue;
        memcpy(part, path, end);
        part[end] = '\0';
        if (clf_path_info(part).is_folder || system_make_folder(part, access))
            code = 0;
        else if (!code)
            code = errno == EEXIST ? ENOTDIR : errno;
    }
    /* Only the outcome counts: another process may have made the folder meanwhile. */
    return clf_path_info(path).is_folder
               ? CLF_OK
               : path_error(error, path, "make the folder", code ? code : ENOENT);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const path_info *)a)->name, ((const path_info *)b)->name);
}

clf_status clf_folder_list(const char *path, arena *pool, path_info **entries, size_t *count,
                           clf_error *error)
{
    listing list = {.pool = pool};
    if (!system_list(path, &list))
        return path_error(error, path, "list the folder", errno);
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.entries[i].name;
        char whole[LONGEST_PATH];
        if (snprintf(whole, sizeof whole, "%s/%s", path, name) < (int)sizeof whole)
            list.entries[i] = clf_path_info(whole);
        list.entries[i].name = name;
    }
    if (list.count)
        qsort(list.entries, list.count, sizeof *list.entries, compare_names);
    *entries = list.entries;
    *count = list.count;
    return CLF_OK;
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

static clf_status read_whole(const os_file *file, size_t max_bytes, char **bytes, clf_error *error)
{
    if (file->bytes > max_bytes || file->bytes >= SIZE_MAX)
        return INVALID(error, "%s: the file has %" PRIu64 " bytes, but the limit is %" PRIu64,
                       file->path, file->bytes, (uint64_t)max_bytes);
    char *data = malloc((size_t)file->bytes + 1);
    if (!data)
        return OUT_OF_MEMORY(error);
    data[file->bytes] = '\0';
    const clf_status status = clf_file_read_at(file, 0, data, (size_t)file->bytes, error);
    if (status == CLF_OK)
        *bytes = data;
    else
        free(data);
    return status;
}

clf_status clf_file_read(const char *path, size_t max_bytes, char **bytes, size_t *length,
                         clf_error *error)
{
    os_file file;
    *bytes = NULL;
    TRY(clf_file_open(path, &file, error));
    const clf_status status = read_whole(&file, max_bytes, bytes, error);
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
    if (!made)
        return OUT_OF_MEMORY(error);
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
        (void)system_remove(writer->temporary);
    const clf_status status = code ? path_error(error, writer->path, "write", code) : CLF_OK;
    free(writer);
    return status;
}

void clf_writer_abandon(os_writer *writer)
{
    if (!writer)
        return;
    writer->failure = ECANCELED;
    (void)clf_writer_commit(writer, NULL);
}

clf_status clf_file_replace(const char *path, const void *bytes, size_t length, clf_error *error)
{
    os_writer *writer;
    TRY(clf_writer_open(path, ACCESS_NORMAL, &writer, error));
    clf_writer_add(writer, bytes, length);
    return clf_writer_commit(writer, error);
}

void clf_os_share_work(void (*work)(void *user), void *user, int threads)
{
    system_thread helper;
    shared_job job = {work, user};
    if (threads < 2 || !system_start(&helper, &job)) {
        work(user);
        return;
    }
    clf_os_share_work(work, user, threads - 1);
    system_join(helper);
}
