/* Reductions, and the softmaxes. */
#include "reference/job.h"

#include <math.h>

static bool is_below(exact_number a, exact_number b)
{
    return a.is_integer ? a.integer < b.integer : a.real < b.real;
}

static exact_number compute_reduce(reference_job *job, const element *wanted)
{
    const reduce_settings *settings = &job->node->settings.reduce;
    const shape *dims = &job_operand(job, 0)->shape;
    /* An element of x is `fixed` plus a point of `reduced`. */
    shape reduced = *dims;
    int64_t fixed[CLF_MAX_RANK] = {0}, moving[CLF_MAX_RANK] = {0};
    for (int axis = 0, own = 0; axis < dims->rank; axis++) {
        if (settings->axes & AXIS(axis)) {
            own += settings->keep;
        } else {
            fixed[axis] = wanted->at[own++];
            reduced.dims[axis] = 1;
        }
    }
    const int64_t count = clf_shape_count(&reduced), first = index_in(dims, fixed, dims->rank);
    exact_number best = {0};
    double sum = 0;
    int64_t best_at = 0, integer_sum = 0;
    for (int64_t i = 0; i < count; i++, next_point(&reduced, moving)) {
        const exact_number x =
            host_read(job_operand(job, 0), first + index_in(dims, moving, dims->rank));
        const bool is_better = settings->kind == REDUCE_MIN ? is_below(x, best) : is_below(best, x);
        if (i == 0 || is_better || (isnan(x.real) && !isnan(best.real))) {
            best = x;
            best_at = i;
        }
        sum += x.real;
        integer_sum = add_product(integer_sum, x.integer, 1);
    }
    if (settings->kind > REDUCE_MEAN)
        return settings->kind == REDUCE_ARGMAX ? integer_number(best_at) : best;
    const exact_number total = best.is_integer ? integer_number(integer_sum) : real_number(sum);
    if (settings->kind == REDUCE_SUM)
        return total;
    if (count && dtype_is_integer(job->result_type))
        return integer_number(integer_sum / count);
    return real_number(count ? total.real / (double)count : NAN);
}

/* For a softmax, the maximum and the sum of exponentials; for the gradient, the sum of dy * y. */
typedef struct row_totals {
    bool known;
    double largest, sum;
} row_totals;

static void *prepare_rows(reference_job *job)
{
    const int64_t length = job->result->dims[job->node->settings.axis];
    return ARENA_NEW(&job->pool, row_totals, clf_shape_count(job->result) / length);
}

static const row_totals *totals_for(reference_job *job, const element *wanted)
{
    const int axis = job->node->settings.axis;
    const int64_t step = count_from(job->result, axis + 1), span = step * job->result->dims[axis];
    row_totals *row = (row_totals *)job->state + wanted->index / span * step + wanted->index % step;
    if (row->known)
        return row;
    *row = (row_totals){.known = true, .largest = -INFINITY};
    const float *x = job_floats(job, 0);
    const int64_t first = wanted->index - wanted->at[axis] * step, end = first + span;
    if (job->node->op == OP_softmax_grad) {
        for (int64_t i = first; i < end; i += step)
            row->sum += (double)x[i] * job_floats(job, 1)[i];
        return row;
    }
    for (int64_t i = first; i < end; i += step)
        if (x[i] > row->largest || isnan(x[i]))
            row->largest = x[i];
    for (int64_t i = first; i < end; i += step)
        row->sum += exp(x[i] - row->largest);
    return row;
}

static double compute_softmax(reference_job *job, const element *wanted)
{
    const row_totals *row = totals_for(job, wanted);
    if (row->largest == -INFINITY)
        return 0;
    return exp(job_floats(job, 0)[wanted->index] - row->largest) / row->sum;
}

static double compute_log_softmax(reference_job *job, const element *wanted)
{
    const row_totals *row = totals_for(job, wanted);
    return job_floats(job, 0)[wanted->index] - row->largest - log(row->sum);
}

static double compute_softmax_grad(reference_job *job, const element *wanted)
{
    const double dy = job_floats(job, 0)[wanted->index], y = job_floats(job, 1)[wanted->index];
    return y * (dy - totals_for(job, wanted)->sum);
}

const reference_op clf_reference_reduce = {.exact = compute_reduce};
const reference_op clf_reference_softmax = {prepare_rows, .compute = compute_softmax};
const reference_op clf_reference_log_softmax = {prepare_rows, .compute = compute_log_softmax};
const reference_op clf_reference_softmax_grad = {prepare_rows, .compute = compute_softmax_grad};
