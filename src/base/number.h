/* Numbers to and from text, the same in every locale. */
#pragma once

#include <stddef.h>

typedef struct number_name {
    char text[32];
} number_name;

/* Reads a decimal number such as 12, -0.5, .5, 5. or 1e-3 from the start of a string, rounded to
 * nearest; one too large gives an infinity. Returns its length, or 0 if there is none. */
size_t clf_number_parse(const char *source, double *value);
/* The fewest digits that read back as this double, in JSON's syntax; or "nan", "inf" or "-inf". */
number_name clf_number_name(double value);
/* The same for a value that is rounded to float once read. */
number_name clf_float_name(float value);
