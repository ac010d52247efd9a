/* Norms and their gradients. In logical order, each set that is normalised is one run of x. */
#include "reference/job.h"

#include <math.h>

typedef struct statistics {
    bool known;
    double mean, scale;
    double mean_gradient, mean_product; /* Of dy * gamma, and of that times the normalised x. */
} statistics;

typedef struct norm {
    const float *dy, *x, *gamma, *beta; /* All but x may be NULL. */
    int64_t count, run_length, channels, channel_step;
    statistics *runs;
} norm;

static void *prepare_norm(reference_job *job)
{
    const graph_node *node = job->node;
    const shape *dims = job->result;
    const int first = node->result_count > 1;
    const int axis =
        node->op == OP_group_norm || node->op == OP_group_norm_grad ? 1 : dims->rank - 1;
    norm state = {.dy = first ? job_floats(job, 0) : NULL,
                  .x = job_floats(job, first),
                  .gamma = node->input_count > first + 1 ? job_floats(job, first + 1) : NULL,
                  .beta = node->input_count > first + 2 ? job_floats(job, first + 2) : NULL,
                  .count = clf_shape_count(dims),
                  .run_length = count_from(dims, axis) / node->settings.norm.groups,
                  .channels = dims->dims[axis],
                  .channel_step = count_from(dims, axis + 1)};
    state.runs =
        ARENA_NEW(&job->pool, statistics, state.count ? state.count / state.run_length : 0);
    return state.runs ? clf_arena_copy(&job->pool, &state, 1, sizeof state) : NULL;
}

static int64_t channel_of(const norm *state, int64_t index)
{
    return index / state->channel_step % state->channels;
}

static double scaled_gradient(const norm *state, int64_t index)
{
    return (double)state->dy[index] * state->gamma[channel_of(state, index)];
}

static const statistics *statistics_for(const reference_job *job, int64_t index)
{
    const norm *state = job->state;
    statistics *run = &state->runs[index / state->run_length];
    if (run->known)
        return run;
    const int64_t first = index - index % state->run_length, end = first + state->run_length;
    const double length = (double)state->run_length;
    double sum = 0, squares = 0, gradients = 0, products = 0;
    for (int64_t i = first; job->node->op != OP_rms_norm && i < end; i++)
        sum += state->x[i];
    const double mean = sum / length;
    for (int64_t i = first; i < end; i++)
        squares += (state->x[i] - mean) * (state->x[i] - mean);
    const double scale = 1 / sqrt(squares / length + job->node->settings.norm.eps);
    for (int64_t i = first; state->dy && i < end; i++) {
        gradients += scaled_gradient(state, i);
        products += scaled_gradient(state, i) * (state->x[i] - mean) * scale;
    }
    *run = (statistics){true, mean, scale, gradients / length, products / length};
    return run;
}

static double normalised(const reference_job *job, int64_t index)
{
    const norm *state = job->state;
    const statistics *run = statistics_for(job, index);
    return (state->x[index] - run->mean) * run->scale;
}

static double compute_norm(reference_job *job, const element *wanted)
{
    const norm *state = job->state;
    const int64_t channel = channel_of(state, wanted->index);
    return normalised(job, wanted->index) * (state->gamma ? state->gamma[channel] : 1) +
           (state->beta ? state->beta[channel] : 0);
}

static double compute_gradient(reference_job *job, const element *wanted)
{
    enum { DX, DGAMMA };
    const norm *state = job->state;
    if (wanted->result == DX) {
        const statistics *run = statistics_for(job, wanted->index);
        return run->scale * (scaled_gradient(state, wanted->index) - run->mean_gradient -
                             normalised(job, wanted->index) * run->mean_product);
    }
    const int64_t step = state->channel_step;
    double sum = 0;
    for (int64_t first = wanted->index * step; first < state->count;
         first += state->channels * step)
        for (int64_t i = first; i < first + step; i++)
            sum += state->dy[i] * (wanted->result == DGAMMA ? normalised(job, i) : 1);
    return sum;
}

const reference_op clf_reference_layer_norm = {prepare_norm, .compute = compute_norm};
const reference_op clf_reference_rms_norm = {prepare_norm, .compute = compute_norm};
const reference_op clf_reference_group_norm = {prepare_norm, .compute = compute_norm};
const reference_op clf_reference_layer_norm_grad = {prepare_norm, .compute = compute_gradient};
const reference_op clf_reference_group_norm_grad = {prepare_norm, .compute = compute_gradient};
