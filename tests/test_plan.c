/* The plan API: binding, running, constants, and the rules on overlap. */
#include "runtime/plan.h"
#include "support/compare.h"
#include "support/tensors.h"

typedef struct axpy {
    clf_plan *plan;
    clf_value a, x, y, sum;
} axpy;

/* sum = a * x + y, of shape [2, 2], with the scalar a at 2. */
static axpy make_axpy(clf_context *context)
{
    clf_graph *graph = new_graph();
    axpy made;
    ASSERT_OK(clf_graph_scalar(graph, "a", &made.a, &error));
    ASSERT_OK(clf_graph_input(graph, "x", CLF_TENSOR(CLF_SHAPE(2, 2)), &made.x, &error));
    ASSERT_OK(clf_graph_input(graph, "y", CLF_TENSOR(CLF_SHAPE(2, 2)), &made.y, &error));
    made.sum =
        add_output(graph, ADD_OP(graph, "map", CLF_INPUTS(made.a, made.x, made.y),
                                 CLF_ATTRS(CLF_TEXT("expr", "a * x + y")), .names = {"sum"}));
    ASSERT_OK(clf_plan_create(context, graph, NULL, &made.plan, &error));
    ASSERT_OK(clf_plan_set_scalar(made.plan, made.a, 2, &error));
    clf_graph_release(graph);
    return made;
}

/* Hands the tensor over to the plan. */
static clf_tensor *give(clf_plan *plan, clf_value value, clf_tensor *tensor)
{
    ASSERT_OK(clf_plan_bind(plan, value, tensor, &error));
    clf_tensor_release(tensor);
    return tensor;
}

static clf_tensor *tensor_of(clf_plan *plan, clf_value value)
{
    clf_tensor *tensor;
    ASSERT_OK(clf_plan_tensor(plan, value, &tensor, &error));
    return tensor;
}

static clf_tensor *run_for(clf_plan *plan, clf_value value)
{
    ASSERT_OK(clf_plan_run(plan, NULL, &error));
    return tensor_of(plan, value);
}

static clf_plan *plan_of(clf_context *context, clf_graph *graph)
{
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, NULL, &plan, &error));
    clf_graph_release(graph);
    return plan;
}

#define SQUARE(...) TENSOR(context, FLOATS(__VA_ARGS__), CLF_SHAPE(2, 2))
#define BLOCK(buffer, first)                                                      \
    TENSOR(context, NULL, CLF_SHAPE(2, 2), .memory = (buffer), .offset = (first), \
           .strides = (const int64_t[]){8, 1})

static void rebinding_plans_again_only_for_a_new_placement(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const axpy p = make_axpy(context);
    give(p.plan, p.y, SQUARE(10, 20, 30, 40));
    const uint64_t plans = stats_of(context).plans;
    for (int round = 1; round <= 5; round++) {
        /* Each tensor is freed as the next is bound, so addresses come round again. */
        const float r = (float)round;
        give(p.plan, p.x, SQUARE(r, 0, 1, -1));
        ASSERT_OK(clf_plan_set_scalar(p.plan, p.a, r - 2, &error));
        ASSERT_VALUES(run_for(p.plan, p.sum), FLOATS(10 + r * (r - 2), 20, 28 + r, 42 - r));
    }
    assert_int_equal(stats_of(context).plans, plans + 1);

    cl_mem buffer = make_buffer(context, CL_MEM_READ_WRITE, 64,
                                FLOATS(1, 2, 0, 0, 5, 6, 0, 0, 3, 4, 0, 0, 7, 8, 0, 0));
    give(p.plan, p.x, BLOCK(buffer, 0));
    ASSERT_VALUES(run_for(p.plan, p.sum), FLOATS(13, 26, 39, 52));
    give(p.plan, p.x, BLOCK(buffer, 4));
    ASSERT_VALUES(run_for(p.plan, p.sum), FLOATS(25, 38, 51, 64));
    assert_int_equal(stats_of(context).plans, plans + 2);
    clf_plan_release(p.plan);
    clReleaseMemObject(buffer);
}

