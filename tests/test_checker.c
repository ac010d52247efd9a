/* The checker accepts what the op-spec allows, and nothing else. */
#include "base/file.h"
#include "base/integer.h"
#include "base/text.h"
#include "support/compare.h"
#include "support/specs.h"
#include "support/tensors.h"

/* Each differs from a reference that rounds every result and computes in double. */
static const char *const allowed[] = {
    "{'version': 1, 'tensors': {'x': {'shape': [1, 4], 'dtype': 'f16', 'data': [200, -200, 100, "
    "50]}},"
    "'ops': [{'op': 'map', 'out': 's', 'expr': 'x * x'}, {'op': 'reduce', 'in': ['s'], 'out': 'n', "
    "'keep': true},"
    "{'op': 'map', 'out': 'r', 'expr': 'sqrt(n)'}, {'op': 'map', 'out': 'y', 'expr': 'x / r'}], "
    "'outputs': ['y']}",

    "{'version': 1, 'tensors': {'x': {'shape': [2], 'dtype': 'f16', 'fill': 300}}, 'updates': "
    "{'x': 'y'},"
    "'ops': [{'op': 'map', 'out': 's', 'expr': 'x * x'}, {'op': 'map', 'out': 'y', 'expr': 's / "
    "1000'}], 'outputs': ['y']}",

    "{'version': 1, 'tensors': {'q': {'shape': [5, 8]}, 'm': {'shape': [1, 5], 'fill': -1e9}},"
    "'ops': [{'op': 'attention', 'in': ['q', 'q', 'q', 'm'], 'out': 'y'}], 'outputs': ['y']}",

    "{'version': 1, 'tensors': {'a': {'shape': [128, 128], 'dtype': 'f16'}},"
    "'ops': [{'op': 'matmul', 'in': ['a', 'a'], 'out': 'p'}, {'op': 'map', 'out': 'y', 'expr': 'p "
    "> 0.5'}], 'outputs': ['y']}",

    /* f32 loses the 1, and so lands on the other side of the threshold. */
    "{'version': 1, 'tensors': {'a': {'shape': [1, 2], 'data': [16777216, 1]}, 'b': {'shape': [2, "
    "1], 'fill': 1}},"
    "'ops': [{'op': 'matmul', 'in': ['a', 'b'], 'out': 'p'}, {'op': 'map', 'out': 'y', 'expr': 'p "
    "> 16777216'}], 'outputs': ['y']}",

    "{'version': 1, 'tensors': {'x': {'shape': [1, 1, 3], 'fill': 1}, 'w': {'shape': [1, 1, 2], "
    "'data': ['inf', 1]}},"
    "'ops': [{'op': 'conv_transpose', 'in': ['x', 'w'], 'out': 'y'}], 'outputs': ['y']}"};

static clf_check_result check(clf_context *context, const char *json)
{
    clf_model *model = model_of(context, load_text(json));
    const clf_check_result result = check_model(model, CLF_CHECK(.steps = 2));
    clf_model_release(model);
    return result;
}

static void what_the_spec_allows_passes(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(allowed); i++) {
        const clf_check_result result = check(test_context(CONTEXT_DEFAULT), allowed[i]);
        if (!result.ok)
            fail_msg("case %d", i);
        assert_int_equal(result.checked, CLF_CHECKED_FULL);
    }
}

static void a_limit_of_the_specs_own_is_for_the_whole_graph(void **state)
{
    (void)state;
    assert_false(check(test_context(CONTEXT_DEFAULT),
                       "{'version': 1, 'tensors': {'x': {'shape': [2]}}, 'outputs': ['y'],"
                       "'ops': [{'op': 'map', 'out': 's', 'expr': 'x', 'dtype': 'bf16'},"
                       "{'op': 'map', 'out': 'y', 'expr': 's', 'dtype': 'f32'}], 'expect': {'y': "
                       "{'nmse': 1e-12}}}")
                     .ok);
}

/* A context in which `old` is `replacement` in every template. */
static clf_context *with_fault(const char *folder, const char *old, const char *replacement)
{
    write_changed_templates(folder, old, replacement);
    return open_context(CLF_CONTEXT(.templates_dir = folder, .core = CLF_CORE_PORTABLE));
}

static void wrong_kernels_fail_on_the_same_specs(void **state)
{
    clf_context *context =
        with_fault(*state, "STORE(at, value);", "STORE(at, value * 0.99f + 0.01f);");
    for (int i = 0; i < COUNT_OF(allowed) - 1; i++)
        if (check(context, allowed[i]).ok)
            fail_msg("case %d", i);
    clf_context_release(context);
}

static void small_faults_get_no_leeway(void **state)
{
    /* Twice the error that f32 is allowed; one element; and a threshold that is 3% off. */
    static const char *const faults[] = {"value *= 1.00002f;\n//BINOP",
                                         "if (at[0] + at[1] == 0) value += 1.0f;\n//BINOP",
                                         "value += 0.1f;\n//BINOP"};
    static const char smooth[] =
        "{'version': 1, 'tensors': {'a': {'shape': [128, 128]}}, 'outputs': ['y'],"
        "'ops': [{'op': 'matmul', 'in': ['a', 'a'], 'out': 'p'}, {'op': 'map', 'out': 'y', 'expr': "
        "'p * 2'}]}";
    for (int i = 0; i < COUNT_OF(faults); i++) {
        clf_context *context = with_fault(*state, "//BINOP", faults[i]);
        assert_false(check(context, i < 2 ? smooth : allowed[3]).ok);
        clf_context_release(context);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_spec_allows_passes),
        cmocka_unit_test(a_limit_of_the_specs_own_is_for_the_whole_graph),
        SCRATCH_TEST(wrong_kernels_fail_on_the_same_specs),
        SCRATCH_TEST(small_faults_get_no_leeway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
