#include "support/pictures.h"

#include "base/integer.h"
#include "ops/graph.h"

enum { SHORTEST_SIDE = 24, LONGEST_SIDE = 160 };

typedef struct network {
    clf_graph *graph;
    random_source *random;
    clf_value latest;
} network;

static double pick(const network *self, int64_t low, int64_t high)
{
    return (double)random_integer(self->random, low, high);
}

static int64_t size_of(const network *self, int axis)
{
    return self->graph->values[self->latest].shape.dims[axis];
}

static int64_t most_shrinking(const network *self)
{
    return clamp64(min64(size_of(self, 2), size_of(self, 3)) / SHORTEST_SIDE, 1, 3);
}

static int64_t most_growth(const network *self)
{
    return clamp64(LONGEST_SIDE / max64(size_of(self, 2), size_of(self, 3)), 1, 3);
}

static clf_value add_weights(const network *self, int64_t first, int64_t second)
{
    return ADD_INPUT(self->graph,
                     CLF_SHAPE(first, second, (int64_t)pick(self, 1, 4), (int64_t)pick(self, 1, 3)),
                     .constant = true);
}

static clf_value add_conv(const network *self)
{
    const clf_value w = add_weights(self, (int64_t)pick(self, 1, 2) * 4, size_of(self, 1));
    const clf_value y =
        ADD_OP(self->graph, "conv", CLF_INPUTS(self->latest, w),
               CLF_ATTRS(CLF_NUMBERS("stride", pick(self, 1, most_shrinking(self)),
                                     pick(self, 1, most_shrinking(self))),
                         CLF_NUMBERS("dilation", pick(self, 1, 2), pick(self, 1, 2)),
                         CLF_NUMBERS("pad", pick(self, 0, 3), pick(self, 0, 2), pick(self, 1, 3),
                                     pick(self, 1, 2))));
    return ADD_MAP(self->graph, "tanh(0.5 * y)", y);
}

static clf_value add_transposed_conv(const network *self)
{
    const double stride = pick(self, 1, most_growth(self));
    return ADD_OP(self->graph, "conv_transpose",
                  CLF_INPUTS(self->latest, add_weights(self, size_of(self, 1), 4)),
                  CLF_ATTRS(CLF_NUMBERS("stride", stride),
                            CLF_NUMBERS("dilation", pick(self, 1, 2)),
                            CLF_NUMBERS("pad", pick(self, 0, 2)),
                            CLF_NUMBERS("output_pad", pick(self, 0, (int64_t)stride - 1))));
}

static clf_value add_pool(const network *self)
{
    const bool averages = pick(self, 0, 1) > 0;
    return ADD_OP(self->graph, averages ? "avg_pool" : "max_pool", CLF_INPUTS(self->latest),
                  CLF_ATTRS(CLF_NUMBERS("kernel", pick(self, 2, 3)),
                            CLF_NUMBERS("pad", pick(self, 0, 1)),
                            CLF_NUMBERS("stride", pick(self, 1, most_shrinking(self))),
                            CLF_NUMBERS("ceil", pick(self, 0, 1)),
                            CLF_NUMBERS(averages ? "count_pad" : "dilation",
                                        averages ? pick(self, 0, 1) : 1)));
}

static clf_value add_upsample(const network *self)
{
    const int mode = (int)pick(self, 0, 2);
    const int64_t halves = (int64_t)pick(self, 2, 2 * most_growth(self)), corner = mode == 2;
    const int64_t height = (size_of(self, 2) - corner) * halves / 2 + corner,
                  width = size_of(self, 3) * halves / 2;
    return ADD_OP(self->graph, "upsample", CLF_INPUTS(self->latest),
                  CLF_ATTRS(CLF_NUMBERS("size", (double)height, (double)width),
                            CLF_TEXT("mode", mode ? "bilinear" : "nearest"),
                            CLF_NUMBERS("align_corners", (double)corner)));
}

static clf_value add_pad(const network *self)
{
    static const char *const modes[] = {"constant", "reflect", "edge"};
    return ADD_OP(self->graph, "pad", CLF_INPUTS(self->latest),
                  CLF_ATTRS(CLF_NUMBERS("pad", 0, 0, pick(self, -1, 4), pick(self, 0, 4), 0, 0,
                                        pick(self, 0, 4), pick(self, -1, 4)),
                            CLF_TEXT("mode", modes[(int)pick(self, 0, 2)])));
}