static void misuse_is_named(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const axpy p = make_axpy(context);
    clf_tensor *square = SQUARE(1, 2, 3, 4), *row = TENSOR(context, NULL, CLF_SHAPE(4));
    clf_tensor *half = TENSOR(context, NULL, CLF_SHAPE(2, 2), .dtype = CLF_F16);
    clf_tensor *foreign = TENSOR(test_context(CONTEXT_GROUP_1), NULL, CLF_SHAPE(2, 2));
    ASSERT_OK(clf_plan_bind(p.plan, p.x, square, &error));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "the input 'y' is not bound");
    ASSERT_FAILS(clf_plan_bind(p.plan, p.y, row, &error), CLF_INVALID,
                 "'y' is f32 [2, 2], but the tensor is f32 [4]");
    ASSERT_FAILS(clf_plan_bind(p.plan, p.y, half, &error), CLF_INVALID, "the tensor is f16");
    ASSERT_FAILS(clf_plan_bind(p.plan, p.y, foreign, &error), CLF_INVALID, "another context");
    ASSERT_FAILS(clf_plan_bind(p.plan, p.a, square, &error), CLF_INVALID, "a scalar");
    ASSERT_FAILS(clf_plan_bind(p.plan, 99, square, &error), CLF_INVALID, "99");
    ASSERT_FAILS(clf_plan_bind(p.plan, p.y, NULL, &error), CLF_INVALID, "tensor is NULL");
    ASSERT_FAILS(clf_plan_set_scalar(p.plan, p.x, 1, &error), CLF_INVALID, "not a scalar");
    ASSERT_FAILS(clf_plan_run(NULL, NULL, &error), CLF_INVALID, "plan is NULL");
    ASSERT_FAILS(clf_plan_run(p.plan, &(clf_sync){.wait_count = 1}, &error), CLF_INVALID,
                 "sync.wait is NULL");
    ASSERT_FAILS(clf_plan_profile(p.plan, &(clf_launch_time){0}, 1, &error), CLF_INVALID,
                 "profiling");
    ASSERT_OK(clf_plan_bind(p.plan, p.y, square, &error));
    ASSERT_VALUES(run_for(p.plan, p.sum), FLOATS(3, 6, 9, 12));
    clf_plan_release(p.plan);
    RELEASE(square, row, half, foreign);
}

static void only_exact_overlap_is_allowed(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const axpy p = make_axpy(context);
    cl_mem buffer = make_buffer(context, CL_MEM_READ_WRITE, 64,
                                FLOATS(1, 2, 0, 0, 5, 6, 0, 0, 3, 4, 0, 0, 7, 8, 0, 0));
    give(p.plan, p.x, BLOCK(buffer, 0));
    give(p.plan, p.y, SQUARE(10, 20, 30, 40));
    give(p.plan, p.sum, BLOCK(buffer, 4));
    ASSERT_VALUES(run_for(p.plan, p.sum), FLOATS(12, 24, 36, 48));
    give(p.plan, p.sum, BLOCK(buffer, 1));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "'sum' overlaps 'x'");
    give(p.plan, p.sum,
         TENSOR(context, NULL, CLF_SHAPE(2, 2), .memory = buffer,
                .strides = (const int64_t[]){1, 8}));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "'sum' overlaps 'x'");
    give(p.plan, p.sum,
         TENSOR(context, NULL, CLF_SHAPE(2, 2), .memory = buffer, .offset = 4,
                .strides = (const int64_t[]){1, 1}));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "overlaps itself");
    give(p.plan, p.sum,
         TENSOR(context, NULL, CLF_SHAPE(2, 2),
                .memory = clf_tensor_tile(tensor_of(p.plan, p.y), 0),
                .strides = (const int64_t[]){1, 2}));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "'sum' overlaps 'y'");
    give(p.plan, p.sum, BLOCK(buffer, 0));
    ASSERT_VALUES(run_for(p.plan, p.x), FLOATS(12, 24, 36, 48));
    ASSERT_VALUES(run_for(p.plan, p.x), FLOATS(34, 68, 102, 136));
    clf_plan_release(p.plan);
    clReleaseMemObject(buffer);
}

