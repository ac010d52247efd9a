/* The specs in tests/cases, tests/models and tests/faults. The last has those that the PyTorch peer
 * lacks, or answers differently. */
#include "base/path.h"
#include "support/compare.h"
#include "support/specs.h"

static void assert_folder_passes(context_kind kind, const char *folder, const char *storage)
{
    arena pool = {0};
    path_info *entries;
    size_t count;
    ASSERT_OK(clf_folder_list(folder, &pool, &entries, &count, &error));
    assert_true(count > 0);
    for (size_t i = 0; i < count; i++)
        assert_file_passes(
            test_context(kind),
            CLF_SPEC(.path = scratch_join(folder, entries[i].name).text, .storage = storage));
    clf_arena_free(&pool);
}

static void skip_without_images(void)
{
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(test_context(CONTEXT_DEFAULT), &device, &error));
    if (!device.max_image_width)
        skip();
}

/* Some cases ask for images themselves. */
static void cases_pass(void **state)
{
    (void)state;
    skip_without_images();
    assert_folder_passes(CONTEXT_DEFAULT, "tests/cases", NULL);
    assert_folder_passes(CONTEXT_DEFAULT, "tests/faults", NULL);
}

static void cases_pass_on_small_images(void **state)
{
    (void)state;
    skip_without_images();
    assert_folder_passes(CONTEXT_SMALL_IMAGES, "tests/cases", "image");
}

static void shrunken_models_match_the_reference(void **state)
{
    (void)state;
    assert_folder_passes(CONTEXT_DEFAULT, "tests/models", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_pass),
        cmocka_unit_test(cases_pass_on_small_images),
        cmocka_unit_test(shrunken_models_match_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
