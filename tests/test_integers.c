/* Integers are exact, in every type and every op that takes them. */
#include "base/integer.h"
#include "support/compare.h"
#include "support/specs.h"
#include "support/tensors.h"

#include <math.h>
#include <stdio.h>

static const clf_dtype types[] = {CLF_I32, CLF_I64, CLF_I8, CLF_U8, CLF_BOOL};
#define HUGE_RANGE(value) RANGE(value, -4e18, 4e18)

static void assert_passes(const char *json)
{
    clf_model *model = model_of(test_context(CONTEXT_DEFAULT), load_text(json));
    const clf_check_result result = check_model(model, NULL);
    assert_string_equal(result.mismatch, "");
    /* Once more, so that the reference is held to the same values. */
    assert_true(check_model(model, CLF_PARAMS(clf_check_params, .ignore_expected = true)).ok);
    clf_model_release(model);
}

static void operators_give_worked_values(void **state)
{
    (void)state;
    assert_passes(
        "{'version': 1, 'tensors': {"
        "'a': {'shape': [6], 'dtype': 'i64', 'data': [7, -7, 7, -7, -9223372036854775808, "
        "9007199254740993]},"
        "'b': {'shape': [6], 'dtype': 'i8', 'data': [2, 2, -2, 0, -1, 64]}}, 'ops': ["
        "{'op': 'map', 'out': 'q', 'expr': 'div(a, b)'}, {'op': 'map', 'out': 'r', 'expr': 'a % "
        "b'},"
        "{'op': 'map', 'out': 'm', 'expr': 'mod(a, b)'}, {'op': 'map', 'out': 'l', 'expr': 'a << "
        "b'},"
        "{'op': 'map', 'out': 'h', 'expr': 'a >> b'}, {'op': 'map', 'out': 'p', 'expr': 'pow(a, "
        "b)', 'dtype': 'u8'},"
        "{'op': 'map', 'out': 'x', 'expr': '~a & 12 ^ 5 | 16'},"
        "{'op': 'map', 'out': 'c', 'expr': 'a == 9007199254740992 || !b || a < 0 && b > 0', "
        "'dtype': 'bool'},"
        "{'op': 'map', 'out': 'f', 'expr': 'b / 4 + (a - 9007199254740992 == 1)'}],"
        "'outputs': ['q', 'r', 'm', 'l', 'h', 'p', 'x', 'c', 'f'], 'expect': {"
        "'q': {'data': [3, -3, -3, 0, -9223372036854775808, 140737488355328]},"
        "'r': {'data': [1, -1, 1, 0, 0, 1]}, 'm': {'data': [1, 1, -1, 0, 0, 1]},"
        "'l': {'data': [28, -28, 0, -7, 0, 0]}, 'h': {'data': [1, -2, 0, -7, -1, 0]},"
        "'p': {'data': [49, 49, 0, 1, 0, 255]}, 'x': {'data': [29, 17, 29, 17, 25, 25]},"
        "'c': {'data': [0, 1, 0, 1, 0, 0]}, 'f': {'data': [0.5, 0.5, -0.5, 0, -0.25, 17]}}}");
}

static void floats_stay_as_released(void **state)
{
    (void)state;
    assert_passes("{'version': 1, 'tensors': {'a': {'shape': [3], 'dtype': 'i32', 'data': [3, 5, "
                  "2000000000]}},"
                  "'ops': [{'op': 'map', 'out': 'half', 'expr': 'a / 2', 'dtype': 'i32'},"
                  "{'op': 'map', 'out': 'cube', 'expr': 'a * a * a'},"
                  "{'op': 'map', 'out': 'share', 'expr': 'pow(a, -1) * 15', 'dtype': 'i32'},"
                  "{'op': 'map', 'out': 'full', 'expr': 'a * 2', 'dtype': 'i32'}],"
                  "'outputs': ['half', 'cube', 'share', 'full'], 'expect': {"
                  "'half': {'data': [2, 2, 1000000000]}, 'cube': {'data': [27, 125, 8e27]},"
                  "'share': {'data': [5, 3, 0]}, 'full': {'data': [6, 10, 2147483647]}}}");
}

