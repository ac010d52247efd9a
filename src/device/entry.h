/* One file of the disk cache. All numbers are little-endian.
 *
 *   8 bytes   "clfuse", a zero byte, the format's version
 *   16        the checksum of all that follows
 *   16        the key, which is also in the file's name
 *   the rest  the device and the label, each ended by a zero byte, then the payload */
#pragma once

#include "base/hash.h"
#include "base/path.h"

typedef enum entry_kind { ENTRY_FOREIGN, ENTRY_PROGRAM, ENTRY_RECORD, ENTRY_TEMPORARY } entry_kind;

typedef struct cache_entry {
    hash128 key;
    const char *device, *label;
    const void *payload;
    size_t length;
} cache_entry;

/* NULL if out of memory. */
const char *clf_entry_path(arena *pool, const char *folder, entry_kind kind, hash128 key);
/* What a file in a listing is, by its name. The library never touches an ENTRY_FOREIGN. */
entry_kind clf_entry_kind(const path_info *file);

/* False if the file is missing, damaged, of another version or under another entry's name. */
bool clf_entry_read(const char *path, arena *pool, cache_entry *entry);
/* `bytes` receives the size of the file. */
clf_status clf_entry_write(const char *path, const cache_entry *entry, uint64_t *bytes,
                           clf_error *error);
