/* A conv does the maps before it that have no launch to join. */
#include "base/integer.h"
#include "support/planning.h"
#include "support/variants.h"

typedef struct prologue_case {
    int64_t samples, channels, side, filters, taps, stride;
    clf_dtype dtype;
    clf_layout layout;
    bool gates; /* By sample and channel, in place of a batch norm. */
} prologue_case;

/* Neither map takes 0 to 0, and the norm's takes it to NaN in lanes that have no numbers. */
static clf_graph *graph_of(const prologue_case *of)
{
    clf_graph *graph = new_graph();
    clf_value x = ADD_INPUT(graph, CLF_SHAPE(of->samples, of->channels, of->side, of->side + 1),
                            .dtype = of->dtype, .layout = of->layout),
              terms[3];
    for (int i = 0; i < COUNT_OF(terms); i++)
        terms[i] = ADD_INPUT(graph, CLF_SHAPE(of->gates ? of->samples : 1, of->channels, 1, 1),
                             .dtype = of->dtype, .constant = !of->gates);
    if (of->gates)
        x = ADD_MAP(graph, "gate * x + 1", terms[0], x);
    else if (of->taps > 1)
        x = ADD_MAP(graph, "relu(x)", ADD_MAP(graph, "x * scale + shift", x, terms[0], terms[1]));
    else
        x = ADD_MAP(graph, "silu(x)",
                    ADD_MAP(graph, "(x - mean) * scale * scale / abs(scale) + shift", x, terms[0],
                            terms[1], terms[2]));
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(of->filters, of->channels, of->taps, of->taps),
                                  .dtype = of->dtype, .constant = true);
    const int64_t pad = of->taps / 2;
    ADD_OP(graph, "conv", CLF_INPUTS(x, w), .layout = of->layout,
           CLF_ATTRS(CLF_NUMBERS("pad", (double)pad), CLF_NUMBERS("stride", (double)of->stride)));
    return graph;
}

static int launches_of(clf_graph *graph, plan_options options)
{
    schedule planned = plan_for(graph, &options);
    const int count = count_step_launches(&planned);
    clf_arena_free(&planned.pool);
    return count;
}

static void a_norm_or_a_gate_costs_no_launch(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        clf_graph *graph =
            graph_of(&(prologue_case){4, 96, 28, 128, i / 2 * 2 + 1, 1, CLF_F16, CLF_NHWC, i % 2});
        assert_int_equal(launches_of(graph, options_of_cpu()), 1);
        assert_int_equal(launches_of(graph, options_of_h100()), 1 + i / 2);
        clf_graph_release(graph);
    }
}

static void random_prologues_are_right_on_each_core(void **state)
{
    (void)state;
    static const context_kind kinds[] = {CONTEXT_DEFAULT, CONTEXT_PORTABLE, CONTEXT_DEFAULT,
                                         CONTEXT_DEFAULT, CONTEXT_ALL_LIMITS};
    random_source source = random_start(0);
    for (int turn = 0; turn < test_rounds(15); turn++) {
        const int64_t grain = turn % 3 ? 8 : 1;
        const prologue_case one = {random_integer(&source, 1, 3),
                                   grain * random_integer(&source, 8 / grain, 200 / grain),
                                   random_integer(&source, 2, turn % 4 ? 14 : 40),
                                   random_integer(&source, 1, 150),
                                   turn % 6 == 3 || turn % 6 == 5 ? 3 : 1,
                                   1 + (turn % 7 == 6),
                                   turn % 4 == 1 ? CLF_F32 : CLF_F16,
                                   random_integer(&source, 0, 3) ? CLF_NHWC : CLF_NCHW,
                                   random_integer(&source, 0, 1)};
        clf_graph *graph = graph_of(&one);
        COMPARE(graph, .context = test_context(kinds[turn % 5]), .views = turn % 8 == 7,
                .changing = turn % 9 == 8);
        clf_graph_release(graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_norm_or_a_gate_costs_no_launch),
                                       cmocka_unit_test(random_prologues_are_right_on_each_core)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
