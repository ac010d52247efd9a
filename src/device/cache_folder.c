#include <clfuse/cache.h>

#include "base/path.h"
#include "device/disk.h"

#include <string.h>

clf_status clf_cache_default_folder(char *path, size_t capacity, clf_error *error)
{
    REQUIRE(path, error);
    text folder = {0};
    clf_disk_default_folder(&folder);
    clf_status status = CLF_OK;
    if (folder.failed)
        status = OUT_OF_MEMORY(error);
    else if (folder.length >= capacity)
        status = INVALID(error, "the cache folder's path needs %zu bytes, but capacity is %zu",
                         folder.length + 1, capacity);
    else
        memcpy(path, clf_text_string(&folder), folder.length + 1);
    clf_text_free(&folder);
    return status;
}

typedef clf_status file_action(const char *folder, const path_info *file, void *state,
                               clf_error *error);

static clf_status act_on_folder(const char *folder, arena *pool, file_action *act, void *state,
                                clf_error *error)
{
    if (!clf_path_info(folder).exists)
        return CLF_OK;
    path_info *files;
    size_t count;
    TRY(clf_folder_list(folder, pool, &files, &count, error));
    for (size_t i = 0; i < count; i++)
        if (files[i].is_file && clf_entry_kind(files[i].name) != ENTRY_FOREIGN)
            TRY(act(folder, &files[i], state, error));
    return CLF_OK;
}

/* Calls `act` for each of the library's own files. */
static clf_status each_file(const char *folder, file_action *act, void *state, clf_error *error)
{
    text usual = {0};
    arena pool = {0};
    if (!folder) {
        clf_disk_default_folder(&usual);
        folder = clf_text_string(&usual);
    }
    const clf_status status =
        usual.failed ? OUT_OF_MEMORY(error) : act_on_folder(folder, &pool, act, state, error);
    clf_arena_free(&pool);
    clf_text_free(&usual);
    return status;
}

typedef struct visitor {
    clf_cache_visitor *visit;
    void *user;
} visitor;

static clf_status show_file(const char *folder, const path_info *file, void *state,
                            clf_error *error)
{
    (void)error;
    const visitor *caller = state;
    const entry_kind kind = clf_entry_kind(file->name);
    if (kind == ENTRY_TEMPORARY)
        return CLF_OK;
    cache_entry entry;
    const bool good = clf_entry_read(folder, file->name, &entry);
    caller->visit(CLF_PARAMS(clf_cache_entry, .file = file->name,
                             .device = good ? entry.device : "", .label = good ? entry.label : "",
                             .is_record = kind == ENTRY_RECORD, .damaged = !good,
                             .bytes = file->bytes, .last_used = (int64_t)file->modified),
                  caller->user);
    clf_entry_free(&entry);
    return CLF_OK;
}

clf_status clf_cache_list(const char *folder, clf_cache_visitor *visit, void *user,
                          clf_error *error)
{
    REQUIRE(visit, error);
    return each_file(folder, show_file, &(visitor){visit, user}, error);
}

static clf_status remove_file(const char *folder, const path_info *file, void *count,
                              clf_error *error)
{
    TRY(clf_entry_remove(folder, file->name, error));
    ++*(size_t *)count;
    return CLF_OK;
}

clf_status clf_cache_clear(const char *folder, size_t *removed, clf_error *error)
{
    size_t count = 0;
    const clf_status status = each_file(folder, remove_file, &count, error);
    if (removed)
        *removed = count;
    return status;
}
