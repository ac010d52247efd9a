/* A recurrent layer. A sequence is worked out when one of its elements is first wanted. */
#include "reference/job.h"

#include <math.h>

typedef struct sequences {
    double *outputs, *states, *sums; /* The two results, and one step's products with the state. */
    bool *is_done;
} sequences;

static void *prepare(reference_job *job)
{
    const shape *states = &job_operand(job, 2)->shape;
    const sequences made = {ARENA_NEW(&job->pool, double, clf_shape_count(job->result)),
                            ARENA_NEW(&job->pool, double, clf_shape_count(states)),
                            ARENA_NEW(&job->pool, double, job_operand(job, 1)->shape.dims[1]),
                            ARENA_NEW(&job->pool, bool, states->dims[1] * states->dims[2])};
    return made.outputs && made.states && made.sums && made.is_done
               ? clf_arena_copy(&job->pool, &made, 1, sizeof made)
               : NULL;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* Each pointer is to one element of the first gate, and the others follow `apart`. */
static void advance(recurrent_cell cell, const float *x, const double *sums, int64_t apart,
                    double *h, double *c)
{
    const double first = x[0] + sums[0];
    if (cell == CELL_TANH || cell == CELL_RELU) {
        *h = cell == CELL_TANH ? tanh(first) : first < 0 ? 0 : first;
        return;
    }
    const double second = sigmoid(x[apart] + sums[apart]);
    if (cell == CELL_GRU) {
        *h = (1 - sigmoid(first)) * tanh(x[2 * apart] + second * sums[2 * apart]) +
             sigmoid(first) * *h;
        return;
    }
    *c = sigmoid(x[2 * apart] + sums[2 * apart]) * *c +
         sigmoid(first) * tanh(x[3 * apart] + sums[3 * apart]);
    *h = second * tanh(*c);
}

static void run_sequence(reference_job *job, int64_t direction, int64_t row)
{
    const recurrent_settings *settings = &job->node->settings.recurrent;
    const sequences *all = job->state;
    const int64_t *dims = job->result->dims, hidden = dims[3], lines = dims[1] * dims[2],
                  line = direction * dims[2] + row, width = gate_count(settings->cell) * hidden;
    const int64_t length = job->node->input_count > 4 ? job_integer(job, 4, row) : dims[0];
    double *h = all->states + line * hidden,
           *c = h + (state_count(settings->cell) - 1) * lines * hidden;
    for (int64_t j = 0; j < hidden; j++) {
        h[j] = job_floats(job, 2)[h + j - all->states];
        c[j] = job_floats(job, 2)[c + j - all->states];
    }
    for (int64_t step = 0; step < dims[0]; step++) {
        const int64_t time =
            direction || settings->direction == DIRECTION_REVERSE ? dims[0] - 1 - step : step;
        for (int64_t j = 0; j < width && time < length; j++) {
            const float *weights = job_floats(job, 1) + (direction * width + j) * hidden;
            all->sums[j] = job_floats(job, 3)[direction * width + j];
            for (int64_t k = 0; k < hidden; k++)
                all->sums[j] += weights[k] * h[k];
        }
        for (int64_t j = 0; j < hidden && time < length; j++) {
            advance(settings->cell, job_floats(job, 0) + (time * lines + line) * width + j,
                    all->sums + j, hidden, h + j, c + j);
            all->outputs[(time * lines + line) * hidden + j] = h[j];
        }
    }
    all->is_done[line] = true;
}

static double compute(reference_job *job, const element *wanted)
{
    const sequences *all = job->state;
    if (!all->is_done[wanted->at[1] * job->result->dims[2] + wanted->at[2]])
        run_sequence(job, wanted->at[1], wanted->at[2]);
    return (wanted->result ? all->states : all->outputs)[wanted->index];
}

const reference_op clf_reference_recurrent = {prepare, compute, NULL};
