/* Hopper's cheaper launches: buffers by address, and numbers in one vector. A CPU can do both. */
#include "api/self_check.h"
#include "runtime/context.h"
#include "runtime/tensor.h"
#include "support/compare.h"
#include "support/scratch.h"
#include "support/tensors.h"

#include <stdlib.h>

enum { COUNT = 1 << 20, STEPS = 100 };

/* The last argument that was given `buffer`, and whether it still has it. */
static struct {
    cl_mem buffer;
    cl_kernel kernel;
    cl_uint index;
    bool listed;
} watched;

static bool misplaces_addresses;
static cl_kernel given_address;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker picks these names. */
typedef cl_int set_function(cl_kernel, cl_uint, size_t, const void *);
set_function __real_clSetKernelArg, __wrap_clSetKernelArg;

cl_int __wrap_clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    if (misplaces_addresses && size == sizeof(cl_mem) && index == 0 && !*(const cl_mem *)value)
        given_address = kernel;
    if (watched.buffer && size == sizeof(cl_mem) && *(const cl_mem *)value == watched.buffer) {
        watched.kernel = kernel;
        watched.index = index;
        watched.listed = true;
    } else if (kernel == watched.kernel && index == watched.index) {
        watched.listed = false;
    }
    return __real_clSetKernelArg(kernel, index, size, value);
}

typedef cl_int launch_function(cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *,
                               const size_t *, cl_uint, const cl_event *, cl_event *);
launch_function __real_clEnqueueNDRangeKernel, __wrap_clEnqueueNDRangeKernel;

/* To a reader, a buffer that has moved is one that the launch did not write. */
cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                     const size_t *offset, const size_t *global,
                                     const size_t *group, cl_uint count, const cl_event *wait,
                                     cl_event *done)
{
    if (misplaces_addresses && kernel == given_address)
        return CL_SUCCESS;
    return __real_clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, group, count, wait,
                                         done);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* y = 2 * x + 1, by way of the plan's own memory. */
typedef struct rig {
    clf_context *context;
    clf_plan *plan;
    clf_value input;
    clf_tensor *x, *y;
    float *values, *others;
} rig;

static bool run_lists_x(const rig *self)
{
    ASSERT_OK(clf_plan_run(self->plan, NULL, &error));
    return watched.listed;
}

static void assert_y_is_of(const rig *self, const float *x)
{
    float *wanted = test_malloc(COUNT * sizeof *wanted);
    for (int i = 0; i < COUNT; i++)
        wanted[i] = 2 * x[i] + 1;
    ASSERT_VALUES(self->y, wanted);
    test_free(wanted);
}

static rig settled_rig(void)
{
    const device_limits *limits = &test_context(CONTEXT_DEFAULT)->session->limits;
    if (!limits->is_cpu && limits->generation != 90)
        skip();
    rig self = {open_context(NULL), .values = small_numbers(COUNT, 1),
                .others = small_numbers(COUNT, 2)};
    self.context->session->passes_addresses |= limits->is_cpu;
    self.context->session->limits.packs_numbers = true;
    self.x = TENSOR(self.context, self.values, CLF_SHAPE(COUNT), .dtype = CLF_F16);
    self.y = TENSOR(self.context, NULL, CLF_SHAPE(COUNT), .dtype = CLF_F16);
    clf_graph *graph = new_graph();
    self.input = ADD_INPUT(graph, CLF_SHAPE(COUNT), .dtype = CLF_F16);
    const clf_value y =
        add_output(graph, ADD_MAP(graph, "x + 1", ADD_MAP(graph, "x + x", self.input)));
    ASSERT_OK(clf_plan_create(self.context, graph, CLF_PLAN(.no_fuse = true), &self.plan, &error));
    clf_graph_release(graph);
    ASSERT_OK(clf_plan_bind(self.plan, self.input, self.x, &error));
    ASSERT_OK(clf_plan_bind(self.plan, y, self.y, &error));
    watched.buffer = self.x->tiles[0].handle;
    assert_true(run_lists_x(&self));
    ASSERT_OK(clf_tensor_write(self.y, CLF_F32, self.others, COUNT, &error));
    ASSERT_OK(clf_context_finish(self.context, &error));
    assert_false(run_lists_x(&self));
    assert_y_is_of(&self, self.values);
    return self;
}

static void close_rig(rig *self)
{
    clf_plan_release(self->plan);
    RELEASE(self->x, self->y);
    clf_context_release(self->context);
    test_free(self->values);
    test_free(self->others);
}

static void a_written_tensor_is_listed_once(void **state)
{
    (void)state;
    rig self = settled_rig();
    ASSERT_OK(clf_tensor_write(self.x, CLF_F32, self.others, COUNT, &error));
    assert_true(run_lists_x(&self));
    assert_y_is_of(&self, self.others);
    assert_false(run_lists_x(&self));
    assert_y_is_of(&self, self.others);
    close_rig(&self);
}

static void a_write_waits_for_earlier_readers(void **state)
{
    (void)state;
    rig self = settled_rig();
    for (int step = 0; step < STEPS; step++)
        assert_false(run_lists_x(&self));
    ASSERT_OK(clf_tensor_write(self.x, CLF_F32, self.others, COUNT, &error));
    assert_y_is_of(&self, self.values);
    close_rig(&self);
}