static void sub_buffers_and_access_flags_are_seen(void **state)
{
    (void)state;
    enum { ORIGIN = 4096 };
    clf_context *context = test_context(CONTEXT_DEFAULT);
    const axpy p = make_axpy(context);
    cl_mem whole = make_buffer(context, CL_MEM_READ_WRITE, ORIGIN + 64, NULL);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){ORIGIN, 64}, NULL);
    cl_mem read_only = make_buffer(context, CL_MEM_READ_ONLY, 64, NULL);
    cl_mem write_only = make_buffer(context, CL_MEM_WRITE_ONLY, 64, NULL);
    assert_non_null(part);
    give(p.plan, p.x, BLOCK(whole, ORIGIN / 4 - 8));
    give(p.plan, p.y, SQUARE(1, 2, 3, 4));
    give(p.plan, p.sum, BLOCK(part, 0));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "'sum' overlaps 'x'");
    give(p.plan, p.x, BLOCK(whole, 0));
    ASSERT_OK(clf_plan_compile(p.plan, &error));
    give(p.plan, p.sum, BLOCK(read_only, 0));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "'sum' is written, but");
    give(p.plan, p.x, BLOCK(write_only, 0));
    ASSERT_FAILS(clf_plan_run(p.plan, NULL, &error), CLF_INVALID, "'x' is read, but");
    clf_plan_release(p.plan);
    clReleaseMemObject(part), clReleaseMemObject(whole);
    clReleaseMemObject(read_only), clReleaseMemObject(write_only);
}

static void constants_follow_writes_and_rebinding(void **state)
{
    (void)state;
    enum { SIDE = 32, COUNT = SIDE * SIDE };
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(SIDE, SIDE));
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(SIDE, SIDE), .constant = true);
    /* A map of constants runs once on any device, whether or not its core packs weights. */
    const clf_value prepared = ADD_MAP(graph, "w + 0", w);
    const clf_value y = add_output(graph, ADD_OP(graph, "matmul", CLF_INPUTS(x, prepared)));
    clf_plan *plan = plan_of(context, graph);
    float identity[COUNT] = {0};
    for (int i = 0; i < SIDE; i++)
        identity[i * SIDE + i] = 1;
    give(plan, x, TENSOR(context, identity, CLF_SHAPE(SIDE, SIDE)));

    float *first = small_numbers(COUNT, 1), *second = small_numbers(COUNT, 2);
    give(plan, w, TENSOR(context, first, CLF_SHAPE(SIDE, SIDE)));
    ASSERT_VALUES(run_for(plan, y), first);
    clf_launch_info info = {.size = sizeof info};
    ASSERT_OK(clf_plan_launch(plan, 0, &info, &error));
    assert_true(info.once);
    clf_tensor *weights = give(plan, w, TENSOR(context, second, CLF_SHAPE(SIDE, SIDE)));
    ASSERT_VALUES(run_for(plan, y), second);
    ASSERT_OK(clf_tensor_write(weights, CLF_F32, first, COUNT, &error));
    ASSERT_VALUES(run_for(plan, y), first);
    clf_tensor *source = TENSOR(context, second, CLF_SHAPE(SIDE, SIDE));
    ASSERT_OK(
        clf_map(context, CLF_MAP(.y = weights, .expr = CLF_EXPR("s", {"s", source, 0})), &error));
    ASSERT_VALUES(run_for(plan, y), second);

    ASSERT_OK(clf_plan_bind(plan, y, tensor_of(plan, x), &error));
    assert_int_equal(clf_plan_run(plan, NULL, NULL), CLF_INVALID);
    clf_tensor_release(source);
    clf_plan_release(plan);
    test_free(first), test_free(second);
}

static void updates_stay_on_the_device_and_overlap_nothing(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_graph *graph = new_graph();
    const clf_value w = ADD_INPUT(graph, CLF_SHAPE(2, 2)), step = ADD_INPUT(graph, CLF_SHAPE(2, 2));
    add_output(graph, step);
    ASSERT_OK(clf_graph_update(graph, w, ADD_MAP(graph, "w + step", w, step), &error));
    clf_plan *plan = plan_of(context, graph);
    clf_tensor *weights = give(plan, w, SQUARE(0, 0, 0, 0));
    give(plan, step, SQUARE(1, 2, 3, 4));
    ASSERT_VALUES(run_for(plan, step), FLOATS(1, 2, 3, 4));
    ASSERT_VALUES(run_for(plan, w), FLOATS(2, 4, 6, 8));
    ASSERT_OK(clf_plan_bind(plan, step, weights, &error));
    ASSERT_FAILS(clf_plan_run(plan, NULL, &error), CLF_INVALID, "overlaps");
    clf_plan_release(plan);
}

