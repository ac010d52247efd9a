/* Many launches as one. CLFUSE_CHAINS=1 makes chains on any device. */
#include "base/integer.h"
#include "base/thread.h"
#include "lower/backend.h"
#include "runtime/context.h"
#include "spec/spec.h"
#include "support/planning.h"
#include "support/tensors.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SIDE = 96, COUNT = SIDE * SIDE, TURNS = 60 };

static clf_context *core_with_switch(clf_core core, const char *setting)
{
    clf_context *context;
    setenv("CLFUSE_CHAINS", setting, 1);
    ASSERT_OK(clf_context_create(CLF_CONTEXT(.core = core, .profiling = true), &context, &error));
    unsetenv("CLFUSE_CHAINS");
    return context;
}

static clf_context *switched_context(const char *setting)
{
    return core_with_switch(CLF_CORE_PORTABLE, setting);
}

static size_t count_chained(clf_plan *plan)
{
    size_t count, chained = 0;
    ASSERT_OK(clf_plan_launch_count(plan, &count, &error));
    for (size_t i = 0; i < count; i++) {
        clf_launch_info info = {.size = sizeof info};
        ASSERT_OK(clf_plan_launch(plan, i, &info, &error));
        chained += info.chain != 0;
    }
    return chained;
}

/* x is transposed TURNS times, and each turn adds `gain` times a tensor of its own. So it has more
 * buffers than one launch takes, and more rows than the kernel's window. */
typedef struct turner {
    clf_plan *plan;
    clf_value x, gain, addends[TURNS];
} turner;

static void fill(clf_plan *plan, clf_value value, float first, float step)
{
    float *numbers = test_malloc(COUNT * sizeof *numbers);
    for (int i = 0; i < COUNT; i++)
        numbers[i] = first + step * (float)i;
    clf_tensor *tensor;
    ASSERT_OK(clf_plan_tensor(plan, value, &tensor, &error));
    ASSERT_OK(clf_tensor_write(tensor, CLF_F32, numbers, COUNT, &error));
    test_free(numbers);
}

static turner start_turner(clf_context *context)
{
    clf_graph *graph = new_graph();
    turner made = {.x = ADD_INPUT(graph, CLF_SHAPE(SIDE, SIDE)), .gain = add_scalar(graph)};
    clf_value latest = made.x;
    for (int i = 0; i < TURNS; i++) {
        made.addends[i] = ADD_INPUT(graph, CLF_SHAPE(SIDE, SIDE));
        latest =
            ADD_OP(graph, "transpose", CLF_INPUTS(latest), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0)));
        latest = ADD_MAP(graph, "x + gain * addend", latest, made.gain, made.addends[i]);
    }
    ASSERT_OK(clf_graph_update(graph, made.x, latest, &error));
    ASSERT_OK(clf_plan_create(context, graph, NULL, &made.plan, &error));
    clf_graph_release(graph);
    fill(made.plan, made.x, 0, 1);
    for (int i = 0; i < TURNS; i++)
        fill(made.plan, made.addends[i], 1, 0);
    ASSERT_OK(clf_plan_set_scalar(made.plan, made.gain, 1, &error));
    return made;
}

static void assert_has_added(const turner *self, int added)
{
    static float got[COUNT];
    clf_tensor *tensor;
    ASSERT_OK(clf_plan_tensor(self->plan, self->x, &tensor, &error));
    ASSERT_OK(clf_tensor_read(tensor, CLF_F32, got, COUNT, &error));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal((int)got[i], i + added);
}

static void a_chain_follows_its_bindings_and_can_be_timed_apart(void **state)
{
    (void)state;
    clf_context *context = switched_context("1");
    const turner self = start_turner(context);
    int added = 0;
    for (int step = 1; step <= 5; step++) {
        const int gain = step / 2 + 1;
        ASSERT_OK(clf_plan_set_scalar(self.plan, self.gain, (float)gain, &error));
        ASSERT_OK(clf_plan_run(self.plan, NULL, &error));
        assert_has_added(&self, added += TURNS * gain);
    }
    assert_true(count_chained(self.plan) >= TURNS);

    clf_tensor *other;
    ASSERT_OK(clf_tensor_create(context, CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)), &other, &error));
    ASSERT_OK(clf_plan_bind(self.plan, self.addends[TURNS - 2], other, &error));
    clf_tensor_release(other);
    fill(self.plan, self.addends[TURNS - 2], 8, 0);
    size_t count;
    clf_launch_time times[2 * TURNS];
    ASSERT_OK(clf_plan_launch_count(self.plan, &count, &error));
    ASSERT_OK(clf_plan_profile(self.plan, times, count, &error));
    assert_true(times[TURNS - 1].start_us > times[0].start_us);
    ASSERT_OK(clf_plan_run(self.plan, NULL, &error));
    assert_has_added(&self, added + 2 * 3 * (TURNS + 7));
    clf_plan_release(self.plan);
    clf_context_release(context);
}

