#include "support/sweep.h"

#include <stdlib.h>

/* A random shape whose norms cover at least 8 elements: of fewer, gradients all but cancel. */
static clf_attr random_operands(sweep_case *current, bool grouped, clf_value *inputs, int count)
{
    clf_tensor_params *like = &current->like;
    sweep_shape(current, grouped ? 2 : 1, 5, 20000);
    const int64_t groups = grouped ? random_integer(&current->random, 1, 4) : 1;
    int64_t *channels = &like->shape[grouped ? 1 : like->rank - 1];
    like->shape[like->rank - 1] += like->shape[like->rank - 1] < 8 ? 7 : 0;
    *channels *= groups;
    for (int i = 0; i < count; i++)
        inputs[i] = add_input(current->graph, like);
    for (int i = count; i < 3; i++)
        inputs[i] = ADD_INPUT(current->graph, CLF_SHAPE(*channels), .dtype = like->dtype,
                              .storage = like->storage);
    return grouped ? (clf_attr)CLF_NUMBERS("groups", (double)groups)
                   : (clf_attr)CLF_NUMBERS("eps", 0.01);
}

static void random_norm(sweep_case *current)
{
    static const char *const ops[] = {"layer_norm", "rms_norm", "group_norm"};
    const int kind = current->number % 3;
    clf_value inputs[3];
    const clf_attr attr = random_operands(current, kind == 2, inputs, 1);
    const int64_t count = random_integer(&current->random, 1, kind == 1 ? 2 : 3);
    current->fill = (input_fill)RANGE(inputs[0], 1, 4);
    sweep_compare(current,
                  ADD_OP(current->graph, ops[kind], .inputs = inputs, .input_count = (size_t)count,
                         .storage = current->like.storage, CLF_ATTRS(attr)));
}

static void random_gradient(sweep_case *current)
{
    const bool grouped = current->number % 2;
    clf_value inputs[3];
    const clf_attr attr = random_operands(current, grouped, inputs, 2);
    ADD_OP(current->graph, grouped ? "group_norm_grad" : "layer_norm_grad", .inputs = inputs,
           .input_count = 3, .storage = current->like.storage, CLF_ATTRS(attr));
    sweep_compare(current, 0);
}

static void random_shapes(void **state)
{
    (void)state;
    sweep(3, 9, random_norm);
    sweep(6, 2, random_gradient);
}

/* Runs one graph, and so one set of programs, on the values that spoil simpler statistics. */
static compare_counts compare_hard_values(clf_graph *graph, clf_value x, size_t count,
                                          context_kind kind)
{
    random_source random = random_start(7);
    double *data = test_malloc(count * sizeof *data);
    for (size_t i = 0; i < count; i++)
        data[i] = i ? random_real(&random, 9999, 10001) : -3e6;
    clf_context *context = test_context(kind);
    COMPARE(graph, .context = context, FILLS(DATA(x, data)));
    test_free(data);
    COMPARE(graph, .context = context, FILLS(RANGE(x, 1234.567, 1234.567)));
    const compare_counts counts = COMPARE(graph, .context = context, FILLS(RANGE(x, 9999, 10001)));
    clf_graph_release(graph);
    return counts;
}

static void layer_norm_far_from_zero(void **state)
{
    (void)state;
    for (int kind = CONTEXT_DEFAULT; kind <= CONTEXT_PORTABLE; kind++) {
        for (int64_t length = 771; length < 100000; length *= 100) {
            clf_graph *graph = new_graph();
            const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, length));
            ADD_OP(graph, "layer_norm", CLF_INPUTS(x));
            const compare_counts counts =
                compare_hard_values(graph, x, 2 * (size_t)length, (context_kind)kind);
            assert_int_equal(counts.launches == 1, length == 771);
        }
    }
}

static void group_norm_far_from_zero(void **state)
{
    (void)state;
    const context_kind kinds[] = {CONTEXT_PORTABLE, CONTEXT_ALL_LIMITS};
    for (int i = 0; i < 2; i++) {
        clf_graph *graph = new_graph();
        const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 24, 60, 75), .layout = CLF_NHWC,
                                      .storage = i ? CLF_IMAGE : CLF_BUFFER);
        const clf_value y =
            ADD_OP(graph, "group_norm", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("groups", 4)));
        ADD_MAP(graph, "silu(y)", y);
        assert_in_range(compare_hard_values(graph, x, 216000, kinds[i]).programs, 3, 5);
    }
}

static void an_empty_batch_has_zero_gradients(void **state)
{
    (void)state;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(0, 6, 6));
    const clf_value gamma = ADD_INPUT(graph, CLF_SHAPE(6));
    const clf_value layer = ADD_OP(graph, "layer_norm_grad", CLF_INPUTS(x, x, gamma));
    const clf_value group = ADD_OP(graph, "group_norm_grad", CLF_INPUTS(x, x, gamma),
                                   CLF_ATTRS(CLF_NUMBERS("groups", 3)));
    for (int i = 0; i < 3; i++) {
        add_output(graph, layer + i);
        add_output(graph, group + i);
    }
    COMPARE(graph, .exact = true);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_shapes),
        cmocka_unit_test(layer_norm_far_from_zero),
        cmocka_unit_test(group_norm_far_from_zero),
        cmocka_unit_test(an_empty_batch_has_zero_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
