#include "support/variants.h"

variant random_variant(random_source *random, int round)
{
    static const context_kind roomy[] = {CONTEXT_DEFAULT, CONTEXT_PORTABLE, CONTEXT_GROUP_1,
                                         CONTEXT_GROUP_48};
    static const context_kind tight[] = {CONTEXT_ALL_LIMITS, CONTEXT_ALL_PORTABLE};
    variant how = {.storage = CLF_BUFFER, .elements = 3000};
    how.dtype = (clf_dtype)random_integer(random, CLF_F32, CLF_BF16);
    how.layout = (clf_layout)random_integer(random, CLF_NCHW, CLF_NHWC);
    how.fused = random_integer(random, 0, 1);
    how.context = roomy[random_integer(random, 0, 3)];
    if (round % 4 == 1) {
        how.views = true;
    } else if (round % 4 == 2) {
        how.storage = CLF_IMAGE;
        how.context = random_integer(random, 0, 1) ? CONTEXT_SMALL_IMAGES : tight[round / 4 % 2];
        how.elements = 20000;
    } else if (round % 4 == 3) {
        how.context = random_integer(random, 0, 1) ? CONTEXT_SMALL_ALLOC : tight[round / 4 % 2];
        how.elements = 200000;
    }
    how.crossed = round % 4 >= 2 && !random_integer(random, 0, 2);
    return how;
}

clf_value add_variant_input(clf_graph *graph, const variant *how, int rank, const int64_t *dims)
{
    clf_tensor_params params = {.size = sizeof params,
                                .rank = rank,
                                .dtype = how->dtype,
                                .layout = rank == 4 ? how->layout : CLF_LAYOUT_AUTO,
                                .storage = how->storage};
    for (int i = 0; i < rank; i++)
        params.shape[i] = dims[i];
    return add_input(graph, &params);
}

compare_counts compare_variant(clf_graph *graph, const variant *how, const clf_op_params *op,
                               const compare_params *params)
{
    clf_op_params stored = *op;
    stored.storage = (how->storage == CLF_IMAGE) != how->crossed ? CLF_IMAGE : CLF_BUFFER;
    const clf_value result = add_op(graph, &stored);
    if (how->fused) {
        clf_tensor_params made = {.size = sizeof made};
        ASSERT_OK(clf_graph_describe(graph, result, &made, &error));
        const clf_value other = add_variant_input(graph, how, made.rank, made.shape);
        ADD_OP(graph, "map", CLF_INPUTS(result, other), .storage = stored.storage,
               CLF_ATTRS(CLF_TEXT("expr", "2 * result - other")));
    }
    compare_params all = *params;
    all.context = test_context(how->context);
    all.views = how->views;
    all.exact = params->exact && !how->fused;
    return compare_graph(graph, &all);
}

clf_attr integers_attr(const char *name, const int64_t *values, int count)
{
    clf_attr attr = {.name = name, .count = (size_t)count};
    for (int i = 0; i < count; i++)
        attr.numbers[i] = (double)values[i];
    return attr;
}
