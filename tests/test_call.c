/* One-call forms, and the plans that a context keeps for them. */
#include "base/file.h"
#include "call/plan_cache.h"
#include "support/compare.h"
#include "support/scratch.h"
#include "support/tensors.h"

#include <stdio.h>
#include <string.h>

static void matmul_takes_the_type_of_y_and_rounds_once(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *a =
        TENSOR(context, FLOATS(2048, 1, 60000, 60000), CLF_SHAPE(2, 2), .dtype = CLF_F16);
    clf_tensor *b = TENSOR(context, FLOATS(1, 1), CLF_SHAPE(1, 2), .dtype = CLF_F16);
    clf_tensor *y = TENSOR(context, NULL, CLF_SHAPE(2, 1));
    ASSERT_OK(clf_matmul(context, CLF_MATMUL(.a = a, .b = b, .y = y, .trans_b = true), &error));
    ASSERT_VALUES(y, FLOATS(2049, 120000));
    const uint64_t plans = stats_of(context).plans;
    for (int i = 1; i <= 3; i++) {
        const float k = (float)i;
        ASSERT_OK(clf_matmul(context,
                             CLF_MATMUL(.a = a, .b = b, .y = y, .trans_b = true,
                                        .epilogue = CLF_EXPR("k * acc", {"k", NULL, k})),
                             &error));
        ASSERT_VALUES(y, FLOATS(2049 * k, 120000 * k));
    }
    assert_int_equal(stats_of(context).plans, plans + 1);
    RELEASE(a, b, y);
}

static void conv_passes_on_its_settings(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const float *ramp = FLOATS(1, 2, 3, 4, 5, 6);
    clf_tensor *x = TENSOR(context, ramp, CLF_SHAPE(1, 1, 6));
    clf_tensor *w = TENSOR(context, FLOATS(10, 1), CLF_SHAPE(1, 1, 2));
    clf_tensor *bias = TENSOR(context, FLOATS(100), CLF_SHAPE(1));
    clf_tensor *y = TENSOR(context, FLOATS(1000, 2000, 3000), CLF_SHAPE(1, 1, 3));
    ASSERT_OK(
        clf_conv(context,
                 CLF_CONV(.x = x, .w = w, .bias = bias, .y = y, .stride = {2}, .dilation = {3},
                          .pad_begin = {2}, .epilogue = CLF_EXPR("acc + y", {"y", y, 0})),
                 &error));
    ASSERT_VALUES(y, FLOATS(1102, 2114, 3136));
    RELEASE(x, w, bias, y);

    x = TENSOR(context, ramp, CLF_SHAPE(1, 2, 1, 3), .layout = CLF_NHWC);
    w = TENSOR(context, FLOATS(1, -1), CLF_SHAPE(2, 1, 1, 1));
    y = TENSOR(context, NULL, CLF_SHAPE(1, 2, 2, 2));
    ASSERT_OK(clf_conv(
        context, CLF_CONV(.x = x, .w = w, .y = y, .groups = 2, .stride = {1, 2}, .pad_end = {1, 0}),
        &error));
    ASSERT_VALUES(y, FLOATS(1, 3, 0, 0, -4, -6, 0, 0));
    RELEASE(x, w, y);
}

static void a_result_may_be_several_of_its_operands(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *a = TENSOR(context, FLOATS(1, 2, 3), CLF_SHAPE(3));
    clf_tensor *y = TENSOR(context, FLOATS(1, 1, 1), CLF_SHAPE(3));
    for (int i = 0; i < 2; i++)
        ASSERT_OK(clf_map(context,
                          CLF_MAP(.y = y, .expr = CLF_EXPR("a * b + y", {"y", y, 0},
                                                           {"b", i ? y : a, 0}, {"a", a, 0})),
                          &error));
    ASSERT_VALUES(y, FLOATS(4, 15, 40));
    RELEASE(a, y);
}

static void any_op_can_be_called(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *x = TENSOR(context, FLOATS(7, 9, 1, 3), CLF_SHAPE(2, 2));
    clf_tensor *y = TENSOR(context, NULL, CLF_SHAPE(2), .dtype = CLF_I32);
    for (int axis = 0; axis < 2; axis++) {
        ASSERT_OK(
            clf_call(context,
                     CLF_CALL("reduce", CLF_TENSORS(x), .results = {y},
                              CLF_ATTRS(CLF_TEXT("kind", "argmax"), CLF_NUMBERS("axes", axis))),
                     &error));
        ASSERT_VALUES(y, axis ? FLOATS(1, 1) : FLOATS(0, 0));
    }

    clf_tensor *gamma = TENSOR(context, FLOATS(1, 1), CLF_SHAPE(2));
    clf_tensor *dx = TENSOR(context, NULL, CLF_SHAPE(2, 2));
    clf_tensor *dbeta = TENSOR(context, NULL, CLF_SHAPE(2), .dtype = CLF_F16);
    ASSERT_OK(
        clf_call(context,
                 CLF_CALL("layer_norm_grad", CLF_TENSORS(x, x, gamma), .results = {dx, NULL, dbeta},
                          .epilogue = CLF_ACTIVATION("abs(acc) < 0.01")),
                 &error));
    ASSERT_VALUES(dx, FLOATS(1, 1, 1, 1));
    ASSERT_VALUES(dbeta, FLOATS(8, 12));
    RELEASE(x, y, gamma, dx, dbeta);
}

