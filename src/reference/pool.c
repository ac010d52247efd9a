/* Pools, im2col, and their gradients. The gradients scatter, where kernels gather. */
#include "base/integer.h"
#include "reference/window.h"

#include <math.h>

/* The taps of one window that lie inside the image: a grid, with the dilation as its spacing. */
typedef struct patch {
    int64_t first; /* An index into all planes of the image. */
    int64_t rows, columns, row_step, column_step;
    double divisor; /* For an average. */
} patch;

/* `index` is that of an element of the pool's result. */
static patch patch_of(const window_settings *window, int64_t index)
{
    const int64_t position[2] = {index / window->positions[1] % window->positions[0],
                                 index % window->positions[1]};
    int64_t first[2], count[2], padded[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t start = under_tap(window, axis, position[axis], 0),
                      step = window->dilation[axis];
        const int64_t taps = window->kernel[axis], size = window->image[axis];
        const int64_t skipped = clamp64(ceil_div(-start, step), 0, taps);
        count[axis] = clamp64(ceil_div(size - start, step), skipped, taps) - skipped;
        first[axis] = count[axis] ? start + skipped * step : 0;
        padded[axis] = min64(taps, size + window->pad_end[axis] - start);
    }
    const int64_t plane = index / area_of(window->positions), width = window->image[1];
    return (patch){.first = (plane * window->image[0] + first[0]) * width + first[1],
                   .rows = count[0],
                   .columns = count[1],
                   .row_step = count[0] > 1 ? window->dilation[0] * width : 0,
                   .column_step = window->dilation[1],
                   .divisor = (double)area_of(window->count_pad ? padded : count)};
}

static int64_t patch_count(const patch *taps)
{
    return taps->rows * taps->columns;
}

static int64_t patch_index(const patch *taps, int64_t tap)
{
    return taps->first + tap / taps->columns * taps->row_step +
           tap % taps->columns * taps->column_step;
}

/* As in PyTorch: the last NaN, or else the first maximum. -1 for an empty window. */
static int64_t find_maximum(const window_settings *window, const float *image, int64_t index)
{
    const patch taps = patch_of(window, index);
    int64_t best = -1;
    for (int64_t tap = 0; tap < patch_count(&taps); tap++) {
        const int64_t at = patch_index(&taps, tap);
        if (best < 0 || image[at] > image[best] || isnan(image[at]))
            best = at;
    }
    return best;
}

static double compute_max_pool(reference_job *job, const element *wanted)
{
    const int64_t best =
        find_maximum(&job->node->settings.window, job_floats(job, 0), wanted->index);
    return best < 0 ? -INFINITY : job_floats(job, 0)[best];
}

static double compute_avg_pool(reference_job *job, const element *wanted)
{
    const patch taps = patch_of(&job->node->settings.window, wanted->index);
    double sum = 0;
    for (int64_t tap = 0; tap < patch_count(&taps); tap++)
        sum += job_floats(job, 0)[patch_index(&taps, tap)];
    return patch_count(&taps) ? sum / taps.divisor : 0;
}

/* The index in the image of the element at `index` in the columns, or -1 for padding. */
static int64_t column_source(const window_settings *window, int64_t index)
{
    const int64_t position = index % area_of(window->positions),
                  row = index / area_of(window->positions);
    const int64_t tap = row % area_of(window->kernel), plane = row / area_of(window->kernel);
    const int64_t y =
        under_tap(window, 0, position / window->positions[1], tap / window->kernel[1]);
    const int64_t x =
        under_tap(window, 1, position % window->positions[1], tap % window->kernel[1]);
    if (!in_image(window, 0, y) || !in_image(window, 1, x))
        return -1;
    return (plane * window->image[0] + y) * window->image[1] + x;
}

static double compute_im2col(reference_job *job, const element *wanted)
{
    const int64_t source = column_source(&job->node->settings.window, wanted->index);
    return source < 0 ? 0 : job_floats(job, 0)[source];
}

/* Adds element `index` of the first operand to the places in the image that it came from. */
static void scatter(const reference_job *job, int64_t index, double *image)
{
    const window_settings *window = &job->node->settings.window;
    const double value = job_floats(job, 0)[index];
    if (job->node->op == OP_avg_pool_grad) {
        const patch taps = patch_of(window, index);
        for (int64_t tap = 0; tap < patch_count(&taps); tap++)
            image[patch_index(&taps, tap)] += value / taps.divisor;
        return;
    }
    const int64_t place = job->node->op == OP_col2im
                              ? column_source(window, index)
                              : find_maximum(window, job_floats(job, 1), index);
    if (place >= 0)
        image[place] += value;
}

static void *scatter_all(reference_job *job)
{
    double *image = ARENA_NEW(&job->pool, double, clf_shape_count(job->result));
    const int64_t count = clf_shape_count(&job_operand(job, 0)->shape);
    for (int64_t index = 0; image && index < count; index++)
        scatter(job, index, image);
    return image;
}

static double look_up(reference_job *job, const element *wanted)
{
    return ((const double *)job->state)[wanted->index];
}

const reference_op clf_reference_max_pool = {.compute = compute_max_pool};
const reference_op clf_reference_avg_pool = {.compute = compute_avg_pool};
const reference_op clf_reference_im2col = {.compute = compute_im2col};
const reference_op clf_reference_max_pool_grad = {scatter_all, .compute = look_up};
const reference_op clf_reference_avg_pool_grad = {scatter_all, .compute = look_up};
const reference_op clf_reference_col2im = {scatter_all, .compute = look_up};