/* The programs of the launches apart are built only when they are needed. */
static void a_short_chain_that_keeps_changing_runs_apart(void **state)
{
    (void)state;
    clf_context *context = switched_context("1");
    const turner self = start_turner(context);
    static const int gains[] = {1, 2, 2, 3, 4, 5, 6, 7, 7, 7, 7};
    uint64_t programs[COUNT_OF(gains)];
    for (int step = 0, added = 0; step < COUNT_OF(gains); step++) {
        ASSERT_OK(clf_plan_set_scalar(self.plan, self.gain, (float)gains[step], &error));
        ASSERT_OK(clf_plan_run(self.plan, NULL, &error));
        assert_has_added(&self, added += TURNS * gains[step]);
        programs[step] = stats_of(context).compiled + stats_of(context).cached;
    }
    assert_int_equal(programs[6], programs[0]);
    assert_true(programs[7] > programs[6]);
    clf_plan_release(self.plan);
    clf_context_release(context);
}

enum { RIVALS = 3, RIVAL_STEPS = 30 };

typedef struct rivals {
    turner each[RIVALS];
    atomic_int next, failures;
} rivals;

static void run_rival(void *user)
{
    rivals *all = user;
    for (int mine; (mine = atomic_fetch_add(&all->next, 1)) < RIVALS;)
        for (int step = 0; step < RIVAL_STEPS; step++)
            atomic_fetch_add(&all->failures,
                             clf_plan_run(all->each[mine].plan, NULL, NULL) != CLF_OK);
}

/* Each wants a work-group on every compute unit, which they cannot all have. */
static void chains_of_several_contexts_share_a_device(void **state)
{
    (void)state;
    const bool is_cpu = test_context(CONTEXT_DEFAULT)->session->limits.is_cpu;
    rivals all = {0};
    for (int i = 0; i < RIVALS; i++) {
        clf_context *context =
            core_with_switch(is_cpu && i ? CLF_CORE_CPU : CLF_CORE_PORTABLE, "1");
        all.each[i] = start_turner(context);
        ASSERT_OK(clf_plan_compile(all.each[i].plan, &error));
        clf_context_release(context);
    }
    clf_os_share_work(run_rival, &all, RIVALS);
    assert_int_equal(all.failures, 0);
    for (int i = 0; i < RIVALS; i++) {
        assert_has_added(&all.each[i], RIVAL_STEPS * TURNS);
        assert_true(count_chained(all.each[i].plan) >= TURNS);
        clf_plan_release(all.each[i].plan);
    }
}

static void the_switch_turns_chains_off(void **state)
{
    (void)state;
    clf_context *context = switched_context("0");
    const turner self = start_turner(context);
    assert_int_equal(count_chained(self.plan), 0);
    clf_plan_release(self.plan);
    clf_context_release(context);
    setenv("CLFUSE_CHAINS", "yes", 1);
    ASSERT_FAILS(clf_context_create(NULL, &context, &error), CLF_INVALID, "CLFUSE_CHAINS");
    unsetenv("CLFUSE_CHAINS");
}

/* Its bodies have tables, local memory, and names in common. */
static clf_graph *decoding_step(clf_value *positions)
{
    clf_graph *graph = new_graph();
    *positions = ADD_INPUT(graph, CLF_SHAPE(1), .dtype = CLF_I32);
    const clf_value rows =
        ADD_OP(graph, "gather", CLF_INPUTS(ADD_INPUT(graph, CLF_SHAPE(6, 400, 32)), *positions),
               CLF_ATTRS(CLF_NUMBERS("axis", 1)));
    const clf_value q = ADD_OP(graph, "rope", CLF_INPUTS(rows, *positions)),
                    cache = ADD_INPUT(graph, CLF_SHAPE(2, 400, 32), .dtype = CLF_F16);
    const clf_value filled =
        ADD_OP(graph, "scatter", CLF_ATTRS(CLF_NUMBERS("axis", 1)),
               CLF_INPUTS(cache, *positions,
                          ADD_OP(graph, "rope",
                                 CLF_INPUTS(ADD_INPUT(graph, CLF_SHAPE(2, 1, 32)), *positions))));
    ASSERT_OK(clf_graph_update(graph, cache, filled, &error));
    const clf_value used = ADD_OP(graph, "map", CLF_INPUTS(*positions), .dtype = CLF_I32,
                                  CLF_ATTRS(CLF_TEXT("expr", "position + 1")));
    const clf_value heads = ADD_OP(graph, "attention", CLF_INPUTS(q, filled, filled, used));
    add_output(graph, ADD_OP(graph, "softmax", CLF_INPUTS(heads)));
    return graph;
}

