/* Each gradient against central differences of its forward op, both computed on the device. */
#include "support/compare.h"

#include <math.h>

enum { MAX_VALUES = 200 };
#define STEP (1.0F / 256)
/* Of the differences: rounding gives about (6e-8 / STEP)^2, and curvature about STEP^4. */
#define NMSE_LIMIT 1e-7

/* The loss is sum(y * dy). Each pair is an input, and the gradient of the loss for it. */
typedef struct derivation {
    clf_graph *graph;
    clf_value y, dy, pairs[3][2];
} derivation;

typedef struct array {
    clf_tensor *tensor;
    size_t count;
    float data[MAX_VALUES];
} array;

static array array_of(clf_plan *plan, clf_value value)
{
    array found = {0};
    clf_tensor_info info = {.size = sizeof info};
    ASSERT_OK(clf_plan_tensor(plan, value, &found.tensor, &error));
    ASSERT_OK(clf_tensor_describe(found.tensor, &info, &error));
    assert_in_range(info.count, 1, MAX_VALUES);
    found.count = (size_t)info.count;
    return found;
}

static void upload(const array *in)
{
    ASSERT_OK(clf_tensor_write(in->tensor, CLF_F32, in->data, in->count, &error));
}

static array download(clf_plan *plan, clf_value value)
{
    array found = array_of(plan, value);
    ASSERT_OK(clf_tensor_read(found.tensor, CLF_F32, found.data, found.count, &error));
    return found;
}

/* Shuffled, evenly spaced values, so that no step crosses a kink of ReLU or of a maximum. */
static array filled(clf_plan *plan, clf_value value, random_source *random)
{
    array input = array_of(plan, value);
    for (size_t i = 0; i < input.count; i++) {
        const int64_t place = random_integer(random, 0, (int64_t)i);
        input.data[i] = input.data[place];
        input.data[place] = ((float)i + 0.25F) * 4 / (float)input.count - 2;
    }
    upload(&input);
    return input;
}

static double loss_with(clf_plan *plan, clf_value y, const array *dy, array input, size_t index,
                        float change)
{
    input.data[index] += change;
    upload(&input);
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    const array result = download(plan, y);
    double loss = 0;
    for (size_t i = 0; i < result.count; i++)
        loss += (double)result.data[i] * dy->data[i];
    return loss;
}

static void check_gradients(derivation asked)
{
    random_source random = random_start(41);
    int count = 0;
    add_output(asked.graph, asked.y);
    for (; count < 3 && asked.pairs[count][0]; count++)
        add_output(asked.graph, asked.pairs[count][1]);
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(test_context(CONTEXT_DEFAULT), asked.graph, NULL, &plan, &error));
    const array dy = filled(plan, asked.dy, &random);
    array inputs[3];
    for (int i = 0; i < count; i++)
        inputs[i] = filled(plan, asked.pairs[i][0], &random);

    for (int i = 0; i < count; i++) {
        ASSERT_OK(clf_plan_run(plan, NULL, &error));
        const array gradient = download(plan, asked.pairs[i][1]);
        assert_int_equal(gradient.count, inputs[i].count);
        double squared_error = 0, squared_slope = 0;
        for (size_t j = 0; j < gradient.count; j++) {
            const double slope = (loss_with(plan, asked.y, &dy, inputs[i], j, STEP) -
                                  loss_with(plan, asked.y, &dy, inputs[i], j, -STEP)) /
                                 (2 * STEP);
            squared_error += pow(gradient.data[j] - slope, 2);
            squared_slope += slope * slope;
        }
        upload(&inputs[i]);
        if (!(squared_error < NMSE_LIMIT * squared_slope))
            fail_msg("gradient %d has an NMSE of %g", i, squared_error / squared_slope);
    }
    clf_plan_release(plan);
    clf_graph_release(asked.graph);
}

static clf_value add_input_like(clf_graph *graph, clf_value value)
{
    clf_tensor_params params = {.size = sizeof params};
    ASSERT_OK(clf_graph_describe(graph, value, &params, &error));
    return add_input(graph, &params);
}

