/* What the libFuzzer targets share. */
#ifndef CLF_TESTS_FUZZ_H
#define CLF_TESTS_FUZZ_H

#include "spec/data.h"
#include "spec/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

/* For the caller to free(). */
static inline char *as_string(const uint8_t *data, size_t size)
{
    char *string = calloc(size + 1, 1);
    require(string != NULL);
    return size ? memcpy(string, data, size) : string;
}

/* A file with no name, which Linux lets the readers open by its descriptor. */
typedef struct fuzz_file {
    FILE *stream;
    char path[32];
} fuzz_file;

static inline fuzz_file as_file(const uint8_t *data, size_t size)
{
    fuzz_file file = {.stream = tmpfile()};
    require(file.stream && fwrite(data, 1, size, file.stream) == size && fflush(file.stream) == 0);
    (void)snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", fileno(file.stream));
    return file;
}

/* What a reader has accepted must then give its data, unless a file's does not fit. */
static inline void make_data(const data_source *source, const shape *dims, clf_dtype dtype)
{
    void *elements = NULL;
    if (source->kind != DATA_NONE && clf_shape_count(dims) <= 65536)
        require(clf_data_make(source, dims, dtype, &elements, NULL) == CLF_OK ||
                (source->kind == DATA_FILE && dtype_is_integer(dtype)));
    free(elements);
}

/* For .safetensors and .gguf files. */
static inline void read_table(const uint8_t *data, size_t size)
{
    const fuzz_file file = as_file(data, size);
    table_cache cache = {0};
    const array_table *table = NULL;
    stored_array array;
    const bool opened = clf_table_open(&cache, file.path, &table, NULL) == CLF_OK;
    for (int i = 0; opened && i < table->entry_count && i < 8; i++)
        if (clf_table_find(&cache, table, table->entries[i].name, &array, NULL) == CLF_OK)
            make_data(&(data_source){DATA_FILE, .file = array}, &array.shape,
                      (clf_dtype)(CLF_F32 + size % (PLAIN_DTYPES - 1)));
    clf_arena_free(&cache.pool);
    (void)fclose(file.stream);
}

#endif
