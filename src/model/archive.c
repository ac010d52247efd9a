/* The public readers of files of tensors. */
#include "base/params.h"
#include "model/upload.h"
#include "runtime/tensor.h"
#include "spec/table.h"
#include "tensor/blocks.h"

#include <clfuse/archive.h>

#include <stdlib.h>

struct clf_archive {
    table_cache files;
    const array_table *table;
    array_table of_npy;
};

static clf_status open_archive(clf_archive *archive, const char *path, clf_error *error)
{
    arena *pool = &archive->files.pool;
    char magic[6] = "";
    os_file file;
    TRY(clf_file_open(path, &file, error));
    const clf_status status =
        clf_file_read_at(&file, 0, magic, (size_t)min64(sizeof magic, (int64_t)file.bytes), error);
    clf_file_close(&file);
    TRY(status);
    if (memcmp(magic, "\x93NUMPY", sizeof magic) != 0)
        return clf_table_open(&archive->files, path, &archive->table, error);
    table_entry only = {.name = ""};
    TRY_ALLOC(path = clf_arena_string(pool, path), error);
    TRY(clf_npy_find(path, &only.array, error));
    archive->table = &archive->of_npy;
    return clf_table_add_entry(&archive->of_npy, pool, &only, error);
}

clf_status clf_archive_open(const char *path, clf_archive **archive, clf_error *error)
{
    REQUIRE(archive, error);
    *archive = NULL;
    REQUIRE(path, error);
    clf_archive *made = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    RETURN_MADE(open_archive(made, path, error), made, archive, clf_archive_release);
}

void clf_archive_release(clf_archive *archive)
{
    if (archive)
        clf_arena_free(&archive->files.pool);
    free(archive);
}

const char *clf_archive_name(const clf_archive *archive, size_t index)
{
    return archive && index < (size_t)archive->table->entry_count
               ? archive->table->entries[index].name
               : NULL;
}

const char *clf_archive_key(const clf_archive *archive, size_t index)
{
    return archive && index < (size_t)archive->table->metadata_count
               ? archive->table->metadata[index].key
               : NULL;
}

static clf_status find_tensor(clf_archive *archive, const char *name, data_source *source,
                              clf_error *error)
{
    if (!archive || !name)
        return INVALID(error, "the %s is NULL", archive ? "tensor's name" : "archive");
    source->kind = DATA_FILE;
    return clf_table_find(&archive->files, archive->table, name, &source->file, error);
}

clf_status clf_archive_describe(clf_archive *archive, const char *name, clf_tensor_params *params,
                                clf_error *error)
{
    data_source source;
    TRY(find_tensor(archive, name, &source, error));
    clf_tensor_params own = {.rank = source.file.shape.rank,
                             .dtype = clf_stored_type(&source.file)};
    memcpy(own.shape, source.file.shape.dims, (size_t)own.rank * sizeof *own.shape);
    return clf_params_write(params, &own, sizeof own, "clf_tensor_params", error);
}

static clf_status read_all(const data_source *source, clf_dtype host_type, void *data, size_t count,
                           clf_error *error)
{
    const shape *dims = &source->file.shape;
    if (host_type < CLF_F32 || (int)host_type >= DTYPE_COUNT)
        return INVALID(error, "host_type is %d, but must be an element type", (int)host_type);
    if (count != (uint64_t)clf_shape_count(dims) || (count && !data))
        return INVALID(error, "it has %" PRId64 " elements, but there is room for %zu",
                       clf_shape_count(dims), data ? count : 0);
    TRY(clf_check_rows(dims, host_type, error));
    return count ? clf_data_fill(source, (int64_t)count, host_type, data, error) : CLF_OK;
}

clf_status clf_archive_read(clf_archive *archive, const char *name, clf_dtype host_type, void *data,
                            size_t count, clf_error *error)
{
    data_source source;
    TRY(find_tensor(archive, name, &source, error));
    TRY_AT(read_all(&source, host_type, data, count, error), error, "\"%.200s\": ", name);
    return CLF_OK;
}

clf_status clf_archive_load(clf_archive *archive, const char *name, clf_tensor *tensor,
                            clf_error *error)
{
    REQUIRE(tensor, error);
    data_source source;
    TRY(find_tensor(archive, name, &source, error));
    const shape *dims = &tensor->placement.view.shape;
    if (!clf_shape_equal(dims, &source.file.shape))
        return INVALID(error, "\"%.200s\" has shape %s, but the tensor has %s", name,
                       clf_shape_name(&source.file.shape).text, clf_shape_name(dims).text);
    TRY_AT(clf_upload(tensor, &source, error), error, "\"%.200s\": ", name);
    return CLF_OK;
}

static clf_status find_metadata(const clf_archive *archive, const char *key,
                                const table_metadata **found, clf_error *error)
{
    if (!archive || !key)
        return INVALID(error, "the %s is NULL", archive ? "key" : "archive");
    const int number = clf_names_find(&archive->table->keys, key);
    if (!number)
        return INVALID(error, "the file has no key \"%.200s\"", key);
    *found = &archive->table->metadata[number - 1];
    return CLF_OK;
}

size_t clf_archive_count(const clf_archive *archive, const char *key)
{
    const table_metadata *found;
    return find_metadata(archive, key, &found, NULL) == CLF_OK ? (size_t)found->count : 0;
}

clf_status clf_archive_numbers(const clf_archive *archive, const char *key, clf_dtype host_type,
                               void *data, size_t count, clf_error *error)
{
    const table_metadata *found;
    TRY(find_metadata(archive, key, &found, error));
    if (found->texts)
        return INVALID(error, "\"%.200s\" does not hold numbers", key);
    data_source source = {DATA_FILE, .file = found->numbers};
    source.file.shape = SHAPE(found->count);
    TRY_AT(read_all(&source, host_type, data, count, error), error, "\"%.200s\": ", key);
    return CLF_OK;
}

clf_status clf_archive_text(const clf_archive *archive, const char *key, size_t index,
                            const char **bytes, size_t *length, clf_error *error)
{
    REQUIRE(bytes, error);
    const table_metadata *found;
    TRY(find_metadata(archive, key, &found, error));
    const int64_t count = found->texts ? found->count : 0;
    if (index >= (uint64_t)count)
        return INVALID(error, "the index is %zu, but \"%.200s\" holds %" PRId64 " texts", index,
                       key, count);
    *bytes = found->texts[index].bytes;
    if (length)
        *length = found->texts[index].length;
    return CLF_OK;
}
