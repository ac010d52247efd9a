/* Only the decimal point follows the locale, so the C library is given numbers that have none, and
 * its own is skipped in what it prints. */
#include "base/number.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No double, nor any midpoint between two, has more significant digits than this. */
enum { DECIDING_DIGITS = 768, LARGEST_EXPONENT = 1000000000 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Adds the exponent at `at`, if there is one, and returns where it ends. */
static const char *read_exponent(const char *at, long long *exponent)
{
    if (*at != 'e' && *at != 'E')
        return at;
    const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
    if (!is_digit(*digit))
        return at;
    long long size = 0;
    for (; is_digit(*digit); digit++)
        if (size < LARGEST_EXPONENT)
            size = 10 * size + (*digit - '0');
    *exponent += at[1] == '-' ? -size : size;
    return digit;
}

size_t clf_number_parse(const char *source, double *value)
{
    const char *at = source + (*source == '-' || *source == '+');
    if (!is_digit(at[*at == '.']))
        return 0;
    char plain[DECIDING_DIGITS + 32];
    size_t kept = 0;
    long long exponent = 0;
    bool after_point = false, dropped = false;
    for (; is_digit(*at) || (*at == '.' && !after_point); at++) {
        if (*at == '.') {
            after_point = true;
            continue;
        }
        exponent -= after_point;
        if (kept == DECIDING_DIGITS) {
            dropped |= *at != '0';
            exponent++;
        } else if (kept || *at != '0') {
            plain[kept++] = *at;
        }
    }
    at = read_exponent(at, &exponent);
    /* One last digit stands for all that were dropped. */
    (void)snprintf(plain + kept, sizeof plain - kept, "%de%lld", dropped, exponent - 1);
    *value = copysign(strtod(plain, NULL), *source == '-' ? -1 : 1);
    return (size_t)(at - source);
}

size_t clf_exact_parse(const char *source, exact_number *value)
{
    *value = real_number(0);
    const size_t length = clf_number_parse(source, &value->real);
    char *end;
    errno = 0;
    const int64_t whole = strtoll(source, &end, 10);
    if (length && end == source + length && !errno)
        *value = integer_number(whole);
    else if (fabs(value->real) < 0x1p53 && value->real == floor(value->real))
        *value = integer_number((int64_t)value->real);
    return length;
}

static number_name with_digits(double value, int count)
{
    static const char zeros[] = "000000000000000";
    char printed[64], digits[DBL_DECIMAL_DIG + 1] = "";
    (void)snprintf(printed, sizeof printed, "%.*e", count - 1, value);
    const char *at = printed;
    for (int found = 0; found < count; at++)
        if (is_digit(*at))
            digits[found++] = *at;
    const int exponent = (int)strtol(at + 1, NULL, 10);
    while (count > 1 && digits[count - 1] == '0')
        digits[--count] = '\0';

    const char *sign = signbit(value) ? "-" : "";
    if (exponent < -4 || exponent > 15)
        (void)snprintf(printed, sizeof printed, "%s%c%s%se%d", sign, digits[0],
                       count > 1 ? "." : "", digits + 1, exponent);
    else if (exponent < 0)
        (void)snprintf(printed, sizeof printed, "%s0.%.*s%s", sign, -exponent - 1, zeros, digits);
    else if (count <= exponent + 1)
        (void)snprintf(printed, sizeof printed, "%s%s%.*s", sign, digits, exponent + 1 - count,
                       zeros);
    else
        (void)snprintf(printed, sizeof printed, "%s%.*s.%s", sign, exponent + 1, digits,
                       digits + exponent + 1);
    number_name name;
    memcpy(name.text, printed, strlen(printed) + 1);
    return name;
}

static number_name shortest(double value, bool as_float)
{
    if (isnan(value))
        return (number_name){"nan"};
    if (isinf(value))
        return value > 0 ? (number_name){"inf"} : (number_name){"-inf"};
    /* For a normal number, a form shorter than the first one tried shows as trailing zeros. */
    const bool is_normal = fabs(value) >= (as_float ? FLT_MIN : DBL_MIN);
    const int first = as_float ? FLT_DIG : DBL_DIG;
    for (int count = is_normal ? first : 1; count < DBL_DECIMAL_DIG; count++) {
        const number_name name = with_digits(value, count);
        double back = 0;
        (void)clf_number_parse(name.text, &back);
        if ((as_float ? (float)back : back) == value)
            return name;
    }
    return with_digits(value, DBL_DECIMAL_DIG);
}

number_name clf_number_name(double value)
{
    return shortest(value, false);
}

number_name clf_float_name(float value)
{
    return shortest(value, true);
}

number_name clf_exact_name(exact_number value)
{
    number_name name = clf_number_name(value.real);
    if (value.is_integer)
        (void)snprintf(name.text, sizeof name.text, "%lld", (long long)value.integer);
    return name;
}
