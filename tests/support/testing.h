/* What every test program includes. */
#ifndef CLF_TESTS_TESTING_H
#define CLF_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <clfuse/clfuse.h>

/* cmocka's own exit status is the count of failures, so a program that skips everything would pass.
 * With these it is 1 if a test fails, 0 if one passes, and otherwise 77, for "skipped". */
#undef cmocka_run_group_tests
#define cmocka_run_group_tests(tests, setup, teardown) \
    run_test_group((tests), sizeof(tests) / sizeof *(tests), (setup), (teardown))
#undef skip
#define skip() (count_skip(), _skip(__FILE__, __LINE__))
int run_test_group(const struct CMUnitTest *tests, size_t count, CMFixtureFunction setup,
                   CMFixtureFunction teardown);
void count_skip(void);

/* Both expect `call` to pass `&error`, which they declare. */
#define ASSERT_OK(call)                                       \
    do {                                                      \
        clf_error error;                                      \
        expect_ok((call), &error, #call, __FILE__, __LINE__); \
    } while (0)
#define ASSERT_FAILS(call, status, part_of_message)                                      \
    do {                                                                                 \
        clf_error error;                                                                 \
        expect_failure((call), &error, (status), (part_of_message), __FILE__, __LINE__); \
    } while (0)

void expect_ok(clf_status status, const clf_error *error, const char *call, const char *file,
               int line);
void expect_failure(clf_status status, const clf_error *error, clf_status wanted, const char *part,
                    const char *file, int line);

/* A seeded generator. The seed is 1, or CLFUSE_TEST_SEED, mixed with `salt`. */
typedef struct random_source {
    uint64_t state;
} random_source;
random_source random_start(uint64_t salt);
/* From `low` to `high`, both included. */
int64_t random_integer(random_source *source, int64_t low, int64_t high);
double random_real(random_source *source, double low, double high);

#endif