static void an_edited_template_is_planned_again(void **state)
{
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const scratch_path path = scratch_join(*state, "scale.cl");
    clf_tensor *x = TENSOR(context, FLOATS(1, 2), CLF_SHAPE(2));
    clf_tensor *y = TENSOR(context, NULL, CLF_SHAPE(2));
    const uint64_t plans = stats_of(context).plans;
    for (int round = 0; round < 4; round++) {
        const int factor = 2 + round % 2;
        char source[256];
        (void)snprintf(
            source, sizeof source,
            "//PREFIX\nKERNEL scale(\n//ARGS\n) {\nEACH_ELEMENT { value = %d * in0(at[0]); }\n"
            "//BINOP\nSTORE(at, value);\n}\n",
            factor);
        ASSERT_OK(clf_file_replace(path.text, source, strlen(source), &error));
        ASSERT_OK(clf_call(context,
                           CLF_CALL("template", CLF_TENSORS(x), .results = {y},
                                    CLF_ATTRS(CLF_TEXT("file", path.text), CLF_NUMBERS("shape", 2),
                                              CLF_TEXT("reads", "[i0]"))),
                           &error));
        ASSERT_VALUES(y, FLOATS((float)factor, (float)factor * 2));
    }
    assert_int_equal(stats_of(context).plans, plans + 2);
    RELEASE(x, y);
}

#define MAP_REFUSED(part, result, ...)                                                            \
    ASSERT_FAILS(clf_map(context, CLF_MAP(.y = (result), .expr = CLF_EXPR(__VA_ARGS__)), &error), \
                 CLF_INVALID, part)
#define MATMUL_REFUSED(part, ...) \
    ASSERT_FAILS(clf_matmul(context, CLF_MATMUL(__VA_ARGS__), &error), CLF_INVALID, part)

static void mistakes_are_named(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *a = TENSOR(context, NULL, CLF_SHAPE(2, 2)),
               *y = TENSOR(context, NULL, CLF_SHAPE(2, 2));
    clf_tensor *row = TENSOR(context, NULL, CLF_SHAPE(2));
    clf_tensor *foreign = TENSOR(test_context(CONTEXT_GROUP_1), NULL, CLF_SHAPE(2, 2));
    MAP_REFUSED("map: 'b' in \"a + b\" is not among the operands", y, "a + b", {"a", a, 0});
    MAP_REFUSED("'b' is not used", y, "a", {"a", a, 0}, {"b", a, 0});
    MAP_REFUSED("'a' is given twice", y, "a", {"a", a, 0}, {"a", row, 0});
    MAP_REFUSED("operands[0] has no name", y, "a", {NULL, a, 0});
    MAP_REFUSED("text is NULL", y, NULL, {"a", a, 0});
    MAP_REFUSED("column", y, "a +* 1", {"a", a, 0});
    MAP_REFUSED("y has shape [2, 2], but the result has [2]", y, "a", {"a", row, 0});
    MAP_REFUSED("'a' belongs to another context", y, "a", {"a", foreign, 0});
    MAP_REFUSED("y is NULL", NULL, "a", {"a", a, 0});
    MATMUL_REFUSED("matmul: b is NULL", .a = a, .y = y);
    MATMUL_REFUSED("another context", .a = a, .b = a, .y = foreign);
    MATMUL_REFUSED("y has shape [2], but the result has [2, 2]", .a = a, .b = a, .y = row);
    MATMUL_REFUSED("does not use acc", .a = a, .b = a, .y = y, .epilogue = CLF_ACTIVATION("1"));
    MATMUL_REFUSED("is named acc", .a = a, .b = a, .y = y,
                   .epilogue = CLF_EXPR("acc", {"acc", a, 0}));
    MATMUL_REFUSED("matmul: ", .a = a, .b = y, .y = y);
    ASSERT_FAILS(clf_call(context, CLF_CALL("sofmax", CLF_TENSORS(a), .results = {y}), &error),
                 CLF_INVALID, "softmax");
    ASSERT_FAILS(
        clf_call(context, CLF_CALL("softmax", CLF_TENSORS(a), .results = {y, row}), &error),
        CLF_INVALID, "no such result");
    ASSERT_FAILS(clf_conv(context, NULL, &error), CLF_INVALID, "params is NULL");
    assert_int_equal(clf_map(context, CLF_MAP(.y = y), NULL), CLF_INVALID);
    RELEASE(a, y, row, foreign);
}

