/* The op-spec reader. It needs no device. */
#include "base/integer.h"
#include "spec/json.h"
#include "spec/spec.h"
#include "support/specs.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPEC(tensors, ops, rest) \
    "{'version': 1, 'tensors': {" tensors "}, 'ops': [" ops "], 'outputs': ['y']" rest "}"
#define X "'x': {'shape': [1, 2, 4, 4]}"
#define RELU "{'op': 'map', 'out': 'y', 'expr': 'relu(x)'}"
#define WITH_TENSOR(members) SPEC("'x': {" members "}", RELU, "")
#define WITH_OP(members) SPEC(X, "{'op': 'map', 'out': 'm', 'expr': 'x'}, {" members "}", "")
#define WITH_POOL(members) WITH_OP("'op': 'max_pool', 'in': ['x'], 'out': 'y', " members)
#define WITH_TOP(members) SPEC(X, RELU, ", " members)

static const char *const refusals[][2] = {
    {"", "line 1, column 1: syntax error: the text is empty"},
    {"{\n  'version': 1,\n}", "line 3, column 1: syntax error at `}`: the comma"},
    {"{\r\n'version': 1\r\n  'ops': []}", "line 3, column 3: syntax error at `'ops'"},
    {"{'na\xC3\xAFve': 1, ops: []}",
     "line 1, column 14: syntax error at `ops: []}`: expected a key"},
    {"{'version': 1} x", "line 1, column 16: syntax error at `x`: the document has already ended"},
    {"{'version': [1}", "line 1, column 15: syntax error at `}`: it does not match"},
    {"{'version': [1", "line 1, column 15: syntax error: the text ends with a `[` still open"},
    {"{'name': 'a\n}", "line 1, column 10: syntax error: this string is not closed"},
    {"{'name': 'a\\u0000b'}", "line 1, column 12: a string may not hold a zero"},
    {"{'name': 'C:\\data'}", "line 1, column 13: syntax error at `\\data'}`: a backslash"},
    {"{// one\n}", "JSON has no comments"},
    {"{'version': NaN}", "write 'nan'"},
    {"{'version': tru}", "line 1, column 13"},
    {"[1]", "the document is [1], but must be an object"},
    {"{}", "version: is missing, but must be 1"},
    {"{'version': 2, 'later': 0}", "version: is 2, but must be 1"},
    {"{'version': 1}", "tensors: is missing, but must be an object"},
    {"{'version': 1, 'tensors': {}}", "ops: is missing, but must be a list"},
    {"{'version': 1, 'tensors': {}, 'ops': [], 'outputs': []}", "outputs: is [], but must be"},
    {"{'version': 1, 'tensors': {" X "}, 'ops': [], 'outputs': ['x', 'x']}",
     "outputs[1]: 'x' is already an output"},
    {SPEC(X, "", ""), "outputs[0]: 'y' is not defined"},
    {WITH_TOP("'Name': 'a'"), "Name: unknown key; the keys here are version, name,"},
    {WITH_TOP("'ops': []"), "ops: repeated key"},
    {WITH_TOP("'name': 3"), "name: is 3, but must be a string"},
    {WITH_TOP("'math': 'fast'"), "math: is 'fast', but must be exact, tf32 or rounded"},
    {WITH_TOP("'expect': {'x': {}}"), "expect.x: 'x' must be listed in 'outputs'"},
    {WITH_TOP("'expect': {'y': {}, 'y': {}}"), "expect.y: repeated key"},
    {WITH_TOP("'expect': {'y': {'random': {}}}"), "expect.y.random: unknown key"},
    {WITH_TOP("'expect': {'y': {'nmse': -1}}"), "expect.y.nmse: is -1, but must be at least 0"},
    {WITH_TOP("'expect': {'y': {'max_abs': 'nan'}}"), "expect.y.max_abs: is 'nan'"},
    {WITH_TOP("'expect': {'y': {'data': [1]}}"),
     "expect.y.data: has 1 numbers, but shape [1, 2, 4, 4] takes 32"},
    {WITH_TOP("'updates': {'z': 'y'}"), "updates.z: 'z' is not defined"},
    {WITH_TOP("'updates': {'y': 'x'}"), "updates.y: y is the result of an op"},
    {SPEC("'x': {'shape': [], 'const': true}", RELU, ", 'updates': {'x': 'y'}"),
     "updates.x: x is const"},
    {SPEC(X ", " X, RELU, ""), "tensors.x: repeated key"},
    {SPEC("'1x': {'shape': []}", RELU, ""), "tensors.1x: the name '1x' must match"},
    {WITH_TENSOR(""), "tensors.x.shape: is missing"},
    {WITH_TENSOR("'shape': [2, 1.5]"), "tensors.x.shape[1]: is 1.5, but must be a whole number"},
    {WITH_TENSOR("'shape': [-1]"), "tensors.x.shape[0]: is -1"},
    {WITH_TENSOR("'shape': [1e30]"), "tensors.x.shape[0]: is 1e"},
    {WITH_TENSOR("'shape': [1, 1, 1, 1, 1, 1, 1]"),
     "tensors.x.shape: has rank 7, but the limit is 6"},
    {WITH_TENSOR("'shape': [4294967296, 4294967296]"), "tensors.x.shape: "},
    {WITH_TENSOR("'shape': [], 'dtype': 'f64'"), "tensors.x.dtype: is 'f64', but must be f32, f16"},
    {WITH_TENSOR("'shape': [], 'layout': 4"), "tensors.x.layout: is 4, but must be nchw or nhwc"},
    {WITH_TENSOR("'shape': [], 'storage': 'texture'"), "tensors.x.storage: is 'texture'"},
    {WITH_TENSOR("'shape': [], 'const': 1"), "tensors.x.const: is 1, but must be true or false"},
    {WITH_TENSOR("'shape': [], 'fill': 1, 'data': [1]"), "tensors.x: has both 'data' and 'fill'"},
    {WITH_TENSOR("'shape': [2], 'data': [1, null]"), "tensors.x.data[1]: is null"},
    {WITH_TENSOR("'shape': [2], 'data': [[1], [2]]"),
     "tensors.x.data: is [[1], [2]], but must be a flat"},
    {WITH_TENSOR("'shape': [], 'fill': 1e999"), "tensors.x.fill: "},
    {WITH_TENSOR("'shape': [], 'dtype': 'i32', 'fill': 3e9"), "must be within the range of i32"},
    {WITH_TENSOR("'shape': [], 'key': 'a'"), "tensors.x.key: is allowed only with"},
    {WITH_TENSOR("'file': ''"), "tensors.x.file: is '', but must be the path"},
    {WITH_TENSOR("'shape': [], 'random': {'mean': 0}"), "tensors.x.random.mean: unknown key"},
    {WITH_TENSOR("'shape': [], 'random': {'low': 'inf'}"), "tensors.x.random.low: is 'inf'"},
    {WITH_TENSOR("'shape': [], 'random': {'seed': 0.5}"), "tensors.x.random.seed: is 0.5"},
    {SPEC(X, "3", ""), "ops[0]: is 3, but must be an object"},
    {WITH_OP("'out': 'y'"), "ops[1].op: is missing"},
    {WITH_OP("'op': 'fft'"), "ops[1].op: "},
    {WITH_OP("'op': 'map', 'out': 'y', 'expr': 'x +'"), "ops[1].expr: "},
    {WITH_OP("'op': 'map', 'out': 'y', 'expr': 'x + y'"), "ops[1].expr: 'y' is not defined"},
    {WITH_OP("'op': 'map', 'out': 'y', 'expr': 'x', 'in': ['x']"), "ops[1].in: unknown key"},
    {WITH_OP("'op': 'map', 'out': 'm', 'expr': 'x'"), "ops[1].out: 'm' is already defined"},
    {WITH_OP("'op': 'softmax', 'out': 'y'"), "ops[1].in: is missing, but must be a list"},
    {WITH_OP("'op': 'softmax', 'in': ['z'], 'out': 'y'"), "ops[1].in[0]: 'z' is not defined"},
    {WITH_OP("'op': 'matmul', 'in': ['x'], 'out': 'y'"), "ops[1]: matmul"},
    {WITH_OP("'op': 'layer_norm_grad', 'in': ['x'], 'out': 'y'"), "must be a list of three names"},
    {WITH_OP("'op': 'layer_norm_grad', 'in': ['x'], 'out': ['y', 'a', 'y']"),
     "ops[1].out[2]: is 'y'"},
    {WITH_POOL("'kernel': 2, 'strides': 2"), "ops[1].strides: unknown key; max_pool takes"},
    {WITH_POOL("'kernel': 2, 'kernel': 2"), "ops[1].kernel: repeated key"},
    {WITH_POOL("'kernel': 2, 'stride': 0"), "ops[1].stride: "},
    {WITH_POOL("'kernel': '2'"), "ops[1].kernel: is '2', but must be a number or a list"},
    {WITH_POOL("'kernel': [2, true]"), "ops[1].kernel[1]: is true"},
    {WITH_POOL("'kernel': [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"),
     "ops[1].kernel: has 13 numbers"},
    {WITH_POOL("'kernel': 2, 'ceil': 1"), "ops[1].ceil: is 1, but must be true or false"},
};

