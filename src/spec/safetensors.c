/* A .safetensors file is a length, a JSON object of that many bytes, and the elements. The
 * index of a sharded model is JSON, whose "weight_map" gives each tensor's file. */
#include "spec/table.h"

#include "spec/json.h"

enum { LENGTH_BYTES = 8 };

/* Its array comes with the offset at which the file's data starts. A type or a rank that clfuse
 * lacks is a fault only for a spec that uses that tensor. */
static clf_status read_entry(const json *entry, const os_file *file, arena *pool, table_entry *out,
                             clf_error *error)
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

static clf_status read_shard(const json *entry, const os_file *index, arena *pool, table_entry *out,
                             clf_error *error)
{
    const char *name;
    TRY(clf_json_string(entry, &name, error));
    out->shard = clf_path_beside(pool, index->path, name);
    return out->shard ? CLF_OK : OUT_OF_MEMORY(error);
}

/* The format allows only strings there, and anything else is passed over. */
static clf_status read_metadata(const json *all, arena *pool, array_table *out, clf_error *error)
{
    for (EACH_JSON(member, all)) {
        const char *string = cJSON_GetStringValue(member.item);
        if (!string || !member.key || clf_names_find(&out->keys, member.key))
            continue;
        const struct table_text value = {clf_arena_string(pool, string), strlen(string)};
        const table_metadata added = {clf_arena_string(pool, member.key), 1,
                                      .texts = clf_arena_copy(pool, &value, 1, sizeof value)};
        TRY_ALLOC(value.bytes && added.key && added.texts, error);
        TRY(clf_table_add_metadata(out, pool, &added, error));
    }
    return CLF_OK;
}

/* `data_start` is 0 for an index. */
static clf_status read_entries(const json *root, const os_file *file, uint64_t data_start,
                               arena *pool, array_table *out, clf_error *error)
{
    const json all = data_start ? *root : clf_json_member(root, "weight_map");
    TRY(clf_json_object(&all, NULL, error));
    for (EACH_JSON(entry, &all)) {
        if (strcmp(entry.key, "__metadata__") == 0) {
            TRY(read_metadata(&entry, pool, out, error));
            continue;
        }
        table_entry own = {clf_arena_string(pool, entry.key),
                           .array = {.path = file->path, .offset = data_start}};
        TRY_ALLOC(own.name, error);
        TRY((data_start ? read_entry : read_shard)(&entry, file, pool, &own, error));
        TRY(clf_table_add_entry(out, pool, &own, error));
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

clf_status clf_safetensors_read(const os_file *file, arena *pool, array_table *out,
                                clf_error *error)
{
    const char *suffix = strrchr(file->path, '.');
    const uint64_t first = suffix && strcmp(suffix, ".json") == 0 ? 0 : LENGTH_BYTES;
    uint64_t bytes = file->bytes;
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
