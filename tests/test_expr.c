#include "base/integer.h"
#include "expr/expr.h"
#include "support/testing.h"

#include <math.h>
#include <string.h>

/* Every operand has the value `x`. */
static double evaluate(const char *source, double x)
{
    arena pool = {0};
    expr formula = {0};
    ASSERT_OK(clf_expr_parse(source, &pool, &formula, &error));
    exact_number *operands =
        ARENA_NEW(&pool, exact_number, formula.name_count + formula.node_count);
    for (int i = 0; i < formula.name_count; i++)
        operands[i] = real_number(x);
    const double value =
        clf_expr_evaluate(&formula, operands, (float_leeway){0}, operands + formula.name_count)
            .real;
    clf_arena_free(&pool);
    return value;
}

static void assert_refused(const char *source, const char *message)
{
    arena pool = {0};
    expr formula;
    ASSERT_FAILS(clf_expr_parse(source, &pool, &formula, &error), CLF_INVALID, message);
    clf_arena_free(&pool);
}

static void gives_the_right_values(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        double x, value;
    } cases[] = {
        {"1 + 2 * x - 8 / 4 / 2", 3, 6},
        {"10 - x - 2", 3, 5},
        {"-x * -(1 + 1) - --1", 3, 5},
        {"1 / 2", 0, 0.5},
        {" .5e1\t+\r\n2. ", 0, 7},
        {"x + 1 < 2 * x", 3, 1},
        {"(x < 3) + 2 * (x <= 3) + 4 * (x > 3) + 8 * (x >= 3) + 16 * (x == 3) + 32 * (x != 3)", 3,
         26},
        {"x == 0.1", 0.1F, 1},
        {"exp (exp) + float", 0, 1},
        {"abs(x) + floor(x) + 2 * ceil(x)", -1.5, -2.5},
        {"sqrt(x) + rsqrt(x)", 4, 2.5},
        {"log(x)", 2, 0.693147181},
        {"sin(x)", 1, 0.841470985},
        {"cos(x)", 1, 0.540302306},
        {"tanh(x)", 1, 0.761594156},
        {"erf(x)", 1, 0.842700793},
        {"pow(x, 3)", -2, -8},
        {"pow(x, 0.5)", -2, NAN},
        {"min(x, 1) + 2 * max(x, 1)", 3, 7},
        {"clamp(x, 2, 1)", 0, 1},
        {"relu(-x) + relu6(x)", 7, 6},
        {"leaky_relu(x, 0.25)", -2, -0.5},
        {"elu(x)", -1, -0.632120559},
        {"sigmoid(x)", 1, 0.731058579},
        {"silu(x)", -1, -0.268941421},
        {"gelu(x)", 1, 0.841344746},
        {"gelu_tanh(x)", 1, 0.841191991},
        {"mish(x)", 1, 0.865098388},
        {"softplus(x)", 1, 1.31326169},
        {"hardsigmoid(x)", 1.5, 0.75},
        {"hardswish(x)", -1.5, -0.375},
        {"relu_grad(2, x)", 0, 0},
        {"silu_grad(2, x)", -1, 0.144658976},
        {"gelu_grad(2, x)", 1, 2.16663094},
        /* Tails and limits. */
        {"gelu(x)", -10, -7.61985302e-23},
        {"softplus(x)", -100, 3.72007598e-44},
        {"softplus(x) + mish(x) + gelu_tanh(x)", 1e4, 3e4},
        {"silu(x) + gelu(x) + gelu_tanh(x) + mish(x) + hardswish(x)", -INFINITY, 0},
        {"silu_grad(1, x) + gelu_grad(1, x)", INFINITY, 2},
        /* NaN. */
        {"min(x, 1)", NAN, NAN},
        {"min(1, x)", NAN, NAN},
        {"max(x, 1)", NAN, NAN},
        {"max(1, x)", NAN, NAN},
        {"clamp(0, x, 1)", NAN, NAN},
        {"relu(x)", NAN, NAN},
        {"pow(x, 0)", NAN, 1},
        {"(x < 1) + (x == x) + 2 * (x != x)", NAN, 2},
        {"relu_grad(1, x)", NAN, 0},
        {"where(0, x, 2) + where(x, 1, 5)", NAN, 3},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const double got = evaluate(cases[i].source, cases[i].x), want = cases[i].value;
        if (isnan(want) ? !isnan(got) : !(fabs(got - want) <= 1e-8 * fabs(want)))
            fail_msg("%s at %g is %.9g, not %.9g", cases[i].source, cases[i].x, got, want);
    }
}

