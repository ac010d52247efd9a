/* Paths and folders. Paths are UTF-8, and error messages start with them. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct path_info {
    const char *path, *name; /* Only in listings. */
    bool exists, is_file, is_folder;
    bool is_ours; /* The user owns it, and it is not open for all to write. */
    uint64_t bytes;
    double modified; /* Seconds since 1970. */
} path_info;

/* What follows the last separator. */
const char *clf_path_name(const char *path);
/* `name`, taken from the folder of the file `neighbour`, which may be NULL. NULL without memory. */
const char *clf_path_beside(arena *pool, const char *neighbour, const char *name);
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