static void launches_are_described_and_timed(void **state)
{
    (void)state;
    clf_context *context = open_context(CLF_CONTEXT(.profiling = true));
    const axpy p = make_axpy(context);
    size_t count;
    clf_launch_info info = {.size = sizeof info};
    ASSERT_OK(clf_plan_launch_count(p.plan, &count, &error));
    ASSERT_OK(clf_plan_launch(p.plan, 0, &info, &error));
    assert_int_equal(count, 1);
    assert_string_equal(info.result, "sum");
    assert_false(info.once);
    assert_int_equal(stats_of(context).compiled + stats_of(context).cached, 0);
    ASSERT_FAILS(clf_plan_launch(p.plan, 1, &info, &error), CLF_INVALID, "has 1 launches");

    give(p.plan, p.x, SQUARE(1, 2, 3, 4));
    give(p.plan, p.y, SQUARE(1, 1, 1, 1));
    clf_context_release(context);
    clf_launch_time times[2] = {{-1, -1}, {-1, -1}};
    ASSERT_FAILS(clf_plan_profile(p.plan, times, 2, &error), CLF_INVALID, "count is 2");
    ASSERT_OK(clf_plan_profile(p.plan, times, 1, &error));
    assert_true(times[0].start_us == 0 && times[0].duration_us >= 0);
    ASSERT_VALUES(tensor_of(p.plan, p.sum), FLOATS(3, 5, 7, 9));
    clf_plan_release(p.plan);
}

static clf_status read_group(void *user, const clf_plan *plan, const launch_group *group,
                             clf_error *error)
{
    float(*seen)[4] = user;
    return group->result
               ? clf_plan_read_value(plan, group->result, CLF_F32, seen[group->result], error)
               : CLF_OK;
}

static void inner_values_can_be_read_group_by_group(void **state)
{
    (void)state;
    clf_context *context = test_context(CONTEXT_DEFAULT);
    clf_graph *graph = new_graph();
    const clf_value x = ADD_INPUT(graph, CLF_SHAPE(2, 2));
    const clf_value doubled = ADD_MAP(graph, "x + x", x);
    const clf_value turned =
        ADD_OP(graph, "transpose", CLF_INPUTS(doubled), CLF_ATTRS(CLF_NUMBERS("perm", 1, 0)));
    const clf_value y = add_output(graph, ADD_MAP(graph, "x + x", turned));
    clf_plan *plan;
    ASSERT_OK(clf_plan_create(context, graph, CLF_PLAN(.no_fuse = true), &plan, &error));
    give(plan, x, SQUARE(1, 2, 3, 4));
    float seen[5][4] = {{0}};
    ASSERT_OK(clf_plan_run_groups(plan, read_group, seen, &error));
    assert_memory_equal(seen[doubled], FLOATS(2, 4, 6, 8), sizeof *seen);
    assert_memory_equal(seen[turned], FLOATS(2, 6, 4, 8), sizeof *seen);
    assert_memory_equal(seen[y], FLOATS(4, 12, 8, 16), sizeof *seen);
    clf_plan_release(plan);
    clf_graph_release(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rebinding_plans_again_only_for_a_new_placement),
        cmocka_unit_test(misuse_is_named),
        cmocka_unit_test(only_exact_overlap_is_allowed),
        cmocka_unit_test(sub_buffers_and_access_flags_are_seen),
        cmocka_unit_test(constants_follow_writes_and_rebinding),
        cmocka_unit_test(updates_stay_on_the_device_and_overlap_nothing),
        cmocka_unit_test(launches_are_described_and_timed),
        cmocka_unit_test(inner_values_can_be_read_group_by_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
