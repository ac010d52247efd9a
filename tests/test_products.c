/* Matmul and the convolutions against the reference, on each core that any device can run. */
#include "runtime/context.h"
#include "support/planning.h"
#include "support/products.h"

static void compare_products(uint64_t salt, context_kind kind, product_mix mix, int rounds)
{
    random_source source = random_start(salt);
    for (int turn = 0; turn < test_rounds(rounds); turn++) {
        clf_graph *graph = random_product(&source, &mix, turn);
        COMPARE(graph, .context = test_context(kind), .seed = (uint64_t)turn,
                .views = turn % 3 == 2, .twice = turn % 4 == 0);
        clf_graph_release(graph);
    }
}

static void f32_on_the_default_core(void **state)
{
    (void)state;
    compare_products(1, CONTEXT_DEFAULT, (product_mix){.dtype = CLF_F32, .scale = 90}, 14);
}

static void mixed_types_on_the_default_core(void **state)
{
    (void)state;
    compare_products(2, CONTEXT_DEFAULT, (product_mix){.scale = 40}, 7);
}

static void few_channels(void **state)
{
    (void)state;
    compare_products(3, CONTEXT_DEFAULT, (product_mix){.dtype = CLF_F32, .scale = 4}, 7);
}

static void the_portable_core(void **state)
{
    (void)state;
    compare_products(4, CONTEXT_PORTABLE, (product_mix){.dtype = CLF_F32, .scale = 140}, 7);
    compare_products(5, CONTEXT_PORTABLE, (product_mix){.scale = 40}, 7);
}

/* Depthwise, with channels in the lanes and then positions. */
static void wide_windows_slide(void **state)
{
    (void)state;
    random_source source = random_start(20);
    const plan_options options = options_of_h100();
    for (int turn = 0; turn < test_rounds(8); turn++) {
        const int64_t channels = random_integer(&source, 8, 20),
                      taps = random_integer(&source, 4, 9);
        const int64_t stride = random_integer(&source, 1, 2),
                      pad = turn % 3 ? random_integer(&source, 1, 4) : 0;
        const int64_t positions =
            turn % 2 ? 4 * random_integer(&source, 3, 9) : random_integer(&source, 12, 30);
        const clf_dtype dtype = turn % 4 < 2 ? CLF_F16 : CLF_F32;
        clf_graph *graph = new_graph();
        const clf_value x =
            ADD_INPUT(graph, CLF_SHAPE(2, channels, 6, (positions - 1) * stride + taps - 2 * pad),
                      .dtype = dtype, .layout = turn % 2 ? CLF_NCHW : CLF_NHWC);
        const clf_value w = ADD_INPUT(graph, CLF_SHAPE(channels, 1, 1 + turn % 3, taps),
                                      .dtype = dtype, .constant = true);
        const clf_value y = ADD_OP(graph, "conv", CLF_INPUTS(x, w),
                                   CLF_ATTRS(CLF_NUMBERS("groups", (double)channels),
                                             CLF_NUMBERS("stride", (double)stride),
                                             CLF_NUMBERS("pad", (double)pad)));
        ADD_MAP(graph, "relu(y)", y);
        schedule planned = plan_for(graph, &options);
        assert_int_equal(count_labelled(&planned, "sliding"), 1);
        clf_arena_free(&planned.pool);
        COMPARE(graph, .context = test_context(CONTEXT_PORTABLE), .views = turn % 5 == 3);
        clf_graph_release(graph);
    }
}