static void inf_is_a_number_unless_a_tensor_has_the_name(void **state)
{
    (void)state;
    assert_passes("{'version': 1, 'tensors': {'x': {'shape': [2], 'data': [1, -1]}}, 'ops': ["
                  "{'op': 'map', 'out': 'inf', 'expr': 'where(x > 0, inf, index(0) + x + 4)'},"
                  "{'op': 'map', 'out': 'y', 'expr': 'min(inf, 9)'}], 'outputs': ['y'],"
                  "'expect': {'y': {'data': [9, 4]}}}");
}

static void an_index_follows_its_element(void **state)
{
    (void)state;
    assert_passes("{'version': 1, 'tensors': {}, 'ops': [{'op': 'map', 'out': 'y', 'shape': [2, 3],"
                  "'expr': '10 * index(0) + index(-1)', 'dtype': 'i32'}], 'outputs': ['y'],"
                  "'expect': {'y': {'data': [0, 1, 2, 10, 11, 12]}}}");
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 8, 9, 10), .layout = CLF_NHWC);
    const clf_value y =
        ADD_OP(graph, "conv_transpose", CLF_INPUTS(x, ADD_INPUT(graph, CLF_SHAPE(8, 3, 3, 3))),
               CLF_ATTRS(CLF_NUMBERS("stride", 2), CLF_NUMBERS("groups", 2)));
    ADD_MAP(graph, "y + index(0) - index(1) * (index(2) > index(3))", y);
    assert_int_equal(COMPARE(graph, .views = true).launches, 1);
    COMPARE(graph, .context = test_context(CONTEXT_ALL_PORTABLE));
    clf_graph_release(graph);
}

static void every_type_converts_and_moves(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(types); i++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(70, 37), .dtype = types[i]);
        const clf_value real = ADD_INPUT(graph, CLF_SHAPE(70, 37));
        const clf_value at = ADD_INPUT(graph, CLF_SHAPE(9), .dtype = i % 2 ? CLF_I8 : CLF_I64);
        const clf_value padded =
            ADD_OP(graph, "pad", CLF_INPUTS(x),
                   CLF_ATTRS(CLF_NUMBERS("pad", 1, 2, 0, 3), CLF_NUMBERS("value", 1)));
        const clf_value picked = add_output(graph, ADD_OP(graph, "gather", CLF_INPUTS(padded, at),
                                                          CLF_ATTRS(CLF_NUMBERS("axis", i % 2))));
        add_output(graph,
                   ADD_OP(graph, "map", CLF_INPUTS(picked), CLF_ATTRS(CLF_TEXT("expr", "x >> 1")),
                          .dtype = types[(i + 1) % COUNT_OF(types)]));
        const clf_value rounded = ADD_OP(graph, "map", CLF_INPUTS(real),
                                         CLF_ATTRS(CLF_TEXT("expr", "x")), .dtype = types[i]);
        add_output(graph, ADD_OP(graph, "concat", CLF_INPUTS(x, rounded),
                                 CLF_ATTRS(CLF_NUMBERS("axis", 1))));
        const double most = types[i] == CLF_I64    ? 4e18
                            : types[i] == CLF_I32  ? 2e9
                            : types[i] == CLF_BOOL ? 1
                                                   : 150;
        COMPARE(graph, .context = test_context(i < 2 ? CONTEXT_ALL_PORTABLE : CONTEXT_DEFAULT),
                .views = true, .exact = true,
                FILLS(RANGE(x, -most, most), RANGE(real, -2 * most, 2 * most), RANGE(at, -80, 80)));
        clf_graph_release(graph);
    }
}

