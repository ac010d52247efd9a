/* Sizes that change share a few programs, kernels and scratch. */
#include "support/planning.h"
#include "support/specs.h"
#include "support/tensors.h"

enum { NARROWEST = 21, WIDTHS = 100, MOST_PROGRAMS = 4 * WIDTHS };

static const struct sized_op {
    const char *op, *shapes[2];
    clf_attr attrs[2];
    clf_layout layout;
} ops[] = {
    {"conv", {"1, 8, w - 9, w", "16, 8, 3, 3"}, {CLF_NUMBERS("pad", 1)}, CLF_NHWC},
    {"conv", {"2, 8, 9, w", "16, 8, 3, 3"}, {CLF_NUMBERS("stride", 2)}, CLF_NCHW},
    {"conv",
     {"1, 16, w, w", "16, 1, 5, 5"},
     {CLF_NUMBERS("pad", 2), CLF_NUMBERS("groups", 16)},
     CLF_NHWC},
    {"conv",
     {"1, 16, w, w", "16, 1, 3, 3"},
     {CLF_NUMBERS("pad", 1), CLF_NUMBERS("groups", 16)},
     CLF_NHWC},
    {"conv", {"1, 32, w", "32, 32, 1"}, {{0}}, CLF_LAYOUT_AUTO},
    {"conv_transpose", {"1, 8, 5, w", "8, 16, 2, 2"}, {CLF_NUMBERS("stride", 2)}, CLF_NHWC},
    {"max_pool", {"1, 8, w, w"}, {CLF_NUMBERS("kernel", 3), CLF_NUMBERS("stride", 2)}, CLF_NCHW},
    {"avg_pool", {"1, 8, w, w"}, {CLF_NUMBERS("kernel", 3), CLF_NUMBERS("pad", 1)}, CLF_NHWC},
    {"upsample", {"1, 8, 3, w"}, {CLF_NUMBERS("scale", 2)}, CLF_NHWC},
    {"group_norm", {"1, 16, 7, w"}, {CLF_NUMBERS("groups", 2)}, CLF_NHWC},
    {"reduce", {"3, w, 20"}, {CLF_TEXT("kind", "mean"), CLF_NUMBERS("axes", 1)}, CLF_LAYOUT_AUTO},
    {"matmul", {"40, 50", "50, w"}, {{0}}, CLF_LAYOUT_AUTO},
    {"matmul", {"40, w", "w, 50"}, {{0}}, CLF_LAYOUT_AUTO},
    {"softmax", {"9, w"}, {{0}}, CLF_LAYOUT_AUTO},
    {"layer_norm", {"9, w"}, {{0}}, CLF_LAYOUT_AUTO},
    {"concat", {"9, w", "9, 3"}, {CLF_NUMBERS("axis", 1)}, CLF_LAYOUT_AUTO},
    {"transpose", {"w, 5, 2 * w"}, {CLF_NUMBERS("perm", 2, 1, 0)}, CLF_LAYOUT_AUTO},
};

/* Large enough for Hopper's own kernels. */
static const struct sized_op large_ops[] = {
    {"conv", {"1, 64, w, w", "64, 64, 3, 3"}, {CLF_NUMBERS("pad", 1)}, CLF_NHWC},
    {"conv", {"2, 128, 30, w", "256, 128, 3, 3"}, {CLF_NUMBERS("stride", 2)}, CLF_NCHW},
    {"conv", {"w - 20, 128, 14, 14", "128, 128, 1, 1"}, {{0}}, CLF_NHWC},
    {"conv", {"1, 3, 4 * w, 4 * w", "64, 3, 7, 7"}, {CLF_NUMBERS("stride", 2)}, CLF_NHWC},
    {"conv_transpose", {"1, 128, w, w", "128, 64, 2, 2"}, {CLF_NUMBERS("stride", 2)}, CLF_NHWC},
    {"group_norm", {"1, 128, 3 * w, 3 * w"}, {CLF_NUMBERS("groups", 32)}, CLF_NHWC},
    {"group_norm", {"2, 64, 16, 8 * w"}, {CLF_NUMBERS("groups", 8)}, CLF_NCHW},
    {"matmul", {"512, 512", "512, 8 * w"}, {{0}}, CLF_LAYOUT_AUTO},
    {"matmul", {"512, 1024", "20 * w + 1, 1024"}, {CLF_NUMBERS("trans_b", 1)}, CLF_LAYOUT_AUTO},
    {"matmul", {"512, 8 * w", "8 * w, 512"}, {{0}}, CLF_LAYOUT_AUTO},
    {"matmul", {"w - 20, 128, 64", "w - 20, 64, 128"}, {{0}}, CLF_LAYOUT_AUTO}};

