#include "support/testing.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void expect_ok(clf_status status, const clf_error *error, const char *call, const char *file,
               int line)
{
    if (status == CLF_OK)
        return;
    print_error("%s\n  gave status %d: %s\n", call, (int)status, error->message);
    _fail(file, line);
}

void expect_failure(clf_status status, const clf_error *error, clf_status wanted, const char *part,
                    const char *file, int line)
{
    if (status != CLF_OK && status == wanted && strstr(error->message, part))
        return;
    print_error("wanted status %d with \"%s\", but got status %d: %s\n", (int)wanted, part,
                (int)status, status == CLF_OK ? "" : error->message);
    _fail(file, line);
}

static uint64_t next_bits(random_source *source)
{
    uint64_t bits = source->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

random_source random_start(uint64_t salt)
{
    const char *setting = getenv("CLFUSE_TEST_SEED");
    random_source source = {setting ? strtoull(setting, NULL, 10) : 1};
    source.state = next_bits(&source) ^ salt;
    return source;
}

int64_t random_integer(random_source *source, int64_t low, int64_t high)
{
    return low + (int64_t)(next_bits(source) % (uint64_t)(high - low + 1));
}

double random_real(random_source *source, double low, double high)
{
    return low + (high - low) * (double)(next_bits(source) >> 11) * 0x1p-53;
}

static size_t skips;

void count_skip(void)
{
    skips++;
}

int run_test_group(const struct CMUnitTest *tests, size_t count, CMFixtureFunction setup,
                   CMFixtureFunction teardown)
{
    enum { PASSED = 0, FAILED = 1, SKIPPED = 77 };
    /* A pattern with * and ?, to run only the tests that it matches. */
    const char *filter = getenv("CLFUSE_TEST_FILTER");
    cmocka_set_test_filter(filter);
    size_t chosen = 0;
    for (size_t i = 0; i < count; i++)
        chosen += tests[i].name && (!filter || fnmatch(filter, tests[i].name, 0) == 0);
    if (_cmocka_run_group_tests("tests", tests, count, setup, teardown) != 0)
        return FAILED;
    return skips < chosen ? PASSED : SKIPPED;
}
