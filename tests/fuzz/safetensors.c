#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_file file = as_file(data, size);
    arena pool = {0};
    safetensors header;
    const struct safetensors_entry *entry;
    clf_error error;
    if (clf_safetensors_open(file.path, &pool, &header, &error) == CLF_OK &&
        clf_safetensors_find(&header, "a", &entry, &error) == CLF_OK)
        make_data(&(data_source){DATA_FILE, .file = entry->array}, &entry->array.shape,
                  (clf_dtype)(CLF_F32 + size % (DTYPE_COUNT - 1)));
    clf_arena_free(&pool);
    (void)fclose(file.stream);
    return 0;
}
