/* The reference of an op is a function that gives any one element of a result, so that samples cost
 * no more than they must. */
#pragma once

#include "reference/reference.h"

/* One node being computed. Its operands are present. */
typedef struct reference_job {
    const graph_node *node;
    const host_tensor *values;
    const shape *result; /* Of the first result. */
    clf_dtype result_type;
    float_leeway leeway;
    arena pool;
    void *state; /* What elements share; it lives in `pool`. */
} reference_job;

typedef struct element {
    int result;
    int64_t index; /* Row-major. */
    int64_t at[CLF_MAX_RANK];
} element;

typedef struct reference_op {
    /* Optional. Returns the job's state, or NULL if out of memory. Only called if an element is. */
    void *(*prepare)(reference_job *job);
    double (*compute)(reference_job *job, const element *wanted);
    /* Serves instead where the first operand is an integer, and then with no `prepare`; or where
     * there is no `compute`. */
    exact_number (*exact)(reference_job *job, const element *wanted);
} reference_op;

#define DECLARE_REFERENCE(name, order, lowered_as) extern const reference_op clf_reference_##name;
EACH_OP(DECLARE_REFERENCE)
#undef DECLARE_REFERENCE

static inline const host_tensor *job_operand(const reference_job *job, int index)
{
    return &job->values[job->node->inputs[index]];
}

static inline const float *job_floats(const reference_job *job, int index)
{
    return job_operand(job, index)->data;
}

static inline int64_t job_integer(const reference_job *job, int operand, int64_t index)
{
    return host_read(job_operand(job, operand), index).integer;
}

/* sum + a * b, modulo 2^64. */
static inline int64_t add_product(int64_t sum, int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)sum + (uint64_t)a * (uint64_t)b);
}

/* The product of the sizes from axis `first` on. */
static inline int64_t count_from(const shape *dims, int first)
{
    int64_t count = 1;
    for (int axis = first; axis < dims->rank; axis++)
        count *= dims->dims[axis];
    return count;
}

/* The row-major index in `dims` of the point `at`, which has `rank` axes. The last axes line up,
 * and axes of size 1 are broadcast. */
static inline int64_t index_in(const shape *dims, const int64_t *at, int rank)
{
    int64_t index = 0;
    for (int axis = 0; axis < dims->rank; axis++)
        if (dims->dims[axis] != 1)
            index = index * dims->dims[axis] + at[rank - dims->rank + axis];
    return index;
}

/* Moves to the next point in row-major order, or from the last to the first. */
static inline void next_point(const shape *dims, int64_t *at)
{
    for (int axis = dims->rank - 1; axis >= 0 && ++at[axis] == dims->dims[axis]; axis--)
        at[axis] = 0;
}

/* Fills in the operands that follow a map's names: the indices of the point `at`, which has `rank`
 * axes and broadcasts against the map's result, of shape `dims`. */
void clf_map_indices(const expr *formula, const shape *dims, const int64_t *at, int rank,
                     exact_number *operands);
double clf_host_dot(const float *a, const float *b, int64_t count);
/* A copy in the job's pool with each of `count` matrices transposed, or NULL if out of memory. */
const float *clf_host_transpose(reference_job *job, const float *data, int64_t count, int64_t rows,
                                int64_t columns);