static void refusals_name_the_place_the_value_and_the_rule(void **state)
{
    (void)state;
    for (int i = 0; i < COUNT_OF(refusals); i++) {
        clf_spec *spec;
        ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = requote(refusals[i][0]).text), &spec, &error),
                     CLF_INVALID, requote(refusals[i][1]).text);
        assert_null(spec);
    }
}

static void messages_name_the_file(void **state)
{
    clf_spec *spec;
    const scratch_path path = write_json(*state, "bad.json", WITH_TENSOR("'file': 'gone.npy'"));
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.path = path.text), &spec, &error), CLF_FILE_ERROR,
                 "bad.json: tensors.x.file: ");
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.path = path.text), &spec, &error), CLF_FILE_ERROR,
                 scratch_join(*state, "gone.npy").text);
    ASSERT_FAILS(clf_spec_load(NULL, &spec, &error), CLF_INVALID, "path and text");
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = "{}"), NULL, &error), CLF_INVALID, "spec is NULL");
}

static void sources_give_the_right_elements(void **state)
{
    (void)state;
    clf_spec *spec = load_text(
        SPEC("'x': {'shape': [3]},"
             "'d': {'shape': [5], 'dtype': 'f16', 'data': ['nan', '-inf', 2049, 2051, 1e5]},"
             "'f': {'shape': [3, 1], 'dtype': 'bf16', 'fill': 257},"
             "'i': {'shape': [3], 'dtype': 'i32', 'data': [2147483647, 2.5, -3.5]},"
             "'r': {'shape': [], 'random': {'low': 7, 'high': 7, 'seed': -1}}",
             RELU, ""));
    ASSERT_INPUT(spec, 0, -0.59758353F, 0.61705351F, 0.28664720F);
    ASSERT_INPUT(spec, 1, NAN, -INFINITY, 2048, 2052, INFINITY);
    ASSERT_INPUT(spec, 2, 256, 256, 256);
    ASSERT_INPUT(spec, 3, 2147483647, 2, -4);
    ASSERT_INPUT(spec, 4, 7);
    clf_spec_release(spec);
}

