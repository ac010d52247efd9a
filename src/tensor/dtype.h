/* Element types, and their values on the host. */
#pragma once

#include "base/error.h"
#include "base/number.h"

enum { PLAIN_DTYPES = CLF_BOOL + 1, DTYPE_COUNT = CLF_IQ4_XS + 1, LONGEST_BLOCK = 256 };

/* bool counts as one. */
static inline bool dtype_is_integer(clf_dtype dtype)
{
    return dtype >= CLF_I32 && dtype <= CLF_BOOL;
}

static inline bool dtype_is_float(clf_dtype dtype)
{
    return dtype < CLF_I32;
}

static inline bool dtype_is_quantised(clf_dtype dtype)
{
    return dtype > CLF_BOOL;
}

/* Of a value: quantised ones are read as f32. dtype_size gives what they take in memory. */
static inline int dtype_bytes(clf_dtype dtype)
{
    static const char bytes[PLAIN_DTYPES] = {4, 4, 2, 2, 4, 8, 1, 1, 1};
    return bytes[dtype_is_quantised(dtype) ? CLF_F32 : dtype];
}

/* The elements in a block, which is 1 for a plain type. */
static inline int block_length(clf_dtype dtype)
{
    return dtype >= CLF_Q2_K ? LONGEST_BLOCK : dtype_is_quantised(dtype) ? 32 : 1;
}

static inline int block_bytes(clf_dtype dtype)
{
    static const unsigned char bytes[] = {18, 20, 22, 24, 34, 18, 17, 84, 110, 144, 176, 210, 136};
    return dtype_is_quantised(dtype) ? bytes[dtype - CLF_Q4_0] : dtype_bytes(dtype);
}

static inline int64_t dtype_size(clf_dtype dtype, int64_t count)
{
    return (count + block_length(dtype) - 1) / block_length(dtype) * block_bytes(dtype);
}

/* The type for a copy that kernels write an element at a time. */
static inline clf_dtype decoded_type(clf_dtype dtype)
{
    return dtype_is_quantised(dtype) ? CLF_F32 : dtype;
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
