/* What a repeated call costs the host beyond its launches.
 *
 * It times the enqueueing of tiny ops, and subtracts the time that the same launches take inside
 * clEnqueueNDRangeKernel, which the linker sends through the wrapper below. */
#include "overhead.h"

#include <stdio.h>

enum { SIDE = 16, CALLS = 100, ROUNDS = 101, LAYERS = 50 };

static clf_tensor *x, *y, *bias, *image, *features, *filter, *weights[LAYERS];
static clf_plan *plan;
static double launch_us;
static long launches;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker picks these names. */
typedef cl_int enqueue_function(cl_command_queue, cl_kernel, cl_uint, const size_t *,
                                const size_t *, const size_t *, cl_uint, const cl_event *,
                                cl_event *);
enqueue_function __real_clEnqueueNDRangeKernel, __wrap_clEnqueueNDRangeKernel;

cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                     const size_t *offset, const size_t *global,
                                     const size_t *group, cl_uint count, const cl_event *wait,
                                     cl_event *done)
{
    const double start = now_us();
    const cl_int code = __real_clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, group,
                                                      count, wait, done);
    launch_us += now_us() - start;
    launches++;
    return code;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static clf_status run_plan(int turn)
{
    (void)turn;
    return clf_plan_run(plan, NULL, &error);
}

static clf_status call_map(int turn)
{
    return clf_map(context,
                   CLF_MAP(.y = y, .expr = CLF_EXPR("k * x + b", {"k", NULL, (float)turn},
                                                    {"x", x, 0}, {"b", bias, 0})),
                   &error);
}

static clf_status call_matmul(int turn)
{
    return clf_matmul(context,
                      CLF_MATMUL(.a = x, .b = weights[turn % LAYERS], .y = y,
                                 .epilogue = CLF_EXPR("relu(acc + b)", {"b", bias, 0})),
                      &error);
}

static clf_status call_conv(int turn)
{
    (void)turn;
    return clf_conv(context,
                    CLF_CONV(.x = image, .w = filter, .y = features, .pad_begin = {1, 1},
                             .pad_end = {1, 1}, .epilogue = CLF_ACTIVATION("silu(acc)")),
                    &error);
}

static clf_status call_gemm(int turn)
{
    (void)turn;
    return clf_gemm(context,
                    CLF_GEMM(.m = SIDE, .n = SIDE, .k = SIDE, .alpha = 2, .beta = 0.5F,
                             .a = clf_tensor_tile(x, 0), .b = clf_tensor_tile(weights[0], 0),
                             .c = clf_tensor_tile(y, 0)),
                    &error);
}

static void measure(const char *name, clf_status (*call)(int turn))
{
    double inside[ROUNDS], beyond[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        launch_us = 0;
        launches = 0;
        const double start = now_us();
        for (int turn = 0; turn < CALLS; turn++)
            check(call(turn));
        beyond[round] = (now_us() - start - launch_us) / CALLS;
        inside[round] = launch_us / CALLS;
        check(clf_context_finish(context, &error));
    }
    printf("%-32s %8ld %12.2f %12.2f\n", name, launches / CALLS, median(inside, ROUNDS),
           median(beyond, ROUNDS));
}

static clf_tensor *zeros(clf_tensor_params *params)
{
    static const float values[SIDE * SIDE * SIDE];
    clf_tensor *tensor;
    clf_tensor_info info = {.size = sizeof info};
    params->storage = CLF_BUFFER;
    check(clf_tensor_create(context, params, &tensor, &error));
    check(clf_tensor_describe(tensor, &info, &error));
    check(clf_tensor_write(tensor, CLF_F32, values, (size_t)info.count, &error));
    return tensor;
}

static void make_plan(void)
{
    clf_graph *graph;
    clf_value input, output;
    check(clf_graph_create(&graph, &error));
    check(clf_graph_input(graph, "x", CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)), &input, &error));
    check(clf_graph_op(graph,
                       CLF_OP("map", CLF_INPUTS(input), CLF_ATTRS(CLF_TEXT("expr", "x + 1"))),
                       &output, &error));
    check(clf_graph_output(graph, output, &error));
    check(clf_plan_create(context, graph, NULL, &plan, &error));
    check(clf_plan_bind(plan, input, x, &error));
    clf_graph_release(graph);
}

void measure_calls(void)
{
    x = zeros(CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)));
    y = zeros(CLF_TENSOR(CLF_SHAPE(SIDE, SIDE)));
    bias = zeros(CLF_TENSOR(CLF_SHAPE(SIDE)));
    image = zeros(CLF_TENSOR(CLF_SHAPE(1, SIDE, 4, 4), .layout = CLF_NHWC));
    features = zeros(CLF_TENSOR(CLF_SHAPE(1, SIDE, 4, 4), .layout = CLF_NHWC));
    filter = zeros(CLF_TENSOR(CLF_SHAPE(SIDE, SIDE, 3, 3), .constant = true));
    for (int i = 0; i < LAYERS; i++)
        weights[i] = zeros(CLF_TENSOR(CLF_SHAPE(SIDE, SIDE), .constant = true));
    make_plan();

    printf("%-32s %8s %12s %12s\n", "median of one call", "launches", "us in them", "us beyond");
    measure("clf_plan_run", run_plan);
    measure("clf_map, a new scalar each time", call_map);
    measure("clf_matmul, 50 weights in turn", call_matmul);
    measure("clf_conv", call_conv);
    measure("clf_gemm", call_gemm);

    clf_tensor *const tensors[] = {x, y, bias, image, features, filter};
    for (size_t i = 0; i < sizeof tensors / sizeof(clf_tensor *); i++)
        clf_tensor_release(tensors[i]);
    for (int i = 0; i < LAYERS; i++)
        clf_tensor_release(weights[i]);
    clf_plan_release(plan);
}
