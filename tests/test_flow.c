/* Specs with requirements, counts, branches and loops. */
#include "base/integer.h"
#include "support/compare.h"
#include "support/specs.h"

#include <stdio.h>

/* The positive elements of x, and the size that x has. */
static const char positives[] =
    "{'version': 1, 'sizes': {'n': 4}, 'counts': {'found': 1},"
    " 'tensors': {'x': {'shape': ['n'], 'data': [1, -2, 3, 0]},"
    "             'tag': {'shape': [], 'dtype': 'i32', 'fill': '100 * n + found'}},"
    " 'ops': [{'op': 'require', 'that': 'n != 13'},"
    "  {'op': 'map', 'out': 'is_kept', 'expr': 'x > 0', 'dtype': 'bool'},"
    "  {'op': 'reduce', 'in': ['is_kept'], 'out': 'total'},"
    "  {'op': 'argsort', 'in': ['is_kept'], 'out': 'order', 'descending': true},"
    "  {'op': 'count', 'in': ['total'], 'out': 'found'},"
    "  {'op': 'require', 'that': 'found != 5'},"
    "  {'op': 'slice', 'in': ['order'], 'out': 'places', 'axis': 0, 'stop': 'found'},"
    "  {'op': 'gather', 'in': ['x', 'places'], 'out': 'kept'},"
    "  {'op': 'map', 'out': 'y', 'expr': 'kept + tag'}],"
    " 'outputs': ['y']%s}";

/* Doubles the length of x until its sum passes the limit, and stacks the sums. */
static const char doubling[] =
    "{'version': 1, 'counts': {'length': 2, 'turns': 3},"
    " 'tensors': {'x': {'shape': [2], 'data': [1, 2]}, 'limit': {'shape': [], 'fill': 20}},"
    " 'ops': [{'op': 'map', 'out': 'starts', 'expr': 'limit > 0', 'dtype': 'bool'},"
    "  {'op': 'loop', 'while': 'going',"
    "   'state': {'going': {'shape': [], 'first': 'starts', 'next': 'goes_on'},"
    "             'y': {'shape': ['length'], 'first': 'x', 'next': 'twice'}},"
    "   'stack': {'sums': {'shape': ['turns'], 'of': 'sum'}},"
    "   'ops': [{'op': 'concat', 'in': ['y', 'y'], 'out': 'twice', 'axis': 0},"
    "           {'op': 'reduce', 'in': ['twice'], 'out': 'sum'},"
    "           {'op': 'map', 'out': 'goes_on', 'expr': 'sum < limit', 'dtype': 'bool'}]}],"
    " 'outputs': ['y', 'sums']}";

static const char branching[] =
    "{'version': 1, 'counts': {'m': 3},"
    " 'tensors': {'x': {'shape': [3], 'data': [1, 2, 3]}, 'c': {'shape': [1], 'dtype': 'bool'}},"
    " 'ops': [{'op': 'if', 'in': ['c'], 'then': [],"
    "          'else': [{'op': 'slice', 'in': ['x'], 'out': 'tail', 'axis': 0, 'start': 1},"
    "                   {'op': 'map', 'out': 'huge', 'expr': 'tail * 1e6'}],"
    "          'out': {'z': {'shape': [%s], 'then': 'x', 'else': 'huge'}}},"
    "         {'op': 'map', 'out': 'y', 'expr': 'min(%s, 7)'}],"
    " 'outputs': ['y']}";

static json_text filled_in(const char *format, const char *first, const char *second)
{
    json_text out;
    (void)snprintf(out.text, sizeof out.text, format, first, second);
    return requote(out.text);
}

static clf_model *open_text(const char *json)
{
    return model_of(test_context(CONTEXT_DEFAULT), load_text(json));
}

static void assert_tensor(clf_tensor *tensor, const float *wanted, size_t count)
{
    float got[16];
    ASSERT_OK(clf_tensor_read(tensor, CLF_F32, got, count, &error));
    assert_memory_equal(got, wanted, count * sizeof *got);
}

static void assert_output(clf_model *model, const char *name, const float *wanted, size_t count)
{
    clf_tensor *tensor;
    ASSERT_OK(clf_model_tensor(model, name, &tensor, &error));
    assert_tensor(tensor, wanted, count);
}
#define FLOATS(...) (const float[]){__VA_ARGS__}, CLF_COUNT(float, __VA_ARGS__)

