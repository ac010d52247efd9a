#include "support/products.h"

#include <stdlib.h>
#include <string.h>

static bool one_in(random_source *source, int chances)
{
    return random_integer(source, 1, chances) == 1;
}

static int64_t random_size(random_source *source, const product_mix *mix, int64_t most)
{
    const int64_t multiple = mix->multiple ? mix->multiple : 1;
    return random_integer(source, 1, (most + multiple - 1) / multiple) * multiple;
}

static clf_value random_input(random_source *source, const product_mix *mix, clf_graph *graph,
                              clf_tensor_params params)
{
    params.size = sizeof params;
    params.dtype = mix->dtype ? mix->dtype : (clf_dtype)random_integer(source, CLF_F32, CLF_BF16);
    if (params.rank == 4)
        params.layout =
            mix->layout ? mix->layout : (clf_layout)random_integer(source, CLF_NCHW, CLF_NHWC);
    params.storage = mix->storage;
    return add_input(graph, &params);
}

static void add_epilogue(random_source *source, const product_mix *mix, clf_graph *graph,
                         clf_value value)
{
    if (one_in(source, 3))
        return;
    clf_tensor_params full = {.size = sizeof full};
    ASSERT_OK(clf_graph_describe(graph, value, &full, &error));
    clf_tensor_params part = {.rank = full.rank}, skip = {.rank = full.rank};
    for (int i = 0; i < full.rank; i++) {
        skip.shape[i] = full.shape[i];
        part.shape[i] = one_in(source, 2) ? full.shape[i] : 1;
    }
    const clf_value operands[] = {value, random_input(source, mix, graph, part),
                                  random_input(source, mix, graph, skip)};
    ADD_OP(graph, "map", .inputs = operands, .input_count = 3, .storage = mix->storage,
           CLF_ATTRS(CLF_TEXT("expr", "silu(acc + part) - skip")));
}

clf_graph *random_matmul(random_source *source, const product_mix *mix)
{
    clf_graph *graph = new_graph();
    const int64_t rows = random_integer(source, 1, one_in(source, 5) ? 4 : mix->scale);
    const int64_t columns = random_size(source, mix, mix->scale);
    const int64_t depth = random_size(source, mix, one_in(source, 4) ? 8 * mix->scale : mix->scale);
    const int64_t batches[] = {random_integer(source, 1, 2), random_integer(source, 1, 3)};
    bool transposed[2];
    clf_value factors[2];
    for (int side = 0; side < 2; side++) {
        clf_tensor_params params = {.rank = (int)random_integer(source, 2, 4)};
        params.constant = side && one_in(source, 2);
        transposed[side] = one_in(source, 2);
        for (int i = 0; i < params.rank - 2; i++)
            params.shape[i] = one_in(source, 3) ? 1 : batches[i + 4 - params.rank];
        const bool depth_is_last = side == transposed[side];
        params.shape[params.rank - 1 - !depth_is_last] = depth;
        params.shape[params.rank - 1 - depth_is_last] = side ? columns : rows;
        product_mix plain = *mix;
        plain.layout = mix->layout ? CLF_NCHW : CLF_LAYOUT_AUTO;
        factors[side] = random_input(source, &plain, graph, params);
    }
    add_epilogue(source, mix, graph,
                 ADD_OP(graph, "matmul", .inputs = factors, .input_count = 2,
                        .storage = mix->storage,
                        CLF_ATTRS(CLF_NUMBERS("trans_a", transposed[0]),
                                  CLF_NUMBERS("trans_b", transposed[1]))));
    return graph;
}

typedef struct conv_case {
    clf_tensor_params x, w, y;
    clf_attr attrs[5];
} conv_case;

static conv_case random_conv_case(random_source *source, const product_mix *mix)
{
    const int axes = one_in(source, 4) ? 1 : 2;
    const bool depthwise = one_in(source, 6);
    const int64_t groups =
        depthwise ? random_size(source, mix, mix->scale) : 1 + 2 * one_in(source, 4);
    const int64_t in = depthwise ? 1 : random_size(source, mix, mix->scale / groups + 1);
    const int64_t out = depthwise ? 1 : random_size(source, mix, mix->scale / groups + 1);
    const int64_t batch = random_integer(source, 1, 3);
    conv_case made = {
        .x = {.rank = axes + 2, .shape = {batch, in * groups}},
        .w = {.rank = axes + 2, .shape = {out * groups, in}, .constant = one_in(source, 2)},
        .y = {.rank = axes + 2, .shape = {batch, out * groups}},
        .attrs = {{.name = "stride", .count = axes},
                  {.name = "dilation", .count = axes},
                  {.name = "pad", .count = (size_t)2 * axes},
                  CLF_NUMBERS("groups", (double)groups),
                  {.name = "shape", .count = axes + 2}}};
    for (int i = 0; i < axes; i++) {
        const int64_t taps = random_integer(source, 1, 4), dilation = 1 + one_in(source, 4);
        const int64_t stride = one_in(source, 2) ? 1 : random_integer(source, 1, 3);
        const bool padded = one_in(source, 2);
        const int64_t before = padded * random_integer(source, 0, 2),
                      after = padded * random_integer(source, 0, 2);
        const int64_t span = (taps - 1) * dilation + 1,
                      size = span + random_integer(source, 3, 40 / axes);
        made.x.shape[i + 2] = size;
        made.w.shape[i + 2] = taps;
        made.y.shape[i + 2] = (size + before + after - span) / stride + 1;
        made.attrs[0].numbers[i] = (double)stride;
        made.attrs[1].numbers[i] = (double)dilation;
        made.attrs[2].numbers[i] = (double)before;
        made.attrs[2].numbers[i + axes] = (double)after;
    }
    return made;
}

clf_graph *random_conv(random_source *source, const product_mix *mix, const char *op)
{
    clf_graph *graph = new_graph();
    conv_case made = random_conv_case(source, mix);
    const bool forward = strcmp(op, "conv") == 0, for_weights = strcmp(op, "conv_grad_weight") == 0;
    const bool is_gradient = strstr(op, "grad") != NULL;
    const clf_tensor_params *result = forward ? &made.y : for_weights ? &made.w : &made.x;
    for (int i = 0; i < result->rank; i++)
        made.attrs[4].numbers[i] = (double)result->shape[i];
    clf_value inputs[3] = {random_input(source, mix, graph, forward ? made.x : made.y)};
    inputs[1] = random_input(source, mix, graph, for_weights ? made.x : made.w);
    if (!is_gradient && one_in(source, 2))
        inputs[2] =
            random_input(source, mix, graph, (clf_tensor_params){CLF_SHAPE(result->shape[1])});
    add_epilogue(source, mix, graph,
                 ADD_OP(graph, op, .inputs = inputs, .input_count = inputs[2] ? 3 : 2,
                        .attrs = made.attrs, .attr_count = 4 + is_gradient,
                        .storage = mix->storage));
    return graph;
}

clf_graph *random_product(random_source *source, const product_mix *mix, int turn)
{
    static const char *const ops[] = {
        "conv", NULL, "conv_grad_input", "conv", NULL, "conv_grad_weight", "conv_transpose"};
    const char *op = ops[(size_t)turn % (sizeof ops / sizeof *ops)];
    return op ? random_conv(source, mix, op) : random_matmul(source, mix);
}

int test_rounds(int usual)
{
    const char *setting = getenv("CLFUSE_TEST_ROUNDS");
    return setting ? usual * (int)strtol(setting, NULL, 10) : usual;
}
