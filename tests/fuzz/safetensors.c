#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_file file = as_file(data, size);
    arena pool = {0};
    safetensors header;
    data_source source = {.kind = DATA_FILE};
    clf_error error;
    if (clf_safetensors_open(file.path, &pool, &header, &error) == CLF_OK &&
        clf_safetensors_find(&header, "a", &source.file, &error) == CLF_OK)
        make_data(&source, &source.file.shape, (clf_dtype)(CLF_F32 + size % 4));
    clf_arena_free(&pool);
    (void)fclose(file.stream);
    return 0;
}