static clf_dtype dtype_of(const struct sized_op *op)
{
    for (int i = 0; i < COUNT_OF(large_ops); i++)
        if (op == &large_ops[i])
            return CLF_F16;
    return CLF_F32;
}

static clf_graph *graph_of(const struct sized_op *op, int64_t width)
{
    clf_graph *graph = new_graph();
    ASSERT_OK(clf_graph_size(graph, "w", width, &error));
    clf_value inputs[2];
    const size_t count = op->shapes[1] ? 2 : 1;
    for (size_t i = 0; i < count; i++)
        inputs[i] =
            ADD_INPUT(graph, .sizes = op->shapes[i], .layout = op->layout, .dtype = dtype_of(op));
    add_output(
        graph,
        ADD_OP(graph, op->op, .inputs = inputs, .input_count = count, .attrs = op->attrs,
               .attr_count = (size_t)(op->attrs[0].name != NULL) + (op->attrs[1].name != NULL)));
    return graph;
}

/* plan_for checks that the sources which are remembered are those that would be written. */
static int count_programs(const struct sized_op *op, plan_options options)
{
    source_table known = {0};
    options.sources = &known;
    hash128 seen[MOST_PROGRAMS];
    int count = 0;
    for (int width = NARROWEST; width < NARROWEST + WIDTHS; width++) {
        clf_graph *graph = graph_of(op, width);
        clf_graph_find_changing(graph);
        schedule planned = plan_for(graph, &options);
        for (int i = 0; i < planned.program_count && count < MOST_PROGRAMS; i++) {
            int place = 0;
            for (seen[count] = planned.programs[i].hash; !hash_equal(seen[place], seen[count]);)
                place++;
            count += place == count;
        }
        clf_arena_free(&planned.pool);
        clf_graph_release(graph);
    }
    clf_arena_free(&known.pool);
    return count;
}

static void a_hundred_widths_take_a_few_programs(void **state)
{
    (void)state;
    plan_options gpu = options_of_h100();
    gpu.core = options_of_phone().core;
    const plan_options cpu = options_of_cpu();
    for (const struct sized_op *op = ops; op < ops + COUNT_OF(ops); op++) {
        assert_in_range(count_programs(op, cpu), 1, 6);
        assert_in_range(count_programs(op, gpu), 1, 6);
    }
    /* Two cores share the sizes of an NCHW conv, and its rows may or may not be whole vectors. */
    for (const struct sized_op *op = large_ops; op < large_ops + COUNT_OF(large_ops); op++)
        assert_in_range(count_programs(op, options_of_h100()), 1, op->layout == CLF_NCHW ? 19 : 9);
}

/* A rope takes its first axis as an argument even at a size of 1, where its stride follows the
 * next. */
static void a_batch_of_one_adds_no_programs(void **state)
{
    (void)state;
    hash128 hashes[2];
    const plan_options options = options_of_h100();
    for (int i = 0; i < 2; i++) {
        clf_graph *graph = new_graph();
        ASSERT_OK(clf_graph_size(graph, "rows", 20 + 4 * i, &error));
        ADD_OP(graph, "rope",
               CLF_INPUTS(ADD_INPUT(graph, .sizes = "1, rows, 9, 64"),
                          ADD_INPUT(graph, .sizes = "rows, 1", .dtype = CLF_I32)));
        clf_graph_find_changing(graph);
        schedule planned = plan_for(graph, &options);
        hashes[i] = planned.programs->hash;
        clf_arena_free(&planned.pool);
        clf_graph_release(graph);
    }
    assert_true(hash_equal(hashes[0], hashes[1]));
}

