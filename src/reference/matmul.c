/* matmul, attention and rope. */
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

/* The same by a matmul's indices; NULL for one outside. */
static const float *picked_matrix(const reference_job *job, const matrices *all,
                                  const element *wanted)
{
    const int64_t count = all->batch.dims[0];
    const int64_t index = job_integer(
        job, 2, index_in(&job_operand(job, 2)->shape, wanted->at, job->result->rank - 2));
    return index < -count || index >= count
               ? NULL
               : all->data + (index + count) % count * all->rows * all->columns;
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
    const float *b = job->node->input_count == 3 ? picked_matrix(job, &both->b, wanted)
                                                 : matrix_for(job, &both->b, wanted);
    return b ? clf_host_dot(matrix_for(job, &both->a, wanted) + place[0] * depth,
                            b + place[1] * depth, depth)
             : NAN;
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
    /* The last row that was asked for: its weights, and the range of keys that it sees. */
    int64_t row, first, seen;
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

static const float *shared_matrix(const reference_job *job, const matrices *all, element wanted)
{
    if (job->result->rank > 2)
        wanted.at[job->result->rank - 3] /= job->node->settings.attention.group;
    return matrix_for(job, all, &wanted);
}

static void find_visible_keys(const reference_job *job, const element *wanted)
{
    const attention_settings *settings = &job->node->settings.attention;
    attention *state = job->state;
    const int64_t keys = state->k.rows;
    int64_t length = keys;
    if (settings->lengths) {
        const bool is_shared = clf_shape_count(&job_operand(job, settings->lengths)->shape) == 1;
        length =
            clamp64(job_integer(job, settings->lengths, is_shared ? 0 : wanted->at[0]), 0, keys);
    }
    const int64_t own = wanted->at[job->result->rank - 2] + settings->causal_shift -
                        (settings->aligns_ends ? keys - length : 0);
    state->seen = settings->causal ? clamp64(own + 1, 0, length) : length;
    state->first = settings->window ? max64(own + 1 - settings->window, 0) : 0;
}

static void weigh_keys(reference_job *job, const element *wanted)
{
    const attention_settings *settings = &job->node->settings.attention;
    attention *state = job->state;
    const int rank = job->result->rank;
    const int64_t query = wanted->at[rank - 2], depth = state->q.columns;
    const float *q = matrix_for(job, &state->q, wanted) + query * depth,
                *k = shared_matrix(job, &state->k, *wanted);
    const host_tensor *mask = settings->mask ? job_operand(job, settings->mask) : NULL;
    find_visible_keys(job, wanted);
    element score = *wanted;
    double *weights = state->weights, largest = -INFINITY, sum = 0;
    for (int64_t key = state->first; key < state->seen; key++) {
        score.at[rank - 1] = key;
        weights[key] = settings->scale * clf_host_dot(q, k + key * depth, depth);
        if (settings->soft_cap != 0)
            weights[key] = settings->soft_cap * tanh(weights[key] / settings->soft_cap);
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
    for (int64_t key = state->first; key < state->seen; key++) {
        weights[key] = exp(weights[key] - largest);
        sum += weights[key];
    }
    for (int64_t key = state->first; key < state->seen; key++)
        weights[key] /= sum;
}

static double compute_attention(reference_job *job, const element *wanted)
{
    attention *state = job->state;
    const int64_t row = wanted->index / state->v.rows, column = wanted->index % state->v.rows;
    if (row != state->row)
        weigh_keys(job, wanted);
    state->row = row;
    const float *v = shared_matrix(job, &state->v, *wanted) + column * state->v.columns;
    double sum = 0;
    for (int64_t key = state->first; key < state->seen; key++)
        if (!state->hidden[key] || state->weights[key] != 0)
            sum += state->weights[key] * v[key];
    return sum;
}

static double compute_rope(reference_job *job, const element *wanted)
{
    const rope_settings *settings = &job->node->settings.rope;
    const int last = job->result->rank - 1;
    const float *x = job_floats(job, 0) + wanted->index;
    const int64_t column = wanted->at[last], apart = settings->interleaved ? 1 : settings->dims / 2;
    if (column >= settings->dims)
        return *x;
    const int64_t pair = settings->interleaved ? column / 2 : column % apart;
    const float frequency = clf_rope_frequency(settings, pair) *
                            (job->node->input_count == 3 ? job_floats(job, 2)[pair] : 1);
    const float angle =
        (float)job_integer(job, 1, index_in(&job_operand(job, 1)->shape, wanted->at, last)) *
        frequency;
    return *x * cos((double)angle) +
           (column / apart % 2 ? x[-apart] : -x[apart]) * sin((double)angle);
}

const reference_op clf_reference_rope = {.compute = compute_rope};
const reference_op clf_reference_matmul = {prepare_matmul, compute_matmul, multiply_integers};
const reference_op clf_reference_attention = {prepare_attention, .compute = compute_attention};
