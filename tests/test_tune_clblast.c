/* CLBlast as a candidate: when it is offered, and that its calls are right. */
#include "support/compare.h"
#include "support/planning.h"
#include "support/specs.h"
#include "support/tensors.h"

#include "backend/clblast/clblast.h"
#include "runtime/plan.h"

#include <string.h>

enum { M = 9, N = 7, K = 5 };

/* Its last value is the product. */
static clf_graph *matmul_graph(const clf_tensor_params *a, const clf_tensor_params *b, bool trans_a,
                               bool trans_b)
{
    clf_graph *graph = new_graph();
    const clf_value left = add_input(graph, a), right = add_input(graph, b);
    ADD_OP(graph, "matmul", CLF_INPUTS(left, right),
           CLF_ATTRS(CLF_NUMBERS("trans_a", trans_a), CLF_NUMBERS("trans_b", trans_b)));
    return graph;
}

#define SIZED(...) CLF_TENSOR(CLF_SHAPE(__VA_ARGS__))
#define MATMUL(a, b) matmul_graph((a), (b), false, false)

/* Takes over the graph. */
static bool calls_clblast(clf_graph *graph, bool forced, int trial)
{
    plan_options options = options_of_h100();
    options.library = &clf_backend_clblast;
    options.library_forced = forced;
    options.trial = trial;
    options.limits.max_alloc = 1 << 16;
    schedule planned = plan_for(graph, &options);
    const bool calls = count_labelled(&planned, CLBLAST_NAME);
    clf_arena_free(&planned.pool);
    clf_graph_release(graph);
    return calls;
}

static void it_takes_only_plain_products_and_never_untuned(void **state)
{
    (void)state;
    assert_true(calls_clblast(MATMUL(SIZED(M, K), SIZED(K, N)), true, 0));
    for (int trial = 0; trial < 3; trial++)
        assert_false(calls_clblast(MATMUL(SIZED(M, K), SIZED(K, N)), false, trial));
    clf_graph *with_epilogue = MATMUL(SIZED(M, K), SIZED(K, N));
    ADD_MAP(with_epilogue, "relu(x)", with_epilogue->value_count - 1);
    clf_graph *const unfit[] = {
        with_epilogue,
        MATMUL(CLF_TENSOR(CLF_SHAPE(M, K), .dtype = CLF_F16),
               CLF_TENSOR(CLF_SHAPE(K, N), .dtype = CLF_F16)),
        MATMUL(CLF_TENSOR(CLF_SHAPE(M, K), .storage = CLF_IMAGE), SIZED(K, N)),
        MATMUL(SIZED(5000, K), SIZED(K, N)),
        MATMUL(SIZED(2, 1, M, K), SIZED(3, K, N)),
        MATMUL(CLF_TENSOR(CLF_SHAPE(1, 2, M, K), .layout = CLF_NHWC), SIZED(2, K, N)),
        MATMUL(SIZED(M, 0), SIZED(0, N))};
    for (size_t i = 0; i < sizeof unfit / sizeof(clf_graph *); i++)
        assert_false(calls_clblast(unfit[i], true, 0));
}

static clf_context *context_with_clblast(const char *cache_dir)
{
    clf_context *context = open_context(CLF_CONTEXT(.cache_dir = cache_dir));
    const device_session *session = context->session;
    if (!clf_context_library(context, NULL) || session->limits.prefers_images) {
        clf_context_release(context);
        skip();
    }
    return context;
}

static void let_clblast_win(clf_context *context, clf_graph *graph)
{
    plan_options options = options_of_h100();
    options.library = &clf_backend_clblast;
    options.library_forced = true;
    schedule planned = plan_for(graph, &options);
    ASSERT_OK(clf_winners_add(&context->winners, context->session,
                              (winner_list){&planned.choices->taken, 1}, &error));
    clf_arena_free(&planned.pool);
}

static bool plans_clblast(clf_context *context, const clf_graph *graph)
{
    clf_plan *plan;
    clf_launch_info info = {.size = sizeof info};
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    ASSERT_OK(clf_plan_launch(plan, 0, &info, &error));
    const bool calls = strcmp(info.kernel, "matmul clblast") == 0;
    clf_plan_release(plan);
    return calls;
}