static void reductions_are_exact(void **state)
{
    (void)state;
    static const char *const kinds[] = {"sum", "mean", "max", "min", "argmax"};
    for (int axis = 0; axis < 2; axis++) {
        clf_graph *graph = new_graph();
        const clf_value x =
            ADD_INPUT(graph, CLF_SHAPE(axis ? 5 : 1301, axis ? 4099 : 21), .dtype = CLF_I64);
        for (int i = 0; i < COUNT_OF(kinds); i++)
            add_output(graph,
                       ADD_OP(graph, "reduce", CLF_INPUTS(x), .dtype = CLF_I64,
                              CLF_ATTRS(CLF_TEXT("kind", kinds[i]), CLF_NUMBERS("axes", axis))));
        /* Neighbours that a double cannot tell apart. */
        COMPARE(graph, FILLS(RANGE(x, 0x1p60, 0x1p60 + 256)));
        COMPARE(graph, .context = test_context(CONTEXT_ALL_PORTABLE), FILLS(HUGE_RANGE(x)));
        clf_graph_release(graph);
    }
    assert_passes(
        "{'version': 1, 'tensors': {'x': {'shape': [2], 'dtype': 'u8', 'data': [255, 254]}},"
        "'ops': [{'op': 'reduce', 'in': ['x'], 'out': 's'},"
        "{'op': 'reduce', 'in': ['x'], 'out': 'm', 'kind': 'mean'}], 'outputs': ['s', 'm'],"
        "'expect': {'s': {'data': [509]}, 'm': {'data': [254.5]}}}");
}

static void products_are_exact(void **state)
{
    (void)state;
    assert_passes("{'version': 1, 'tensors': {"
                  "'a': {'shape': [1, 2], 'dtype': 'i32', 'data': [20881, 1]},"
                  "'b': {'shape': [2, 1], 'dtype': 'i32', 'data': [30011, 15011]}},"
                  "'ops': [{'op': 'matmul', 'in': ['a', 'b'], 'out': 'y'}], 'outputs': ['y'],"
                  "'expect': {'y': {'data': [626674702]}}}");
    clf_graph *graph = new_graph();
    const clf_value a = ADD_INPUT(graph, CLF_SHAPE(2, 700, 9), .dtype = CLF_I64);
    const clf_value b = ADD_INPUT(graph, CLF_SHAPE(19, 700), .dtype = CLF_I32, .constant = true);
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 6, 9, 11), .dtype = CLF_U8);
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(6, 3, 3, 2), .dtype = CLF_I8);
    const clf_value bias = ADD_INPUT(graph, CLF_SHAPE(6), .dtype = CLF_I32);
    const clf_value y = ADD_OP(graph, "matmul", CLF_INPUTS(a, b),
                               CLF_ATTRS(CLF_NUMBERS("trans_a", 1), CLF_NUMBERS("trans_b", 1)));
    add_output(graph, ADD_MAP(graph, "y % 1000003", y));
    for (int i = 0; i < 2; i++)
        add_output(graph, ADD_OP(graph, i ? "conv" : "conv_transpose", CLF_INPUTS(x, w, bias),
                                 CLF_ATTRS(CLF_NUMBERS("stride", 2), CLF_NUMBERS("pad", 1),
                                           CLF_NUMBERS("groups", 2))));
    for (int i = 0; i < 2; i++)
        COMPARE(graph, .context = test_context(i ? CONTEXT_ALL_PORTABLE : CONTEXT_DEFAULT),
                FILLS(RANGE(a, -1e7, 1e7), RANGE(b, -2e9, 2e9), RANGE(x, 0, 255),
                      RANGE(w, -128, 127), RANGE(bias, -2e9, 2e9)));
    clf_graph_release(graph);
}