static void random_elements_follow_the_formula_past_a_chunk(void **state)
{
    (void)state;
    static double wanted[5000];
    /* The tests' own generator is SplitMix64 too. The constant is FNV-1a of "x". */
    random_source source = {0xAF63F54C86021707U + 9};
    for (int i = 0; i < COUNT_OF(wanted); i++)
        wanted[i] = clf_dtype_round(
            CLF_F16, (float)(2 + 4 * floor(random_real(&source, 0, 0x1p24)) * 0x1p-24));
    clf_spec *spec = load_text(
        WITH_TENSOR("'shape': [5000], 'dtype': 'f16', 'random': {'low': 2, 'high': 6, 'seed': 9}"));
    assert_input(spec, 0, wanted, COUNT_OF(wanted));
    clf_spec_release(spec);
}

static void assert_is_the_plain_spec(const char *path)
{
    clf_spec *spec = load_file(path);
    assert_string_equal(spec->name, "\xC3\xA9\xF0\x9F\x99\x82");
    assert_int_equal(spec->graph->values[1].dtype, CLF_F16);
    assert_int_equal(spec->graph->values[1].layout, CLF_NHWC);
    ASSERT_INPUT(spec, 0, 0.5, 3);
    clf_spec_release(spec);
}

static void specs_load_however_they_were_saved(void **state)
{
#define SAVED(dtype)                                                                      \
    "{'version': 1.0,\r\n\t'tensors': {'x': {'shape': [1, 2.0, 1, 1e0], 'dtype': '" dtype \
    "', 'layout': 'NHWC', 'data': [5E-1, 3]}},\r\n'ops': [" RELU "], 'outputs': ['y'], 'name': '"
    assert_is_the_plain_spec(
        write_json(*state, "d\xC3\xA9j\xC3\xA0 vu.json",
                   "\xEF\xBB\xBF" SAVED("F16") "\xC3\xA9\xF0\x9F\x99\x82'}\r\n")
            .text);
    const json_text start = requote(SAVED("float16"));
    const unsigned ending[] = {0xE9, 0xD83D, 0xDE42, '"', '}'};
    const size_t length = strlen(start.text), units = 1 + length + COUNT_OF(ending);
    for (size_t high = 0; high < 2; high++) {
        unsigned char utf16[1024];
        for (size_t i = 0; i < units; i++) {
            const unsigned unit = !i            ? 0xFEFF
                                  : i <= length ? (unsigned)start.text[i - 1]
                                                : ending[i - 1 - length];
            utf16[2 * i + high] = (unsigned char)(unit >> 8);
            utf16[2 * i + 1 - high] = (unsigned char)unit;
        }
        assert_is_the_plain_spec(write_bytes(*state, "wide.json", utf16, 2 * units).text);
    }
}

