/* What a named size costs: the programs for 100 widths, and the time beside that of a fixed size.
 */
#include "overhead.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTHS = 100, ROUNDS = 31, MOST_PROGRAMS = 512 };
#define SHORTEST_US 2000.0

/* The shapes are in the size w. A second input that does not use it is constant. */
static const struct sized_op {
    const char *title, *op, *shapes[2];
    clf_layout layout;
    int narrowest;
    clf_attr attrs[2];
} ops[] = {
    {"conv 3x3, NHWC",
     "conv",
     {"1, 64, w, w", "64, 64, 3, 3"},
     CLF_NHWC,
     16,
     {CLF_NUMBERS("pad", 1)}},
    {"conv 3x3, NCHW",
     "conv",
     {"1, 64, w, w", "64, 64, 3, 3"},
     CLF_NCHW,
     16,
     {CLF_NUMBERS("pad", 1)}},
    {"conv 1x1", "conv", {"1, 128, w, w", "128, 128, 1, 1"}, CLF_NHWC, 16, {{0}}},
    {"depthwise conv",
     "conv",
     {"1, 128, w, w", "128, 1, 3, 3"},
     CLF_NHWC,
     16,
     {CLF_NUMBERS("pad", 1), CLF_NUMBERS("groups", 128)}},
    {"max pool",
     "max_pool",
     {"1, 128, w, w"},
     CLF_NHWC,
     64,
     {CLF_NUMBERS("kernel", 3), CLF_NUMBERS("stride", 2)}},
    {"average pool",
     "avg_pool",
     {"1, 128, w, w"},
     CLF_NHWC,
     64,
     {CLF_NUMBERS("kernel", 3), CLF_NUMBERS("pad", 1)}},
    {"group norm", "group_norm", {"1, 128, w, w"}, CLF_NHWC, 64, {CLF_NUMBERS("groups", 8)}},
    {"matmul, N", "matmul", {"256, 256", "256, w"}, CLF_LAYOUT_AUTO, 200, {{0}}},
    {"matmul, K", "matmul", {"256, w", "w, 256"}, CLF_LAYOUT_AUTO, 200, {{0}}},
    {"softmax", "softmax", {"2048, w"}, CLF_LAYOUT_AUTO, 200, {{0}}},
    {"concat",
     "concat",
     {"2048, w", "2048, 2 * w"},
     CLF_LAYOUT_AUTO,
     200,
     {CLF_NUMBERS("axis", 1)}},
};

static clf_dtype dtype;

/* With `like`, it has the present shapes of that plan's inputs, and no named size. */
static clf_plan *make_plan(const struct sized_op *op, int width, clf_plan *like)
{
    clf_graph *graph;
    clf_value inputs[2], result;
    const size_t count = op->shapes[1] ? 2 : 1;
    check(clf_graph_create(&graph, &error));
    check(like ? CLF_OK : clf_graph_size(graph, "w", width, &error));
    for (size_t i = 0; i < count; i++) {
        clf_tensor_params *params =
            CLF_TENSOR(.sizes = op->shapes[i], .layout = op->layout, .dtype = dtype,
                       .constant = i && !strchr(op->shapes[i], 'w'));
        if (like) {
            clf_tensor *tensor;
            clf_tensor_info info = {.size = sizeof info};
            check(clf_plan_tensor(like, (clf_value)i + 1, &tensor, &error));
            check(clf_tensor_describe(tensor, &info, &error));
            params->sizes = NULL;
            params->rank = info.rank;
            memcpy(params->shape, info.shape, sizeof params->shape);
        }
        check(clf_graph_input(graph, NULL, params, &inputs[i], &error));
    }
    check(clf_graph_op(
        graph,
        CLF_OP(op->op, .inputs = inputs, .input_count = count, .attrs = op->attrs,
               .attr_count = (size_t)(op->attrs[0].name != NULL) + (op->attrs[1].name != NULL)),
        &result, &error));
    check(clf_graph_output(graph, result, &error));
    clf_plan *plan;
    check(clf_plan_create(context, graph, NULL, &plan, &error));
    clf_graph_release(graph);
    /* Where memory lies changes the time, so both plans get the same tensors. */
    for (clf_value value = 1; value <= result; value++) {
        clf_tensor *tensor;
        check(clf_plan_tensor(like ? like : plan, value, &tensor, &error));
        check(clf_plan_bind(plan, value, tensor, &error));
        check(clf_map(context, CLF_MAP(.y = tensor, .expr = CLF_ACTIVATION("index(0) / 64")),
                      &error));
    }
    return plan;
}

static int count_programs(const struct sized_op *op)
{
    static char *sources[MOST_PROGRAMS];
    int count = 0;
    clf_plan *plan = make_plan(op, op->narrowest, NULL);
    for (int width = op->narrowest; width < op->narrowest + WIDTHS; width++) {
        size_t launches;
        check(clf_plan_resize(plan, CLF_SIZES({"w", width}), &error));
        check(clf_plan_launch_count(plan, &launches, &error));
        for (size_t i = 0; i < launches && count < MOST_PROGRAMS; i++) {
            clf_launch_info launch = {.size = sizeof launch};
            check(clf_plan_launch(plan, i, &launch, &error));
            int same = 0;
            while (same < count && strcmp(sources[same], launch.source) != 0)
                same++;
            const size_t bytes = strlen(launch.source) + 1;
            if (same == count && (sources[count] = malloc(bytes)))
                memcpy(sources[count++], launch.source, bytes);
        }
    }
    clf_plan_release(plan);
    for (int i = 0; i < count; i++)
        free(sources[i]);
    return count;
}

static double run_us(clf_plan *plan, int steps)
{
    const double start = now_us();
    for (int i = 0; i < steps; i++)
        check(clf_plan_run(plan, NULL, &error));
    check(clf_context_finish(context, &error));
    return now_us() - start;
}

/* The fixed size's time over the named one's. */
static double speed_at(const struct sized_op *op, int width)
{
    clf_plan *named = make_plan(op, width, NULL), *fixed = make_plan(op, width, named);
    (void)(run_us(named, 1) + run_us(fixed, 1));
    const int steps = 1 + (int)(SHORTEST_US / run_us(fixed, 1));
    double ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        ratios[round] = run_us(fixed, steps) / run_us(named, steps);
    clf_plan_release(named);
    clf_plan_release(fixed);
    return median(ratios, ROUNDS);
}

static void print_table(const char *title)
{
    printf("%-20s %10s %10s %12s %12s\n", title, "widths", "programs", "speed, round",
           "speed, odd");
    for (const struct sized_op *op = ops; op < ops + sizeof ops / sizeof *ops; op++) {
        const int middle = (op->narrowest + WIDTHS / 2) / 32 * 32;
        printf("%-20s %4d to %3d %9d %12.2f %12.2f\n", op->title, op->narrowest,
               op->narrowest + WIDTHS - 1, count_programs(op), speed_at(op, middle),
               speed_at(op, middle + 11));
    }
}

void measure_sizes(void)
{
    clf_device_info device = {.size = sizeof device};
    check(clf_context_device(context, &device, &error));
    dtype = CLF_F32;
    print_table("named size, f32");
    dtype = CLF_F16;
    if (device.is_gpu)
        print_table("named size, f16");
}
