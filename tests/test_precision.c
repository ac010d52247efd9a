/* Which values of a 16-bit graph stay in f32. It needs no device. */
#include "base/text.h"
#include "spec/spec.h"
#include "support/specs.h"

#include <stdio.h>

#define STREAM "'x': {'shape': [6, 8]}, 'w': {'shape': [8, 8], 'const': true}"
#define MAP(out, expr) "{'op': 'map', 'out': '" out "', 'expr': '" expr "'},"
#define OP(op, in, out, more) "{'op': '" op "', 'in': [" in "], 'out': '" out "'" more "},"
#define ROW_SUM(in, out) OP("reduce", "'" in "'", out, ", 'axes': [1], 'keep': true")

/* The last op gives y. `wide` lists the values that are f32, in order. With no override, the spec
 * asks for mixed precision. */
static void assert_wide(const char *override, const char *tensors, const char *ops,
                        const char *wide)
{
    char json[2048];
    (void)snprintf(
        json, sizeof json,
        "{'version': 1, 'mixed_precision': %s, 'tensors': {%s}, 'ops': [%.*s], 'outputs': ['y']}",
        override ? "false" : "true", tensors, (int)strlen(ops) - 1, ops);
    clf_spec *spec;
    ASSERT_OK(
        clf_spec_load(CLF_SPEC(.text = requote(json).text, .dtype = override), &spec, &error));
    word_list found = {0};
    for (clf_value value = 1; value < spec->graph->value_count; value++)
        if (spec->graph->values[value].dtype == CLF_F32)
            clf_list_word(&found, spec->graph->values[value].name);
    assert_string_equal(found.text, wide);
    clf_spec_release(spec);
}

static void squares_stay_wide_until_they_meet_the_stream(void **state)
{
    (void)state;
    static const char norm[] = MAP("s", "x * x") ROW_SUM("s", "n") MAP("r", "sqrt(n + 1e-12)")
        MAP("h", "x / r") OP("matmul", "'h', 'w'", "y", "");
    assert_wide("f16", STREAM, norm, "s, n, r");
    assert_wide(NULL,
                "'x': {'shape': [6, 8], 'dtype': 'f16'}, 'w': {'shape': [8, 8], 'dtype': 'f16'}",
                norm, "s, n, r");
    assert_wide("f16", STREAM, MAP("s", "pow(x, 2)") ROW_SUM("s", "y"), "s, y");
    assert_wide("f16", STREAM,
                MAP("a", "tanh(x)") MAP("s", "a * x") ROW_SUM("s", "n") MAP("y", "x / n"), "s, n");
}

static void gates_and_plain_outputs_are_narrow(void **state)
{
    (void)state;
    assert_wide("f16", STREAM,
                OP("matmul", "'x', 'w'", "g", "") MAP("h", "silu(g) * x")
                    OP("matmul", "'h', 'w'", "y", ""),
                "");
    assert_wide("f16", STREAM, MAP("y", "x * x"), "");
    assert_wide("bf16", STREAM, ROW_SUM("x", "y"), "");
    assert_wide("f16", STREAM,
                OP("reduce", "'x'", "m", ", 'kind': 'mean', 'axes': [0], 'keep': true")
                    OP("matmul", "'m', 'w'", "y", ""),
                "");
}

static void angles_are_wide_back_to_their_positions(void **state)
{
    (void)state;
    assert_wide("f16",
                STREAM ", 'at': {'shape': [6, 1]}, 'rates': {'shape': [1, 8], 'const': true}",
                OP("matmul", "'at', 'rates'", "a", "") MAP("c", "cos(a)") MAP("y", "x * c"),
                "at, rates, a");
    /* As in a snake activation, whose operand goes on. */
    assert_wide("f16", STREAM,
                OP("matmul", "'x', 'w'", "h", "") MAP("a", "3 * h") MAP("s", "h + sin(a)")
                    OP("matmul", "'s', 'w'", "y", ""),
                "a");
}

static void a_mask_is_wide_and_its_layers_are_not(void **state)
{
    (void)state;
    assert_wide("f16", STREAM ", 'ids': {'shape': [1, 6], 'dtype': 'i64'}",
                MAP("m", "(1 - ids) * -3.4e38") OP("attention", "'x', 'x', 'x', 'm'", "a", "")
                    OP("matmul", "'a', 'w'", "p", "") MAP("y", "x + p"),
                "m");
    assert_wide("f16", STREAM ", 'count': {'shape': [6, 1], 'dtype': 'i32'}",
                MAP("c", "count") MAP("h", "x / c") OP("matmul", "'h', 'w'", "y", ""), "c");
}

static void constants_keep_their_size(void **state)
{
    (void)state;
    static const char tensors[] =
        STREAM ", 'low': {'shape': [8], 'fill': -3.4028234e38},"
               "'eps': {'shape': [], 'data': [1e-12]}, 'open': {'shape': [], 'fill': '-inf'}";
    static const char ops[] = MAP("s", "max(x + eps, open) + low") OP("softmax", "'s'", "y", "");
    assert_wide("f16", tensors, ops, "low, eps, s");
    assert_wide("bf16", tensors, ops, "low, s");
}

static void state_keeps_one_type(void **state)
{
    (void)state;
    clf_spec *spec;
    ASSERT_OK(clf_spec_load(
        CLF_SPEC(
                .dtype = "f16",
                .text = requote("{'version': 1, 'tensors': {" STREAM "}, 'ops': [" MAP(
                    "s", "x * x") "{'op': 'map', 'out': 'y',"
                                  "'expr': 'sin(s)'}], 'outputs': ['y'], 'updates': {'x': 's'}}")
                .text),
        &spec, &error));
    for (clf_value value = 1; value < spec->graph->value_count; value++)
        assert_int_equal(spec->graph->values[value].dtype, CLF_F16);
    clf_spec_release(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(squares_stay_wide_until_they_meet_the_stream),
        cmocka_unit_test(gates_and_plain_outputs_are_narrow),
        cmocka_unit_test(angles_are_wide_back_to_their_positions),
        cmocka_unit_test(a_mask_is_wide_and_its_layers_are_not),
        cmocka_unit_test(constants_keep_their_size),
        cmocka_unit_test(state_keeps_one_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
