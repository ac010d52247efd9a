/* Fails each allocation and OpenCL call in turn, while a spec is loaded, checked and recorded. */
#include "support/compare.h"
#include "support/faults.h"
#include "support/specs.h"

#include "base/path.h"

#include <string.h>

static const char source[] =
    "{'version': 1, 'tensors': {'x': {'shape': [2, 2]}, 'w': {'file': 'w.safetensors', 'key': 'w', "
    "'const': true}},"
    "'ops': [{'op': 'map', 'out': 'y', 'expr': 'x + w'}], 'outputs': ['y'], 'updates': {'x': 'y'},"
    "'expect': {'y': {'fill': 9}}}";
static const char weights[] =
    "\x34\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1]}}\7";

typedef struct trial {
    const char *folder;
    clf_spec *spec;
    clf_model *model;
    clf_model *ready; /* Has run before any fault. */
} trial;

typedef clf_status scenario(trial *t, clf_error *error);

static clf_status load_and_run(trial *t, clf_error *error)
{
    TRY(clf_spec_load(CLF_SPEC(.path = scratch_join(t->folder, "a.json").text), &t->spec, error));
    TRY(clf_model_create(test_context(CONTEXT_DEFAULT), t->spec, NULL, &t->model, error));
    return clf_model_run(t->model, NULL, error);
}

static clf_status check_both_ways(trial *t, clf_error *error)
{
    clf_check_result result = {.size = sizeof result};
    TRY(clf_model_check(t->ready, CLF_CHECK(.explain = true), &result, error));
    assert_false(result.ok);
    TRY(clf_model_check(t->ready, CLF_CHECK(.steps = 2, .ignore_expected = true), &result, error));
    assert_true(result.ok);
    return CLF_OK;
}

static clf_status save_and_update(trial *t, clf_error *error)
{
    TRY(clf_model_save(t->ready, t->folder, error));
    return clf_model_update_spec(t->ready, error);
}

static clf_status record(trial *t, clf_error *error)
{
    TRY(clf_context_record(test_context(CONTEXT_DEFAULT), CLF_RECORD(.folder = t->folder), error));
    return clf_model_run(t->ready, NULL, error);
}

/* Every trial finds the same files, so that it makes the same calls. */
static void reset_folder(const char *folder)
{
    arena pool = {0};
    path_info *entries;
    size_t count;
    ASSERT_OK(clf_folder_list(folder, &pool, &entries, &count, &error));
    for (size_t i = 0; i < count; i++)
        if (strcmp(entries[i].name, "a.json") != 0 && strcmp(entries[i].name, "w.safetensors") != 0)
            ASSERT_OK(clf_path_remove(scratch_join(folder, entries[i].name).text, &error));
    clf_arena_free(&pool);
    if (!file_holds(scratch_join(folder, "a.json").text, source))
        write_json(folder, "a.json", source);
}

/* Returns whether the call to fail was reached. */
static bool run_trial(const char *folder, scenario *play, long call)
{
    reset_folder(folder);
    trial t = {.folder = folder,
               .ready = model_of(test_context(CONTEXT_DEFAULT),
                                 load_file(scratch_join(folder, "a.json").text))};
    ASSERT_OK(clf_model_run(t.ready, NULL, &error));
    clf_error failure = {0};
    faults.countdown = call;
    const clf_status status = play(&t, &failure);
    const bool reached = call > 0 && faults.countdown == 0;
    faults.countdown = 0;
    if (status != CLF_OK &&
        (!reached || status != failure.status || status == CLF_INVALID || !failure.message[0]))
        fail_msg("call %ld gave status %d: %s", call, (int)status, failure.message);
    clf_model_release(t.model);
    clf_model_release(t.ready);
    clf_spec_release(t.spec);
    ASSERT_OK(clf_context_record(test_context(CONTEXT_DEFAULT), NULL, &error));
    return reached;
}

static void any_one_failure_is_reported_and_leaks_nothing(void **state)
{
    scenario *const scenarios[] = {load_and_run, check_both_ways, save_and_update, record};
    write_bytes(*state, "w.safetensors", weights, sizeof weights - 1);
    write_json(*state, "a.json", source);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        run_trial(*state, scenarios[i], 0);
        const fault_state before = faults;
        run_trial(*state, scenarios[i], 0);
        const long stride = fault_stride(faults.calls - before.calls, 50);
        long call = 1;
        for (; run_trial(*state, scenarios[i], call); call += stride)
            if (faults.blocks != before.blocks || faults.handles != before.handles)
                fail_msg("call %ld, to %s, leaked when it failed", call, faults.failed);
        assert_true(call > 5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(any_one_failure_is_reported_and_leaks_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
