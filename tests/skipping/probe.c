/* A test of each outcome, for test_skipping.py to pick from with CLFUSE_TEST_FILTER. */
#include "support/testing.h"

static void skips(void **state)
{
    (void)state;
    skip();
}

static void passes(void **state)
{
    assert_null(*state);
}

static void fails(void **state)
{
    assert_non_null(*state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {.name = "good skip 1", .test_func = skips}, {.name = "good skip 2", .test_func = skips},
        {.name = "good pass", .test_func = passes},  {.name = "bad skip", .test_func = skips},
        {.name = "bad failure", .test_func = fails},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