static void a_step_of_decoding_is_right_as_a_chain(void **state)
{
    (void)state;
    clf_context *context = switched_context("1");
    clf_value positions;
    clf_graph *graph = decoding_step(&positions);
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    const size_t launches =
        COMPARE(graph, .context = context, FILLS(RANGE(positions, 300, 399))).launches;
    assert_in_range(count_chained(plan), context->session->limits.dialect ? launches : 2, launches);
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_context_release(context);
}

static int count_planned_chains(clf_graph *graph, int *first_launch)
{
    plan_options options = options_of_h100();
    options.chains = CHAINS_THAT_PAY;
    options.math = CLF_MATH_ROUNDED;
    schedule planned = plan_for(graph, &options);
    const int count = planned.chain_count;
    if (count)
        *first_launch = planned.chains->links->launch;
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
    return count;
}

static void no_chain_writes_the_weights_that_it_reads_early(void **state)
{
    (void)state;
    for (int computes_weights = 0; computes_weights < 2; computes_weights++) {
        clf_graph *graph = new_graph();
        clf_value x = ADD_INPUT(graph, CLF_SHAPE(1, 64)),
                  w = ADD_INPUT(graph, CLF_SHAPE(64, 64), .dtype = CLF_F16);
        if (computes_weights)
            w = ADD_MAP(graph, "2 * w", w);
        for (int i = 0; i < 6; i++)
            x = ADD_OP(graph, "matmul", CLF_INPUTS(x, w), CLF_ATTRS(CLF_NUMBERS("trans_b", 1)));
        int first_launch = -1;
        assert_int_equal(count_planned_chains(graph, &first_launch), 1);
        assert_int_equal(first_launch, computes_weights);
    }
}

static void large_or_few_launches_stay_apart(void **state)
{
    (void)state;
    static const struct {
        int rows, launches, chains;
    } cases[] = {{8, 9, 1}, {8, 3, 0}, {1 << 16, 9, 0}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_graph *graph = new_graph();
        clf_value x = ADD_INPUT(graph, CLF_SHAPE(cases[i].rows, 64));
        for (int j = 0; j < cases[i].launches; j++)
            x = ADD_OP(graph, "softmax", CLF_INPUTS(x));
        assert_int_equal(count_planned_chains(graph, &(int){0}), cases[i].chains);
    }
}

/* Two branches of convs with a pool between, and then attention over the positions. */
static clf_graph *small_network(clf_dtype dtype, int64_t side)
{
    clf_graph *graph = new_graph();
    clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 32, side, 12), .dtype = dtype, .layout = CLF_NHWC);
    for (int64_t layer = 0; layer < 2; layer++) {
        clf_value branches[2];
        for (int i = 0; i < 2; i++) {
            const clf_value w =
                ADD_INPUT(graph, CLF_SHAPE(32, layer ? 1 : 32, 1 + 2 * i, 1 + 2 * i),
                          .dtype = dtype, .constant = true);
            branches[i] = ADD_OP(
                graph, "conv",
                CLF_INPUTS(x, w, ADD_INPUT(graph, CLF_SHAPE(32), .dtype = dtype, .constant = true)),
                CLF_ATTRS(CLF_NUMBERS("pad", i), CLF_NUMBERS("groups", layer ? 32 : 1)));
            branches[i] = ADD_OP(graph, "avg_pool", CLF_INPUTS(branches[i]),
                                 CLF_ATTRS(CLF_NUMBERS("kernel", 3), CLF_NUMBERS("stride", 1),
                                           CLF_NUMBERS("pad", 1)));
        }
        x = ADD_MAP(graph, "0.2 * (a + b)", branches[0], branches[1]);
    }
    x = ADD_OP(graph, "transpose", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("perm", 0, 2, 3, 1)));
    add_output(graph, ADD_OP(graph, "attention", CLF_INPUTS(x, x, x)));
    return graph;
}

