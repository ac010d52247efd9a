/* Quantised tensors, parts of tensors, and archives. test_gguf.py checks the layouts themselves. */
#include "spec/table.h"
#include "support/compare.h"
#include "support/specs.h"
#include "tensor/blocks.h"

#include <math.h>
#include <stdlib.h>

static clf_tensor *new_tensor(context_kind kind, const clf_tensor_params *params)
{
    clf_tensor *tensor;
    ASSERT_OK(clf_tensor_create(test_context(kind), params, &tensor, &error));
    return tensor;
}

/* Uniform values, rounded to L even levels, have an NMSE of 1 / L^2. Some formats' levels are
 * uneven. */
static void every_format_rounds_about_as_well_as_its_bits_allow(void **state)
{
    (void)state;
    enum { COUNT = 4096 };
    static const double levels[] = {16, 16, 32, 32, 255, 16, 9, 4, 8, 16, 32, 64, 16};
    static float given[COUNT], kept[COUNT];
    random_source random = random_start(0);
    for (int i = 0; i < COUNT; i++)
        given[i] = (float)random_real(&random, -3, 3);
    for (clf_dtype dtype = CLF_Q4_0; dtype <= CLF_IQ4_XS; dtype++) {
        clf_tensor *tensor =
            new_tensor(CONTEXT_DEFAULT, CLF_TENSOR(CLF_SHAPE(8, 512), .dtype = dtype));
        ASSERT_OK(clf_tensor_write(tensor, CLF_F32, given, COUNT, &error));
        ASSERT_OK(clf_tensor_read(tensor, CLF_F32, kept, COUNT, &error));
        const difference found = clf_difference_of(&(host_tensor){SHAPE(COUNT), CLF_F32, kept},
                                                   &(host_tensor){SHAPE(COUNT), CLF_F32, given});
        const double share = clf_difference_nmse(&found) * pow(levels[dtype - CLF_Q4_0], 2);
        assert_in_range((int)(100 * share), 20, 200);
        clf_tensor_release(tensor);
    }
}

static void misuse_of_blocks_is_refused(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    clf_value y;
    ASSERT_FAILS(
        clf_graph_input(graph, "w", CLF_TENSOR(CLF_SHAPE(4, 576), .dtype = CLF_Q4_K), &y, &error),
        CLF_INVALID, "not whole blocks");
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(4, 64), .dtype = CLF_Q4_0);
    ASSERT_FAILS(clf_graph_op(graph, CLF_OP("softmax", CLF_INPUTS(w)), &y, &error), CLF_INVALID,
                 "a map decodes it");
    const clf_op_params *const cutting[] = {
        CLF_OP("reshape", CLF_INPUTS(w), CLF_ATTRS(CLF_NUMBERS("shape", 16, 16))),
        CLF_OP("transpose", CLF_INPUTS(w), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0))),
        CLF_OP("slice", CLF_INPUTS(w),
               CLF_ATTRS(CLF_NUMBERS("axis", 1), CLF_NUMBERS("start", 32)))};
    for (int i = 0; i < COUNT_OF(cutting); i++)
        ASSERT_FAILS(clf_graph_op(graph, cutting[i], &y, &error), CLF_INVALID,
                     "whole blocks of 32");
    ASSERT_FAILS(clf_graph_op(graph,
                              CLF_OP("map", CLF_INPUTS(w), CLF_ATTRS(CLF_TEXT("expr", "w")),
                                     .dtype = CLF_Q8_0),
                              &y, &error),
                 CLF_INVALID, "only a scatter");
    clf_graph_release(graph);
}

