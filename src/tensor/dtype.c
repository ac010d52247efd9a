#include "tensor/dtype.h"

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

static int32_t to_i32(double value)
{
    return isnan(value) ? 0 : (int32_t)fmax(INT32_MIN, fmin(INT32_MAX, nearbyint(value)));
}

const char *clf_dtype_name(clf_dtype dtype)
{
    static const char *const names[] = {"auto", "f32", "f16", "bf16", "i32"};
    return (unsigned)dtype <= CLF_I32 ? names[dtype] : "unknown";
}

double clf_element_get(const void *data, clf_dtype dtype, int64_t index)
{
    switch (dtype) {
    case CLF_F16:
        return from_f16(((const uint16_t *)data)[index]);
    case CLF_BF16:
        return float_from_bits((uint32_t)((const uint16_t *)data)[index] << 16);
    case CLF_I32:
        return ((const int32_t *)data)[index];
    default:
        return ((const float *)data)[index];
    }
}

void clf_element_set(void *data, clf_dtype dtype, int64_t index, double value)
{
    if (dtype_bytes(dtype) == 2)
        ((uint16_t *)data)[index] = to_16_bits(value, dtype == CLF_F16 ? 10 : 7);
    else if (dtype == CLF_I32)
        ((int32_t *)data)[index] = to_i32(value);
    else
        ((float *)data)[index] = (float)value;
}

double clf_dtype_round(clf_dtype dtype, double value)
{
    union {
        float f32;
        int32_t i32;
        uint16_t bits;
    } element;
    clf_element_set(&element, dtype, 0, value);
    return clf_element_get(&element, dtype, 0);
}
