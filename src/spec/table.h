/* The named arrays of a file, and its metadata. Opening one reads only the header. */
#pragma once

#include "base/names.h"
#include "spec/array.h"

typedef struct table_entry {
    const char *name;
    stored_array array;
    const char *fault; /* Why this tensor alone cannot be read, or NULL. */
    const char *shard; /* In the index of a model that is in several files, the path of its own. */
} table_entry;

typedef struct table_metadata {
    const char *key;
    int64_t count;
    const struct table_text {
        const char *bytes; /* Followed by a zero. */
        size_t length;
    } * texts;            /* NULL for numbers, */
    stored_array numbers; /* which stay in the file. */
} table_metadata;

typedef struct array_table {
    name_table names, keys; /* To the index of an entry, or of metadata, plus 1. */
    table_entry *entries;
    table_metadata *metadata;
    int entry_count, metadata_count;
} array_table;

/* Tables by path, so that each header is parsed once. A zeroed one is empty and ready. */
typedef struct table_cache {
    arena pool;
    name_table paths; /* To an index, plus 1. */
    array_table **tables;
} table_cache;

/* Of a .gguf or .safetensors file, or of the index of several. */
clf_status clf_table_open(table_cache *cache, const char *path, const array_table **table,
                          clf_error *error);
/* Follows an index to its shard. The array's path lasts as long as the cache. */
clf_status clf_table_find(table_cache *cache, const array_table *table, const char *name,
                          stored_array *array, clf_error *error);

/* For the formats. Names and keys last as long as `pool`; one that is given twice is an error. */
clf_status clf_table_add_entry(array_table *table, arena *pool, const table_entry *entry,
                               clf_error *error);
clf_status clf_table_add_metadata(array_table *table, arena *pool, const table_metadata *added,
                                  clf_error *error);
clf_status clf_safetensors_read(const os_file *file, arena *pool, array_table *out,
                                clf_error *error);
clf_status clf_gguf_read(const os_file *file, arena *pool, array_table *out, clf_error *error);

/* Replaces the file atomically with one whose only tensor, GGUF_ONLY_TENSOR, holds these blocks. */
clf_status clf_gguf_write(const char *path, const shape *dims, clf_dtype dtype, const void *blocks,
                          clf_error *error);
#define GGUF_ONLY_TENSOR "data"