/* Whole and partial vectors, in one block or two, at places inside and on the border. */
static void depthwise_windows_with_channels_last(void **state)
{
    (void)state;
    static const int64_t counts[] = {5, 16, 40, 300};
    random_source source = random_start(21);
    const plan_options options = options_of_cpu();
    for (int turn = 0; turn < test_rounds(8); turn++) {
        const int64_t channels = counts[turn % COUNT_OF(counts)];
        const clf_dtype dtype = turn % 5 == 4 ? CLF_F16 : CLF_F32;
        clf_graph *graph = new_graph();
        const clf_value x =
            ADD_INPUT(graph, CLF_SHAPE(2, channels, 9, random_integer(&source, 9, 20)),
                      .dtype = dtype, .layout = CLF_NHWC);
        const clf_value w = ADD_INPUT(
            graph,
            CLF_SHAPE(channels, 1, random_integer(&source, 1, 3), random_integer(&source, 2, 5)),
            .dtype = dtype, .constant = turn % 3);
        const clf_value y =
            ADD_OP(graph, turn % 3 == 2 ? "conv_transpose" : "conv", CLF_INPUTS(x, w),
                   CLF_ATTRS(CLF_NUMBERS("groups", (double)channels),
                             CLF_NUMBERS("stride", (double)random_integer(&source, 1, 2)),
                             CLF_NUMBERS("dilation", (double)random_integer(&source, 1, 2)),
                             CLF_NUMBERS("pad", (double)random_integer(&source, 0, 2))));
        ADD_MAP(graph, "relu(y + bias)", y,
                ADD_INPUT(graph, CLF_SHAPE(channels, 1, 1), .dtype = dtype));
        schedule planned = plan_for(graph, &options);
        assert_true(count_labelled(&planned, "depthwise") >= 1);
        clf_arena_free(&planned.pool);
        COMPARE(graph, .views = turn % 5 == 3, .changing = turn % 2);
        clf_graph_release(graph);
    }
}

static void a_cpu_takes_a_small_batch_in_strips(void **state)
{
    (void)state;
    static const clf_dtype types[] = {CLF_F32, CLF_F16, CLF_BF16};
    const plan_options options = options_of_cpu();
    for (int turn = 0; turn < COUNT_OF(types); turn++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(5 + 5 * turn, 256));
        const clf_value w = ADD_INPUT(graph, CLF_SHAPE(70, 256), .dtype = types[turn]);
        ADD_MAP(graph, "relu(y)",
                ADD_OP(graph, "matmul", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("trans_b", 1))));
        schedule planned = plan_for(graph, &options);
        assert_int_equal(count_labelled(&planned, "dots"), 1);
        clf_arena_free(&planned.pool);
        COMPARE(graph, .changing = turn == 1);
        clf_graph_release(graph);
    }
}

static void images(void **state)
{
    (void)state;
    compare_products(6, CONTEXT_DEFAULT, (product_mix){.storage = CLF_IMAGE, .scale = 30}, 4);
    compare_products(7, CONTEXT_PORTABLE, (product_mix){.storage = CLF_IMAGE, .scale = 30}, 4);
}

static void many_small_images(void **state)
{
    (void)state;
    const product_mix mix = {.dtype = CLF_F32, .storage = CLF_IMAGE, .scale = 40};
    compare_products(8, CONTEXT_SMALL_IMAGES, mix, 7);
    compare_products(9, CONTEXT_ALL_PORTABLE, mix, 4);
}

static void many_small_buffers(void **state)
{
    (void)state;
    compare_products(10, CONTEXT_SMALL_ALLOC, (product_mix){.dtype = CLF_F32, .scale = 200}, 7);
    compare_products(11, CONTEXT_ALL_PORTABLE, (product_mix){.dtype = CLF_F32, .scale = 200}, 3);
}

