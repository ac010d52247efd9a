/* General programs first, and the plan's own when a thread has built them. */
#include "runtime/plan.h"
#include "support/compare.h"
#include "support/tensors.h"

#include <time.h>

enum { SIDE = 40, COUNT = SIDE * SIDE, PATIENCE_SECONDS = 300 };

/* Of ones: each row's softmax sums to 1, so all of the result is SIDE. */
static clf_plan *start_plan(clf_context *context, clf_tensor **result)
{
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(SIDE, SIDE));
    clf_value y = ADD_OP(graph, "softmax", CLF_INPUTS(x));
    y = ADD_OP(graph, "cumsum", CLF_INPUTS(ADD_OP(graph, "matmul", CLF_INPUTS(y, x))),
               CLF_ATTRS(CLF_NUMBERS("axis", 0)));
    y = ADD_OP(graph, "reduce", CLF_INPUTS(y), CLF_ATTRS(CLF_TEXT("kind", "max")));
    y = add_output(graph, ADD_MAP(graph, "floor(y + 0.5)", y));
    clf_plan *plan;
    clf_tensor *input;
    float ones[COUNT];
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    ASSERT_OK(clf_plan_create(context, graph, CLF_PLAN(.quick_start = true), &plan, &error));
    ASSERT_OK(clf_plan_tensor(plan, x, &input, &error));
    ASSERT_OK(clf_plan_tensor(plan, y, result, &error));
    ASSERT_OK(clf_tensor_write(input, CLF_F32, ones, COUNT, &error));
    clf_graph_release(graph);
    return plan;
}

static void run_and_check(clf_plan *plan, clf_tensor *result)
{
    ASSERT_OK(clf_tensor_write(result, CLF_F32, FLOATS(0), 1, &error));
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    ASSERT_VALUES(result, FLOATS(SIDE));
}

static clf_context *cold_context(void)
{
    return open_context(CLF_CONTEXT(.core = CLF_CORE_PORTABLE, .cache_dir = ""));
}

/* No other schedule of a caller's plan does without addresses. */
static bool runs_a_draft(const clf_plan *plan)
{
    return plan->schedule.no_addresses;
}

static void a_draft_gives_way_once_the_programs_are_built(void **state)
{
    (void)state;
    clf_context *context = cold_context();
    clf_tensor *result;
    clf_plan *plan = start_plan(context, &result);
    run_and_check(plan, result);
    assert_true(runs_a_draft(plan));
    for (const time_t start = time(NULL); plan->draft && time(NULL) - start < PATIENCE_SECONDS;)
        run_and_check(plan, result);
    assert_false(runs_a_draft(plan));
    const uint64_t compiled = stats_of(context).compiled;
    clf_plan_release(plan);
    plan = start_plan(context, &result);
    run_and_check(plan, result);
    assert_false(runs_a_draft(plan));
    assert_int_equal(stats_of(context).compiled, compiled);
    clf_plan_release(plan);
    clf_context_release(context);
}

static void compiling_waits_for_the_plans_own_programs_and_releasing_ends_the_thread(void **state)
{
    (void)state;
    for (int compiles = 0; compiles < 2; compiles++) {
        clf_context *context = cold_context();
        clf_tensor *result;
        clf_plan *plan = start_plan(context, &result);
        run_and_check(plan, result);
        if (compiles) {
            ASSERT_OK(clf_plan_compile(plan, &error));
            run_and_check(plan, result);
        }
        assert_int_equal(runs_a_draft(plan), !compiles);
        clf_plan_release(plan);
        assert_int_equal(stats_of(context).live_bytes, 0);
        clf_context_release(context);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_draft_gives_way_once_the_programs_are_built),
        cmocka_unit_test(compiling_waits_for_the_plans_own_programs_and_releasing_ends_the_thread)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