static void a_decimal_comma_changes_no_number(void **state)
{
    (void)state;
    setenv("LOCPATH", LOCALE_FOLDER, 1);
    if (!setlocale(LC_ALL, "de_DE"))
        skip();
    clf_spec *spec = load_text(WITH_TENSOR("'shape': [3], 'data': [1.5,2,-2.5e-1]"));
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = "[0.5]"), &(clf_spec *){NULL}, &error), CLF_INVALID,
                 "is [0.5]");
    assert_non_null(setlocale(LC_ALL, "C"));
    ASSERT_INPUT(spec, 0, 1.5, 2, -0.25);
    clf_spec_release(spec);
}

static void overrides_reach_floats_and_results_but_not_indices(void **state)
{
    (void)state;
    const json_text source =
        requote(SPEC(X ", 'i': {'shape': [2], 'dtype': 'i32'}",
                     "{'op': 'gather', 'in': ['x', 'i'], 'out': 'y', 'dtype': 'f32'}", ""));
    clf_spec *spec;
    ASSERT_OK(clf_spec_load(
        CLF_SPEC(.text = source.text, .dtype = "bf16", .layout = "nhwc", .storage = "image"), &spec,
        &error));
    const graph_value *values = spec->graph->values;
    for (int i = 1; i <= 3; i++) {
        assert_int_equal(values[i].dtype, i == 2 ? CLF_I32 : CLF_BF16);
        assert_int_equal(values[i].storage, i == 2 ? CLF_STORAGE_AUTO : CLF_IMAGE);
        assert_int_equal(values[i].layout, i == 2 ? CLF_NCHW : CLF_NHWC);
    }
    assert_true(spec->outputs[0].limit.nmse == 5e-4);
    clf_spec_release(spec);
    ASSERT_OK(clf_spec_load(CLF_SPEC(.text = source.text, .math = "tf32"), &spec, &error));
    assert_true(spec->outputs[0].limit.nmse == 1e-5);
    clf_spec_release(spec);
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = source.text, .dtype = "i32"), &spec, &error),
                 CLF_INVALID, "must be f32, f16 or bf16");
}

