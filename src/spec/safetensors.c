/* A .safetensors file is a length, a JSON object of that many bytes, and the elements. The
 * index of a sharded model is JSON, whose "weight_map" gives each tensor's file. */
#include "spec/array.h"

#include "spec/json.h"

enum { LENGTH_BYTES = 8 };

/* Its array comes with the offset at which the file's data starts. A type or a rank that clfuse
 * lacks is a fault only for a spec that uses that tensor. */
static clf_status read_entry(const json *entry, const os_file *file, arena *pool,
                             struct safetensors_entry *out, clf_error *error)
{
    stored_array *array = &out->array;
    TRY(clf_json_object(entry, NULL, error));
    const json type = clf_json_member(entry, "dtype"), dims = clf_json_member(entry, "shape"),
               offsets = clf_json_member(entry, "data_offsets");
    const char *type_name;
    TRY(clf_json_string(&type, &type_name, error));
    const int rank = cJSON_GetArraySize(dims.item);
    if (rank > CLF_MAX_RANK || !clf_stored_set_type(array, FORMAT_SAFETENSORS, type_name)) {
        out->fault =
            rank > CLF_MAX_RANK
                ? clf_arena_format(pool, "has rank %d, but the limit is %d", rank, CLF_MAX_RANK)
                : clf_arena_format(pool,
                                   "is %.20s, but must be F64, F32, F16, BF16, an integer or BOOL",
                                   type_name);
        return out->fault ? CLF_OK : OUT_OF_MEMORY(error);
    }
    TRY(clf_json_shape(&dims, &array->shape, error));
    int64_t range[2] = {0};
    if (!cJSON_IsArray(offsets.item) || cJSON_GetArraySize(offsets.item) != 2)
        return MUST_BE(&offsets, "a list of two offsets", error);
    for (EACH_JSON(offset, &offsets))
        TRY(clf_json_size(&offset, &range[offset.index], error));
    const int64_t bytes = clf_shape_count(&array->shape) * array->element_bytes;
    if (range[1] - range[0] != bytes)
        return BAD_JSON(&offsets, error, "span %" PRId64 " bytes, but %s %s takes %" PRId64,
                        range[1] - range[0], type_name, clf_shape_name(&array->shape).text, bytes);
    array->offset += (uint64_t)range[0];
    return clf_json_at(entry, clf_stored_check_size(array, file, error), error);
}

static clf_status read_shard(const json *entry, const os_file *index, arena *pool,
                             struct safetensors_entry *out, clf_error *error)
{
    const char *name;
    TRY(clf_json_string(entry, &name, error));
    out->shard = clf_path_beside(pool, index->path, name);
    return out->shard ? CLF_OK : OUT_OF_MEMORY(error);
}

/* `data_start` is 0 for an index. */
static clf_status read_entries(const json *root, const os_file *file, uint64_t data_start,
                               arena *pool, safetensors *out, clf_error *error)
{
    const json all = data_start ? *root : clf_json_member(root, "weight_map");
    TRY(clf_json_object(&all, NULL, error));
    out->entries = ARENA_NEW(pool, struct safetensors_entry, cJSON_GetArraySize(all.item));
    TRY_ALLOC(out->entries, error);
    for (EACH_JSON(entry, &all)) {
        if (strcmp(entry.key, "__metadata__") == 0)
            continue;
        struct safetensors_entry *own = &out->entries[entry.index];
        own->array = (stored_array){.path = file->path, .offset = data_start};
        TRY((data_start ? read_entry : read_shard)(&entry, file, pool, own, error));
        const char *key = clf_arena_string(pool, entry.key);
        TRY_ALLOC(key && clf_names_add(&out->keys, pool, key, entry.index + 1), error);
    }
    return CLF_OK;
}

static clf_status measure_header(const os_file *file, uint64_t *bytes, clf_error *error)
{
    unsigned char start[LENGTH_BYTES];
    if (file->bytes < LENGTH_BYTES)
        return INVALID(error, "the file is cut short, within its header");
    TRY(clf_file_read_at(file, 0, start, LENGTH_BYTES, error));
    if (memcmp(start, "\x93NUMPY", 6) == 0)
        return INVALID(error, "a .npy file holds one array, and takes no \"key\"");
    *bytes = clf_bytes_value(start, LENGTH_BYTES, false);
    if (*bytes <= MAX_JSON_BYTES && *bytes > file->bytes - LENGTH_BYTES)
        return INVALID(error, "the file is cut short, within its header");
    return CLF_OK;
}

static clf_status read_header(const os_file *file, arena *pool, safetensors *out, clf_error *error)
{
    const char *suffix = strrchr(file->path, '.');
    const uint64_t first = suffix && strcmp(suffix, ".json") == 0 ? 0 : LENGTH_BYTES;
    uint64_t bytes = file->bytes;
    TRY(clf_stored_check_kind(file, error));
    if (first)
        TRY(measure_header(file, &bytes, error));
    if (bytes > MAX_JSON_BYTES)
        return INVALID(error,
                       "not a .safetensors file, or its header of %" PRIu64
                       " bytes is over the limit of %d",
                       bytes, MAX_JSON_BYTES);
    char *header;
    TRY(clf_file_load(file, first, (size_t)bytes, pool, &header, error));
    cJSON *document;
    TRY(clf_json_parse(header, (size_t)bytes, &document, error));
    const clf_status status =
        read_entries(&(json){.item = document}, file, first ? first + bytes : 0, pool, out, error);
    cJSON_Delete(document);
    return status;
}

clf_status clf_safetensors_open(const char *path, arena *pool, safetensors *out, clf_error *error)
{
    *out = (safetensors){0};
    os_file file;
    TRY(clf_file_open(path, &file, error));
    const clf_status status = read_header(&file, pool, out, error);
    if (status == CLF_INVALID)
        clf_error_prefix(error, "%s: ", path);
    clf_file_close(&file);
    return status;
}

clf_status clf_safetensors_find(const safetensors *header, const char *key,
                                const struct safetensors_entry **entry, clf_error *error)
{
    const int number = clf_names_find(&header->keys, key);
    if (!number)
        return INVALID(error, "the file has no tensor \"%.200s\"", key);
    *entry = &header->entries[number - 1];
    return (*entry)->fault ? INVALID(error, "\"%.200s\" %s", key, (*entry)->fault) : CLF_OK;
}