static void syntax_errors_give_their_column(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "column 1: expected a number, a name or \"(\", but the expression ends"},
        {"a + * b", "column 5: expected a number, a name or \"(\", but found \"*\""},
        {"+1", "column 1: expected a number"},
        {"2x1", "column 2: expected an operator, but found \"x1\""},
        {"1.0f", "column 4: expected an operator"},
        {"(a + b", "column 7: expected an operator or \")\""},
        {"a); evil(", "column 2: expected an operator, but found \")\""},
        {"a = b", "column 3: expected an operator"},
        {"a # 2", "column 3: expected an operator"},
        {"a /* b */", "column 4: expected a number"},
        {"a * \xc3\xa9", "column 5: expected a number, a name or \"(\", but found the byte 0xc3"},
        {"1 + rel(x)", "column 5: there is no function \"rel\""},
        {"relu()", "column 1: relu takes 1 argument, but has 0"},
        {"pow(a, b, c, d, e)", "pow takes 2 arguments, but has 5"},
        {"min(a,)", "column 7: expected a number"},
        {"min(a b)", "column 7: expected an operator, \",\" or \")\""},
        {"a < b < c", "column 7: comparisons cannot be chained"},
        {"a <= b == c", "column 8: comparisons cannot be chained"},
        {NULL, "the expression is NULL"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

/* "x", with `count` of each affix. */
static text wrapped(const char *before, const char *after, int count)
{
    text source = {0};
    for (int i = 0; i <= 2 * count; i++)
        clf_text_add(&source, i < count ? before : i == count ? "x" : after);
    return source;
}

static void limits_are_exact(void **state)
{
    (void)state;
    static const struct {
        const char *before, *after;
        int most;
        double value;
        const char *message;
    } cases[] = {
        {"(", ")", MAX_EXPR_NESTING, 1, "column 129: the nesting is deeper than the limit of 128"},
        {"-", "", MAX_EXPR_NESTING, 1, "nesting"},
        {"abs(", ")", MAX_EXPR_NESTING, 1, "nesting"},
        {"", "+x", MAX_EXPR_LENGTH / 2 - 1, 32768, "65537 bytes long, but the limit is 65536"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        text within = wrapped(cases[i].before, cases[i].after, cases[i].most);
        text beyond = wrapped(cases[i].before, cases[i].after, cases[i].most + 1);
        assert_true(evaluate(within.data, 1) == cases[i].value);
        assert_refused(beyond.data, cases[i].message);
        clf_text_free(&within);
        clf_text_free(&beyond);
    }
}

static void names_are_listed_once_by_first_appearance(void **state)
{
    (void)state;
    enum { NAMES = 3000 };
    text source = {0};
    for (int i = 0; i < 2 * NAMES; i++)
        clf_text_format(&source, "%sn%d", i ? "+" : "", NAMES - i % NAMES);
    arena pool = {0};
    expr formula = {0};
    ASSERT_OK(clf_expr_parse(source.data, &pool, &formula, &error));
    assert_int_equal(formula.name_count, NAMES);
    assert_string_equal(formula.names[0], "n3000");
    assert_string_equal(formula.names[NAMES - 1], "n1");
    clf_arena_free(&pool);
    clf_text_free(&source);
}

static void names_never_reach_the_source(void **state)
{
    (void)state;
    arena pool = {0};
    expr formula = {0};
    text out = {0};
    ASSERT_OK(clf_expr_parse("pow(kernel - exp, 2)", &pool, &formula, &error));
    clf_expr_print(&formula, (const char *[]){"in0", "in1"}, "value", "", &out);
    assert_string_equal(out.data, "    {\n"
                                  "        const vec node0 = in0;\n"
                                  "        const vec node1 = in1;\n"
                                  "        const vec node2 = node0 - node1;\n"
                                  "        const vec node3 = as_float(0x40000000u);\n"
                                  "        const vec node4 = fn_square(node2);\n"
                                  "        value = (node4);\n"
                                  "    }\n");
    clf_text_free(&out);
    clf_arena_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_right_values),
        cmocka_unit_test(syntax_errors_give_their_column),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(names_are_listed_once_by_first_appearance),
        cmocka_unit_test(names_never_reach_the_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
