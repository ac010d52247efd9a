/* What a user's template costs beside a plain kernel that does the same. Run it from the root of
 * the repository. */
#include "overhead.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEIGHT = 1080, WIDTH = 1920, COUNT = 3 * HEIGHT * WIDTH, ROUNDS = 9, GROUP = 64 };
#define SHARPNESS 8.0F
#define BATCH_US 2e4

static clf_plan *plan;
static cl_kernel plain;

static void require(bool holds, const char *what)
{
    if (!holds)
        (void)snprintf(error.message, sizeof error.message, "cannot %s", what);
    check(holds ? CLF_OK : CLF_DEVICE_ERROR);
}

static void build_plain(clf_tensor *x, clf_tensor *y)
{
    static char source[4096];
    FILE *file = fopen("tools/overhead/bilateral.cl", "rb");
    require(file && fread(source, 1, sizeof source - 1, file) && !fclose(file),
            "read tools/overhead/bilateral.cl");
    cl_context owner;
    char flags[64];
    (void)snprintf(flags, sizeof flags, "-DHEIGHT=%d -DWIDTH=%d", HEIGHT, WIDTH);
    require(!clGetCommandQueueInfo(clf_context_queue(context), CL_QUEUE_CONTEXT, sizeof(cl_context),
                                   &owner, NULL),
            "describe the queue");
    cl_program program = clCreateProgramWithSource(owner, 1, (const char *[]){source}, NULL, NULL);
    require(program && !clBuildProgram(program, 0, NULL, flags, NULL, NULL),
            "build the plain kernel");
    plain = clCreateKernel(program, "bilateral", NULL);
    require(plain && !clSetKernelArg(plain, 0, sizeof(cl_mem), &(cl_mem){clf_tensor_tile(x, 0)}) &&
                !clSetKernelArg(plain, 1, sizeof(cl_mem), &(cl_mem){clf_tensor_tile(y, 0)}) &&
                !clSetKernelArg(plain, 2, sizeof(float), &(float){SHARPNESS}) &&
                !clReleaseProgram(program),
            "set up the plain kernel");
}

static void plan_template(clf_tensor **x, clf_tensor **y)
{
    clf_graph *graph;
    clf_value picture, sharpness, result;
    check(clf_graph_create(&graph, &error));
    check(clf_graph_input(graph, "x",
                          CLF_TENSOR(CLF_SHAPE(1, 3, HEIGHT, WIDTH), .storage = CLF_BUFFER),
                          &picture, &error));
    check(clf_graph_scalar(graph, "sharpness", &sharpness, &error));
    check(clf_graph_op(
        graph,
        CLF_OP("template", CLF_INPUTS(picture, sharpness), .storage = CLF_BUFFER,
               CLF_ATTRS(CLF_TEXT("file", "docs/examples/bilateral.cl"),
                         CLF_NUMBERS("shape", 1, 3, HEIGHT, WIDTH), CLF_NUMBERS("channel_axis", 1),
                         CLF_TEXT("reads", "[i0, *, i2+-3, i3+-3], []"))),
        &result, &error));
    check(clf_graph_output(graph, result, &error));
    check(clf_plan_create(context, graph, NULL, &plan, &error));
    check(clf_plan_set_scalar(plan, sharpness, SHARPNESS, &error));
    check(clf_plan_tensor(plan, picture, x, &error));
    check(clf_plan_tensor(plan, result, y, &error));
    clf_graph_release(graph);
}

static double time_runs(bool is_plain, int runs)
{
    const double start = now_us();
    for (int i = 0; i < runs; i++)
        if (is_plain)
            require(!clEnqueueNDRangeKernel(clf_context_queue(context), plain, 1, NULL,
                                            &(size_t){(size_t)HEIGHT * WIDTH}, &(size_t){GROUP}, 0,
                                            NULL, NULL),
                    "launch the plain kernel");
        else
            check(clf_plan_run(plan, NULL, &error));
    check(clf_context_finish(context, &error));
    return (now_us() - start) / runs;
}

void measure_filter(void)
{
    static float results[2][COUNT];
    clf_tensor *x, *y;
    plan_template(&x, &y);
    build_plain(x, y);
    for (unsigned i = 0; i < COUNT; i++)
        results[0][i] = (float)(i * 2654435761U >> 24) / 255;
    check(clf_tensor_write(x, CLF_F32, results[0], COUNT, &error));
    for (int side = 0; side < 2; side++) {
        (void)time_runs(side, 1);
        check(clf_tensor_read(y, CLF_F32, results[side], COUNT, &error));
    }
    for (int i = 0; i < COUNT; i++)
        require(fabsf(results[0][i] - results[1][i]) < 1e-5F, "get the same picture from both");
    const int runs = (int)(BATCH_US / time_runs(true, 1)) + 1;
    double times[2][ROUNDS];
    for (int i = 0; i < 2 * ROUNDS; i++)
        times[i % 2][i / 2] = time_runs(i % 2, runs);
    const double ours = median(times[0], ROUNDS), theirs = median(times[1], ROUNDS);
    printf("bilateral filter, %d x %d: template %.0f us, plain kernel %.0f us, ratio %.2f\n", WIDTH,
           HEIGHT, ours, theirs, theirs / ours);
    (void)clReleaseKernel(plain);
    clf_plan_release(plan);
}