static void a_huge_tensor_loads_without_its_data(void **state)
{
    (void)state;
    clf_spec *spec = load_text(WITH_TENSOR("'shape': [1048576, 1048576]"));
    clf_spec_value output = {.size = sizeof output};
    ASSERT_OK(clf_spec_output(spec, 0, &output, &error));
    assert_int_equal(output.count, (int64_t)1 << 40);
    ASSERT_FAILS(clf_spec_output(spec, 1, &output, &error), CLF_INVALID, "output index is 1");
    clf_spec_release(spec);
}

static clf_status load_chain(int ops, int spaces, clf_error *error)
{
    text source = {0};
    clf_text_add(
        &source,
        requote("{'version': 1, 'tensors': {'v0': {'shape': []}}, 'outputs': ['v1'], 'ops': [")
            .text);
    for (int i = 0; i < ops; i++)
        clf_text_format(&source, "%s{\"op\": \"map\", \"out\": \"v%d\", \"expr\": \"-v%d%*s\"}",
                        i ? "," : "", i + 1, i, spaces, "");
    clf_text_add(&source, "]}");
    clf_spec *spec;
    const clf_status status = clf_spec_load(CLF_SPEC(.text = source.data), &spec, error);
    clf_spec_release(spec);
    clf_text_free(&source);
    return status;
}

static void assert_repeat_fails(const char *piece, int times, const char *message)
{
    text source = {0};
    clf_text_add(&source, "[");
    for (int i = 0; i < times; i++)
        clf_text_add(&source, piece);
    clf_spec *spec;
    ASSERT_FAILS(clf_spec_load(CLF_SPEC(.text = source.data), &spec, &error), CLF_INVALID, message);
    clf_text_free(&source);
}

static void limits_are_enforced(void **state)
{
    (void)state;
    ASSERT_OK(load_chain(MAX_SPEC_OPS, 0, &error));
    ASSERT_FAILS(load_chain(MAX_SPEC_OPS + 1, 0, &error), CLF_INVALID,
                 "ops: has 50001 ops, over the limit");
    ASSERT_FAILS(load_chain(20, 60000, &error), CLF_INVALID, "ops[17].expr: with this one");
    assert_repeat_fails("[", MAX_JSON_DEPTH, "nesting is deeper than the limit of 32");
    assert_repeat_fails("0,", MAX_JSON_ITEMS, "over the limit of 1200000 keys and values");
    assert_repeat_fails("                ", MAX_JSON_BYTES / 16, "over the limit of 33554432");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refusals_name_the_place_the_value_and_the_rule),
        SCRATCH_TEST(messages_name_the_file),
        cmocka_unit_test(sources_give_the_right_elements),
        cmocka_unit_test(random_elements_follow_the_formula_past_a_chunk),
        SCRATCH_TEST(specs_load_however_they_were_saved),
        cmocka_unit_test(a_decimal_comma_changes_no_number),
        cmocka_unit_test(overrides_reach_floats_and_results_but_not_indices),
        cmocka_unit_test(a_huge_tensor_loads_without_its_data),
        cmocka_unit_test(limits_are_enforced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