/* Spaces make texts that differ, but share one program. */
static uint64_t plans_after(clf_context *context, clf_tensor *x, int spaces)
{
    char source[2 * MAX_KEPT_PLANS];
    (void)snprintf(source, sizeof source, "x + %*s1", spaces, "");
    ASSERT_OK(clf_map(context, CLF_MAP(.y = x, .expr = CLF_EXPR(source, {"x", x, 0})), &error));
    return stats_of(context).plans;
}

static void the_least_recently_used_plan_goes(void **state)
{
    (void)state;
    clf_context *context = open_context(NULL);
    clf_tensor *x = TENSOR(context, FLOATS(0), CLF_SHAPE(1));
    for (int i = 0; i < MAX_KEPT_PLANS; i++)
        assert_int_equal(plans_after(context, x, i), i + 1);
    assert_int_equal(plans_after(context, x, 0), MAX_KEPT_PLANS);
    assert_int_equal(plans_after(context, x, MAX_KEPT_PLANS), MAX_KEPT_PLANS + 1);
    assert_int_equal(plans_after(context, x, 0), MAX_KEPT_PLANS + 1);
    assert_int_equal(plans_after(context, x, 1), MAX_KEPT_PLANS + 2);
    ASSERT_VALUES(x, FLOATS(MAX_KEPT_PLANS + 4));
    clf_tensor_release(x);
    assert_int_equal(stats_of(context).live_bytes, 0);
    clf_context_release(context);
}

static void kept_plans_give_way_to_tensors(void **state)
{
    (void)state;
    enum { ROWS = 64 };
    clf_context *context = open_context(NULL);
    float *values = small_numbers((size_t)ROWS * ROWS, 1);
    clf_tensor *x = TENSOR(context, values, CLF_SHAPE(ROWS, ROWS));
    clf_tensor *gamma = TENSOR(context, values, CLF_SHAPE(ROWS));
    clf_tensor *dx = TENSOR(context, NULL, CLF_SHAPE(ROWS, ROWS));
    const uint64_t own = stats_of(context).live_bytes;
    /* The results that are not asked for lie in the plan's own memory. */
    ASSERT_OK(clf_call(
        context, CLF_CALL("layer_norm_grad", CLF_TENSORS(x, x, gamma), .results = {dx}), &error));
    assert_true(stats_of(context).live_bytes > own);
    context->session->info.memory_bytes = own + sizeof(float);
    clf_tensor *last = TENSOR(context, NULL, .storage = CLF_BUFFER);
    assert_int_equal(stats_of(context).live_bytes, own + sizeof(float));
    RELEASE(x, gamma, dx, last);
    clf_context_release(context);
    test_free(values);
}

/* Drivers on CPUs use such memory where it lies. */
static void host_memory_need_not_be_aligned(void **state)
{
    (void)state;
    enum { COUNT = 256 };
    clf_context *context = test_context(CONTEXT_DEFAULT);
    static _Alignas(64) float host[COUNT + 1];
    float *values = small_numbers(COUNT, 1);
    cl_mem buffer = clCreateBuffer(opencl_context(context), CL_MEM_USE_HOST_PTR,
                                   COUNT * sizeof *host, host + 1, NULL);
    if (!buffer)
        skip();
    clf_tensor *x = TENSOR(context, values, CLF_SHAPE(COUNT), .memory = buffer);
    ASSERT_OK(clf_map(context, CLF_MAP(.y = x, .expr = CLF_EXPR("x + x", {"x", x, 0})), &error));
    for (int i = 0; i < COUNT; i++)
        values[i] *= 2;
    ASSERT_VALUES(x, values);
    clf_tensor_release(x);
    clReleaseMemObject(buffer);
    test_free(values);
}

static void an_older_struct_has_no_epilogue(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *a = TENSOR(context, FLOATS(3), CLF_SHAPE(1, 1)),
               *y = TENSOR(context, NULL, CLF_SHAPE(1, 1));
    clf_matmul_params *older =
        CLF_MATMUL(.a = a, .b = a, .y = y, .epilogue = CLF_ACTIVATION("-acc"));
    older->size = offsetof(clf_matmul_params, epilogue);
    ASSERT_OK(clf_matmul(context, older, &error));
    ASSERT_VALUES(y, FLOATS(9));
    older->size = 0;
    ASSERT_FAILS(clf_matmul(context, older, &error), CLF_INVALID, "clf_matmul_params.size is 0");
    RELEASE(a, y);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matmul_takes_the_type_of_y_and_rounds_once),
        cmocka_unit_test(conv_passes_on_its_settings),
        cmocka_unit_test(a_result_may_be_several_of_its_operands),
        cmocka_unit_test(any_op_can_be_called),
        SCRATCH_TEST(an_edited_template_is_planned_again),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(the_least_recently_used_plan_goes),
        cmocka_unit_test(kept_plans_give_way_to_tensors),
        cmocka_unit_test(host_memory_need_not_be_aligned),
        cmocka_unit_test(an_older_struct_has_no_epilogue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
