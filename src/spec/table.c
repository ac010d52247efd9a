#include "spec/table.h"

clf_status clf_table_add_entry(array_table *table, arena *pool, const table_entry *entry,
                               clf_error *error)
{
    if (clf_names_find(&table->names, entry->name))
        return INVALID(error, "the tensor \"%.200s\" is listed twice", entry->name);
    TRY_ALLOC(ARENA_PUSH(pool, table->entries, table->entry_count, *entry) &&
                  clf_names_add(&table->names, pool, entry->name, table->entry_count),
              error);
    return CLF_OK;
}

clf_status clf_table_add_metadata(array_table *table, arena *pool, const table_metadata *added,
                                  clf_error *error)
{
    if (clf_names_find(&table->keys, added->key))
        return INVALID(error, "the key is listed twice");
    TRY_ALLOC(ARENA_PUSH(pool, table->metadata, table->metadata_count, *added) &&
                  clf_names_add(&table->keys, pool, added->key, table->metadata_count),
              error);
    return CLF_OK;
}

static clf_status read_table(const os_file *file, arena *pool, array_table *out, clf_error *error)
{
    char magic[4] = "";
    TRY(clf_stored_check_kind(file, error));
    TRY(clf_file_read_at(file, 0, magic, (size_t)min64(sizeof magic, (int64_t)file->bytes), error));
    if (memcmp(magic, "GGUF", 4) == 0)
        return clf_gguf_read(file, pool, out, error);
    const char *suffix = strrchr(file->path, '.');
    if (suffix && strcmp(suffix, ".gguf") == 0)
        return INVALID(error, "it does not start with \"GGUF\"");
    return clf_safetensors_read(file, pool, out, error);
}

clf_status clf_table_open(table_cache *cache, const char *path, const array_table **table,
                          clf_error *error)
{
    if (!clf_names_find(&cache->paths, path)) {
        array_table *made = ARENA_NEW(&cache->pool, array_table, 1);
        TRY_ALLOC(made && (path = clf_arena_string(&cache->pool, path)), error);
        os_file file;
        TRY(clf_file_open(path, &file, error));
        const clf_status status = read_table(&file, &cache->pool, made, error);
        clf_file_close(&file);
        if (status == CLF_INVALID)
            clf_error_prefix(error, "%s: ", path);
        TRY(status);
        const size_t count = cache->paths.count;
        TRY_ALLOC(arena_reserve(&cache->pool, &cache->tables, count, sizeof(array_table *)) &&
                      clf_names_add(&cache->paths, &cache->pool, path, (int)count + 1),
                  error);
        cache->tables[count] = made;
    }
    *table = cache->tables[clf_names_find(&cache->paths, path) - 1];
    return CLF_OK;
}

static clf_status find_entry(const array_table *table, const char *name, const table_entry **entry,
                             clf_error *error)
{
    const int number = clf_names_find(&table->names, name);
    if (!number)
        return INVALID(error, "the file has no tensor \"%.200s\"", name);
    *entry = &table->entries[number - 1];
    return (*entry)->fault ? INVALID(error, "\"%.200s\" %s", name, (*entry)->fault) : CLF_OK;
}

clf_status clf_table_find(table_cache *cache, const array_table *table, const char *name,
                          stored_array *array, clf_error *error)
{
    const table_entry *entry;
    TRY(find_entry(table, name, &entry, error));
    const char *shard = entry->shard;
    if (shard) {
        TRY(clf_table_open(cache, shard, &table, error));
        TRY_AT(find_entry(table, name, &entry, error), error, "the index names %s: ", shard);
    }
    if (entry->shard)
        return INVALID(error,
                       "the index names %s: it is another index, but must be a .safetensors file",
                       shard);
    *array = entry->array;
    return CLF_OK;
}
