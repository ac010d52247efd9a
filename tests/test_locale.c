/* A host program's locale changes no source and no result. */
#include "support/compare.h"
#include "support/tensors.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static bool use_decimal_comma(void)
{
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        setenv("LOCPATH", LOCALE_FOLDER, 1);
        (void)setlocale(LC_ALL, "de_DE");
    }
    return strcmp(localeconv()->decimal_point, ",") == 0;
}

/* Has fractions in an expression and in attributes. */
static clf_plan *plan_fractions(void)
{
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(3, 8));
    const clf_value normed =
        ADD_OP(graph, "layer_norm", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("eps", 0.125)));
    const clf_value padded =
        ADD_OP(graph, "pad", CLF_INPUTS(normed),
               CLF_ATTRS(CLF_NUMBERS("pad", 0, 1, 0, 1), CLF_NUMBERS("value", 2.5)));
    add_output(graph, ADD_MAP(graph, "clamp(x * 1.5,-0.25,1.75e1)", padded));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), graph, NULL, &plan, &error));
    clf_graph_release(graph);
    return plan;
}

static const char *source_of(clf_plan *plan, size_t index)
{
    clf_launch_info info = {.size = sizeof info};
    ASSERT_OK(clf_plan_launch(plan, index, &info, &error));
    return info.source;
}

static void a_decimal_comma_changes_nothing(void **state)
{
    (void)state;
    if (!use_decimal_comma())
        skip();
    clf_plan *comma = plan_fractions();
    size_t count;
    ASSERT_OK(clf_plan_launch_count(comma, &count, &error));
    assert_true(count > 0);

    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *x = TENSOR(context, FLOATS(1, 2, 3), CLF_SHAPE(3));
    ASSERT_OK(clf_map(context, CLF_MAP(.y = x, .expr = CLF_EXPR("min(x,2.5) * 0.5", {"x", x, 0})),
                      &error));
    ASSERT_VALUES(x, FLOATS(0.5F, 1, 1.25F));
    assert_string_equal(localeconv()->decimal_point, ",");

    assert_non_null(setlocale(LC_ALL, "C"));
    clf_plan *point = plan_fractions();
    for (size_t i = 0; i < count; i++)
        assert_string_equal(source_of(comma, i), source_of(point, i));
    clf_plan_release(comma);
    clf_plan_release(point);
    clf_tensor_release(x);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_decimal_comma_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