static void activations(void **state)
{
    (void)state;
    const char *const formulas[][2] = {{"relu(x)", "relu_grad(dy, x)"},
                                       {"silu(x)", "silu_grad(dy, x)"},
                                       {"gelu(x)", "gelu_grad(dy, x)"}};
    for (int i = 0; i < 3; i++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(50)), dy = add_input_like(graph, x);
        const clf_value y = ADD_MAP(graph, formulas[i][0], x);
        const clf_value dx = ADD_MAP(graph, formulas[i][1], dy, x);
        check_gradients((derivation){graph, y, dy, {{x, dx}}});
    }
}

#define WINDOW                                                                                  \
    CLF_NUMBERS("stride", 2, 1), CLF_NUMBERS("pad", 1, 0, 2, 1), CLF_NUMBERS("dilation", 1, 2), \
        CLF_NUMBERS("groups", 2)

static void conv(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 4, 5, 5));
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(6, 2, 3, 2));
    const clf_value y = ADD_OP(graph, "conv", CLF_INPUTS(x, w), CLF_ATTRS(WINDOW));
    const clf_value dy = add_input_like(graph, y);
    const clf_value dx = ADD_OP(graph, "conv_grad_input", CLF_INPUTS(dy, w),
                                CLF_ATTRS(WINDOW, CLF_NUMBERS("shape", 2, 4, 5, 5)));
    const clf_value dw = ADD_OP(graph, "conv_grad_weight", CLF_INPUTS(dy, x),
                                CLF_ATTRS(WINDOW, CLF_NUMBERS("shape", 6, 2, 3, 2)));
    check_gradients((derivation){graph, y, dy, {{x, dx}, {w, dw}}});
}

#define POOL                                                                      \
    CLF_NUMBERS("kernel", 3, 2), CLF_NUMBERS("stride", 2), CLF_NUMBERS("pad", 1), \
        CLF_NUMBERS("ceil", 1)

static void pools(void **state)
{
    (void)state;
    const char *const ops[][2] = {{"max_pool", "max_pool_grad"}, {"avg_pool", "avg_pool_grad"}};
    for (int i = 0; i < 2; i++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 2, 6, 7));
        const clf_value y = ADD_OP(graph, ops[i][0], CLF_INPUTS(x), CLF_ATTRS(POOL));
        const clf_value dy = add_input_like(graph, y);
        const clf_value dx = ADD_OP(graph, ops[i][1], CLF_INPUTS(dy, x), CLF_ATTRS(POOL));
        check_gradients((derivation){graph, y, dy, {{x, dx}}});
    }
}

static void softmax(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(5, 9)), dy = add_input_like(graph, x);
    const clf_value y = ADD_OP(graph, "softmax", CLF_INPUTS(x));
    const clf_value dx = ADD_OP(graph, "softmax_grad", CLF_INPUTS(dy, y));
    check_gradients((derivation){graph, y, dy, {{x, dx}}});
}

static void norms(void **state)
{
    (void)state;
    const char *const ops[][2] = {{"layer_norm", "layer_norm_grad"},
                                  {"group_norm", "group_norm_grad"}};
    const clf_attr attrs[] = {CLF_NUMBERS("eps", 0.1), CLF_NUMBERS("groups", 2)};
    for (size_t i = 0; i < 2; i++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(3, 6, 6)), dy = add_input_like(graph, x);
        const clf_value gamma = ADD_INPUT(graph, CLF_SHAPE(6)), beta = add_input_like(graph, gamma);
        const clf_value y = ADD_OP(graph, ops[i][0], CLF_INPUTS(x, gamma, beta), .attrs = attrs,
                                   .attr_count = i + 1);
        const clf_value dx =
            ADD_OP(graph, ops[i][1], CLF_INPUTS(dy, x, gamma), .attrs = attrs, .attr_count = i + 1);
        check_gradients((derivation){graph, y, dy, {{x, dx}, {gamma, dx + 1}, {beta, dx + 2}}});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(activations), cmocka_unit_test(conv),  cmocka_unit_test(pools),
        cmocka_unit_test(softmax),     cmocka_unit_test(norms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
