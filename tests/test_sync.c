/* Wait lists and events, on in-order and out-of-order queues. */
#include "support/compare.h"
#include "support/tensors.h"

static cl_int status_of(cl_event event)
{
    cl_int status;
    assert_int_equal(
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL),
        CL_SUCCESS);
    return status;
}

/* Three launches, which give x = (x + x) * 2 + 1 by way of memory that each run reuses. */
static clf_plan *plan_steps(clf_context *context, clf_tensor *x)
{
    clf_graph *graph = new_graph();
    const clf_value input = ADD_INPUT(graph, CLF_SHAPE(info_of(x).count));
    const clf_value twice = ADD_MAP(graph, "x + x", input);
    const clf_value next = ADD_MAP(graph, "x + 1", ADD_MAP(graph, "x + x", twice));
    ASSERT_OK(clf_graph_update(graph, input, next, &error));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, CLF_PLAN(.no_fuse = true), &plan, &error));
    ASSERT_OK(clf_plan_bind(plan, input, x, &error));
    clf_graph_release(graph);
    return plan;
}

/* Runs the plan behind a write of `values` to x that is itself held back. */
static void run_behind_a_gate(clf_context *context, clf_plan *plan, clf_tensor *x,
                              const float *values)
{
    cl_command_queue queue = clf_context_queue(context);
    cl_event waits[2] = {clCreateUserEvent(opencl_context(context), NULL), NULL}, done;
    assert_non_null(waits[0]);
    ASSERT_OK(clf_plan_compile(plan, &error));
    if (info_of(x).count)
        assert_int_equal(clEnqueueWriteBuffer(queue, clf_tensor_tile(x, 0), CL_FALSE, 0,
                                              (size_t)info_of(x).count * sizeof *values, values, 1,
                                              waits, &waits[1]),
                         CL_SUCCESS);
    ASSERT_OK(clf_plan_run(plan, &(clf_sync){waits[1] ? 2 : 1, waits, &done}, &error));
    assert_true(status_of(done) > CL_RUNNING);
    clSetUserEventStatus(waits[0], CL_COMPLETE);
    assert_int_equal(clWaitForEvents(1, &done), CL_SUCCESS);
    for (int i = 0; i < 2 && waits[i]; i++) {
        assert_int_equal(status_of(waits[i]), CL_COMPLETE);
        clReleaseEvent(waits[i]);
    }
    clReleaseEvent(done);
}

static void check_order(clf_context *context)
{
    enum { COUNT = 1 << 16, RUNS = 8 };
    float *values = small_numbers(COUNT, 1);
    clf_tensor *x = TENSOR(context, NULL, CLF_SHAPE(COUNT), .storage = CLF_BUFFER);
    clf_plan *plan = plan_steps(context, x);
    run_behind_a_gate(context, plan, x, values);
    for (int run = 1; run < RUNS; run++)
        ASSERT_OK(clf_plan_run(plan, NULL, &error));
    for (int i = 0; i < COUNT * RUNS; i++)
        values[i % COUNT] = values[i % COUNT] * 4 + 1;
    ASSERT_VALUES(x, values);

    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    ASSERT_OK(clf_tensor_write(x, CLF_F32, values, COUNT, &error));
    ASSERT_VALUES(x, values);
    clf_plan_release(plan);
    clf_tensor_release(x);
    test_free(values);

    clf_tensor *empty = TENSOR(context, NULL, CLF_SHAPE(0));
    plan = plan_steps(context, empty);
    run_behind_a_gate(context, plan, empty, NULL);
    clf_plan_release(plan);
    clf_tensor_release(empty);
}

static void an_in_order_queue_keeps_order(void **state)
{
    (void)state;
    check_order(test_context(CONTEXT_DEFAULT));
}

static void an_out_of_order_queue_keeps_order(void **state)
{
    (void)state;
    clf_context *context = open_out_of_order(test_context(CONTEXT_DEFAULT));
    if (!context)
        skip();
    check_order(context);
    clf_context_release(context);
}

static void events_order_calls_across_queues(void **state)
{
    (void)state;
    enum { COUNT = 1 << 16, CALLS = 10 };
    clf_context *first = test_context(CONTEXT_DEFAULT), *second = open_out_of_order(first);
    if (!second)
        skip();
    float *values = small_numbers(COUNT, 2);
    cl_mem shared = make_buffer(first, CL_MEM_READ_WRITE, COUNT * sizeof *values, values);
    clf_tensor *views[] = {TENSOR(first, NULL, CLF_SHAPE(COUNT), .memory = shared),
                           TENSOR(second, NULL, CLF_SHAPE(COUNT), .memory = shared)};
    cl_event events[CALLS];
    for (int i = 0; i < CALLS; i++) {
        clf_tensor *x = views[i % 2];
        const clf_sync sync = {i > 0, i ? &events[i - 1] : NULL, &events[i]};
        ASSERT_OK(
            clf_map(i % 2 ? second : first,
                    CLF_MAP(.y = x, .sync = &sync,
                            .expr = CLF_EXPR("2 * x + k", {"x", x, 0}, {"k", NULL, (float)i})),
                    &error));
        clFlush(clf_context_queue(i % 2 ? second : first));
        for (int at = 0; at < COUNT; at++)
            values[at] = 2 * values[at] + (float)i;
    }
    ASSERT_VALUES(views[(CALLS - 1) % 2], values);
    for (int i = 0; i < CALLS; i++)
        clReleaseEvent(events[i]);
    RELEASE(views[0], views[1]);
    clReleaseMemObject(shared);
    clf_context_release(second);
    test_free(values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_in_order_queue_keeps_order),
        cmocka_unit_test(an_out_of_order_queue_keeps_order),
        cmocka_unit_test(events_order_calls_across_queues),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
