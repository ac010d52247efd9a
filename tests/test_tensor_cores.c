/* The wgmma and mma.sync cores against the reference. Skipped where the device has neither. */
#include "support/products.h"

static clf_context *context_or_skip(clf_core core, clf_math math)
{
    clf_context *context = NULL;
    if (clf_context_create(CLF_CONTEXT(.core = core, .math = math), &context, NULL) ==
        CLF_UNSUPPORTED)
        skip();
    assert_non_null(context);
    return context;
}

static void compare_products(uint64_t salt, clf_core core, clf_math math, product_mix mix)
{
    clf_context *context = context_or_skip(core, math);
    random_source source = random_start(salt);
    for (int turn = 0; turn < test_rounds(7); turn++) {
        clf_graph *graph = random_product(&source, &mix, turn);
        COMPARE(graph, .context = context, .plan = CLF_PLAN(.math = math), .seed = (uint64_t)turn,
                .views = turn % 5 == 4, .twice = true);
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

static void f16_on_friendly_shapes(void **state)
{
    const product_mix mix = {.dtype = CLF_F16, .layout = CLF_NHWC, .scale = 256, .multiple = 8};
    compare_products(1, *(clf_core *)*state, CLF_MATH_EXACT, mix);
}

static void bf16_on_any_shape(void **state)
{
    compare_products(2, *(clf_core *)*state, CLF_MATH_EXACT,
                     (product_mix){.dtype = CLF_BF16, .scale = 150});
}

static void f16_with_few_channels(void **state)
{
    compare_products(3, *(clf_core *)*state, CLF_MATH_EXACT,
                     (product_mix){.dtype = CLF_F16, .scale = 12});
}

static void tf32_and_mixed_types(void **state)
{
    compare_products(4, *(clf_core *)*state, CLF_MATH_TF32, (product_mix){.scale = 100});
}

static void exact_f32(void **state)
{
    compare_products(5, *(clf_core *)*state, CLF_MATH_EXACT,
                     (product_mix){.dtype = CLF_F32, .scale = 150});
}

static void images(void **state)
{
    const product_mix mix = {.dtype = CLF_F16, .storage = CLF_IMAGE, .scale = 70};
    compare_products(6, *(clf_core *)*state, CLF_MATH_EXACT, mix);
}

/* Rows that start at every shift from a vector, and end in every part of a tile. */
static void results_of_odd_width(void **state)
{
    clf_context *context = context_or_skip(*(clf_core *)*state, CLF_MATH_EXACT);
    static const int64_t widths[] = {3, 21, 49, 58, 127, 129, 255, 1001};
    random_source source = random_start(8);
    for (int turn = 0; turn < test_rounds(8); turn++) {
        const int64_t rows = random_integer(&source, 2, turn % 2 ? 300 : 9000),
                      width = widths[turn % 8];
        const clf_dtype dtype = turn % 3 ? CLF_F16 : CLF_BF16;
        clf_graph *graph = new_graph();
        const clf_value a = ADD_INPUT(graph, CLF_SHAPE(2, rows, 64), .dtype = dtype),
                        b = ADD_INPUT(graph, CLF_SHAPE(2, 64, width), .dtype = dtype),
                        skip = ADD_INPUT(graph, CLF_SHAPE(2, rows, width), .dtype = dtype);
        ADD_MAP(graph, "y + skip", ADD_OP(graph, "matmul", CLF_INPUTS(a, b)), skip);
        COMPARE(graph, .context = context, .views = turn % 3 == 1);
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

static void attention(void **state)
{
    clf_context *context = context_or_skip(*(clf_core *)*state, CLF_MATH_EXACT);
    static const int64_t depths[] = {64, 128, 40, 256, 20, 160};
    random_source source = random_start(7);
    for (int turn = 0; turn < test_rounds(8); turn++) {
        clf_graph *graph = new_graph();
        const clf_dtype dtype = turn % 4 == 3 ? CLF_BF16 : CLF_F16;
        const int64_t queries = random_integer(&source, 1, 300),
                      keys = random_integer(&source, 1, 700);
        const int64_t depth = depths[turn % 6], value_depth = depths[random_integer(&source, 0, 5)];
        const int64_t heads = turn % 5 == 1 ? 70 : 3, key_heads = turn % 2 ? heads : 1;
        const clf_value inputs[] = {
            ADD_INPUT(graph, CLF_SHAPE(2, heads, queries, depth), .dtype = dtype),
            ADD_INPUT(graph, CLF_SHAPE(2, key_heads, keys, depth), .dtype = dtype),
            ADD_INPUT(graph, CLF_SHAPE(2, key_heads, keys, value_depth), .dtype = dtype),
            ADD_INPUT(graph, CLF_SHAPE(2, 1, queries, keys), .dtype = dtype)};
        const clf_attr causal[] = {CLF_NUMBERS("causal", 0), CLF_TEXT("causal", "end"),
                                   CLF_NUMBERS("causal", 1)};
        const clf_value y =
            ADD_OP(graph, "attention", .inputs = inputs, .input_count = turn % 4 < 2 ? 3 : 4,
                   .attrs = &causal[turn % 3], .attr_count = 1);
        ADD_MAP(graph, "2 * y", y);
        COMPARE(graph, .context = context, .views = turn % 7 == 6, .twice = true,
                FILLS(RANGE(inputs[0], -6, 6)));
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

int main(void)
{
    static clf_core wgmma = CLF_CORE_WGMMA, mma = CLF_CORE_MMA;
#define ON(core, test)                             \
    {                                              \
#core " " #test, test, NULL, NULL, &(core) \
    }
    const struct CMUnitTest tests[] = {
        ON(wgmma, f16_on_friendly_shapes),
        ON(wgmma, bf16_on_any_shape),
        ON(wgmma, f16_with_few_channels),
        ON(wgmma, tf32_and_mixed_types),
        ON(wgmma, exact_f32),
        ON(wgmma, results_of_odd_width),
        ON(mma, f16_on_friendly_shapes),
        ON(mma, bf16_on_any_shape),
        ON(mma, f16_with_few_channels),
        ON(mma, tf32_and_mixed_types),
        ON(mma, results_of_odd_width),
        ON(mma, images),
        ON(wgmma, attention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