static void a_map_reads_blocks_across_the_parts_of_a_concat(void **state)
{
    (void)state;
    static const char json[] = "{'version': 1, 'outputs': ['y'],"
                               " 'tensors': {'a': {'shape': [3, 5]}, 'b': {'shape': [3, 59]}, 'w': "
                               "{'shape': [3, 64], 'dtype': 'q4_1'}},"
                               " 'ops': [{'op': 'concat', 'in': ['a', 'b'], 'out': 'c', 'axis': "
                               "1}, {'op': 'map', 'out': 'y', 'expr': 'c + w'}]}";
    assert_file_passes(test_context(CONTEXT_DEFAULT), CLF_SPEC(.text = requote(json).text));
}

/* The last reshape is a copy, since no strides express it. */
static void blocks_are_reshaped_transposed_and_sliced(void **state)
{
    (void)state;
    static const context_kind kinds[] = {CONTEXT_DEFAULT, CONTEXT_ALL_PORTABLE};
    for (int i = 0; i < 2 * COUNT_OF(kinds); i++) {
        clf_graph *graph = new_graph();
        clf_value w = ADD_INPUT(graph, CLF_SHAPE(700, 192), .dtype = i % 2 ? CLF_Q5_0 : CLF_Q8_0);
        w = ADD_OP(graph, "reshape", CLF_INPUTS(w), CLF_ATTRS(CLF_NUMBERS("shape", 700, 3, 64)));
        w = ADD_OP(
            graph, "slice", CLF_INPUTS(w),
            CLF_ATTRS(CLF_NUMBERS("axis", 0), CLF_NUMBERS("start", 5), CLF_NUMBERS("step", 2)));
        w = ADD_OP(graph, "transpose", CLF_INPUTS(w), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0, 2)));
        if (i % 2)
            w = add_output(graph, ADD_OP(graph, "reshape", CLF_INPUTS(w),
                                         CLF_ATTRS(CLF_NUMBERS("shape", -1, 64))));
        add_output(graph, ADD_OP(graph, "matmul", CLF_INPUTS(ADD_INPUT(graph, CLF_SHAPE(2, 64)), w),
                                 CLF_ATTRS(CLF_NUMBERS("trans_b", 1))));
        const size_t launches =
            COMPARE(graph, .context = test_context(kinds[i / 2]),
                    .plan = CLF_PLAN(.storage = i == 3 ? CLF_IMAGE : CLF_BUFFER))
                .launches;
        assert_true(i > 1 || launches == (size_t)i + 1);
        clf_graph_release(graph);
    }
}

/* Each 32 elements are rounded by their own largest, which here is 0, tiny, huge or NaN. */
static void rounded_rows_keep_any_size_of_number(void **state)
{
    (void)state;
    enum { DEPTH = 64 };
    static const double sizes[] = {0, 1e-30, 1e33, NAN};
    clf_context *context = test_context(CONTEXT_DEFAULT);
    float weights[DEPTH];
    for (int i = 0; i < DEPTH; i++)
        weights[i] = 127;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(4, DEPTH)),
                    w = ADD_INPUT(graph, CLF_SHAPE(1, DEPTH), .dtype = CLF_Q8_0);
    const clf_value y = add_output(
        graph, ADD_OP(graph, "matmul", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("trans_b", 1))));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, CLF_PLAN(.math = CLF_MATH_ROUNDED), &plan, &error));
    clf_graph_release(graph);
    float rows[4][DEPTH] = {{0}}, sums[4];
    for (int row = 0; row < 4; row++)
        rows[row][3] = rows[row][40] = (float)sizes[row];
    clf_tensor *tensor;
    ASSERT_OK(clf_plan_tensor(plan, x, &tensor, &error));
    ASSERT_OK(clf_tensor_write(tensor, CLF_F32, rows, (size_t)4 * DEPTH, &error));
    ASSERT_OK(clf_plan_tensor(plan, w, &tensor, &error));
    ASSERT_OK(clf_tensor_write(tensor, CLF_F32, weights, DEPTH, &error));
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    ASSERT_OK(clf_plan_tensor(plan, y, &tensor, &error));
    ASSERT_OK(clf_tensor_read(tensor, CLF_F32, sums, 4, &error));
    for (int row = 0; row < 3; row++)
        assert_true(fabs(sums[row] - 254 * sizes[row]) <= 0.01 * sizes[row]);
    assert_true(isnan(sums[3]));
    clf_plan_release(plan);
}

