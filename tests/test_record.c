/* Recording runs as op-specs, and replaying them. */
#include "base/path.h"
#include "support/compare.h"
#include "support/specs.h"

#include <string.h>

typedef struct contents {
    int specs, inputs, others;
    uint64_t bytes;
    scratch_path last_spec;
} contents;

static contents list(const char *folder)
{
    arena pool = {0};
    path_info *entries;
    size_t count;
    contents found = {0};
    ASSERT_OK(clf_folder_list(folder, &pool, &entries, &count, &error));
    for (size_t i = 0; i < count; i++) {
        found.bytes += entries[i].bytes;
        if (strstr(entries[i].name, ".json")) {
            found.specs++;
            found.last_spec = scratch_join(folder, entries[i].name);
        } else if (strncmp(entries[i].name, "data-", 5) == 0) {
            found.inputs++;
        } else {
            found.others++;
        }
    }
    clf_arena_free(&pool);
    return found;
}

static clf_context *start_recording(const char *folder, uint64_t max_bytes)
{
    clf_context *context = test_context(CONTEXT_DEFAULT);
    ASSERT_OK(
        clf_context_record(context, CLF_RECORD(.folder = folder, .max_bytes = max_bytes), &error));
    return context;
}

static scratch_path replay_last(const char *folder)
{
    ASSERT_OK(clf_context_record(test_context(CONTEXT_DEFAULT), NULL, &error));
    const scratch_path path = list(folder).last_spec;
    assert_file_passes(test_context(CONTEXT_DEFAULT), CLF_SPEC(.path = path.text));
    return path;
}

static void run_steps(clf_context *context, clf_spec *spec, int steps)
{
    clf_model *model = model_of(context, spec);
    for (int step = 0; step < steps; step++)
        ASSERT_OK(clf_model_run(model, NULL, &error));
    clf_model_release(model);
}

static const char counter[] =
    "{'version': 1, 'tensors': {'x': {'shape': [1000]}, 'w': {'shape': [1000], 'const': true}},"
    "'ops': [{'op': 'map', 'out': 'y', 'expr': 'x + w'}], 'outputs': ['y'], 'updates': {'x': 'y'}}";

static void each_step_is_a_spec_and_a_constant_is_stored_once(void **state)
{
    run_steps(start_recording(*state, 0), load_text(counter), 3);
    const contents found = list(*state);
    assert_true(found.specs == 3 && found.inputs == 3 + 1 && found.others == 3);
    const scratch_path path = replay_last(*state);
    assert_int_equal(list(*state).specs, 3);
    clf_device_info device = {.size = sizeof device};
    ASSERT_OK(clf_context_device(test_context(CONTEXT_DEFAULT), &device, &error));
    const char *const facts[] = {device.name,     device.driver, CLF_VERSION,   "'max_work_group'",
                                 "'kernels': ['", "'x': 'y'",    "'y': {'file'"};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        assert_true(file_holds(path.text, facts[i]));
}

static void the_size_cap_holds(void **state)
{
    for (int repeat = 0; repeat < 2; repeat++)
        run_steps(start_recording(*state, 30000), load_text(counter), 10);
    const contents found = list(*state);
    assert_true(found.specs == 2 && found.bytes <= 30000);
    assert_true(file_holds(scratch_join(*state, "size-cap-reached.txt").text, "left out"));
    replay_last(*state);
}

static void models_and_templates_replay_from_the_folder_alone(void **state)
{
    const char *const specs[] = {"tests/models/bert-layer.json", "docs/examples/sharpen.json"};
    for (int i = 0; i < 2; i++) {
        const scratch_path folder = scratch_join(*state, i ? "template" : "model");
        run_steps(start_recording(folder.text, 0), load_file(specs[i]), 1);
        assert_int_equal(file_holds(replay_last(folder.text).text, "//BINOP"), i == 1);
    }
}

