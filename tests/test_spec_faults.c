/* Fails each allocation and OpenCL call in turn, while a spec is loaded, checked and recorded. */
#include "support/compare.h"
#include "support/faults.h"
#include "support/specs.h"

#include "base/error.h"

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
} trial;

static clf_status whole_life(trial *t, clf_error *error)
{
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_check_result result = {.size = sizeof result};
    TRY(clf_spec_load(CLF_SPEC(.path = scratch_join(t->folder, "a.json").text), &t->spec, error));
    TRY(clf_model_create(context, t->spec, NULL, &t->model, error));
    TRY(clf_model_check(t->model, CLF_CHECK(.explain = true), &result, error));
    assert_false(result.ok);
    TRY(clf_model_check(t->model, CLF_CHECK(.steps = 2, .ignore_expected = true), &result, error));
    assert_true(result.ok);
    TRY(clf_model_save(t->model, t->folder, error));
    TRY(clf_model_update_spec(t->model, error));
    TRY(clf_context_record(context, CLF_RECORD(.folder = t->folder), error));
    return clf_model_run(t->model, NULL, error);
}

/* Returns whether the call to fail was reached. */
static bool run_trial(const char *folder, long call)
{
    write_json(folder, "a.json", source);
    trial t = {.folder = folder};
    clf_error failure = {0};
    faults.countdown = call;
    const clf_status status = whole_life(&t, &failure);
    const bool reached = call > 0 && faults.countdown == 0;
    faults.countdown = 0;
    if (status != CLF_OK &&
        (!reached || status != failure.status || status == CLF_INVALID || !failure.message[0]))
        fail_msg("call %ld gave status %d: %s", call, (int)status, failure.message);
    clf_model_release(t.model);
    clf_spec_release(t.spec);
    ASSERT_OK(clf_context_record(test_context(CONTEXT_DEFAULT), NULL, &error));
    return reached;
}

static void any_one_failure_is_reported_and_leaks_nothing(void **state)
{
    write_bytes(*state, "w.safetensors", weights, sizeof weights - 1);
    run_trial(*state, 0);
    const fault_state before = faults;
    long call = 1;
    for (; run_trial(*state, call); call++)
        if (faults.blocks != before.blocks || faults.handles != before.handles)
            fail_msg("call %ld, to %s, leaked when it failed", call, faults.failed);
    assert_true(call > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(any_one_failure_is_reported_and_leaks_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