/* Half the largest is 63.5 levels, so its level shows the last bit of the division by that. */
static void a_cache_rounds_its_ties_as_ggml_does(void **state)
{
    (void)state;
    enum { ROWS = 128, LENGTH = 32 };
    static float rows[ROWS][LENGTH], got[ROWS][LENGTH];
    int32_t places[ROWS];
    for (int i = 0; i < ROWS; i++) {
        rows[i][0] = (float)(ROWS + i);
        rows[i][1] = rows[i][0] / 2;
        places[i] = i;
    }
    clf_graph *graph = new_graph();
    const clf_value cache = ADD_INPUT(graph, CLF_SHAPE(ROWS, LENGTH), .dtype = CLF_Q8_0),
                    indices = ADD_INPUT(graph, CLF_SHAPE(ROWS), .dtype = CLF_I32),
                    values = ADD_INPUT(graph, CLF_SHAPE(ROWS, LENGTH));
    ASSERT_OK(clf_graph_update(
        graph, cache, ADD_OP(graph, "scatter", CLF_INPUTS(cache, indices, values)), &error));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), graph, NULL, &plan, &error));
    clf_graph_release(graph);
    clf_tensor *tensor;
    ASSERT_OK(clf_plan_tensor(plan, indices, &tensor, &error));
    ASSERT_OK(clf_tensor_write(tensor, CLF_I32, places, ROWS, &error));
    ASSERT_OK(clf_plan_tensor(plan, values, &tensor, &error));
    ASSERT_OK(clf_tensor_write(tensor, CLF_F32, rows, (size_t)ROWS * LENGTH, &error));
    ASSERT_OK(clf_plan_tensor(plan, cache, &tensor, &error));
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    ASSERT_OK(clf_tensor_read(tensor, CLF_F32, got, (size_t)ROWS * LENGTH, &error));
    for (int i = 0; i < ROWS; i++)
        assert_int_equal(lrintf(127 * got[i][1] / got[i][0]),
                         lrintf(rows[i][1] * (127 / rows[i][0])));
    clf_plan_release(plan);
}

static void rounded_products_are_right_without_the_compilers_extensions(void **state)
{
    (void)state;
    clf_context *context;
    setenv("CLFUSE_EXTENSIONS", "0", 1);
    ASSERT_OK(clf_context_create(NULL, &context, &error));
    unsetenv("CLFUSE_EXTENSIONS");
    static const char json[] =
        "{'version': 1, 'math': 'rounded', 'outputs': ['y'], 'tensors': {'x': {'shape': [2, 96]}, "
        "'w': {'shape': [37, 96], 'dtype': 'iq4_nl'}},"
        " 'ops': [{'op': 'matmul', 'in': ['x', 'w'], 'out': 'y', 'trans_b': true}]}";
    assert_file_passes(context, CLF_SPEC(.text = requote(json).text));
    clf_context_release(context);
}

