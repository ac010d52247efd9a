/* One file of the disk cache. All numbers are little-endian.
 *
 *   8 bytes   "clfuse", a zero byte, the format's version
 *   16        the checksum of all that follows
 *   16        the key, which is also in the file's name
 *   the rest  the device and the label, each ended by a zero byte, then the payload */
#pragma once

#include "base/error.h"
#include "base/hash.h"

enum { ENTRY_NAME_BYTES = 48 };

typedef enum entry_kind { ENTRY_FOREIGN, ENTRY_PROGRAM, ENTRY_RECORD, ENTRY_TEMPORARY } entry_kind;

typedef struct cache_entry {
    hash128 key;
    const char *device, *label;
    const void *payload;
    size_t length;
    char *file; /* The bytes that were read, which the pointers above point into. */
} cache_entry;

void clf_entry_name(entry_kind kind, hash128 key, char name[ENTRY_NAME_BYTES]);
/* What a file's name says that it is. The library never touches an ENTRY_FOREIGN. */
entry_kind clf_entry_kind(const char *name);

/* False if the file is missing, damaged, of another version or under another entry's name. */
bool clf_entry_read(const char *folder, const char *name, cache_entry *entry);
void clf_entry_free(cache_entry *entry);
clf_status clf_entry_write(const char *folder, const char *name, const cache_entry *entry,
                           clf_error *error);
/* The size of its file. */
uint64_t clf_entry_bytes(const cache_entry *entry);
bool clf_entry_is_ours(const char *folder, const char *name);
void clf_entry_touch(const char *folder, const char *name);
clf_status clf_entry_remove(const char *folder, const char *name, clf_error *error);