static void a_read_waits_for_earlier_writers(void **state)
{
    (void)state;
    rig self = settled_rig();
    float *wanted = self.values;
    for (int round = 0; round < 3; round++) {
        for (int step = 0; step < STEPS; step++) {
            ASSERT_OK(clf_map(self.context,
                              CLF_MAP(.y = self.x, .expr = CLF_EXPR("x + 1", {"x", self.x, 0})),
                              &error));
            if (round > 0)
                assert_int_equal(watched.listed, step == 0);
        }
        for (int i = 0; i < COUNT; i++)
            wanted[i] += STEPS;
        ASSERT_VALUES(self.x, wanted);
    }
    close_rig(&self);
}

static void another_tensor_is_not_read_at_the_old_address(void **state)
{
    (void)state;
    rig self = settled_rig();
    clf_tensor *other = TENSOR(self.context, self.others, CLF_SHAPE(COUNT), .dtype = CLF_F16);
    ASSERT_OK(clf_plan_bind(self.plan, self.input, other, &error));
    for (int step = 0; step < 2; step++) {
        ASSERT_OK(clf_plan_run(self.plan, NULL, &error));
        assert_y_is_of(&self, self.others);
    }
    ASSERT_OK(clf_plan_bind(self.plan, self.input, self.x, &error));
    assert_true(run_lists_x(&self));
    assert_y_is_of(&self, self.values);
    clf_tensor_release(other);
    close_rig(&self);
}

static void a_buffer_whose_handle_the_caller_has_is_listed(void **state)
{
    (void)state;
    rig self = settled_rig();
    assert_non_null(clf_tensor_tile(self.x, 0));
    assert_true(run_lists_x(&self));
    assert_true(run_lists_x(&self));
    close_rig(&self);
}

static void released_memory_lasts_for_queued_steps(void **state)
{
    (void)state;
    rig self = settled_rig();
    cl_event gate = clCreateUserEvent(opencl_context(self.context), NULL);
    ASSERT_OK(clf_plan_run(self.plan, &(clf_sync){1, &gate, NULL}, &error));
    assert_false(watched.listed);
    clf_plan_release(self.plan);
    clf_tensor_release(self.x);
    self.plan = NULL;
    /* Memory that was freed too soon would be handed out again, and overwritten. */
    cl_mem squatter = make_buffer(self.context, 0, COUNT * sizeof(cl_half), self.others);
    self.x = TENSOR(self.context, NULL, CLF_SHAPE(COUNT), .dtype = CLF_F16, .memory = squatter);
    clSetUserEventStatus(gate, CL_COMPLETE);
    assert_y_is_of(&self, self.values);
    clReleaseEvent(gate);
    clReleaseMemObject(squatter);
    close_rig(&self);
}

static void packed_numbers_reach_their_kernels(void **state)
{
    (void)state;
    clf_context *context = open_context(CLF_CONTEXT(.core = CLF_CORE_PORTABLE));
    context->session->limits.packs_numbers = true;
    clf_graph *graph = new_graph();
    const clf_value a = ADD_INPUT(graph, CLF_SHAPE(3, 37, 600)),
                    b = ADD_INPUT(graph, CLF_SHAPE(3, 600, 20)), scale = add_scalar(graph);
    ADD_MAP(graph, "scale * y", scale, ADD_OP(graph, "matmul", CLF_INPUTS(a, b)));
    COMPARE(graph, .context = context, .views = true, .twice = true);
    clf_graph_release(graph);
    clf_context_release(context);
}

static void a_failed_self_check_turns_addresses_off(void **state)
{
    for (int recorded = 0; recorded < 2; recorded++) {
        clf_context *context = open_context(CLF_CONTEXT(.cache_dir = *state));
        device_session *session = context->session;
        if (!session->limits.is_cpu && session->limits.generation != 90)
            skip();
        session->passes_addresses = true;
        /* The second context finds the verdict on disk. */
        misplaces_addresses = !recorded;
        ASSERT_OK(clf_check_addresses(context, &error));
        misplaces_addresses = false;
        assert_true(!session->passes_addresses && session->distrusts_addresses);
        clf_context_release(context);
    }
}

static void a_switch_turns_addresses_off(void **state)
{
    (void)state;
    clf_context *context;
    setenv("CLFUSE_ADDRESSES", "off", 1);
    ASSERT_FAILS(clf_context_create(NULL, &context, &error), CLF_INVALID, "must be 0 or 1");
    setenv("CLFUSE_ADDRESSES", "0", 1);
    context = open_context(NULL);
    unsetenv("CLFUSE_ADDRESSES");
    assert_true(!context->session->passes_addresses && context->session->distrusts_addresses);
    clf_context_release(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_failed_self_check_turns_addresses_off),
        cmocka_unit_test(a_switch_turns_addresses_off),
        cmocka_unit_test(a_written_tensor_is_listed_once),
        cmocka_unit_test(a_write_waits_for_earlier_readers),
        cmocka_unit_test(a_read_waits_for_earlier_writers),
        cmocka_unit_test(another_tensor_is_not_read_at_the_old_address),
        cmocka_unit_test(a_buffer_whose_handle_the_caller_has_is_listed),
        cmocka_unit_test(packed_numbers_reach_their_kernels),
        cmocka_unit_test(released_memory_lasts_for_queued_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