static void a_part_is_written_and_the_rest_is_kept(void **state)
{
    (void)state;
    enum { ROWS = 700, COLUMNS = 96, COUNT = ROWS * COLUMNS };
    static float all[COUNT], part[COUNT];
    static const clf_dtype types[] = {CLF_F32, CLF_F16, CLF_Q8_0};
    for (int form = 0; form < COUNT_OF(types); form++) {
        const int first = form == 2 ? 32 : 5, width = form == 2 ? 32 : 70;
        clf_tensor *tensor = new_tensor(CONTEXT_ALL_LIMITS,
                                        CLF_TENSOR(CLF_SHAPE(ROWS, COLUMNS), .dtype = types[form],
                                                   .storage = form == 1 ? CLF_IMAGE : CLF_BUFFER));
        for (int i = 0; i < COUNT; i++) {
            all[i] = 127;
            part[i] = (float)(i % 32 ? i % 101 : -127);
        }
        const clf_part *middle = CLF_PART(.start = {3, first}, CLF_SHAPE(690, width));
        ASSERT_OK(clf_tensor_write(tensor, CLF_F32, all, COUNT, &error));
        ASSERT_OK(clf_tensor_write_part(tensor, middle, CLF_F32, part, (size_t)690 * (size_t)width,
                                        &error));
        ASSERT_OK(clf_tensor_read(tensor, CLF_F32, all, COUNT, &error));
        for (int i = 0; i < COUNT; i++) {
            const int row = i / COLUMNS - 3, column = i % COLUMNS - first;
            assert_true(all[i] == (row >= 0 && row < 690 && column >= 0 && column < width
                                       ? part[row * width + column]
                                       : 127));
        }
        ASSERT_OK(clf_tensor_read_part(tensor, middle, CLF_F32, all, (size_t)690 * (size_t)width,
                                       &error));
        assert_memory_equal(all, part, sizeof(float) * 690 * (size_t)width);
        ASSERT_FAILS(clf_tensor_read_part(tensor, CLF_PART(.start = {699}, CLF_SHAPE(2, 32)),
                                          CLF_F32, all, 64, &error),
                     CLF_INVALID, "its size is 700");
        clf_tensor *seen;
        ASSERT_FAILS(clf_tensor_view(tensor, middle, &seen, &error), CLF_UNSUPPORTED, "one buffer");
        clf_tensor_release(tensor);
    }
}

static void a_view_shares_memory_and_keeps_it(void **state)
{
    (void)state;
    clf_tensor *whole = new_tensor(CONTEXT_DEFAULT, CLF_TENSOR(CLF_SHAPE(2, 3))), *corner;
    float values[6] = {1, 2, 3, 4, 5, 6};
    ASSERT_OK(clf_tensor_view(whole, CLF_PART(.start = {0, 1}, CLF_SHAPE(2, 2)), &corner, &error));
    ASSERT_OK(clf_tensor_write(whole, CLF_F32, values, 6, &error));
    clf_tensor_release(whole);
    ASSERT_OK(clf_tensor_read(corner, CLF_F32, values, 4, &error));
    assert_memory_equal(values, ((float[]){2, 3, 5, 6}), 4 * sizeof(float));
    clf_tensor_release(corner);
}

/* It has more elements than go to the device at once. */
static void a_large_tensor_is_loaded_in_parts(void **state)
{
    const shape dims = SHAPE(2, 2100, 2048);
    const size_t count = (size_t)clf_shape_count(&dims), bytes = clf_dtype_size(CLF_Q4_0, count);
    unsigned char *blocks = test_malloc(2 * bytes);
    for (size_t i = 0; i < bytes; i++)
        blocks[i] = (unsigned char)(i % 251);
    const scratch_path path = scratch_join(*state, "large.gguf");
    ASSERT_OK(clf_gguf_write(path.text, &dims, CLF_Q4_0, blocks, &error));
    clf_archive *archive;
    clf_tensor_params *params = CLF_TENSOR(.rank = 0);
    ASSERT_OK(clf_archive_open(path.text, &archive, &error));
    ASSERT_OK(clf_archive_describe(archive, clf_archive_name(archive, 0), params, &error));
    assert_null(clf_archive_name(archive, 1));
    clf_tensor *tensor = new_tensor(CONTEXT_SMALL_ALLOC, params);
    ASSERT_OK(clf_archive_load(archive, GGUF_ONLY_TENSOR, tensor, &error));
    ASSERT_OK(clf_tensor_read(tensor, CLF_Q4_0, blocks + bytes, count, &error));
    assert_memory_equal(blocks, blocks + bytes, bytes);
    clf_tensor_release(tensor);
    clf_archive_release(archive);
    test_free(blocks);
}

