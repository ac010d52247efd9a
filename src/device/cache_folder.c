#include <clfuse/cache.h>

#include "device/disk.h"

clf_status clf_cache_default_folder(char *path, size_t capacity, clf_error *error)
{
    REQUIRE(path, error);
    arena pool = {0};
    const char *folder = clf_disk_default_folder(&pool);
    clf_status status = CLF_OK;
    if (!folder)
        status = OUT_OF_MEMORY(error);
    else if (strlen(folder) >= capacity)
        status = INVALID(error, "the cache folder's path needs %zu bytes, but capacity is %zu",
                         strlen(folder) + 1, capacity);
    else
        memcpy(path, folder, strlen(folder) + 1);
    clf_arena_free(&pool);
    return status;
}

/* A NULL `folder` is the default one. One that does not exist has no files. */
static clf_status list_files(const char *folder, arena *pool, path_info **files, size_t *count,
                             clf_error *error)
{
    *count = 0;
    folder = folder ? folder : clf_disk_default_folder(pool);
    TRY_ALLOC(folder, error);
    return clf_path_info(folder).exists ? clf_folder_list(folder, pool, files, count, error)
                                        : CLF_OK;
}

clf_status clf_cache_list(const char *folder, clf_cache_visitor *visit, void *user,
                          clf_error *error)
{
    REQUIRE(visit, error);
    arena pool = {0};
    path_info *files;
    size_t count;
    const clf_status status = list_files(folder, &pool, &files, &count, error);
    for (size_t i = 0; i < count; i++) {
        const entry_kind kind = clf_entry_kind(&files[i]);
        if (kind != ENTRY_PROGRAM && kind != ENTRY_RECORD)
            continue;
        arena contents = {0};
        cache_entry entry;
        const bool good = clf_entry_read(files[i].path, &contents, &entry);
        visit(CLF_PARAMS(clf_cache_entry, .file = files[i].name, .device = good ? entry.device : "",
                         .label = good ? entry.label : "", .is_record = kind == ENTRY_RECORD,
                         .damaged = !good, .bytes = files[i].bytes,
                         .last_used = (int64_t)files[i].modified),
              user);
        clf_arena_free(&contents);
    }
    clf_arena_free(&pool);
    return status;
}

clf_status clf_cache_clear(const char *folder, size_t *removed, clf_error *error)
{
    arena pool = {0};
    path_info *files;
    size_t count, done = 0;
    clf_status status = list_files(folder, &pool, &files, &count, error);
    for (size_t i = 0; status == CLF_OK && i < count; i++) {
        if (clf_entry_kind(&files[i]) == ENTRY_FOREIGN)
            continue;
        status = clf_path_remove(files[i].path, error);
        done += status == CLF_OK;
    }
    clf_arena_free(&pool);
    if (removed)
        *removed = done;
    return status;
}