/* A residual block, or one of a U-Net. */
static clf_value add_skip(const network *self)
{
    const int64_t channels = size_of(self, 1);
    const clf_value w =
        ADD_INPUT(self->graph, CLF_SHAPE(channels, channels, 3, 3), .constant = true);
    clf_value y = self->latest;
    const bool descends = size_of(self, 2) % 2 == 0 && size_of(self, 3) % 2 == 0;
    y = ADD_OP(self->graph, "conv", CLF_INPUTS(y, w),
               CLF_ATTRS(CLF_NUMBERS("pad", 1), CLF_NUMBERS("stride", 1 + descends)));
    if (descends)
        y = ADD_OP(self->graph, "upsample", CLF_INPUTS(y), CLF_ATTRS(CLF_NUMBERS("scale", 2)));
    return pick(self, 0, 1) > 0 || channels > 8
               ? ADD_MAP(self->graph, "x + tanh(y)", self->latest, y)
               : ADD_OP(self->graph, "concat", CLF_INPUTS(self->latest, y),
                        CLF_ATTRS(CLF_NUMBERS("axis", 1)));
}

static clf_value reshaped(const network *self, clf_value x, const shape *dims)
{
    clf_attr attr = {"shape", .count = (size_t)dims->rank};
    for (int axis = 0; axis < dims->rank; axis++)
        attr.numbers[axis] = (double)dims->dims[axis];
    return ADD_OP(self->graph, "reshape", CLF_INPUTS(x), .attrs = &attr, .attr_count = 1);
}

static clf_value add_pixel_shuffle(const network *self)
{
    const int64_t batch = size_of(self, 0), channels = size_of(self, 1) / 4,
                  height = size_of(self, 2), width = size_of(self, 3);
    if (size_of(self, 1) % 4 || most_growth(self) < 2)
        return ADD_OP(self->graph, "transpose", CLF_INPUTS(self->latest),
                      CLF_ATTRS(CLF_NUMBERS("perm", 0, 1, 3, 2)));
    clf_value y = reshaped(self, self->latest, &SHAPE(batch, channels, 2, 2, height, width));
    y = ADD_OP(self->graph, "transpose", CLF_INPUTS(y),
               CLF_ATTRS(CLF_NUMBERS("perm", 0, 1, 4, 2, 5, 3)));
    return reshaped(self, y, &SHAPE(batch, channels, 2 * height, 2 * width));
}

/* Each pixel attends to a few keys. */
static clf_value add_attention(const network *self)
{
    const shape picture = self->graph->values[self->latest].shape;
    const clf_value keys = ADD_INPUT(self->graph, CLF_SHAPE(5, size_of(self, 1)));
    const clf_attr swap = CLF_NUMBERS("perm", 0, 2, 1);
    clf_value y =
        reshaped(self, self->latest,
                 &SHAPE(size_of(self, 0), size_of(self, 1), size_of(self, 2) * size_of(self, 3)));
    y = ADD_OP(self->graph, "transpose", CLF_INPUTS(y), .attrs = &swap, .attr_count = 1);
    y = ADD_OP(self->graph, "attention", CLF_INPUTS(y, keys, keys));
    y = ADD_OP(self->graph, "transpose", CLF_INPUTS(y), .attrs = &swap, .attr_count = 1);
    return reshaped(self, y, &picture);
}

static clf_value add_other(const network *self)
{
    switch ((int)pick(self, 0, 3)) {
    case 0:
        return ADD_MAP(self->graph, "x + 0.01 * (index(2) - index(-1))", self->latest);
    case 1:
        return ADD_OP(self->graph, "softmax", CLF_INPUTS(self->latest),
                      CLF_ATTRS(CLF_NUMBERS("axis", pick(self, 1, 3))));
    case 2:
        return ADD_MAP(self->graph, "x * line", self->latest,
                       ADD_INPUT(self->graph, CLF_SHAPE(size_of(self, 3)), .constant = true));
    default:
        return ADD_OP(self->graph, "slice", CLF_INPUTS(self->latest),
                      CLF_ATTRS(CLF_NUMBERS("axis", pick(self, 2, 3)),
                                CLF_NUMBERS("start", pick(self, 0, 3)),
                                CLF_NUMBERS("stop", -pick(self, 1, 3)),
                                CLF_NUMBERS("step", pick(self, 1, most_shrinking(self)))));
    }
}

