/* Numbers to and from text, the same in every locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A value of any element type. A double alone cannot hold every i64. */
typedef struct exact_number {
    double real; /* Of an integer too, rounded. */
    int64_t integer;
    bool is_integer;
} exact_number;

static inline exact_number real_number(double value)
{
    return (exact_number){value, 0, false};
}

static inline exact_number integer_number(int64_t value)
{
    return (exact_number){(double)value, value, true};
}

typedef struct number_name {
    char text[32];
} number_name;

/* Reads a decimal number such as 12, -0.5, .5, 5. or 1e-3 from the start of a string, rounded to
 * nearest; one too large gives an infinity. Returns its length, or 0 if there is none. */
size_t clf_number_parse(const char *source, double *value);
/* The same, as an integer if it is written as one that fits, or is whole and below 2^53. */
size_t clf_exact_parse(const char *source, exact_number *value);
/* The fewest digits that read back as this double, in JSON's syntax; or "nan", "inf" or "-inf". */
number_name clf_number_name(double value);
/* The same for a value that is rounded to float once read. */
number_name clf_float_name(float value);
/* An integer with all its digits, and any other as clf_number_name has it. */
number_name clf_exact_name(exact_number value);

/* An element of a tensor: an integer, or a float. */
static inline number_name clf_element_name(exact_number value)
{
    return value.is_integer ? clf_exact_name(value) : clf_float_name((float)value.real);
}
