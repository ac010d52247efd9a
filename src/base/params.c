#include "base/params.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

static clf_status read_size(const void *given, const char *type_name, size_t *size,
                            clf_error *error)
{
    memcpy(size, given, sizeof *size);
    if (*size < sizeof *size || *size > LARGEST_STRUCT)
        return INVALID(error, "%s.size is %zu, but must be sizeof(%s)", type_name, *size,
                       type_name);
    return CLF_OK;
}

clf_status clf_params_read(void *own, size_t own_size, const void *given, const char *type_name,
                           clf_error *error)
{
    memset(own, 0, own_size);
    if (given) {
        size_t size;
        TRY(read_size(given, type_name, &size, error));
        for (size_t i = own_size; i < size; i++)
            if (((const unsigned char *)given)[i])
                return FAIL(error, CLF_UNSUPPORTED, "%s sets a field that clfuse %s does not have",
                            type_name, CLF_VERSION);
        memcpy(own, given, size < own_size ? size : own_size);
    }
    memcpy(own, &own_size, sizeof own_size);
    return CLF_OK;
}

clf_status clf_params_write(void *given, const void *own, size_t own_size, const char *type_name,
                            clf_error *error)
{
    if (!given)
        return INVALID(error, "the %s to fill in is NULL", type_name);
    size_t size;
    TRY(read_size(given, type_name, &size, error));
    memset(given, 0, size);
    memcpy(given, own, size < own_size ? size : own_size);
    memcpy(given, &size, sizeof size);
    return CLF_OK;
}