/* Releases the graph. */
static void assert_right_as_chain(clf_context *context, clf_graph *graph, size_t fewest_chained)
{
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    ASSERT_OK(clf_plan_compile(plan, &error));
    assert_true(count_chained(plan) >= fewest_chained);
    clf_plan_release(plan);
    COMPARE(graph, .context = context, .twice = true);
    clf_graph_release(graph);
}

static void convs_and_attention_are_right_as_a_chain(void **state)
{
    (void)state;
    const bool has_dialect = test_context(CONTEXT_DEFAULT)->session->limits.dialect;
    clf_context *context = core_with_switch(has_dialect ? CLF_CORE_AUTO : CLF_CORE_PORTABLE, "1");
    /* The larger has several tiles for each SM, and several turns for each piece. */
    for (int i = 0; i < (has_dialect ? 3 : 1); i++)
        assert_right_as_chain(context,
                              small_network(i == 1 ? CLF_BF16 : CLF_F16, i == 2 ? 1500 : 9), 2);
    clf_context_release(context);
}

static void a_network_is_right_as_a_chain_on_a_cpu(void **state)
{
    (void)state;
    const device_limits *limits = &test_context(CONTEXT_DEFAULT)->session->limits;
    if (!limits->is_cpu || !limits->uses_extensions)
        skip();
    clf_context *context = core_with_switch(CLF_CORE_CPU, "1");
    assert_right_as_chain(context, small_network(CLF_F32, 40), 8);
    clf_context_release(context);
}

static void products_chain_only_at_fixed_sizes(void **state)
{
    (void)state;
    plan_options options = options_of_h100();
    options.chains = CHAINS_THAT_PAY;
    for (int changes = 0; changes < 2; changes++) {
        clf_graph *graph = small_network(CLF_F16, 9);
        graph->values[1].shape.changing = changes ? AXIS(0) : 0;
        schedule planned = plan_for(graph, &options);
        assert_int_equal(planned.chain_count, !changes);
        if (!changes)
            assert_int_equal(planned.chains->link_count, count_step_launches(&planned));
        clf_arena_free(&planned.pool);
        clf_graph_release(graph);
    }
}

static void the_check_of_hopper_is_one_chain(void **state)
{
    (void)state;
    plan_options options = options_of_h100();
    options.chains = CHAINS_ALWAYS;
    options.core_forced = true;
    clf_spec *spec;
    ASSERT_OK(clf_spec_load(CLF_SPEC(.text = options.core->chain_check), &spec, &error));
    schedule planned = plan_for(spec->graph, &options);
    assert_int_equal(planned.chain_count, 1);
    assert_int_equal(planned.chains->link_count, count_labelled(&planned, "wgmma"));
    assert_int_equal(count_labelled(&planned, "attention wgmma"), 1);
    clf_arena_free(&planned.pool);
    clf_spec_release(spec);
}

static void only_links_that_share_no_written_memory_run_side_by_side(void **state)
{
    (void)state;
    plan_options options = options_of_h100();
    options.chains = CHAINS_ALWAYS;
    clf_graph *graph = new_graph();
    const clf_value x = ADD_OP(graph, "softmax", CLF_INPUTS(ADD_INPUT(graph, CLF_SHAPE(8, 64))));
    const clf_value a = ADD_OP(graph, "layer_norm", CLF_INPUTS(x)),
                    b = ADD_OP(graph, "rms_norm", CLF_INPUTS(x));
    ADD_MAP(graph, "a + b + c", a, b, ADD_OP(graph, "softmax", CLF_INPUTS(a)));
    schedule planned = plan_for(graph, &options);
    assert_int_equal(planned.chains->link_count, 4);
    for (int i = 0; i < 4; i++)
        assert_int_equal(planned.chains->links[i].is_independent, i == 2);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_follows_its_bindings_and_can_be_timed_apart),
        cmocka_unit_test(a_short_chain_that_keeps_changing_runs_apart),
        cmocka_unit_test(chains_of_several_contexts_share_a_device),
        cmocka_unit_test(the_switch_turns_chains_off),
        cmocka_unit_test(a_step_of_decoding_is_right_as_a_chain),
        cmocka_unit_test(no_chain_writes_the_weights_that_it_reads_early),
        cmocka_unit_test(convs_and_attention_are_right_as_a_chain),
        cmocka_unit_test(a_network_is_right_as_a_chain_on_a_cpu),
        cmocka_unit_test(products_chain_only_at_fixed_sizes),
        cmocka_unit_test(the_check_of_hopper_is_one_chain),
        cmocka_unit_test(only_links_that_share_no_written_memory_run_side_by_side),
        cmocka_unit_test(large_or_few_launches_stay_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
