#include "tensor/dtype.h"

#include "base/integer.h"

#include <math.h>
#include <string.h>

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_f16(uint16_t half)
{
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = half & 0x7fffU;
    if (rest >= 0x7c00)
        return float_from_bits(sign | 0x7f800000U | rest << 13);
    if (rest >= 0x400)
        return float_from_bits(sign | (rest + (112U << 10)) << 13);
    return (sign ? -0x1p-24F : 0x1p-24F) * (float)rest;
}

/* Rounds once, straight from double, to a 16-bit format with `fraction` bits after the point. */
static uint16_t to_16_bits(double value, int fraction)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t sign = (uint32_t)(bits >> 48) & 0x8000,
                   infinity = 0x7fffU >> fraction << fraction;
    if (isnan(value))
        return (uint16_t)(sign | infinity | 1U << (fraction - 1));
    const int bias = (1 << (14 - fraction)) - 1;
    const int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + bias;
    const int shift = 52 - fraction + (exponent < 1 ? 1 - exponent : 0);
    if (shift > 54)
        return (uint16_t)sign;
    const uint64_t whole = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    const uint64_t rounded = (whole + (1ULL << (shift - 1)) - 1 + (whole >> shift & 1)) >> shift;
    const uint64_t magnitude = rounded + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction);
    return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

static const struct {
    const char *name;
    int64_t low, high;
} types[PLAIN_DTYPES] = {{"auto", 0, 0},
                         {"f32", 0, 0},
                         {"f16", 0, 0},
                         {"bf16", 0, 0},
                         {"i32", INT32_MIN, INT32_MAX},
                         {"i64", INT64_MIN, INT64_MAX},
                         {"i8", INT8_MIN, INT8_MAX},
                         {"u8", 0, UINT8_MAX},
                         {"bool", 0, 1}};

const char *clf_dtype_name(clf_dtype dtype)
{
    static const char *const quantised[] = {"q4_0",   "q4_1",  "q5_0",  "q5_1", "q8_0",
                                            "iq4_nl", "mxfp4", "q2_k",  "q3_k", "q4_k",
                                            "q5_k",   "q6_k",  "iq4_xs"};
    if ((unsigned)dtype >= DTYPE_COUNT)
        return "unknown";
    return dtype_is_quantised(dtype) ? quantised[dtype - CLF_Q4_0] : types[dtype].name;
}

size_t clf_dtype_size(clf_dtype dtype, size_t count)
{
    if ((unsigned)dtype >= DTYPE_COUNT || count % (size_t)block_length(dtype))
        return 0;
    return count / (size_t)block_length(dtype) * (size_t)block_bytes(dtype);
}

static int64_t nearest_integer(exact_number value)
{
    if (value.is_integer || isnan(value.real))
        return value.integer;
    return value.real >= 0x1p63 ? INT64_MAX : (int64_t)fmax(nearbyint(value.real), -0x1p63);
}

exact_number clf_dtype_convert(clf_dtype dtype, exact_number value)
{
    if (dtype == CLF_BOOL)
        return integer_number(value.real != 0);
    if (dtype_is_integer(dtype))
        return integer_number(clamp64(nearest_integer(value), types[dtype].low, types[dtype].high));
    if (dtype_bytes(dtype) == 4)
        return real_number(value.is_integer ? (float)value.integer : (float)value.real);
    const uint16_t bits = to_16_bits(value.real, dtype == CLF_F16 ? 10 : 7);
    return real_number(dtype == CLF_F16 ? from_f16(bits) : float_from_bits((uint32_t)bits << 16));
}

clf_status clf_dtype_check(clf_dtype dtype, exact_number value, clf_error *error)
{
    if (!dtype_is_integer(dtype))
        return CLF_OK;
    const int64_t whole = nearest_integer(value);
    if ((value.is_integer || fabs(value.real) < 0x1p63 || value.real == -0x1p63) &&
        whole >= types[dtype].low && whole <= types[dtype].high)
        return CLF_OK;
    return INVALID(error, "is %s, but must be within the range of %s, %" PRId64 " to %" PRId64,
                   clf_exact_name(value).text, types[dtype].name, types[dtype].low,
                   types[dtype].high);
}

exact_number clf_element_read(const void *data, clf_dtype dtype, int64_t index)
{
    switch (dtype) {
    case CLF_F16:
        return real_number(from_f16(((const uint16_t *)data)[index]));
    case CLF_BF16:
        return real_number(float_from_bits((uint32_t)((const uint16_t *)data)[index] << 16));
    case CLF_I32:
        return integer_number(((const int32_t *)data)[index]);
    case CLF_I64:
        return integer_number(((const int64_t *)data)[index]);
    case CLF_I8:
        return integer_number(((const int8_t *)data)[index]);
    case CLF_U8:
        return integer_number(((const uint8_t *)data)[index]);
    case CLF_BOOL:
        return integer_number(((const uint8_t *)data)[index] != 0);
    default:
        return real_number(((const float *)data)[index]);
    }
}

void clf_element_write(void *data, clf_dtype dtype, int64_t index, exact_number value)
{
    if (dtype_bytes(dtype) == 2)
        ((uint16_t *)data)[index] = to_16_bits(value.real, dtype == CLF_F16 ? 10 : 7);
    else if (!dtype_is_integer(dtype))
        ((float *)data)[index] = (float)clf_dtype_convert(dtype, value).real;
    else if (dtype == CLF_I64)
        ((int64_t *)data)[index] = nearest_integer(value);
    else if (dtype == CLF_I32)
        ((int32_t *)data)[index] = (int32_t)clf_dtype_convert(dtype, value).integer;
    else
        ((uint8_t *)data)[index] = (uint8_t)clf_dtype_convert(dtype, value).integer;
}

double clf_dtype_round(clf_dtype dtype, double value)
{
    return clf_dtype_convert(dtype, real_number(value)).real;
}

double clf_element_get(const void *data, clf_dtype dtype, int64_t index)
{
    return clf_element_read(data, dtype, index).real;
}

void clf_element_set(void *data, clf_dtype dtype, int64_t index, double value)
{
    clf_element_write(data, dtype, index, real_number(value));
}
