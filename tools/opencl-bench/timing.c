#include "timing.h"

#include "base/clock.h"
#include "base/error.h"

#include <math.h>
#include <stdlib.h>

enum { BATCHES = 11, FEWEST_BATCHES = 3, LONGEST_BATCH = 2048, MOST_WORKS = 2 };
#define DEFAULT_SECONDS 0.3
/* Scales the median absolute deviation to a standard deviation. */
#define DEVIATIONS_A_MAD 1.4826

/* The driver holds memory for each, and the library never waits on a queue that it was given. */
enum { QUEUED_LAUNCHES = 16384 };

static int compare_numbers(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double median(double *numbers, int count)
{
    qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
    return (numbers[count / 2] + numbers[(count - 1) / 2]) / 2;
}

static clf_status time_batch(const timed_work *work, int64_t steps, double *seconds,
                             clf_error *error)
{
    const double start = clf_os_seconds();
    for (int64_t i = 1; i <= steps; i++) {
        TRY(work->step(work->user, error));
        if (work->context && i < steps &&
            i % (work->queued_steps ? work->queued_steps : QUEUED_LAUNCHES) == 0)
            TRY(clf_context_finish(work->context, error));
    }
    if (work->context)
        TRY(clf_context_finish(work->context, error));
    *seconds = clf_os_seconds() - start;
    return CLF_OK;
}

/* Doubles the batch until it lasts long enough, which also brings the device up to speed. */
static clf_status warm_up(const timed_work *work, double batch_seconds, int64_t *steps,
                          clf_error *error)
{
    double seconds;
    TRY(time_batch(work, 1, &seconds, error));
    for (*steps = 1;; *steps *= 2) {
        TRY(time_batch(work, *steps, &seconds, error));
        if (2 * seconds >= batch_seconds || *steps >= LONGEST_BATCH)
            break;
    }
    *steps =
        (int64_t)fmin(LONGEST_BATCH, ceil((double)*steps * batch_seconds / fmax(seconds, 1e-9)));
    return CLF_OK;
}

static timing summarise(double *times, int count)
{
    timing result = {.median_us = median(times, count)};
    result.min_us = times[0];
    for (int i = 0; i < count; i++)
        times[i] = fabs(times[i] - result.median_us);
    result.noise = DEVIATIONS_A_MAD * median(times, count) / fmax(result.median_us, 1e-9);
    return result;
}

/* The batches of one or two works take turns. */
static clf_status measure_in_turns(const timed_work *works, int work_count, timing *results,
                                   clf_error *error)
{
    const double budget = works->seconds > 0 ? works->seconds : DEFAULT_SECONDS;
    int64_t steps[MOST_WORKS];
    for (int i = 0; i < work_count; i++) {
        TRY(warm_up(&works[i], budget / (BATCHES + 2), &steps[i], error));
        steps[i] = works[i].batch_steps ? works[i].batch_steps : steps[i];
    }
    double times[MOST_WORKS][BATCHES], spent = 0;
    int count = 0;
    for (; count < FEWEST_BATCHES || (count < BATCHES && spent < budget * work_count); count++)
        for (int i = 0; i < work_count; i++) {
            double seconds;
            TRY(time_batch(&works[i], steps[i], &seconds, error));
            spent += seconds;
            times[i][count] = 1e6 * seconds / (double)steps[i];
        }
    for (int i = 0; i < work_count; i++)
        results[i] = summarise(times[i], count);
    return CLF_OK;
}

clf_status measure(const timed_work *work, timing *result, clf_error *error)
{
    return measure_in_turns(work, 1, result, error);
}

int64_t queued_steps_of(clf_model *model)
{
    size_t launches = 0;
    (void)clf_plan_launch_count(clf_model_plan(model), &launches, NULL);
    return QUEUED_LAUNCHES / ((int64_t)launches + 1) + 1;
}

static clf_status step_model(void *model, clf_error *error)
{
    return clf_model_run(model, NULL, error);
}

clf_status measure_model(clf_context *context, clf_model *model, int64_t batch_steps,
                         timing *result, clf_error *error)
{
    return measure(
        &(timed_work){step_model, model, context, batch_steps, 0, queued_steps_of(model)}, result,
        error);
}

typedef struct empty_launch {
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
} empty_launch;

static clf_status check_driver(cl_int code, clf_error *error)
{
    if (code == CL_SUCCESS)
        return CLF_OK;
    return FAIL(error, CLF_DEVICE_ERROR, "an empty kernel failed with OpenCL error %d", (int)code);
}

static clf_status step_empty(void *user, clf_error *error)
{
    const empty_launch *launch = user;
    const size_t one = 1;
    return check_driver(
        clEnqueueNDRangeKernel(launch->queue, launch->kernel, 1, NULL, &one, &one, 0, NULL, NULL),
        error);
}

static clf_status build_empty(empty_launch *launch, clf_error *error)
{
    const char *source = "kernel void empty(int unused) {}";
    cl_context context;
    cl_int code = 0;
    TRY(check_driver(
        clGetCommandQueueInfo(launch->queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL),
        error));
    launch->program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    TRY(check_driver(code, error));
    TRY(check_driver(clBuildProgram(launch->program, 0, NULL, "", NULL, NULL), error));
    launch->kernel = clCreateKernel(launch->program, "empty", &code);
    TRY(check_driver(code, error));
    return check_driver(clSetKernelArg(launch->kernel, 0, sizeof code, &code), error);
}

/* Times the empty launch, and then `other` unless it is NULL. */
static clf_status measure_with_empty(clf_context *context, const timed_work *other, timing *results,
                                     clf_error *error)
{
    empty_launch launch = {.queue = clf_context_queue(context)};
    timed_work works[MOST_WORKS] = {{step_empty, &launch, context, 0, other ? 0 : 0.05, 0}};
    if (other)
        works[1] = *other;
    clf_status status = build_empty(&launch, error);
    if (status == CLF_OK)
        status = measure_in_turns(works, other ? 2 : 1, results, error);
    if (launch.kernel)
        (void)clReleaseKernel(launch.kernel);
    if (launch.program)
        (void)clReleaseProgram(launch.program);
    return status;
}

clf_status measure_empty_launch(clf_context *context, timing *result, clf_error *error)
{
    return measure_with_empty(context, NULL, result, error);
}

clf_status measure_beside_empty_launch(clf_context *context, clf_model *model, int64_t batch_steps,
                                       timing *result, timing *empty, clf_error *error)
{
    const timed_work steps = {step_model, model, context, batch_steps, 0, queued_steps_of(model)};
    timing results[MOST_WORKS];
    TRY(measure_with_empty(context, &steps, results, error));
    *empty = results[0];
    *result = results[1];
    return CLF_OK;
}
