/* Convolution, its transpose and its gradients. Padding is zeros, which an infinite weight turns
 * into NaN. A transposed conv has none, but a device may take it for a conv of a padded x. */
#include "reference/window.h"

/* Copies with the summed channels last: source [N, H, W, C] and weights [K, taps, C / groups]. */
typedef struct packed_conv {
    const float *source, *weights;
    const int64_t *sizes; /* The source's height and width. */
    bool transposed;
} packed_conv;

static void *prepare_conv(reference_job *job)
{
    const window_settings *window = &job->node->settings.window;
    const int64_t *x = job_operand(job, 0)->shape.dims, *w = job_operand(job, 1)->shape.dims;
    const int64_t taps = area_of(window->kernel), groups = window->groups;
    packed_conv packed = {.transposed = job->node->op != OP_conv};
    packed.sizes = packed.transposed ? window->positions : window->image;
    packed.source = clf_host_transpose(job, job_floats(job, 0), x[0], x[1], area_of(packed.sizes));
    packed.weights =
        packed.transposed
            ? clf_host_transpose(job, job_floats(job, 1), groups, w[0] / groups, w[1] * taps)
            : clf_host_transpose(job, job_floats(job, 1), w[0], w[1], taps);
    return packed.source && packed.weights ? clf_arena_copy(&job->pool, &packed, 1, sizeof packed)
                                           : NULL;
}

/* The index in the source that a tap joins to the wanted element, or -1. */
static int64_t source_index(const reference_job *job, const element *wanted, int axis, int64_t tap)
{
    const window_settings *window = &job->node->settings.window;
    const bool transposed = job->node->op != OP_conv;
    int64_t index = spatial_index(job, wanted, axis);
    if (transposed) {
        const int64_t moved = index - under_tap(window, axis, 0, tap);
        index = moved % window->stride[axis] ? -1 : moved / window->stride[axis];
    } else {
        index = under_tap(window, axis, index, tap);
    }
    return index >= 0 && index < (transposed ? window->positions : window->image)[axis] ? index
                                                                                        : -1;
}

static double compute_conv(reference_job *job, const element *wanted)
{
    const window_settings *window = &job->node->settings.window;
    const packed_conv *packed = job->state;
    const int64_t channels = job_operand(job, 0)->shape.dims[1], depth = channels / window->groups;
    const int64_t filter = wanted->at[1], group = filter / (job->result->dims[1] / window->groups);
    double sum = job->node->input_count == 3 ? job_floats(job, 2)[filter] : 0;
    for (int64_t r = 0; depth && r < window->kernel[0]; r++) {
        const int64_t y = source_index(job, wanted, 0, r);
        for (int64_t s = 0; s < window->kernel[1]; s++) {
            const int64_t x = source_index(job, wanted, 1, s);
            const int64_t pixel = (wanted->at[0] * packed->sizes[0] + y) * packed->sizes[1] + x;
            const int64_t tap = (filter * window->kernel[0] + r) * window->kernel[1] + s;
            if (y >= 0 && x >= 0)
                sum += clf_host_dot(packed->source + pixel * channels + group * depth,
                                    packed->weights + tap * depth, depth);
            else if (!packed->transposed || job->leeway.as_device)
                sum += 0 * clf_host_dot(packed->weights + tap * depth,
                                        packed->weights + tap * depth, depth);
        }
    }
    return sum;
}

static exact_number convolve_integers(reference_job *job, const element *wanted)
{
    const window_settings *window = &job->node->settings.window;
    const shape *x = &job_operand(job, 0)->shape;
    const int64_t filters = job->result->dims[1] / window->groups,
                  depth = x->dims[1] / window->groups;
    const int64_t filter = wanted->at[1], taps = area_of(window->kernel);
    int64_t sum = job->node->input_count == 3 ? job_integer(job, 2, filter) : 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t row = source_index(job, wanted, 0, tap / window->kernel[1]);
        const int64_t column = source_index(job, wanted, 1, tap % window->kernel[1]);
        for (int64_t i = 0; row >= 0 && column >= 0 && i < depth; i++) {
            const int64_t channel = filter / filters * depth + i;
            const int64_t plane = (wanted->at[0] * x->dims[1] + channel) * count_from(x, 2);
            const int64_t pair = job->node->op == OP_conv ? filter * depth + i
                                                          : channel * filters + filter % filters;
            sum = add_product(sum, job_integer(job, 0, plane + row * x->dims[x->rank - 1] + column),
                              job_integer(job, 1, pair * taps + tap));
        }
    }
    return integer_number(sum);
}

/* One tap's sum over one plane of dy and one of x. */
static double correlate(const window_settings *window, const float *dy, const float *image,
                        int64_t r, int64_t s)
{
    double sum = 0;
    for (int64_t row = 0; row < window->positions[0]; row++) {
        const int64_t y = under_tap(window, 0, row, r);
        for (int64_t column = 0; column < window->positions[1]; column++) {
            const int64_t x = under_tap(window, 1, column, s);
            const bool inside = in_image(window, 0, y) && in_image(window, 1, x);
            sum += (double)dy[row * window->positions[1] + column] *
                   (inside ? image[y * window->image[1] + x] : 0);
        }
    }
    return sum;
}

static double compute_weight_gradient(reference_job *job, const element *wanted)
{
    const window_settings *window = &job->node->settings.window;
    const int64_t *x = job_operand(job, 1)->shape.dims, *w = job->result->dims;
    const int64_t filter = wanted->at[0],
                  channel = filter / (w[0] / window->groups) * w[1] + wanted->at[1];
    double sum = 0;
    for (int64_t n = 0; n < x[0]; n++)
        sum +=
            correlate(window, job_floats(job, 0) + (n * w[0] + filter) * area_of(window->positions),
                      job_floats(job, 1) + (n * x[1] + channel) * area_of(window->image),
                      spatial_index(job, wanted, 0), spatial_index(job, wanted, 1));
    return sum;
}

const reference_op clf_reference_conv = {prepare_conv, compute_conv, convolve_integers};
const reference_op clf_reference_conv_transpose = {prepare_conv, compute_conv, convolve_integers};
const reference_op clf_reference_conv_grad_input = {prepare_conv, .compute = compute_conv};
const reference_op clf_reference_conv_grad_weight = {.compute = compute_weight_gradient};
