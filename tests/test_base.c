/* Arenas, growing text, and public structs of other sizes. */
#include "base/arena.h"
#include "base/integer.h"
#include "base/params.h"
#include "base/text.h"
#include "support/testing.h"

#include <string.h>

static void an_arena_gives_zeroed_aligned_separate_memory(void **state)
{
    (void)state;
    enum { COUNT = 200 };
    arena pool = {0};
    random_source random = random_start(1);
    unsigned char *blocks[COUNT];
    size_t sizes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        sizes[i] = (size_t)random_integer(&random, 0, i % 20 ? 500 : 100000);
        blocks[i] = ARENA_NEW(&pool, unsigned char, sizes[i]);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % _Alignof(max_align_t), 0);
        for (size_t j = 0; j < sizes[i]; j++)
            assert_int_equal(blocks[i][j], 0);
        memset(blocks[i], i + 1, sizes[i]);
    }
    for (int i = 0; i < COUNT; i++)
        for (size_t j = 0; j < sizes[i]; j++)
            assert_int_equal(blocks[i][j], i + 1);
    assert_null(clf_arena_alloc(&pool, SIZE_MAX / 4, 8));
    clf_arena_free(&pool);
    assert_string_equal(clf_arena_string(&pool, "again"), "again");
    clf_arena_free(&pool);
}

static void a_growing_array_keeps_its_items(void **state)
{
    (void)state;
    arena pool = {0};
    int *items = NULL;
    for (int i = 0; i < 20000; i++) {
        items = clf_arena_grow(&pool, items, (size_t)i, sizeof *items);
        assert_int_equal(items[i], 0);
        items[i] = i + 1;
        *ARENA_NEW(&pool, int, 1) = -1;
    }
    for (int i = 0; i < 20000; i++)
        assert_int_equal(items[i], i + 1);
    clf_arena_free(&pool);
}

static void text_grows_and_prints_floats_by_their_bits(void **state)
{
    (void)state;
    text out = {0};
    assert_string_equal(clf_text_string(&out), "");
    for (int i = 0; i < 1000; i++)
        clf_text_format(&out, "%03d", i);
    clf_text_append(&out, " cut", 2);
    clf_text_add_float(&out, -1.5F);
    assert_false(out.failed);
    assert_int_equal(out.length, strlen(out.data));
    assert_string_equal(out.data + 2994, "998999 cas_float(0xbfc00000u)");
    clf_text_free(&out);
    assert_string_equal(clf_text_string(&out), "");
}

typedef struct older {
    size_t size, first;
} older;

typedef struct newer {
    size_t size, first, second;
} newer;

static void structs_of_other_sizes_are_read(void **state)
{
    (void)state;
    newer wide = {9, 9, 9};
    ASSERT_OK(clf_params_read(&wide, sizeof wide, &(older){sizeof(older), 5}, "p", &error));
    assert_memory_equal(&wide, (&(newer){sizeof wide, 5, 0}), sizeof wide);
    ASSERT_OK(clf_params_read(&wide, sizeof wide, NULL, "p", &error));
    assert_memory_equal(&wide, (&(newer){sizeof wide, 0, 0}), sizeof wide);

    older own;
    ASSERT_OK(clf_params_read(&own, sizeof own, &(newer){sizeof wide, 7, 0}, "p", &error));
    assert_int_equal(own.first, 7);
    ASSERT_FAILS(clf_params_read(&own, sizeof own, &(newer){sizeof wide, 7, 1}, "p", &error),
                 CLF_UNSUPPORTED, "p sets a field");
    ASSERT_FAILS(clf_params_read(&own, sizeof own, &(older){0, 7}, "p", &error), CLF_INVALID,
                 "p.size is 0");
}

static void structs_of_other_sizes_are_written(void **state)
{
    (void)state;
    newer given = {sizeof(older), 9, 9};
    ASSERT_OK(clf_params_write(&given, &(newer){0, 1, 2}, sizeof(newer), "p", &error));
    assert_memory_equal(&given, (&(newer){sizeof(older), 1, 9}), sizeof given);
    given.size = sizeof given;
    ASSERT_OK(clf_params_write(&given, &(older){0, 3}, sizeof(older), "p", &error));
    assert_memory_equal(&given, (&(newer){sizeof given, 3, 0}), sizeof given);
    ASSERT_FAILS(clf_params_write(NULL, &given, sizeof given, "p", &error), CLF_INVALID, "NULL");
}

static void sizes_round_and_overflow_as_stated(void **state)
{
    (void)state;
    assert_true(floor_div(-7, 2) == -4 && ceil_div(-7, 2) == -3 && ceil_div(7, 2) == 4);
    assert_true(floor_pow2(0) == 1 && floor_pow2(63) == 32 && ceil_pow2(64) == 64);
    assert_true(floor_pow2(INT64_MAX) == INT64_C(1) << 62);
    int64_t result;
    assert_false(checked_mul(INT64_C(1) << 32, INT64_C(1) << 31, &result));
    assert_true(checked_mul(0, INT64_MAX, &result) && result == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arena_gives_zeroed_aligned_separate_memory),
        cmocka_unit_test(a_growing_array_keeps_its_items),
        cmocka_unit_test(text_grows_and_prints_floats_by_their_bits),
        cmocka_unit_test(structs_of_other_sizes_are_read),
        cmocka_unit_test(structs_of_other_sizes_are_written),
        cmocka_unit_test(sizes_round_and_overflow_as_stated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
