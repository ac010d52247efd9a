/* matmul and attention. */
#include "base/integer.h"
#include "reference/job.h"

#include <math.h>

typedef struct matrices {
    shape batch;
    int64_t rows, columns;
    const float *data;
} matrices;

/* The data is NULL if out of memory. */
static matrices read_matrices(reference_job *job, int operand, bool transposed)
{
    const shape *dims = &job_operand(job, operand)->shape;
    matrices all = {*dims, dims->dims[dims->rank - 2], dims->dims[dims->rank - 1],
                    job_floats(job, operand)};
    all.batch.rank -= 2;
    if (!transposed)
        return all;
    return (matrices){
        all.batch, all.columns, all.rows,
        clf_host_transpose(job, all.data, clf_shape_count(&all.batch), all.rows, all.columns)};
}

/* The matrix that belongs to an element of the result. */
static const float *matrix_for(const reference_job *job, const matrices *all, const element *wanted)
{
    return all->data +
           index_in(&all->batch, wanted->at, job->result->rank - 2) * all->rows * all->columns;
}

/* Both with the summed axis last. */
typedef struct factors {
    matrices a, b;
} factors;

static void *prepare_matmul(reference_job *job)
{
    const matmul_settings *settings = &job->node->settings.matmul;
    const factors both = {read_matrices(job, 0, settings->trans_a),
                          read_matrices(job, 1, !settings->trans_b)};
    return both.a.data && both.b.data ? clf_arena_copy(&job->pool, &both, 1, sizeof both) : NULL;
}

static double compute_matmul(reference_job *job, const element *wanted)
{
    const factors *both = job->state;
    const int64_t *place = wanted->at + job->result->rank - 2, depth = both->a.columns;
    return clf_host_dot(matrix_for(job, &both->a, wanted) + place[0] * depth,
                        matrix_for(job, &both->b, wanted) + place[1] * depth, depth);
}

static exact_number multiply_integers(reference_job *job, const element *wanted)
{
    const matmul_settings *settings = &job->node->settings.matmul;
    const shape *a = &job_operand(job, 0)->shape, *b = &job_operand(job, 1)->shape;
    const int rank = job->result->rank;
    const int a_sum = settings->trans_a ? 2 : 1, b_sum = settings->trans_b ? 1 : 2;
    element in_a = *wanted, in_b = *wanted;
    in_a.at[rank - 3 + a_sum] = wanted->at[rank - 2];
    in_b.at[rank - 3 + b_sum] = wanted->at[rank - 1];
    int64_t sum = 0;
    for (int64_t k = 0; k < a->dims[a->rank - a_sum]; k++) {
        in_a.at[rank - a_sum] = in_b.at[rank - b_sum] = k;
        sum = add_product(sum, job_integer(job, 0, index_in(a, in_a.at, rank)),
                          job_integer(job, 1, index_in(b, in_b.at, rank)));
    }
    return integer_number(sum);
}

typedef struct attention {
    matrices q, k, v;
    /* The last row that was asked for: its weights, and how many keys it sees. */
    int64_t row, seen;
    double *weights;
    bool *hidden;
} attention;

static void *prepare_attention(reference_job *job)
{
    attention state = {read_matrices(job, 0, false), read_matrices(job, 1, false),
                       read_matrices(job, 2, true), .row = -1};
    state.weights = ARENA_NEW(&job->pool, double, state.k.rows);
    state.hidden = ARENA_NEW(&job->pool, bool, state.k.rows);
    return state.v.data && state.weights && state.hidden
               ? clf_arena_copy(&job->pool, &state, 1, sizeof state)
               : NULL;
}

static void weigh_keys(reference_job *job, const element *wanted)
{
    const attention_settings *settings = &job->node->settings.attention;
    attention *state = job->state;
    const int rank = job->result->rank;
    const int64_t query = wanted->at[rank - 2], depth = state->q.columns, keys = state->k.rows;
    const float *q = matrix_for(job, &state->q, wanted) + query * depth,
                *k = matrix_for(job, &state->k, wanted);
    const host_tensor *mask = job->node->input_count == 4 ? job_operand(job, 3) : NULL;
    state->seen = settings->causal ? clamp64(query + settings->causal_shift + 1, 0, keys) : keys;
    element score = *wanted;
    double *weights = state->weights, largest = -INFINITY, sum = 0;
    for (int64_t key = 0; key < state->seen; key++) {
        score.at[rank - 1] = key;
        weights[key] = settings->scale * clf_host_dot(q, k + key * depth, depth);
        const double given = mask ? host_get(mask, index_in(&mask->shape, score.at, rank)) : 0;
        const double added = mask && mask->dtype == CLF_BOOL ? given != 0 ? 0 : -INFINITY : given;
        state->hidden[key] = added <= HIDING_MASK;
        weights[key] = state->hidden[key] ? added : weights[key] + added;
        if (job->leeway.as_device)
            weights[key] = (float)weights[key];
        if (weights[key] > largest || isnan(weights[key]))
            largest = weights[key];
    }
    if (largest == -INFINITY)
        state->seen = 0;
    for (int64_t key = 0; key < state->seen; key++) {
        weights[key] = exp(weights[key] - largest);
        sum += weights[key];
    }
    for (int64_t key = 0; key < state->seen; key++)
        weights[key] /= sum;
}

static double compute_attention(reference_job *job, const element *wanted)
{
    attention *state = job->state;
    const int64_t row = wanted->index / state->v.rows, column = wanted->index % state->v.rows;
    if (row != state->row)
        weigh_keys(job, wanted);
    state->row = row;
    const float *v = matrix_for(job, &state->v, wanted) + column * state->v.columns;
    double sum = 0;
    for (int64_t key = 0; key < state->seen; key++)
        if (!state->hidden[key] || state->weights[key] != 0)
            sum += state->weights[key] * v[key];
    return sum;
}

const reference_op clf_reference_matmul = {prepare_matmul, compute_matmul, multiply_integers};
const reference_op clf_reference_attention = {prepare_attention, .compute = compute_attention};
