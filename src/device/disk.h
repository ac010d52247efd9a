/* The disk cache as one device sees it: the user's folder, and perhaps one that an application
 * ships. Keys need not cover the device, which is mixed in here. */
#pragma once

#include "device/discover.h"
#include "device/entry.h"

typedef struct disk_cache disk_cache;
typedef enum disk_place { PLACE_OWN, PLACE_SHIPPED } disk_place;

/* Empty where the environment names no folder, and NULL if out of memory. */
const char *clf_disk_default_folder(arena *pool);

/* Fails only for want of memory: a folder that cannot be used is left out. Close it
 * whether or not this fails. */
clf_status clf_disk_open(const clf_context_params *params, const device_facts *device,
                         disk_cache **disk, clf_error *error);
/* Accepts NULL. */
void clf_disk_close(disk_cache *disk);

bool clf_disk_get(disk_cache *disk, disk_place place, entry_kind kind, hash128 key, arena *pool,
                  cache_entry *entry);
/* Makes the user's folder if it is missing. Entries can go there only if this succeeds. */
clf_status clf_disk_prepare(const disk_cache *disk, clf_error *error);
/* Then evicts the programs that were used longest ago, if the folder is over its cap. */
clf_status clf_disk_put(disk_cache *disk, entry_kind kind, hash128 key, const char *label,
                        const void *payload, size_t length, clf_error *error);