static void the_other_formats_are_archives_too(void **state)
{
    static const char file[] =
        "\x58\0\0\0\0\0\0\0{\"__metadata__\":{\"format\":\"pt\"},\"a\":{\"dtype\":\"I16\","
        "\"shape\":[2],\"data_offsets\":[0,4]}}   \1\0\xfe\xff";
    const scratch_path npy = scratch_join(*state, "a.npy");
    ASSERT_OK(clf_npy_write(npy.text, &(host_tensor){SHAPE(2), CLF_F16, (float[]){1, -2}}, &error));
    for (int is_npy = 0; is_npy < 2; is_npy++) {
        clf_archive *archive;
        float values[2];
        const char *format = "";
        ASSERT_OK(clf_archive_open(
            is_npy ? npy.text : write_bytes(*state, "a.safetensors", file, sizeof file - 1).text,
            &archive, &error));
        ASSERT_OK(clf_archive_read(archive, is_npy ? "" : "a", CLF_F32, values, 2, &error));
        assert_true(values[0] == 1 && values[1] == -2);
        ASSERT_FAILS(clf_archive_read(archive, is_npy ? "" : "a", CLF_F32, values, 1, &error),
                     CLF_INVALID, "room for 1");
        assert_int_equal(
            clf_archive_text(archive, clf_archive_key(archive, 0), 0, &format, NULL, NULL),
            is_npy ? CLF_INVALID : CLF_OK);
        assert_string_equal(format, is_npy ? "" : "pt");
        clf_archive_release(archive);
    }
}

static void a_step_with_blocks_is_recorded_and_replayed(void **state)
{
    static const char *const specs[] = {"docs/examples/decode-step.json", "tests/small/cache.json",
                                        "tests/small/sampling.json", "tests/small/blocks.json"};
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const scratch_path folder = scratch_join(*state, "recording");
    ASSERT_OK(clf_context_record(context, CLF_RECORD(.folder = folder.text), &error));
    for (int i = 0; i < COUNT_OF(specs); i++) {
        clf_model *model = model_of(context, load_file(specs[i]));
        ASSERT_OK(clf_model_run(model, NULL, &error));
        clf_model_release(model);
    }
    ASSERT_OK(clf_context_record(context, CLF_RECORD(.folder = NULL), &error));
    arena pool = {0};
    path_info *entries;
    size_t count, replayed = 0;
    ASSERT_OK(clf_folder_list(folder.text, &pool, &entries, &count, &error));
    for (size_t i = 0; i < count; i++) {
        if (!strstr(entries[i].name, ".json"))
            continue;
        assert_file_passes(context,
                           CLF_SPEC(.path = scratch_join(folder.text, entries[i].name).text));
        replayed++;
    }
    assert_int_equal(replayed, COUNT_OF(specs));
    clf_arena_free(&pool);
    for (int i = 0; i < COUNT_OF(specs); i++)
        assert_file_passes(context, CLF_SPEC(.path = specs[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_rounds_about_as_well_as_its_bits_allow),
        cmocka_unit_test(misuse_of_blocks_is_refused),
        cmocka_unit_test(a_map_reads_blocks_across_the_parts_of_a_concat),
        cmocka_unit_test(blocks_are_reshaped_transposed_and_sliced),
        cmocka_unit_test(rounded_rows_keep_any_size_of_number),
        cmocka_unit_test(a_cache_rounds_its_ties_as_ggml_does),
        cmocka_unit_test(rounded_products_are_right_without_the_compilers_extensions),
        cmocka_unit_test(a_part_is_written_and_the_rest_is_kept),
        cmocka_unit_test(a_view_shares_memory_and_keeps_it),
        cmocka_unit_test(a_large_tensor_is_loaded_in_parts),
        cmocka_unit_test(the_other_formats_are_archives_too),
        cmocka_unit_test(a_step_with_blocks_is_recorded_and_replayed),
    };
    return cmocka_run_group_tests(tests, scratch_folder_make, scratch_folder_remove);
}
