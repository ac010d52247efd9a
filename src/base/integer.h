/* Arithmetic on sizes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return max64(low, min64(value, high));
}

/* Rounds toward minus infinity; `divisor` is positive. */
static inline int64_t floor_div(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline int64_t ceil_div(int64_t value, int64_t divisor)
{
    return -floor_div(-value, divisor);
}

static inline int64_t round_up(int64_t value, int64_t multiple)
{
    return ceil_div(value, multiple) * multiple;
}

static inline int64_t gcd(int64_t a, int64_t b)
{
    return b ? gcd(b, a % b) : a;
}

/* The largest power of two that is at most `value`, and at least 1. */
static inline int64_t floor_pow2(int64_t value)
{
    int64_t power = 1;
    while (power <= value / 2)
        power *= 2;
    return power;
}

static inline int64_t ceil_pow2(int64_t value)
{
    return value <= 1 ? 1 : 2 * floor_pow2(value - 1);
}

/* Takes values that are not negative, and returns false on overflow. */
static inline bool checked_mul(int64_t a, int64_t b, int64_t *result)
{
    if (a && b > INT64_MAX / a)
        return false;
    *result = a * b;
    return true;
}
