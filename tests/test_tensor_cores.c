/* The wgmma and mma.sync cores against the reference. Skipped where the device has neither. */
#include "backend/nvidia/nvidia.h"
#include "base/integer.h"
#include "runtime/context.h"
#include "support/products.h"

#include <math.h>

static bool plays_turing; /* Later cards run its instructions too. */

static clf_context *context_or_skip(clf_core core, clf_math math)
{
    clf_context *context = NULL;
    if (clf_context_create(
            CLF_CONTEXT(.core = core, .math = math, .cache_dir = plays_turing ? "" : NULL),
            &context, NULL) == CLF_UNSUPPORTED)
        skip();
    assert_non_null(context);
    if (plays_turing)
        clf_nvidia_set_limits(&context->session->limits, TURING);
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

/* Rows for which a model's fixed sizes choose tiles that no set of tiles has. */
static void a_model_of_fixed_size(void **state)
{
    clf_context *context = context_or_skip(*(clf_core *)*state, CLF_MATH_EXACT);
    static const int64_t rows[] = {6304, 1500, 512, 130},
                         widths[] = {768, 64, 1536, 64, 2304, 72, 450, 64};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        clf_graph *graph = new_graph();
        clf_value x = ADD_INPUT(graph, CLF_SHAPE(rows[i], 64), .dtype = CLF_F16);
        for (int j = 0; j < COUNT_OF(widths); j++) {
            const clf_value w = ADD_INPUT(graph, CLF_SHAPE(64, widths[j]), .dtype = CLF_F16,
                                          .constant = true),
                            skip =
                                ADD_INPUT(graph, CLF_SHAPE(rows[i], widths[j]), .dtype = CLF_F16);
            add_output(graph,
                       ADD_MAP(graph, "y + skip", ADD_OP(graph, "matmul", CLF_INPUTS(x, w)), skip));
        }
        COMPARE(graph, .context = context);
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

/* A third warpgroup, and causal tiles in pairs. */
static void attention_of_many_tiles(void **state)
{
    clf_context *context = context_or_skip(*(clf_core *)*state, CLF_MATH_EXACT);
    static const struct {
        int64_t heads, queries, keys, depth;
    } cases[] = {{44, 560, 1030, 16}, {50, 600, 600, 24}, {45, 380, 390, 128}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_graph *graph = new_graph();
        const clf_value q = ADD_INPUT(graph,
                                      CLF_SHAPE(cases[i].heads, cases[i].queries, cases[i].depth),
                                      .dtype = CLF_F16),
                        k = ADD_INPUT(graph,
                                      CLF_SHAPE(cases[i].heads, cases[i].keys, cases[i].depth),
                                      .dtype = CLF_F16);
        ADD_OP(graph, "attention", CLF_INPUTS(q, k, k), CLF_ATTRS(CLF_TEXT("causal", "end")));
        COMPARE(graph, .context = context, FILLS(RANGE(q, -9, 9)));
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

static void attention_of_any_shape(void **state)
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

/* Masks that are nearly all zeros, or true, in aligned rows; and tiles of every kind. */
static void attention_under_sparse_masks(void **state)
{
    clf_context *context = context_or_skip(*(clf_core *)*state, CLF_MATH_EXACT);
    static const int64_t depths[] = {32, 64, 128, 24};
    static const clf_dtype mask_types[] = {CLF_F32, CLF_F16, CLF_BOOL};
    random_source source = random_start(9);
    for (int turn = 0; turn < test_rounds(12); turn++) {
        const int64_t queries = random_integer(&source, 2, turn % 5 ? 400 : 64),
                      keys = 16 * random_integer(&source, 1, turn % 5 ? 30 : 4),
                      depth = depths[turn % 4], heads = turn % 7 < 3 ? 2 : 71,
                      rows = turn / 3 % 2 ? 1 : queries;
        const bool is_bool = mask_types[turn % 3] == CLF_BOOL;
        double *mask = test_malloc((size_t)(rows * keys) * sizeof *mask);
        for (int64_t i = 0; i < rows * keys; i++)
            mask[i] = is_bool;
        for (int i = 0; i < 3; i++)
            mask[random_integer(&source, 0, rows * keys - 1)] = is_bool ? 0 : i ? 30 : -INFINITY;
        clf_graph *graph = new_graph();
        const clf_value q = ADD_INPUT(graph, CLF_SHAPE(heads, queries, depth), .dtype = CLF_F16),
                        k = ADD_INPUT(graph, CLF_SHAPE(heads, keys, depth), .dtype = CLF_F16),
                        v = ADD_INPUT(graph, CLF_SHAPE(heads, keys, depth), .dtype = CLF_F16),
                        added =
                            ADD_INPUT(graph, CLF_SHAPE(rows, keys), .dtype = mask_types[turn % 3]);
        ADD_OP(graph, "attention", CLF_INPUTS(q, k, v, added), .dtype = CLF_F16,
               CLF_ATTRS(CLF_NUMBERS("causal", turn % 4 == 1)));
        COMPARE(graph, .context = context, .twice = true,
                FILLS(RANGE(q, -20, 20), DATA(added, mask)));
        clf_graph_release(graph);
        test_free(mask);
    }
    clf_context_release(context);
}

/* Blocks by prompts of many lengths, and caches of blocks. */
static void rounded_blocks(void **state)
{
    clf_context *context = context_or_skip(*(clf_core *)*state, CLF_MATH_ROUNDED);
    static const int64_t rows[] = {1, 3, 9, 130, 600};
    for (int turn = 0; turn < test_rounds(COUNT_OF(rows)); turn++) {
        clf_graph *graph = new_graph();
        const int64_t count = rows[turn % COUNT_OF(rows)];
        const clf_dtype format = CLF_Q4_0 + 3 * turn % (CLF_IQ4_XS - CLF_Q4_0 + 1);
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(count, 512)),
                        w = ADD_INPUT(graph, CLF_SHAPE(1100, 512), .dtype = format,
                                      .constant = true),
                        q = ADD_INPUT(graph, CLF_SHAPE(1, 8, count, 64)),
                        cache = ADD_INPUT(graph, CLF_SHAPE(1, 2, 700, 64),
                                          .dtype = turn % 2 ? CLF_Q8_0 : CLF_F16);
        add_output(graph,
                   ADD_OP(graph, "matmul", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("trans_b", 1))));
        add_output(graph, ADD_OP(graph, "attention", CLF_INPUTS(q, cache, cache),
                                 CLF_ATTRS(CLF_TEXT("causal", "end"))));
        COMPARE(graph, .context = context, .plan = CLF_PLAN(.math = CLF_MATH_ROUNDED));
        clf_graph_release(graph);
    }
    clf_context_release(context);
}

static void as_turing(void **state)
{
    void (*const each[])(void **) = {f16_on_friendly_shapes, f16_with_few_channels,
                                     bf16_on_any_shape, attention_of_any_shape, rounded_blocks};
    plays_turing = true;
    for (int i = 0; i < COUNT_OF(each); i++)
        each[i](state);
    plays_turing = false;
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
        ON(mma, attention_of_any_shape),
        ON(mma, attention_of_many_tiles),
        ON(mma, attention_under_sparse_masks),
        ON(wgmma, a_model_of_fixed_size),
        ON(wgmma, attention_of_many_tiles),
        ON(wgmma, attention_of_any_shape),
        ON(wgmma, attention_under_sparse_masks),
        ON(mma, rounded_blocks),
        ON(mma, as_turing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