static clf_value add_statistic(const network *self)
{
    static const char *const kinds[] = {"mean", "max", "sum"};
    if (pick(self, 0, 1) > 0) {
        const clf_value gamma =
            ADD_INPUT(self->graph, CLF_SHAPE(size_of(self, 1)), .constant = true);
        return ADD_OP(self->graph, "group_norm", CLF_INPUTS(self->latest, gamma, gamma),
                      CLF_ATTRS(CLF_NUMBERS("groups", (double)gcd(size_of(self, 1), 2))));
    }
    const clf_value all = ADD_OP(self->graph, "reduce", CLF_INPUTS(self->latest),
                                 CLF_ATTRS(CLF_TEXT("kind", kinds[(int)pick(self, 0, 2)]),
                                           CLF_NUMBERS("axes", 2, 3), CLF_NUMBERS("keep", 1)));
    return ADD_MAP(self->graph, "x + all / (1 + abs(all))", self->latest, all);
}

/* It sees where it is, and the picture's edge. */
static clf_value add_template(const network *self)
{
    static const char source[] = "//PREFIX\nKERNEL tilt(\n//ARGS\n)\n{\nEACH_ELEMENT {\n"
                                 "value = in0(at[0], at[1], min((idx)(at[2] + 2), (idx)(DIM(in0, "
                                 "2) - 1)), at[3] - 1) + (float)at[2] / SIZE(2) - "
                                 "(float)at[3] / SIZE(3);\n}\n//BINOP\nSTORE(at, value);\n}\n";
    return ADD_OP(self->graph, "template", CLF_INPUTS(self->latest),
                  CLF_ATTRS(CLF_TEXT("source", source), CLF_TEXT("reads", "[i0, i1, i2+-2, i3+-1]"),
                            CLF_NUMBERS("shape", (double)size_of(self, 0), (double)size_of(self, 1),
                                        (double)size_of(self, 2), (double)size_of(self, 3))));
}

clf_graph *random_network(random_source *random, int layers, layer_set set)
{
    static clf_value (*const kinds[])(const network *) = {
        add_conv,      add_conv,      add_skip,    add_pixel_shuffle, add_transposed_conv,
        add_pool,      add_upsample,  add_pad,     add_other,         add_attention,
        add_statistic, add_statistic, add_template};
    static const int counts[] = {
        [ROLLING_LAYERS] = 4, [HOST_LAYERS] = 10, [DEVICE_LAYERS] = COUNT_OF(kinds)};
    network self = {new_graph(), random, .latest = 0};
    self.latest = ADD_INPUT(self.graph, CLF_SHAPE((int64_t)pick(&self, 1, 5) / 5 + 1, 4,
                                                  (int64_t)pick(&self, 50, 110),
                                                  (int64_t)pick(&self, 50, 110)));
    for (int i = 0; i < layers; i++) {
        self.latest = kinds[(int)pick(&self, 0, counts[set] - 1)](&self);
        if (i + 1 == layers || pick(&self, 0, 7) == 0)
            add_output(self.graph, self.latest);
    }
    return self.graph;
}

clf_graph *conv_chain(int64_t height, int64_t width, int64_t channels, int layers)
{
    clf_graph *graph = new_graph();
    ASSERT_OK(clf_graph_size(graph, "height", height, &error));
    ASSERT_OK(clf_graph_size(graph, "width", width, &error));
    clf_value x = ADD_INPUT(graph, .sizes = "1, 3, height, width");
    for (int i = 0; i < layers; i++) {
        const clf_value w =
            ADD_INPUT(graph, CLF_SHAPE(i + 1 < layers ? channels : 3, i ? channels : 3, 3, 3),
                      .constant = true);
        x = ADD_MAP(graph, "relu(y)",
                    ADD_OP(graph, "conv", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("pad", 1))));
    }
    add_output(graph, x);
    return graph;
}

clf_graph *residual_stack(int64_t batch, int64_t side, int64_t channels, int blocks)
{
    clf_graph *graph = new_graph();
    const clf_value picture = ADD_INPUT(graph, CLF_SHAPE(batch, 3, side, side)),
                    widens = ADD_INPUT(graph, CLF_SHAPE(channels, 3, 1, 1), .constant = true),
                    w = ADD_INPUT(graph, CLF_SHAPE(channels, channels, 3, 3), .constant = true),
                    narrows = ADD_INPUT(graph, CLF_SHAPE(3, channels, 1, 1), .constant = true);
    clf_value x = ADD_OP(graph, "conv", CLF_INPUTS(picture, widens));
    for (int i = 0; i < blocks; i++) {
        clf_value y =
            ADD_OP(graph, "group_norm", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("groups", 2)));
        y = ADD_OP(graph, "conv", CLF_INPUTS(y, w), CLF_ATTRS(CLF_NUMBERS("pad", 1)));
        x = ADD_MAP(graph, "x + 0.1 * y", x, y);
    }
    add_output(graph, ADD_OP(graph, "conv", CLF_INPUTS(x, narrows)));
    return graph;
}
