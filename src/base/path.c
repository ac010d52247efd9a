#include "base/system.h"

#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct listing {
    const char *folder;
    arena *pool;
    path_info *entries;
    size_t count;
} listing;

static bool listing_add(listing *list, const char *name)
{
    if (!strcmp(name, ".") || !strcmp(name, ".."))
        return true;
    const char *path = clf_arena_format(list->pool, "%s/%s", list->folder, name);
    if (path) {
        path_info entry = clf_path_info(path);
        entry.path = path;
        entry.name = path + strlen(list->folder) + 1;
        if (ARENA_PUSH(list->pool, list->entries, list->count, entry))
            return true;
    }
    errno = ENOMEM;
    return false;
}

#ifdef _WIN32
#include <direct.h>
#include <sys/utime.h>

#define SEPARATORS "/\\"
#define DRIVE_MARK ":"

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

static bool system_make_folder(const char *path, file_access access)
{
    (void)access;
    return !_wmkdir(WIDE(path));
}

static bool system_remove(const char *path)
{
    return !(clf_path_info(path).is_folder ? _wrmdir(WIDE(path)) : _wunlink(WIDE(path)));
}

static bool system_list(listing *list)
{
    char name[LONGEST_PATH];
    (void)snprintf(name, sizeof name, "%s\\*", list->folder);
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

#define SEPARATORS "/"
#define DRIVE_MARK ""
#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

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
                       .modified =
                           (double)facts.st_mtim.tv_sec + 1e-9 * (double)facts.st_mtim.tv_nsec};
}

void clf_path_touch(const char *path)
{
    (void)utimensat(AT_FDCWD, path, NULL, 0);
}

static bool system_make_folder(const char *path, file_access access)
{
    return !mkdir(path, access == ACCESS_PRIVATE ? 0700 : 0777);
}

static bool system_remove(const char *path)
{
    return !remove(path);
}

static bool system_list(listing *list)
{
    DIR *folder = opendir(list->folder);
    if (!folder)
        return false;
    bool good = true;
    for (const struct dirent *entry; good && (entry = readdir(folder));)
        good = listing_add(list, entry->d_name);
    closedir(folder);
    return good;
}
#endif

const char *clf_path_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && !strchr(SEPARATORS DRIVE_MARK, name[-1]))
        name--;
    return name;
}

const char *clf_path_beside(arena *pool, const char *neighbour, const char *name)
{
    if (!neighbour || strchr(SEPARATORS DRIVE_MARK, name[0]) || strspn(name + 1, DRIVE_MARK))
        return clf_arena_string(pool, name);
    return clf_arena_format(pool, "%.*s%s", (int)(clf_path_name(neighbour) - neighbour), neighbour,
                            name);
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
    listing list = {.folder = path, .pool = pool};
    if (!system_list(&list))
        return path_error(error, path, "list the folder", errno);
    if (list.count)
        qsort(list.entries, list.count, sizeof *list.entries, compare_names);
    *entries = list.entries;
    *count = list.count;
    return CLF_OK;
}
