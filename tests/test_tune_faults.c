/* Fails allocations and OpenCL calls, one at a time, while a plan is tuned. */
#include "support/compare.h"
#include "support/faults.h"
#include "support/scratch.h"
#include "support/tensors.h"

/* Timing repeats the same few calls, so the later ones are tried more thinly. */
enum { THINNING = 48 };

static void check_report(const clf_candidate *tried, void *user)
{
    (void)user;
    assert_true(tried->verdict == CLF_VERDICT_RIGHT || tried->reason[0]);
}

/* Returns whether the call to fail was reached. */
static bool run_trial(clf_context *host, const clf_graph *graph, const char *folder, long call)
{
    clf_context *context =
        open_context(CLF_CONTEXT(.queue = clf_context_queue(host), .core = CLF_CORE_PORTABLE,
                                 .max_work_group = 64, .cache_dir = folder));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    clf_error failure = {0};
    faults.countdown = call;
    const clf_status status =
        clf_plan_tune(plan, CLF_TUNE(.candidates = 2, .report = check_report), &failure);
    const bool reached = call > 0 && faults.countdown == 0;
    faults.countdown = 0;
    if (status != CLF_OK &&
        (!reached || status != failure.status || status == CLF_INVALID || !failure.message[0]))
        fail_msg("call %ld gave status %d: %s", call, (int)status, failure.message);
    clf_plan_release(plan);
    clf_context_release(context);
    return reached;
}

static void any_one_failure_leaks_nothing(void **state)
{
    clf_context *host = test_context(CONTEXT_DEFAULT);
    clf_graph *graph = new_graph();
    const clf_value a = ADD_INPUT(graph, CLF_SHAPE(40, 20)),
                    b = ADD_INPUT(graph, CLF_SHAPE(20, 24));
    add_output(graph, ADD_OP(graph, "matmul", CLF_INPUTS(a, b)));
    run_trial(host, graph, *state, 0);
    const fault_state before = faults;
    long call = 1;
    for (; run_trial(host, graph, *state, call); call += 1 + call / THINNING)
        if (faults.blocks != before.blocks || faults.handles != before.handles)
            fail_msg("call %ld, to %s, leaked when it failed", call, faults.failed);
    assert_true(call > 50);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(any_one_failure_leaks_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