static void one_work_item_a_group(void **state)
{
    (void)state;
    clf_context *context;
    ASSERT_OK(clf_context_create(CLF_CONTEXT(.core = CLF_CORE_PORTABLE, .max_work_group = 1),
                                 &context, &error));
    random_source source = random_start(12);
    for (int turn = 0; turn < test_rounds(3); turn++) {
        clf_graph *graph =
            random_product(&source, &(product_mix){.dtype = CLF_F32, .scale = 30}, turn);
        COMPARE(graph, .context = context);
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

/* The CPU core shapes its panels by the width of the vector units, so both widths are claimed in
 * turn. */
static void panels_for_either_vector_width(void **state)
{
    (void)state;
    for (int width = 8; width <= 16; width *= 2) {
        clf_context *context;
        ASSERT_OK(clf_context_create(NULL, &context, &error));
        context->session->limits.float_vector_width = width;
        for (int64_t columns = 30; columns <= 330; columns += 300 / (width / 8)) {
            clf_graph *graph = new_graph();
            const clf_value a = ADD_INPUT(graph, CLF_SHAPE(301, 140));
            const clf_value b = ADD_INPUT(graph, CLF_SHAPE(140, columns));
            ADD_OP(graph, "matmul", CLF_INPUTS(a, b));
            COMPARE(graph, .context = context);
            clf_graph_release(graph);
        }
        clf_context_release(context);
    }
}

static void compare_matmul(context_kind kind, int64_t rows, int64_t columns, int64_t depth,
                           bool trans_b)
{
    clf_graph *graph = new_graph();
    const clf_value a = ADD_INPUT(graph, CLF_SHAPE(rows, depth));
    const clf_value b =
        ADD_INPUT(graph, CLF_SHAPE(trans_b ? columns : depth, trans_b ? depth : columns));
    ADD_OP(graph, "matmul", CLF_INPUTS(a, b), CLF_ATTRS(CLF_NUMBERS("trans_b", trans_b)));
    COMPARE(graph, .context = test_context(kind), FILLS(RANGE(a, 0, 1), RANGE(b, 0, 1)));
    clf_graph_release(graph);
}

static void products_with_a_vector(void **state)
{
    (void)state;
    compare_matmul(CONTEXT_PORTABLE, 1, 203, 1300, false);
    compare_matmul(CONTEXT_PORTABLE, 3, 203, 1301, true);
    compare_matmul(CONTEXT_PORTABLE, 203, 1, 5000, false);
    compare_matmul(CONTEXT_DEFAULT, 1, 1203, 1300, false);
    compare_matmul(CONTEXT_DEFAULT, 3, 203, 1301, true);
}

static void a_sum_of_a_million_terms_stays_accurate(void **state)
{
    (void)state;
    compare_matmul(CONTEXT_DEFAULT, 5, 6, 1 << 20, true);
    compare_matmul(CONTEXT_PORTABLE, 5, 6, 1 << 20, true);
}

static size_t compare_transposed(int64_t taps, double stride, double pad)
{
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 80, 21, 20), .layout = CLF_NHWC);
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(80, 48, taps, taps), .constant = true);
    const clf_value bias = ADD_INPUT(graph, CLF_SHAPE(48));
    ADD_OP(graph, "conv_transpose", CLF_INPUTS(x, w, bias),
           CLF_ATTRS(CLF_NUMBERS("stride", stride, 2), CLF_NUMBERS("pad", pad, 0)));
    const size_t launches = COMPARE(graph, .seed = 1).launches;
    clf_graph_release(graph);
    return launches;
}

static void a_strided_transposed_conv_runs_in_phases(void **state)
{
    (void)state;
    assert_in_range(compare_transposed(3, 2, 1), 4, 8);
    /* With fewer taps than the stride, some phases are the bias alone. */
    assert_in_range(compare_transposed(2, 3, 4), 4, 12);
}

static void empty_sides(void **state)
{
    (void)state;
    compare_matmul(CONTEXT_DEFAULT, 3, 5, 0, false);
    compare_matmul(CONTEXT_DEFAULT, 0, 5, 3, false);
    compare_matmul(CONTEXT_DEFAULT, 3, 0, 5, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_on_the_default_core),
        cmocka_unit_test(mixed_types_on_the_default_core),
        cmocka_unit_test(few_channels),
        cmocka_unit_test(the_portable_core),
        cmocka_unit_test(wide_windows_slide),
        cmocka_unit_test(a_cpu_takes_a_small_batch_in_strips),
        cmocka_unit_test(depthwise_windows_with_channels_last),
        cmocka_unit_test(images),
        cmocka_unit_test(many_small_images),
        cmocka_unit_test(many_small_buffers),
        cmocka_unit_test(one_work_item_a_group),
        cmocka_unit_test(panels_for_either_vector_width),
        cmocka_unit_test(products_with_a_vector),
        cmocka_unit_test(a_sum_of_a_million_terms_stays_accurate),
        cmocka_unit_test(a_strided_transposed_conv_runs_in_phases),
        cmocka_unit_test(empty_sides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
