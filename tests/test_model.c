/* Running op-specs from C, checking them, and rewriting their expectations. */
#include "model/model.h"
#include "support/compare.h"
#include "support/specs.h"
#include <math.h>

#define DOUBLING(data, rest)                                                   \
    "{'version': 1, 'tensors': {'x': {'shape': [2, 2], 'data': [" data "]}}, " \
    "'ops': [{'op': 'map', 'out': 'y', 'expr': 'x + x'}], " rest "}"
#define EXPECTING(data, entry) DOUBLING(data, "'outputs': ['y'], 'expect': {'y': {" entry "}}")

static clf_model *model_of_text(const char *json)
{
    return model_of(test_context(CONTEXT_DEFAULT), load_text(json));
}

static void assert_output(clf_model *model, size_t index, const float wanted[4])
{
    float got[4];
    ASSERT_OK(clf_model_get(model, index, CLF_F32, got, 4, &error));
    assert_memory_equal(got, wanted, sizeof got);
}

static void inputs_are_set_by_name_and_outputs_read_in_order(void **state)
{
    (void)state;
    clf_model *model = model_of_text(DOUBLING("1, 2, 3, 4", "'outputs': ['y', 'x']"));
    float x[] = {5, 6, 7, 8};
    ASSERT_FAILS(clf_model_get(model, 0, CLF_F32, x, 4, &error), CLF_INVALID, "until it has run");
    ASSERT_OK(clf_model_run(model, NULL, &error));
    assert_output(model, 0, (const float[]){2, 4, 6, 8});
    ASSERT_OK(clf_model_set(model, "x", CLF_F32, x, 4, &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    assert_output(model, 0, (const float[]){10, 12, 14, 16});
    assert_output(model, 1, x);
    ASSERT_FAILS(clf_model_set(model, "y", CLF_F32, x, 4, &error), CLF_INVALID,
                 "\"y\" is not an input");
    ASSERT_FAILS(clf_model_set(model, NULL, CLF_F32, x, 4, &error), CLF_INVALID, "NULL");
    ASSERT_FAILS(clf_model_get(model, 2, CLF_F32, x, 4, &error), CLF_INVALID, "output index is 2");
    ASSERT_FAILS(clf_model_run(NULL, NULL, &error), CLF_INVALID, "NULL");
    clf_model_release(model);
}

static void a_bound_tensor_is_read_and_never_overwritten(void **state)
{
    (void)state;
    clf_model *model = model_of_text(EXPECTING("1, 2, 3, 4", ""));
    const float x[] = {5, 6, 7, 8};
    float kept[4];
    clf_tensor *tensor;
    ASSERT_OK(clf_tensor_create(test_context(CONTEXT_DEFAULT), CLF_TENSOR(CLF_SHAPE(2, 2)), &tensor,
                                &error));
    ASSERT_OK(clf_tensor_write(tensor, CLF_F32, x, 4, &error));
    ASSERT_OK(clf_model_bind(model, "x", tensor, &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    assert_output(model, 0, (const float[]){10, 12, 14, 16});
    clf_check_result result = {.size = sizeof result};
    ASSERT_FAILS(clf_model_check(model, NULL, &result, &error), CLF_INVALID,
                 "\"x\" has the caller's data");
    ASSERT_OK(clf_tensor_read(tensor, CLF_F32, kept, 4, &error));
    assert_memory_equal(kept, x, sizeof x);
    clf_tensor_release(tensor);
    clf_model_release(model);
}

static bool passes(const char *json)
{
    clf_model *model = model_of_text(json);
    const bool ok = check_model(model, NULL).ok;
    clf_model_release(model);
    return ok;
}

static void expectations_and_limits_decide(void **state)
{
    (void)state;
    assert_true(passes(EXPECTING("1, 1, 1, 1", "'fill': 2, 'max_abs': 0")));
    assert_true(passes(EXPECTING("0.05, 0.05, 0.05, 0.05", "'fill': 0.1, 'max_abs': 0")));
    assert_false(passes(EXPECTING("1, 1, 1, 1", "'fill': 2.001")));
    assert_true(passes(EXPECTING("1, 1, 1, 1", "'fill': 2.001, 'nmse': 1e-6")));
    assert_false(passes(EXPECTING("1, 1, 1, 1", "'fill': 2.001, 'nmse': 1e-6, 'max_abs': 1e-4")));
    assert_true(passes(EXPECTING("'nan', 'inf', 0, 1", "'data': ['nan', 'inf', 0, 2]")));
    assert_false(
        passes(EXPECTING("'nan', 'inf', 0, 1", "'data': ['nan', '-inf', 0, 2], 'nmse': 9")));
    assert_false(passes(EXPECTING("0, 0, 0, 1e-20", "'fill': 0, 'nmse': 9")));
}

static void a_mismatch_gives_the_worst_element(void **state)
{
    (void)state;
    clf_model *model = model_of_text(EXPECTING("0, 0, 0.5, 0", "'data': [0, 0, 2, 0]"));
    const clf_check_result result = check_model(model, CLF_CHECK(.explain = true));
    assert_false(result.ok);
    assert_string_equal(result.mismatch, "output \"y\" is wrong: NMSE 0.25 (limit 1e-10); worst "
                                         "element at index 2 [1, 0]: got 1, want 2\n");
    assert_holds(result.explanation, "ops[0] (map, giving 'y'), but each launch agrees");
    clf_output_check check = {.size = sizeof check};
    ASSERT_OK(clf_model_output_check(model, 0, &check, &error));
    assert_true(!check.ok && check.nmse == 0.25 && check.worst_index == 2);
    assert_true(check_model(model, CLF_CHECK(.ignore_expected = true)).ok);
    clf_model_release(model);
}

static void steps_apply_updates_after_the_outputs_are_taken(void **state)
{
    const scratch_path path = write_json(
        *state, "a.json", DOUBLING("1, 2, 3, 4", "'outputs': ['x', 'y'], 'updates': {'x': 'y'}"));
    assert_file_passes(test_context(CONTEXT_DEFAULT), CLF_SPEC(.path = path.text));
    clf_model *model = model_of(test_context(CONTEXT_DEFAULT), load_file(path.text));
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_true(check_model(model, CLF_CHECK(.steps = 3)).ok);
        assert_output(model, 0, (const float[]){4, 8, 12, 16});
        assert_output(model, 1, (const float[]){8, 16, 24, 32});
    }
    clf_model_release(model);
}

/* A limit of 0 on a long sum shows that the samples are really compared. */
static void large_work_is_checked_by_samples(void **state)
{
    (void)state;
#define LARGE(rest)                                                                            \
    "{'version': 1, 'tensors': {'a': {'shape': [2048, 1280]}, 'b': {'shape': [1280, 2048]}}, " \
    "'ops': [{'op': 'matmul', 'in': ['a', 'b'], 'out': 'y'}], 'outputs': ['y']" rest "}"
    const char *const specs[] = {LARGE(""), LARGE(", 'expect': {'y': {'max_abs': 0}}")};
    for (int i = 0; i < 2; i++) {
        clf_model *model = model_of_text(specs[i]);
        const clf_check_result result = check_model(model, NULL);
        assert_int_equal(result.checked, CLF_CHECKED_SAMPLED);
        assert_int_equal(result.ok, i == 0);
        clf_model_release(model);
    }
}

/* The device is given other weights than the spec's, so just one op in the middle goes wrong. */
static void explaining_finds_the_first_wrong_op(void **state)
{
    (void)state;
    clf_model *model =
        model_of(test_context(CONTEXT_DEFAULT), load_file("tests/models/bert-layer.json"));
    ASSERT_OK(clf_model_load(model, &error));
    ASSERT_OK(clf_model_upload(model, clf_names_find(&model->spec->names, "proj_w"),
                               &(data_source){DATA_FILL, .fill = real_number(0.5)}, &error));
    const clf_check_result result = check_model(model, CLF_CHECK(.explain = true));
    assert_false(result.ok);
    assert_holds(result.explanation,
                 "the first op that goes wrong is ops[15] (matmul, giving 'proj_mm')");
    clf_model_release(model);
}

static void an_override_keeps_the_callers_numbers_finite(void **state)
{
    (void)state;
    const json_text json =
        requote("{'version': 1, 'tensors': {'x': {'shape': [3]}}, 'ops': [], 'outputs': ['x']}");
    clf_spec *spec;
    ASSERT_OK(clf_spec_load(CLF_SPEC(.text = json.text, .dtype = "f16"), &spec, &error));
    clf_model *model = model_of(test_context(CONTEXT_DEFAULT), spec);
    float values[] = {-3e38F, -INFINITY, 2};
    ASSERT_OK(clf_model_set(model, "x", CLF_F32, values, 3, &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    ASSERT_OK(clf_model_get(model, 0, CLF_F32, values, 3, &error));
    assert_true(values[0] == -65504 && values[1] == -INFINITY && values[2] == 2);
    clf_model_release(model);
}

static void a_template_is_not_called_checked(void **state)
{
    (void)state;
    clf_model *model =
        model_of(test_context(CONTEXT_DEFAULT), load_file("docs/examples/sharpen.json"));
    assert_int_equal(check_model(model, NULL).checked, CLF_CHECKED_FULL);
    const clf_check_result result = check_model(model, CLF_CHECK(.ignore_expected = true));
    assert_int_equal(result.checked, CLF_CHECKED_NONE);
    assert_holds(result.note, "ops[0] (template, giving 's') has no reference");
    clf_model_release(model);
}

static void update_file(const char *path)
{
    clf_model *model = model_of(test_context(CONTEXT_DEFAULT), load_file(path));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    ASSERT_OK(clf_model_update_spec(model, &error));
    clf_model_release(model);
    assert_file_passes(test_context(CONTEXT_DEFAULT), CLF_SPEC(.path = path));
}

static void updating_keeps_all_but_the_values(void **state)
{
    const scratch_path path =
        write_json(*state, "a.json",
                   EXPECTING("0.30000000000000004, 'nan', 3, 4",
                             "'comment': 'a\\\\b\\n', 'nmse': 1e-9, 'fill': 0"));
    update_file(path.text);
    assert_true(file_holds(
        path.text, "'y': {'comment': 'a\\\\b\\n', 'nmse': 1e-9, 'data': [0.6, 'nan', 6, 8]}"));
    assert_true(file_holds(path.text, "[0.30000000000000004, 'nan', 3, 4]"));

    clf_model *model = model_of(test_context(CONTEXT_DEFAULT), load_file(path.text));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    write_json(*state, "a.json", "{'edited': true}");
    ASSERT_FAILS(clf_model_update_spec(model, &error), CLF_INVALID, "has changed since");
    assert_true(file_holds(path.text, "edited"));
    clf_model_release(model);
}

static void updating_rewrites_files_but_never_an_input(void **state)
{
#define LONG_DOUBLING(source, rest)                   \
    "{'version': 1, 'tensors': {'x': {" source "}}, " \
    "'ops': [{'op': 'map', 'out': 'y', 'expr': 'x + x'}], 'outputs': ['y']" rest "}"
    const scratch_path first =
        write_json(*state, "a.json", LONG_DOUBLING("'shape': [300], 'fill': 1", ""));
    update_file(first.text);
    assert_true(file_holds(first.text, "'y': {'file': 'a.y.npy'}"));
    const scratch_path second =
        write_json(*state, "b.json",
                   LONG_DOUBLING("'file': 'a.y.npy'", ", 'expect': {'y': {'file': './a.y.npy'}}"));
    update_file(second.text);
    assert_file_passes(test_context(CONTEXT_DEFAULT), CLF_SPEC(.path = first.text));
    write_json(
        *state, "a.json",
        LONG_DOUBLING("'shape': [300], 'fill': 5", ", 'expect': {'y': {'file': 'a.y.npy'}}"));
    update_file(first.text);
    assert_true(file_holds(first.text, "'y': {'file': 'a.y.npy'}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_are_set_by_name_and_outputs_read_in_order),
        cmocka_unit_test(a_bound_tensor_is_read_and_never_overwritten),
        cmocka_unit_test(expectations_and_limits_decide),
        cmocka_unit_test(a_mismatch_gives_the_worst_element),
        SCRATCH_TEST(steps_apply_updates_after_the_outputs_are_taken),
        cmocka_unit_test(large_work_is_checked_by_samples),
        cmocka_unit_test(explaining_finds_the_first_wrong_op),
        cmocka_unit_test(an_override_keeps_the_callers_numbers_finite),
        cmocka_unit_test(a_template_is_not_called_checked),
        SCRATCH_TEST(updating_keeps_all_but_the_values),
        SCRATCH_TEST(updating_rewrites_files_but_never_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
