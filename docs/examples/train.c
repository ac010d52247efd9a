/* Trains a small network to tell four frequencies apart: conv1d, ReLU, layer norm, linear and
 * softmax, by SGD with momentum. One graph holds the whole step, and the weights stay on the
 * device. */
#include <clfuse/clfuse.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 32, LENGTH = 32, FILTERS = 8, TAPS = 5, CLASSES = 4, STEPS = 100 };
enum { POSITIONS = LENGTH - TAPS + 1, FEATURES = FILTERS * POSITIONS };
enum { KERNELS, CONV_BIAS, GAMMA, BETA, MATRIX, BIAS, WEIGHT_COUNT };

typedef struct weight {
    clf_tensor_params *shape;
    float middle, range; /* Of the first values. */
    clf_value value, velocity;
} weight;

typedef struct network {
    clf_graph *graph;
    clf_value signals, labels, rate, loss;
    weight *weights;
} network;

static clf_error error;

static void check(clf_status status)
{
    if (status != CLF_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(EXIT_FAILURE);
    }
}

static clf_value input(clf_graph *graph, const clf_tensor_params *shape)
{
    clf_value value;
    check(clf_graph_input(graph, NULL, shape, &value, &error));
    return value;
}

static clf_value op(clf_graph *graph, const clf_op_params *params)
{
    clf_value result;
    check(clf_graph_op(graph, params, &result, &error));
    return result;
}

#define OP(...) op(net->graph, CLF_OP(__VA_ARGS__))
#define MAP(expr, ...) OP("map", CLF_INPUTS(__VA_ARGS__), CLF_ATTRS(CLF_TEXT("expr", expr)))
#define RESHAPE(x, ...) OP("reshape", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("shape", __VA_ARGS__)))
#define SUM(x, ...) OP("reduce", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("axes", __VA_ARGS__)))

static void descend(network *net, int which, clf_value gradient)
{
    const weight *old = &net->weights[which];
    const clf_value velocity = MAP("0.9 * velocity + gradient", old->velocity, gradient);
    const clf_value value = MAP("value - rate * velocity", old->value, net->rate, velocity);
    check(clf_graph_update(net->graph, old->velocity, velocity, &error));
    check(clf_graph_update(net->graph, old->value, value, &error));
}