static void run_on(clf_model *model, const float *x, size_t count)
{
    ASSERT_OK(clf_model_resize(model, CLF_SIZES({"n", (int64_t)count}), &error));
    ASSERT_OK(clf_model_set(model, "x", CLF_F32, x, count, &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
}

static void a_count_gives_later_ops_their_sizes(void **state)
{
    (void)state;
    clf_model *model = open_text(filled_in(positives, "", "").text);
    clf_tensor *taken;
    assert_null(clf_model_plan(model));
    ASSERT_FAILS(clf_model_tensor(model, "y", &taken, &error), CLF_INVALID, "until it has run");
    run_on(model, FLOATS(1, -2, 3, 0));
    assert_output(model, "y", FLOATS(403, 405));
    ASSERT_OK(clf_model_take(model, 0, &taken, &error));
    ASSERT_FAILS(clf_model_get(model, 0, CLF_F32, &(float){0}, 1, &error), CLF_INVALID, "taken");
    run_on(model, FLOATS(0, 0, 7, 8));
    assert_output(model, "y", FLOATS(409, 410));
    assert_tensor(taken, FLOATS(403, 405));
    clf_tensor_release(taken);
    run_on(model, FLOATS(-1, -1));
    assert_output(model, "y", NULL, 0);
    run_on(model, FLOATS(1, 2, 3, 4, 0, 0, 0));
    assert_output(model, "y", FLOATS(705, 706, 707, 708));
    assert_non_null(clf_model_part(model, 1));
    assert_null(clf_model_part(model, 2));

    ASSERT_FAILS(clf_model_resize(model, CLF_SIZES({"n", 13}), &error), CLF_INVALID,
                 "requires n != 13, but n is 13");
    ASSERT_OK(clf_model_set(model, "x", CLF_F32, FLOATS(1, 2, 3, 4, 5, 0, 0), &error));
    ASSERT_FAILS(clf_model_run(model, NULL, &error), CLF_INVALID, "but found is 5");
    ASSERT_FAILS(clf_model_take(model, 0, &taken, &error), CLF_INVALID, "until it has run");
    run_on(model, FLOATS(9));
    assert_output(model, "y", FLOATS(110));
    clf_model_release(model);
}

static void one_plan_follows_its_sizes_too(void **state)
{
    (void)state;
    clf_model *model = open_text("{'version': 1, 'sizes': {'n': 2}, 'tensors': {'size': {'shape': "
                                 "[], 'dtype': 'i64', 'fill': 'n'}},"
                                 " 'ops': [{'op': 'require', 'that': 'n < 9'},"
                                 "         {'op': 'map', 'out': 'y', 'expr': 'size - index(0)', "
                                 "'shape': ['n']}], 'outputs': ['y']}");
    clf_tensor *taken;
    ASSERT_OK(clf_model_run(model, NULL, &error));
    ASSERT_OK(clf_model_take(model, 0, &taken, &error));
    ASSERT_OK(clf_plan_resize(clf_model_plan(model), CLF_SIZES({"n", 3}), &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    assert_output(model, "y", FLOATS(3, 2, 1));
    assert_tensor(taken, FLOATS(2, 1));
    clf_tensor_release(taken);
    ASSERT_OK(clf_plan_resize(clf_model_plan(model), CLF_SIZES({"n", 9}), &error));
    ASSERT_FAILS(clf_model_run(model, NULL, &error), CLF_INVALID, "requires n < 9");
    clf_model_release(model);
}

static void a_loop_carries_state_that_grows(void **state)
{
    (void)state;
    clf_model *model = open_text(doubling);
    cl_event done = NULL;
    for (int again = 0; again < 2; again++) {
        ASSERT_OK(clf_model_run(model, &(clf_sync){.done = &done}, &error));
        assert_int_equal(clWaitForEvents(1, &done), CL_SUCCESS);
        clReleaseEvent(done);
        assert_output(model, "y", FLOATS(1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2));
        assert_output(model, "sums", FLOATS(6, 12, 24));
    }
    ASSERT_OK(clf_model_set(model, "limit", CLF_F32, FLOATS(0), &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    assert_output(model, "y", FLOATS(1, 2));
    assert_output(model, "sums", NULL, 0);
    clf_model_release(model);
}

/* In f16, one branch's result is out of range, and keeps both in f32. */
static void branches_may_differ_in_shape(void **state)
{
    (void)state;
    const json_text text = filled_in(branching, "'m'", "z");
    for (int narrow = 0; narrow < 2; narrow++) {
        clf_spec *spec;
        ASSERT_OK(clf_spec_load(CLF_SPEC(.text = text.text, .dtype = narrow ? "f16" : NULL), &spec,
                                &error));
        clf_model *model = model_of(test_context(CONTEXT_DEFAULT), spec);
        for (int turn = 0; turn < 3; turn++) {
            ASSERT_OK(clf_model_set(model, "c", CLF_F32, FLOATS((float)(turn % 2)), &error));
            ASSERT_OK(clf_model_run(model, NULL, &error));
            if (turn % 2)
                assert_output(model, "y", FLOATS(1, 2, 3));
            else
                assert_output(model, "y", FLOATS(7, 7));
        }
        clf_model_release(model);
    }
    clf_model *model = open_text(filled_in(branching, "3", "z").text);
    ASSERT_OK(clf_model_set(model, "c", CLF_F32, FLOATS(0), &error));
    ASSERT_FAILS(clf_model_run(model, NULL, &error), CLF_INVALID,
                 "z has shape [3], but is given a value of [2]");
    clf_model_release(model);
}

static void a_check_compares_shapes_and_values(void **state)
{
    (void)state;
    static const struct {
        const char *expect, *says;
        bool ok;
    } cases[] = {{"", "has no reference", true},
                 {", 'expect': {'y': {'shape': [2], 'data': [403, 405]}}", "", true},
                 {", 'expect': {'y': {'shape': [2], 'data': [403, 406]}}", "is wrong", false},
                 {", 'expect': {'y': {'data': [403]}}", "has shape [2], but [1]", false}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_model *model = open_text(filled_in(positives, cases[i].expect, "").text);
        const clf_check_result result = check_model(model, NULL);
        assert_int_equal(result.ok, cases[i].ok);
        assert_int_equal(result.checked, i ? CLF_CHECKED_FULL : CLF_CHECKED_NONE);
        assert_holds(result.ok ? result.note : result.mismatch, cases[i].says);
        clf_model_release(model);
    }
}

static void assert_refused(const char *text, const char *cause)
{
    clf_spec *spec;
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = text), &spec, &error), CLF_INVALID, cause);
}

static void bad_flow_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const entries[][2] = {
        {"{'op': 'count', 'in': ['x'], 'out': 'm'}", "must be one integer"},
        {"{'op': 'count', 'in': ['c'], 'out': 'n'}", "one of the spec's \"counts\""},
        {"{'op': 'count', 'in': [], 'out': 'm'}", "a list of one name"},
        {"{'op': 'require', 'that': 'n > 5'}", "requires n > 5, but n is 2"},
        {"{'op': 'require', 'that': 'k'}", "there is no size"},
        {"{'op': 'if', 'in': ['c'], 'then': [], 'out': {}}", "else"},
        {"{'op': 'loop', 'while': 'c', 'state': {}, 'ops': []}", "a name in the loop's"},
        {"{'op': 'loop', 'while': 'x', 'ops': [], 'state': {'x': {'shape': [], 'first': 'c'}}}",
         "already defined"}};
    for (int i = 0; i < COUNT_OF(entries); i++)
        assert_refused(filled_in("{'version': 1, 'sizes': {'n': 2}, 'counts': {'m': 1}, 'tensors':"
                                 " {'x': {'shape': [3]}, 'c': {'shape': [], 'dtype': 'i32'}},"
                                 " 'ops': [%s], 'outputs': ['x']}",
                                 entries[i][0], "")
                           .text,
                       entries[i][1]);
    assert_refused(filled_in(branching, "'m'", "tail").text, "a branch or a loop that has");
    assert_refused(filled_in(branching, "'m', 1", "z").text, "a value of [3] cannot fit");
    assert_refused(filled_in(positives, ", 'updates': {}", "").text, "cannot be in a spec");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_count_gives_later_ops_their_sizes),
        cmocka_unit_test(one_plan_follows_its_sizes_too),
        cmocka_unit_test(a_loop_carries_state_that_grows),
        cmocka_unit_test(branches_may_differ_in_shape),
        cmocka_unit_test(a_check_compares_shapes_and_values),
        cmocka_unit_test(bad_flow_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