/* A width of 32 fills its vectors, and 37 leaves some part empty. */
static void those_programs_are_right(void **state)
{
    (void)state;
    for (const struct sized_op *op = ops; op < ops + COUNT_OF(ops); op++)
        for (int i = 0; i < 3; i++) {
            clf_graph *graph = graph_of(op, (op - ops + i) % 2 ? 32 : 37);
            COMPARE(graph, .context = test_context(i < 2 ? CONTEXT_DEFAULT : CONTEXT_PORTABLE));
            clf_graph_release(graph);
        }
}

static void so_are_those_for_hopper(void **state)
{
    (void)state;
    skip_unless_hopper();
    for (const struct sized_op *op = large_ops; op < large_ops + COUNT_OF(large_ops); op++)
        for (int width = NARROWEST; width < 100; width += 35) {
            clf_graph *graph = graph_of(op, width);
            COMPARE(graph, .twice = true);
            clf_graph_release(graph);
        }
}

static float mean_at(clf_model *model, int64_t length)
{
    float mean = 0;
    ASSERT_OK(clf_model_resize(model, CLF_SIZES({"length", length}), &error));
    ASSERT_OK(clf_model_run(model, NULL, &error));
    ASSERT_OK(clf_model_get(model, 0, CLF_F32, &mean, 1, &error));
    return mean;
}

/* Going back to 3000 meets kernels that other sizes have had, and then scratch that has grown. */
static void sizes_share_their_scratch(void **state)
{
    (void)state;
    static const char spec[] =
        "{'version': 1, 'sizes': {'length': 4000}, 'outputs': ['y'],"
        " 'tensors': {'step': {'shape': [1], 'fill': 1}},"
        " 'ops': [{'op': 'map', 'expr': 'step * index(0)', 'shape': ['length'], 'out': 'x'},"
        "         {'op': 'reduce', 'in': ['x'], 'kind': 'mean', 'out': 'y'}]}";
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_model *model = model_of(context, load_text(spec));
    assert_float_equal(mean_at(model, 4000), 1999.5, 1e-2);
    const clf_context_stats before = stats_of(context);
    static const int64_t lengths[] = {3000, 3501, 3000, 2999, 4000, 4096, 3000};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        assert_float_equal(mean_at(model, lengths[i]), (float)(lengths[i] - 1) / 2, 1e-2);
        assert_true(stats_of(context).live_bytes < before.live_bytes * 3 / 2);
    }
    clf_model_release(model);
}

static uint64_t programs_built(clf_context *context)
{
    const clf_context_stats stats = stats_of(context);
    return stats.compiled + stats.cached;
}

static void one_call_forms_notice_a_size_that_keeps_changing(void **state)
{
    (void)state;
    enum { CALLS = 40 };
    clf_context *context = open_context(NULL);
    float given[2 * (NARROWEST + CALLS)], wanted[NARROWEST + CALLS];
    for (int i = 0; i < COUNT_OF(given); i++)
        given[i] = (float)i;
    for (int width = NARROWEST; width < NARROWEST + CALLS; width++) {
        clf_tensor *x = TENSOR(context, given, CLF_SHAPE(1, 1, 2, width)),
                   *y = TENSOR(context, NULL, CLF_SHAPE(1, 1, 1, width - 1));
        ASSERT_OK(clf_call(context,
                           CLF_CALL("max_pool", CLF_TENSORS(x), .results = {y},
                                    CLF_ATTRS(CLF_NUMBERS("kernel", 2), CLF_NUMBERS("stride", 1))),
                           &error));
        for (int i = 0; i < width - 1; i++)
            wanted[i] = (float)(width + i + 1);
        ASSERT_VALUES(y, wanted);
        RELEASE(x, y);
    }
    assert_in_range(programs_built(context), 6, 9);
    clf_context_release(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hundred_widths_take_a_few_programs),
        cmocka_unit_test(a_batch_of_one_adds_no_programs),
        cmocka_unit_test(those_programs_are_right),
        cmocka_unit_test(so_are_those_for_hopper),
        cmocka_unit_test(sizes_share_their_scratch),
        cmocka_unit_test(one_call_forms_notice_a_size_that_keeps_changing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