static void its_calls_match_the_reference(void **state)
{
    clf_context *context = context_with_clblast(*state);
    clf_graph *const graphs[] = {MATMUL(SIZED(M, K), SIZED(K, N)),
                                 MATMUL(SIZED(1, K), SIZED(K, 1)),
                                 MATMUL(SIZED(2, M, K), SIZED(K, N)),
                                 matmul_graph(SIZED(K, M), SIZED(N, K), true, true),
                                 MATMUL(SIZED(2, 3, M, K), SIZED(2, 3, K, N)),
                                 MATMUL(SIZED(M, K), SIZED(3, K, N))};
    clf_context *forced = open_context(CLF_CONTEXT(.cache_dir = *state, .core = CLF_CORE_PORTABLE));
    for (size_t i = 0; i < sizeof graphs / sizeof(clf_graph *); i++)
        let_clblast_win(context, graphs[i]);
    for (size_t i = 0; i < sizeof graphs / sizeof(clf_graph *); i++) {
        assert_true(plans_clblast(context, graphs[i]));
        assert_false(plans_clblast(forced, graphs[i]));
        COMPARE(graphs[i], .context = context, .twice = true);
        clf_graph_release(graphs[i]);
    }
    clf_context_release(forced);
    clf_context_release(context);
}

/* Column-major, with offsets, gaps, and events on both sides. */
static void it_follows_the_callers_layout_and_events(void **state)
{
    clf_context *context = context_with_clblast(*state);
    clf_graph *graph = MATMUL(SIZED(2, 2), SIZED(2, 2));
    add_output(graph, 3);
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    clf_tensor *all = TENSOR(context, FLOATS(1, 3, 0, 2, 4, 0, 0, 0, 5, 7, 6, 8, 9, 9, 9, 9, 9, 9),
                             CLF_SHAPE(18));
    const int64_t offsets[] = {0, 8, 12}, leading[] = {3, 2, 4};
    for (int i = 0; i < 3; i++) {
        clf_tensor *part = TENSOR(context, NULL, CLF_SHAPE(2, 2), .memory = clf_tensor_tile(all, 0),
                                  .offset = offsets[i], .strides = (int64_t[]){1, leading[i]});
        ASSERT_OK(clf_plan_bind(plan, i + 1, part, &error));
        clf_tensor_release(part);
    }
    plan_options options;
    schedule planned;
    ASSERT_OK(clf_plan_settle(plan, &error));
    ASSERT_OK(clf_plan_options(plan, &options, &error));
    options.library = &clf_backend_clblast;
    options.library_forced = true;
    ASSERT_OK(clf_plan_schedule(graph, plan->boundaries, &options, &planned, &error));
    ASSERT_OK(clf_winners_add(&context->winners, context->session,
                              (winner_list){&planned.choices->taken, 1}, &error));

    cl_event gate = clCreateUserEvent(opencl_context(context), NULL), done;
    ASSERT_OK(clf_plan_run(plan, &(clf_sync){1, &gate, &done}, &error));
    assert_non_null(plan->schedule.launches->library);
    cl_int progress;
    clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof progress, &progress, NULL);
    assert_true(progress > CL_RUNNING);
    clSetUserEventStatus(gate, CL_COMPLETE);
    assert_int_equal(clWaitForEvents(1, &done), CL_SUCCESS);
    ASSERT_VALUES(all, FLOATS(1, 3, 0, 2, 4, 0, 0, 0, 5, 7, 6, 8, 19, 43, 9, 9, 22, 50));
    clReleaseEvent(gate), clReleaseEvent(done);
    clf_arena_free(&planned.pool);
    clf_tensor_release(all);
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_context_release(context);
}

static void count_clblast(const clf_candidate *tried, void *user)
{
    assert_int_equal(tried->verdict, CLF_VERDICT_RIGHT);
    *(int *)user += strcmp(tried->name, "clblast") == 0 && !tried->is_default;
}

static void the_narrowest_search_tries_it(void **state)
{
    clf_context *context = context_with_clblast(*state);
    clf_graph *graph = MATMUL(SIZED(M, K), SIZED(K, N));
    add_output(graph, 3);
    clf_plan *plan;
    int tried = 0;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    ASSERT_OK(clf_plan_tune(
        plan, CLF_TUNE(.candidates = 1, .report = count_clblast, .user = &tried), &error));
    assert_int_equal(tried, 1);
    clf_plan_release(plan);
    clf_graph_release(graph);
    clf_context_release(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_takes_only_plain_products_and_never_untuned),
        SCRATCH_TEST(its_calls_match_the_reference),
        SCRATCH_TEST(it_follows_the_callers_layout_and_events),
        SCRATCH_TEST(the_narrowest_search_tries_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