static void names_that_a_spec_cannot_have_are_replaced(void **state)
{
    clf_graph *graph = new_graph();
    clf_value values[3], gain;
    const char *const names[] = {"not \"valid\"", "exp", "exp"};
    for (int i = 0; i < 3; i++)
        ASSERT_OK(
            clf_graph_input(graph, names[i],
                            CLF_TENSOR(CLF_SHAPE(1, 3, 2, 2), .dtype = CLF_F16, .layout = CLF_NHWC),
                            &values[i], &error));
    ASSERT_OK(clf_graph_scalar(graph, "gain", &gain, &error));
    ADD_MAP(graph, "exp (e1) - 1e1 * exp / 4 + e * g", values[0], values[1], values[2], gain);
    start_recording(*state, 0);
    COMPARE(graph, .seed = 1);
    clf_graph_release(graph);
    const scratch_path path = replay_last(*state);
    assert_true(file_holds(path.text, "'exp (v) - 1e1 * exp / 4 + exp_3 * gain'"));
    assert_true(file_holds(path.text, "'dtype': 'f16', 'layout': 'nhwc'"));
}

static void a_call_in_place_keeps_its_input(void **state)
{
    clf_context *context = start_recording(*state, 0);
    clf_tensor *x;
    ASSERT_OK(clf_tensor_create(context, CLF_TENSOR(CLF_SHAPE(2, 2)), &x, &error));
    ASSERT_OK(clf_tensor_write(x, CLF_F32, (const float[]){1, 2, 3, 4}, 4, &error));
    ASSERT_OK(clf_map(context, CLF_MAP(.y = x, .expr = CLF_EXPR("x + x", {"x", x, 0})), &error));
    clf_tensor_release(x);
    clf_spec *spec = load_file(replay_last(*state).text);
    ASSERT_INPUT(spec, 0, 1, 2, 3, 4);
    clf_spec_release(spec);
}

/* A kernel that does not compile stands for a driver that fails. */
static void the_spec_is_written_before_the_launch(void **state)
{
    clf_model *model =
        model_of(start_recording(*state, 0),
                 load_text("{'version': 1, 'tensors': {}, 'outputs': ['y'], 'ops': "
                           "[{'op': 'template', 'in': [], 'out': 'y',"
                           "'shape': [1], 'source': '//PREFIX\\nKERNEL "
                           "k(\\n//ARGS\\n) {\\nnonsense;\\n//BINOP\\nSTORE(at, value);\\n}'}]}"));
    ASSERT_FAILS(clf_model_run(model, NULL, &error), CLF_INVALID, "nonsense");
    clf_model_release(model);
    ASSERT_OK(clf_context_record(test_context(CONTEXT_DEFAULT), NULL, &error));
    model = model_of(test_context(CONTEXT_DEFAULT), load_file(list(*state).last_spec.text));
    ASSERT_FAILS(clf_model_run(model, NULL, &error), CLF_INVALID, "nonsense");
    clf_model_release(model);
}

static void a_folder_that_cannot_be_made_is_refused(void **state)
{
    const scratch_path file = write_json(*state, "file", "");
    ASSERT_FAILS(
        clf_context_record(test_context(CONTEXT_DEFAULT), CLF_RECORD(.folder = file.text), &error),
        CLF_FILE_ERROR, file.text);
    ASSERT_FAILS(clf_context_record(NULL, NULL, &error), CLF_INVALID, "context is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(each_step_is_a_spec_and_a_constant_is_stored_once),
        SCRATCH_TEST(the_size_cap_holds),
        SCRATCH_TEST(models_and_templates_replay_from_the_folder_alone),
        SCRATCH_TEST(names_that_a_spec_cannot_have_are_replaced),
        SCRATCH_TEST(a_call_in_place_keeps_its_input),
        SCRATCH_TEST(the_spec_is_written_before_the_launch),
        SCRATCH_TEST(a_folder_that_cannot_be_made_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
