#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const fuzz_file file = as_file(data, size);
    data_source source = {.kind = DATA_FILE};
    clf_error error;
    if (clf_npy_find(file.path, &source.file, &error) == CLF_OK)
        make_data(&source, &source.file.shape, (clf_dtype)(CLF_F32 + size % 4));
    (void)fclose(file.stream);
    return 0;
}