static void describe_step(network *net)
{
    check(clf_graph_create(&net->graph, &error));
    net->signals = input(net->graph, CLF_TENSOR(CLF_SHAPE(BATCH, 1, LENGTH)));
    net->labels = input(net->graph, CLF_TENSOR(CLF_SHAPE(BATCH, CLASSES)));
    check(clf_graph_scalar(net->graph, "rate", &net->rate, &error));
    clf_value w[WEIGHT_COUNT];
    for (int i = 0; i < WEIGHT_COUNT; i++) {
        w[i] = net->weights[i].value = input(net->graph, net->weights[i].shape);
        net->weights[i].velocity = input(net->graph, net->weights[i].shape);
    }

    const clf_value filtered = OP("conv", CLF_INPUTS(net->signals, w[KERNELS], w[CONV_BIAS]));
    const clf_value features = RESHAPE(MAP("relu(x)", filtered), BATCH, FEATURES);
    const clf_value normal = OP("layer_norm", CLF_INPUTS(features, w[GAMMA], w[BETA]));
    const clf_value logits = MAP("x + bias", OP("matmul", CLF_INPUTS(normal, w[MATRIX])), w[BIAS]);
    const clf_value odds = OP("softmax", CLF_INPUTS(logits));
    net->loss = SUM(MAP("where(label, -log(odds), 0)", net->labels, odds), 0, 1);
    check(clf_graph_output(net->graph, net->loss, &error));

    /* The gradient of softmax and cross-entropy together is a difference. */
    const clf_value d_logits = MAP("odds - label", odds, net->labels);
    const clf_value d_normal =
        OP("matmul", CLF_INPUTS(d_logits, w[MATRIX]), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
    clf_value d_norm[3]; /* Of the features, gamma and beta. */
    check(clf_graph_op(net->graph,
                       CLF_OP("layer_norm_grad", CLF_INPUTS(d_normal, features, w[GAMMA])), d_norm,
                       &error));
    const clf_value d_filtered =
        MAP("relu_grad(dy, x)", RESHAPE(d_norm[0], BATCH, FILTERS, POSITIONS), filtered);

    descend(net, BIAS, SUM(d_logits, 0));
    descend(net, MATRIX,
            OP("matmul", CLF_INPUTS(normal, d_logits), CLF_ATTRS(CLF_NUMBERS("trans_a", 1))));
    descend(net, GAMMA, d_norm[1]);
    descend(net, BETA, d_norm[2]);
    descend(net, CONV_BIAS, SUM(d_filtered, 0, 2));
    descend(net, KERNELS,
            OP("conv_grad_weight", CLF_INPUTS(d_filtered, net->signals),
               CLF_ATTRS(CLF_NUMBERS("shape", FILTERS, 1, TAPS))));
}

/* From -1 to 1. */
static float noise(void)
{
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (float)(state >> 8) / (1 << 23) - 1;
}

static clf_tensor *tensor_of(clf_plan *plan, clf_value value)
{
    clf_tensor *tensor;
    check(clf_plan_tensor(plan, value, &tensor, &error));
    return tensor;
}

static void randomise(clf_tensor *tensor, float middle, float range)
{
    float data[FEATURES * CLASSES];
    clf_tensor_info info = {.size = sizeof info};
    check(clf_tensor_describe(tensor, &info, &error));
    for (int64_t i = 0; i < info.count; i++)
        data[i] = middle + range * noise();
    check(clf_tensor_write(tensor, CLF_F32, data, (size_t)info.count, &error));
}

/* Noisy waves of random phase, whose frequency is their class. */
static void write_batch(clf_tensor *signals, clf_tensor *labels)
{
    float waves[BATCH][LENGTH], classes[BATCH][CLASSES] = {{0}};
    for (int i = 0; i < BATCH; i++) {
        const float frequency = 0.4F * (float)(1 + i % CLASSES), phase = 3.14F * noise();
        for (int t = 0; t < LENGTH; t++)
            waves[i][t] = sinf(frequency * (float)t + phase) + 0.5F * noise();
        classes[i][i % CLASSES] = 1;
    }
    check(clf_tensor_write(signals, CLF_F32, waves, sizeof waves / sizeof(float), &error));
    check(clf_tensor_write(labels, CLF_F32, classes, sizeof classes / sizeof(float), &error));
}

int main(void)
{
    weight weights[WEIGHT_COUNT] = {
        [KERNELS] = {CLF_TENSOR(CLF_SHAPE(FILTERS, 1, TAPS)), .range = 0.4F},
        [CONV_BIAS] = {CLF_TENSOR(CLF_SHAPE(FILTERS)), .range = 0.1F},
        [GAMMA] = {CLF_TENSOR(CLF_SHAPE(FEATURES)), .middle = 1},
        [BETA] = {CLF_TENSOR(CLF_SHAPE(FEATURES)), .middle = 0},
        [MATRIX] = {CLF_TENSOR(CLF_SHAPE(FEATURES, CLASSES)), .range = 0.05F},
        [BIAS] = {CLF_TENSOR(CLF_SHAPE(CLASSES)), .middle = 0},
    };
    network net = {.weights = weights};
    describe_step(&net);

    clf_context *context;
    clf_plan *plan;
    check(clf_context_create(NULL, &context, &error));
    check(clf_plan_create(context, net.graph, NULL, &plan, &error));
    for (int i = 0; i < WEIGHT_COUNT; i++) {
        randomise(tensor_of(plan, weights[i].value), weights[i].middle, weights[i].range);
        randomise(tensor_of(plan, weights[i].velocity), 0, 0);
    }

    float first_loss = 0, loss = 0;
    for (int step = 0; step <= STEPS; step++) {
        write_batch(tensor_of(plan, net.signals), tensor_of(plan, net.labels));
        const float rate = 0.02F * (1 - (float)step / STEPS);
        check(clf_plan_set_scalar(plan, net.rate, rate / BATCH, &error));
        check(clf_plan_run(plan, NULL, &error));
        if (step % 20 == 0) {
            check(clf_tensor_read(tensor_of(plan, net.loss), CLF_F32, &loss, 1, &error));
            printf("step %3d: loss %.4f\n", step, loss / BATCH);
            first_loss = step ? first_loss : loss;
        }
    }
    clf_plan_release(plan);
    clf_graph_release(net.graph);
    clf_context_release(context);
    return loss < first_loss / 10 ? EXIT_SUCCESS : EXIT_FAILURE;
}
