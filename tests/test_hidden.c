/* What a query cannot see never reaches its result, and padding is the same on every core. */
#include "base/integer.h"
#include "support/compare.h"

#include <math.h>

typedef enum hiding { BY_CAUSAL, BY_BOOL, BY_INFINITY, BY_LOWEST, HIDINGS } hiding;
typedef struct sizes {
    int64_t queries, keys, depth;
} sizes;

/* Half of the queries see one bad key and one bad value, so those must still give NaN. */
static bool is_visible(int64_t query, int64_t key, sizes of)
{
    return key >= 2 && key < of.keys - 9 && (query % 2 || key != of.keys / 2);
}

static double *cache_with_garbage(random_source *random, hiding how, sizes of, bool is_value)
{
    static const double garbage[] = {NAN, INFINITY, -INFINITY};
    double *data = test_malloc((size_t)(of.keys * of.depth) * sizeof *data);
    for (int64_t i = 0; i < of.keys * of.depth; i++) {
        const int64_t key = i / of.depth;
        const bool is_unused = how == BY_CAUSAL ? key >= of.queries - 3 : !is_visible(1, key, of);
        const bool is_shared =
            is_value && key == (how == BY_CAUSAL ? of.queries : of.keys) / 2 && i % 5 == 0;
        data[i] = is_unused   ? garbage[how == BY_CAUSAL ? 0 : i % 3]
                  : is_shared ? NAN
                              : random_real(random, -1, 1);
    }
    return data;
}

static void assert_hidden(context_kind kind, hiding how, sizes of, clf_dtype dtype)
{
    random_source random = random_start(how);
    double *keys = cache_with_garbage(&random, how, of, false),
           *values = cache_with_garbage(&random, how, of, true);
    double *mask = test_malloc((size_t)(of.queries * of.keys) * sizeof *mask);
    const double hidden = how == BY_BOOL ? 0 : how == BY_LOWEST ? -0x1.fffffep127 : -INFINITY;
    for (int64_t i = 0; i < of.queries * of.keys; i++)
        mask[i] = is_visible(i / of.keys, i % of.keys, of) ? 1 : hidden;
    clf_graph *graph = new_graph();
    const clf_value q = ADD_INPUT(graph, CLF_SHAPE(2, of.queries, of.depth), .dtype = dtype);
    const clf_value k = ADD_INPUT(graph, CLF_SHAPE(of.keys, of.depth), .dtype = dtype);
    const clf_value v = ADD_INPUT(graph, CLF_SHAPE(of.keys, of.depth), .dtype = dtype);
    const clf_value m = ADD_INPUT(graph, CLF_SHAPE(of.queries, of.keys),
                                  .dtype = how == BY_BOOL ? CLF_BOOL : CLF_F32);
    if (how == BY_CAUSAL)
        ADD_OP(graph, "attention", CLF_INPUTS(q, k, v), CLF_ATTRS(CLF_NUMBERS("causal", 1)));
    else
        ADD_OP(graph, "attention", CLF_INPUTS(q, k, v, m), .dtype = dtype);
    COMPARE(graph, .context = test_context(kind),
            FILLS(DATA(k, keys), DATA(v, values), DATA(m, mask)));
    clf_graph_release(graph);
    test_free(keys);
    test_free(values);
    test_free(mask);
}

static void fused_attention_drops_what_is_hidden(void **state)
{
    (void)state;
    for (hiding how = 0; how < HIDINGS; how++) {
        assert_hidden(CONTEXT_DEFAULT, how, (sizes){150, 290, how % 2 ? 64 : 44}, CLF_F16);
        assert_hidden(CONTEXT_PORTABLE, how, (sizes){37, 90, 20}, CLF_F32);
    }
}

/* Deep heads with a round count of keys go through the product cores. */
static void attention_by_products_drops_what_is_hidden(void **state)
{
    (void)state;
    assert_hidden(CONTEXT_DEFAULT, BY_BOOL, (sizes){256, 1024, 132}, CLF_F32);
    assert_hidden(CONTEXT_DEFAULT, BY_CAUSAL, (sizes){1024, 1030, 132}, CLF_F32);
}

static void an_infinite_weight_meets_zeros_in_the_padding(void **state)
{
    (void)state;
    static const struct {
        int64_t channels, groups, kernel;
        clf_dtype dtype;
    } convs[] = {{64, 1, 3, CLF_F16}, {3, 1, 3, CLF_F16}, {8, 8, 7, CLF_F32}, {8, 2, 3, CLF_F32}};
    for (int i = 0; i < COUNT_OF(convs) * 2; i++) {
        const int64_t channels = convs[i / 2].channels, groups = convs[i / 2].groups,
                      kernel = convs[i / 2].kernel;
        const int64_t filters = groups > 1 ? channels : 32,
                      count = filters * channels / groups * kernel * kernel;
        double *weights = test_malloc((size_t)count * sizeof *weights);
        for (int64_t j = 0; j < count; j++)
            weights[j] = j == 0 || j == count - 1 ? INFINITY : 0.25;
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, channels, 12, 13),
                                      .dtype = convs[i / 2].dtype, .layout = CLF_NHWC);
        const clf_value w = ADD_INPUT(graph, CLF_SHAPE(filters, channels / groups, kernel, kernel),
                                      .dtype = convs[i / 2].dtype);
        ADD_OP(graph, "conv", CLF_INPUTS(x, w),
               CLF_ATTRS(CLF_NUMBERS("pad", 1), CLF_NUMBERS("groups", (double)groups)));
        COMPARE(graph, .context = test_context(i % 2 ? CONTEXT_PORTABLE : CONTEXT_DEFAULT),
                FILLS(RANGE(x, 1, 2), DATA(w, weights)));
        clf_graph_release(graph);
        test_free(weights);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fused_attention_drops_what_is_hidden),
        cmocka_unit_test(attention_by_products_drops_what_is_hidden),
        cmocka_unit_test(an_infinite_weight_meets_zeros_in_the_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
