/* Element types, and their values on the host. */
#pragma once

#include "base/error.h"
#include "base/number.h"

enum { DTYPE_COUNT = CLF_BOOL + 1 };

/* bool counts as one. */
static inline bool dtype_is_integer(clf_dtype dtype)
{
    return dtype >= CLF_I32;
}

static inline int dtype_bytes(clf_dtype dtype)
{
    static const char bytes[DTYPE_COUNT] = {4, 4, 2, 2, 4, 8, 1, 1, 1};
    return bytes[dtype];
}

/* The lanes of a GPU's vector: 16 bytes of floats, and no more of any other type. */
static inline int dtype_lanes(clf_dtype dtype)
{
    return dtype_bytes(dtype) == 2 ? 8 : 4;
}

/* The type in which kernels and the reference hold such a value. */
static inline clf_dtype computed_type(clf_dtype dtype)
{
    return dtype_is_integer(dtype) ? CLF_I64 : CLF_F32;
}

/* As the op-spec has it, such as "f16". */
const char *clf_dtype_name(clf_dtype dtype);
/* Rounds to nearest even. An integer type saturates, and takes NaN as 0; bool is whether the value
 * is not 0. Kernels convert in the same way. */
exact_number clf_dtype_convert(clf_dtype dtype, exact_number value);
/* Refuses a value that is outside the range of an integer type. The message starts with "is". */
clf_status clf_dtype_check(clf_dtype dtype, exact_number value, clf_error *error);
exact_number clf_element_read(const void *data, clf_dtype dtype, int64_t index);
void clf_element_write(void *data, clf_dtype dtype, int64_t index, exact_number value);

/* The same, for values that a double holds. */
double clf_dtype_round(clf_dtype dtype, double value);
double clf_element_get(const void *data, clf_dtype dtype, int64_t index);
void clf_element_set(void *data, clf_dtype dtype, int64_t index, double value);
