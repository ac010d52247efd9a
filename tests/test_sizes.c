/* Named sizes, in graphs and in specs. */
#include "base/integer.h"
#include "support/compare.h"
#include "support/specs.h"

static const char sized[] =
    "{'version': 1, 'sizes': {'length': 6}, 'outputs': ['y'],"
    " 'tensors': {'x': {'shape': ['length', 2], 'fill': 1}, 'w': {'shape': [2, 3], 'const': true, "
    "'data': [1, 2, 3, 4, 5, 6]}},"
    " 'ops': [{'op': 'matmul', 'in': ['x', 'w'], 'out': 'p'},"
    "         {'op': 'slice', 'in': ['p'], 'out': 's', 'axis': 0, 'stop': 'min(length - 1, 40)'},"
    "         {'op': 'reshape', 'in': ['s'], 'out': 'r', 'shape': ['(length - 1) * 3']},"
    "         {'op': 'reduce', 'in': ['r'], 'out': 'y'}]}";

static float sum_at(clf_model *model, int64_t length)
{
    float sum = 0;
    clf_tensor *y;
    ASSERT_OK(clf_model_resize(model, CLF_SIZES({"length", length}), &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    ASSERT_OK(clf_model_tensor(model, "y", &y, &error));
    ASSERT_OK(clf_tensor_read(y, CLF_F32, &sum, 1, &error));
    return sum;
}

/* There are more sizes than a plan keeps, so some are planned twice. */
static void one_model_serves_every_size(void **state)
{
    (void)state;
    clf_model *model = model_of(test_context(CONTEXT_DEFAULT), load_text(sized));
    ASSERT_OK(clf_model_set(model, "w", CLF_F32, (float[]){1, 1, 1, 1, 1, 2}, 6, &error));
    static const int64_t lengths[] = {6, 9, 6, 1, 9, 41};
    for (int i = 0; i < COUNT_OF(lengths); i++)
        assert_true(sum_at(model, lengths[i]) == (float)(7 * (lengths[i] - 1)));
    for (int64_t length = 2; length < 41; length++)
        ASSERT_OK(clf_model_resize(model, CLF_SIZES({"length", length}), &error));
    assert_true(sum_at(model, 41) == 280);

    ASSERT_FAILS(clf_model_resize(model, CLF_SIZES({"length", 50}), &error), CLF_INVALID,
                 "reshape, for r: shape is [147]");
    ASSERT_FAILS(clf_model_resize(model, CLF_SIZES({"width", 5}), &error), CLF_INVALID,
                 "the sizes are: length");
    ASSERT_FAILS(clf_model_resize(model, CLF_SIZES({"length", -1}), &error), CLF_INVALID,
                 "must be 0 to 2^48");
    assert_true(sum_at(model, 41) == 280);
    ASSERT_FAILS(
        clf_model_check(model, NULL, &(clf_check_result){.size = sizeof(clf_check_result)}, &error),
        CLF_INVALID, "not the spec's");
    clf_model_release(model);
}

static const char *first_source(clf_plan *plan)
{
    clf_launch_info launch = {.size = sizeof launch};
    ASSERT_OK(clf_plan_launch(plan, 0, &launch, &error));
    return launch.source;
}

static void a_size_seen_before_is_not_planned_again(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    ASSERT_OK(clf_graph_size(graph, "n", 4, &error));
    const clf_value x = ADD_INPUT(graph, .sizes = "n / 2, 3");
    add_output(graph, ADD_OP(graph, "reshape", CLF_INPUTS(x),
                             CLF_ATTRS(CLF_TEXT("shape", "3, div(n, 2)"))));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), graph, NULL, &plan, &error));
    clf_graph_release(graph);
    clf_tensor *tensor;
    ASSERT_OK(clf_plan_tensor(plan, x, &tensor, &error));
    const char *source = first_source(plan);
    ASSERT_OK(clf_plan_resize(plan, CLF_SIZES({"n", 100}), &error));
    assert_ptr_not_equal(first_source(plan), source);
    ASSERT_FAILS(clf_plan_run(plan, NULL, &error), CLF_INVALID, "is not bound");
    ASSERT_FAILS(clf_plan_resize(plan, CLF_SIZES({"n", 5}), &error), CLF_INVALID, "the size 2.5");
    ASSERT_OK(clf_plan_resize(plan, CLF_SIZES({"n", 4}), &error));
    assert_ptr_equal(first_source(plan), source);
    clf_plan_release(plan);
}

static void a_spec_is_loaded_at_any_size(void **state)
{
    (void)state;
    const json_text json = requote(sized);
    clf_spec *spec;
    clf_spec_value x = {.size = sizeof x};
    ASSERT_OK(clf_spec_load(CLF_SPEC(.text = json.text, .sizes = "length=9"), &spec, &error));
    ASSERT_OK(clf_spec_input(spec, 0, &x, &error));
    assert_int_equal(x.shape[0], 9);
    clf_model *model = model_of(test_context(CONTEXT_DEFAULT), spec);
    assert_true(check_model(model, NULL).ok);
    clf_model_release(model);
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = json.text, .sizes = "length=9x"), &spec, &error),
                 CLF_INVALID, "a whole number");
    ASSERT_FAILS(
        clf_spec_load(CLF_SPEC(.text = json.text, .sizes = "length=9,batch=2"), &spec, &error),
        CLF_INVALID, "no size \"batch\"");
}

/* PoCL's compiler can take for ever over the branches on such a stride. */
static void a_thin_product_with_a_run_time_stride_compiles(void **state)
{
    (void)state;
    for (context_kind kind = CONTEXT_DEFAULT; kind <= CONTEXT_PORTABLE; kind++) {
        clf_model *model = model_of(
            test_context(kind),
            load_text("{'version': 1, 'sizes': {'length': 3, 'batch': 1}, 'outputs': ['y'],"
                      " 'tensors': {'x': {'shape': ['batch', 192, 'length']},"
                      "  'w': {'shape': [192, 192, 1], 'const': true}, 'b': {'shape': [192]}},"
                      " 'ops': [{'op': 'conv', 'in': ['x', 'w', 'b'], 'out': 'y'}]}"));
        assert_true(check_model(model, NULL).ok);
        clf_model_release(model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_model_serves_every_size),
        cmocka_unit_test(a_size_seen_before_is_not_planned_again),
        cmocka_unit_test(a_spec_is_loaded_at_any_size),
        cmocka_unit_test(a_thin_product_with_a_run_time_stride_compiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
