#include "device/disk.h"

#include "base/process.h"
#include "base/text.h"
#include "device/session.h"

#include <stdlib.h>
#include <time.h>

enum { DEFAULT_CAP = 512 << 20, ABANDONED_SECONDS = 600, RECOUNTS_PER_CAP = 16 };

struct disk_cache {
    arena pool;
    const char *folders[2]; /* By disk_place; empty where there is none. */
    const char *device;
    hash128 identity;
    uint64_t cap;
    os_mutex lock;
    uint64_t room; /* The bytes to write before the folder is counted again. */
};

const char *clf_disk_default_folder(arena *pool)
{
    const char *own = clf_os_variable("CLFUSE_CACHE_DIR"), *xdg = clf_os_variable("XDG_CACHE_HOME");
    const char *windows = clf_os_variable("LOCALAPPDATA"), *home = clf_os_variable("HOME");
    if (own)
        return clf_arena_string(pool, own);
    if (xdg && xdg[0] == '/') /* The XDG rules ignore a relative path. */
        return clf_arena_format(pool, "%s/clfuse", xdg);
    if (windows)
        return clf_arena_format(pool, "%s/clfuse", windows);
    return home ? clf_arena_format(pool, "%s/.cache/clfuse", home) : "";
}

clf_status clf_disk_open(const clf_context_params *params, const device_facts *device,
                         disk_cache **disk, clf_error *error)
{
    disk_cache *made = *disk = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    clf_mutex_init(&made->lock);
    arena *pool = &made->pool;
    const char *own = params->cache_dir, *shipped = params->shipped_cache_dir;
    made->folders[PLACE_OWN] = own ? clf_arena_string(pool, own) : clf_disk_default_folder(pool);
    made->folders[PLACE_SHIPPED] = shipped ? clf_arena_string(pool, shipped) : "";
    made->device = clf_arena_format(pool, "%s, driver %s", device->info.name, device->info.driver);
    made->identity = device->identity;
    made->cap = params->cache_bytes ? params->cache_bytes : DEFAULT_CAP;
    TRY_ALLOC(made->folders[PLACE_OWN] && made->folders[PLACE_SHIPPED] && made->device, error);
    return CLF_OK;
}

void clf_disk_close(disk_cache *disk)
{
    if (!disk)
        return;
    clf_arena_free(&disk->pool);
    clf_mutex_destroy(&disk->lock);
    free(disk);
}

static hash128 device_key(const disk_cache *disk, hash128 key)
{
    return clf_hash_more(disk->identity, &key, sizeof key);
}

bool clf_disk_get(disk_cache *disk, disk_place place, entry_kind kind, hash128 key, arena *pool,
                  cache_entry *entry)
{
    if (!*disk->folders[place])
        return false;
    const char *path = clf_entry_path(pool, disk->folders[place], kind, device_key(disk, key));
    /* A binary is code that runs in this process, so it must not come from another user. */
    const bool found = path && (place != PLACE_OWN || clf_path_info(path).is_ours) &&
                       clf_entry_read(path, pool, entry);
    if (found && place == PLACE_OWN)
        clf_path_touch(path);
    return found;
}

clf_status clf_disk_prepare(const disk_cache *disk, clf_error *error)
{
    if (!*disk->folders[PLACE_OWN])
        return FAIL(error, CLF_FILE_ERROR, "there is no cache folder to write to");
    return clf_folder_create(disk->folders[PLACE_OWN], ACCESS_PRIVATE, error);
}

static int newest_first(const void *a, const void *b)
{
    const double first = ((const path_info *)a)->modified;
    const double second = ((const path_info *)b)->modified;
    return (first < second) - (first > second);
}

/* Removes the programs past the cap, and what killed writers left. Gives the bytes still free. */
static uint64_t trim(const char *folder, uint64_t cap)
{
    arena pool = {0};
    path_info *files;
    size_t count;
    uint64_t seen = 0, kept = cap;
    if (clf_folder_list(folder, &pool, &files, &count, NULL) == CLF_OK && count) {
        qsort(files, count, sizeof *files, newest_first);
        kept = 0;
        for (const path_info *file = files; file < files + count; file++) {
            const entry_kind kind = clf_entry_kind(file);
            const bool abandoned =
                kind == ENTRY_TEMPORARY && file->modified < (double)time(NULL) - ABANDONED_SECONDS;
            /* One that could never fit does not push the others out. */
            if (kind == ENTRY_PROGRAM && file->bytes <= cap)
                seen += file->bytes;
            if (abandoned || (kind == ENTRY_PROGRAM && (seen > cap || file->bytes > cap)))
                (void)clf_path_remove(file->path, NULL);
            else if (kind == ENTRY_PROGRAM)
                kept += file->bytes;
        }
    }
    clf_arena_free(&pool);
    return cap - kept;
}

/* Other processes fill the folder too, so the room that was counted is trusted only so far. */
static void keep_cap(disk_cache *disk, uint64_t written)
{
    clf_mutex_lock(&disk->lock);
    if (written <= disk->room) {
        disk->room -= written;
    } else {
        const uint64_t room = trim(disk->folders[PLACE_OWN], disk->cap);
        disk->room = room < disk->cap / RECOUNTS_PER_CAP ? room : disk->cap / RECOUNTS_PER_CAP;
    }
    clf_mutex_unlock(&disk->lock);
}

clf_status clf_disk_put(disk_cache *disk, entry_kind kind, hash128 key, const char *label,
                        const void *payload, size_t length, clf_error *error)
{
    TRY(clf_disk_prepare(disk, error));
    const cache_entry entry = {device_key(disk, key), disk->device, label, payload, length};
    arena pool = {0};
    uint64_t bytes = 0;
    const char *path = clf_entry_path(&pool, disk->folders[PLACE_OWN], kind, entry.key);
    const clf_status status =
        path ? clf_entry_write(path, &entry, &bytes, error) : OUT_OF_MEMORY(error);
    clf_arena_free(&pool);
    if (status == CLF_OK && kind == ENTRY_PROGRAM)
        keep_cap(disk, bytes);
    return status;
}

clf_context_params clf_session_cache(const device_session *session)
{
    const disk_cache *disk = session->disk;
    return *CLF_CONTEXT(.cache_dir = disk->folders[PLACE_OWN],
                        .shipped_cache_dir = disk->folders[PLACE_SHIPPED],
                        .cache_bytes = disk->cap);
}

const char *clf_record_get(device_session *session, const char *name, arena *pool)
{
    const hash128 key = clf_hash(name, strlen(name));
    cache_entry entry;
    for (disk_place place = PLACE_OWN; place <= PLACE_SHIPPED; place++)
        if (clf_disk_get(session->disk, place, ENTRY_RECORD, key, pool, &entry))
            return entry.payload;
    return NULL;
}

clf_status clf_record_put(device_session *session, const char *name, const void *bytes,
                          size_t length, clf_error *error)
{
    return clf_disk_put(session->disk, ENTRY_RECORD, clf_hash(name, strlen(name)), name, bytes,
                        length, error);
}
