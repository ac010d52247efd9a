#include "base/integer.h"
#include "base/number.h"
#include "support/testing.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void parses_the_start_of_a_string(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        size_t length;
        double value;
    } cases[] = {
        {"12", 2, 12},
        {"-0.5,1", 4, -0.5},
        {".5", 2, 0.5},
        {"5.", 2, 5},
        {"1E-3x", 4, 1e-3},
        {"1e+", 1, 1},
        {"1.2.3", 3, 1.2},
        {"0x10", 1, 0},
        {"007", 3, 7},
        {"0.000123", 8, 0.000123},
        {"4.9e-324", 8, 4.9e-324},
        {"1e999", 5, INFINITY},
        {"1e-99999999999999999999", 23, 0},
        {"", 0, 0},
        {".", 0, 0},
        {"-", 0, 0},
        {"inf", 0, 0},
        {" 1", 0, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        double value = 0;
        assert_int_equal(clf_number_parse(cases[i].source, &value), cases[i].length);
        assert_true(value == cases[i].value);
    }
}

static void a_far_digit_breaks_a_tie(void **state)
{
    (void)state;
    char source[1100];
    for (int last = 0; last < 2; last++) {
        (void)snprintf(source, sizeof source, "9007199254740993.%01000d", last);
        double value = 0;
        assert_int_equal(clf_number_parse(source, &value), strlen(source));
        assert_true(value == 0x1p53 + 2 * last);
    }
}

static void prints_the_fewest_digits(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *name;
    } cases[] = {
        {0, "0"},
        {-0.0, "-0"},
        {100, "100"},
        {-12.5, "-12.5"},
        {0.1, "0.1"},
        {0.00025, "0.00025"},
        {1e-5, "1e-5"},
        {1e15, "1000000000000000"},
        {1.5e16, "1.5e16"},
        {4.9e-324, "5e-324"},
        {0.1 + 0.2, "0.30000000000000004"},
        {-DBL_MAX, "-1.7976931348623157e308"},
        {NAN, "nan"},
        {-INFINITY, "-inf"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const number_name name = clf_number_name(cases[i].value);
        assert_string_equal(name.text, cases[i].name);
    }
    const number_name tenth = clf_float_name(0.1F);
    assert_string_equal(tenth.text, "0.1");
}

static void numbers_read_back(void **state)
{
    (void)state;
    random_source source = random_start(0);
    for (int i = 0; i < 3000; i++) {
        const double fraction = random_real(&source, -1, 1);
        const double wide = ldexp(fraction, (int)random_integer(&source, -1074, 1023));
        const float narrow = (float)ldexp(fraction, (int)random_integer(&source, -149, 127));
        double back = 0;
        assert_true(clf_number_parse(clf_number_name(wide).text, &back) && back == wide);
        assert_true(clf_number_parse(clf_float_name(narrow).text, &back) && (float)back == narrow);
    }
}

static void a_decimal_comma_changes_nothing(void **state)
{
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8") && !setlocale(LC_NUMERIC, "fr_FR.UTF-8"))
        skip();
    parses_the_start_of_a_string(state);
    prints_the_fewest_digits(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parses_the_start_of_a_string),
        cmocka_unit_test(a_far_digit_breaks_a_tie),
        cmocka_unit_test(prints_the_fewest_digits),
        cmocka_unit_test(numbers_read_back),
        cmocka_unit_test(a_decimal_comma_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