static void a_float_product_can_end_in_integers(void **state)
{
    (void)state;
    static const double signs[] = {1, -1};
    double data[128 * 64];
    for (int i = 0; i < COUNT_OF(data); i++)
        data[i] = signs[i * i / 7 % 2];
    for (int i = 1; i < COUNT_OF(types); i += 3) {
        clf_graph *graph = new_graph();
        const clf_value a = ADD_INPUT(graph, CLF_SHAPE(128, 64), .dtype = CLF_F16);
        const clf_value ids = ADD_INPUT(graph, CLF_SHAPE(128), .dtype = CLF_I64);
        const clf_value y =
            ADD_OP(graph, "matmul", CLF_INPUTS(a, a), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
        ADD_OP(graph, "map", CLF_INPUTS(y, ids),
               CLF_ATTRS(CLF_TEXT("expr", "where(y > 0.5, ids, 0)")), .dtype = types[i]);
        assert_int_equal(COMPARE(graph, FILLS(DATA(a, data), HUGE_RANGE(ids))).launches, 1);
        clf_graph_release(graph);
    }
}

static void templates_read_and_write_integers(void **state)
{
    (void)state;
    assert_passes(
        "{'version': 1, 'tensors': {'x': {'shape': [2], 'dtype': 'i64', 'data': [9007199254740993, "
        "5]}},"
        "'ops': [{'op': 'template', 'in': ['x'], 'out': 'y', 'shape': [2], 'reads': '[i0]', "
        "'integer': true,"
        "'source': '//PREFIX\\nKERNEL k(\\n//ARGS\\n)\\n{\\nEACH_ELEMENT { value = "
        "in0_integer(at[0]) + "
        "(in0(at[0]) / 2 == 2.5f); }\\n//BINOP\\nSTORE(at, value);\\n}\\n'}], 'outputs': ['y'],"
        "'expect': {'y': {'data': [9007199254740993, 6]}}}");
}

static void what_does_not_fit_is_named_and_nothing_is_written(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_tensor *tensor = TENSOR(context, ((const float[]){1, 300}), CLF_SHAPE(2), .dtype = CLF_I32);
    ASSERT_FAILS(clf_tensor_write(tensor, CLF_I64, (int64_t[]){7, 5000000001}, 2, &error),
                 CLF_INVALID, "element 1 is 5000000001, but must be within the range of i32");
    ASSERT_FAILS(clf_tensor_write(tensor, CLF_F32, (float[]){NAN, 0}, 2, &error), CLF_INVALID,
                 "element 0 is nan");
    ASSERT_FAILS(clf_tensor_read(tensor, CLF_U8, (uint8_t[2]){0}, 2, &error), CLF_INVALID,
                 "element 1 is 300");
    int64_t kept[2];
    ASSERT_OK(clf_tensor_read(tensor, CLF_I64, kept, 2, &error));
    assert_true(kept[0] == 1 && kept[1] == 300);
    clf_tensor_release(tensor);

    static const char *const cases[][3] = {
        {"'dtype': 'i64', 'data': [9223372036854775808]", "'expr': 'x'", "within the range of i64"},
        {"'dtype': 'i64', 'data': [-9223372036854775809]", "'expr': 'x'", "-9223372036854775809"},
        {"'dtype': 'bool', 'fill': 2", "'expr': 'x'", "is 2, but must be within the range of bool"},
        {"'dtype': 'u8', 'random': {'high': 256}", "'expr': 'x'", "high: is 256"},
        {"'dtype': 'f32'", "'expr': 'x & 1'", "& takes integers"},
        {"'dtype': 'f32'", "'expr': 'x + index(1)'", "index(1) names no axis"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char json[512];
        clf_spec *spec;
        (void)snprintf(json, sizeof json,
                       "{'version': 1, 'tensors': {'x': {'shape': [1], %s}}, 'outputs': ['y'],"
                       "'ops': [{'op': 'map', 'out': 'y', %s}]}",
                       cases[i][0], cases[i][1]);
        ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = requote(json).text), &spec, &error),
                     CLF_INVALID, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_give_worked_values),
        cmocka_unit_test(floats_stay_as_released),
        cmocka_unit_test(inf_is_a_number_unless_a_tensor_has_the_name),
        cmocka_unit_test(an_index_follows_its_element),
        cmocka_unit_test(every_type_converts_and_moves),
        cmocka_unit_test(reductions_are_exact),
        cmocka_unit_test(products_are_exact),
        cmocka_unit_test(a_float_product_can_end_in_integers),
        cmocka_unit_test(templates_read_and_write_integers),
        cmocka_unit_test(what_does_not_fit_is_named_and_nothing_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
