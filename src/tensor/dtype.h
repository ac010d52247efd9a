/* Element types, and their values on the host. */
#pragma once

#include <clfuse/common.h>

static inline int dtype_bytes(clf_dtype dtype)
{
    return dtype == CLF_F16 || dtype == CLF_BF16 ? 2 : 4;
}

/* "f32", "f16", "bf16" or "i32". */
const char *clf_dtype_name(clf_dtype dtype);
double clf_element_get(const void *data, clf_dtype dtype, int64_t index);
/* Rounds to nearest even. i32 saturates, and takes NaN as 0. */
void clf_element_set(void *data, clf_dtype dtype, int64_t index, double value);
double clf_dtype_round(clf_dtype dtype, double value);
