/* The ops that only move elements. */
#include "base/integer.h"
#include "reference/job.h"

#include <math.h>

static exact_number read_at(const reference_job *job, int operand, const int64_t *at)
{
    const host_tensor *tensor = job_operand(job, operand);
    return host_read(tensor, index_in(&tensor->shape, at, tensor->shape.rank));
}

static exact_number compute_reshape(reference_job *job, const element *wanted)
{
    return host_read(job_operand(job, 0), wanted->index);
}

static exact_number compute_transpose(reference_job *job, const element *wanted)
{
    int64_t at[CLF_MAX_RANK] = {0};
    for (int axis = 0; axis < job->result->rank; axis++)
        at[job->node->settings.perm[axis]] = wanted->at[axis];
    return read_at(job, 0, at);
}

static exact_number compute_slice(reference_job *job, const element *wanted)
{
    const slice_settings *settings = &job->node->settings.slice;
    element source = *wanted;
    source.at[settings->axis] = settings->start + wanted->at[settings->axis] * settings->step;
    return read_at(job, 0, source.at);
}

/* Where each operand starts along the axis. */
static void *prepare_concat(reference_job *job)
{
    int64_t *starts = ARENA_NEW(&job->pool, int64_t, job->node->input_count);
    for (int i = 1; starts && i < job->node->input_count; i++)
        starts[i] = starts[i - 1] + job_operand(job, i - 1)->shape.dims[job->node->settings.axis];
    return starts;
}

static exact_number compute_concat(reference_job *job, const element *wanted)
{
    const int64_t *starts = job->state;
    element source = *wanted;
    int64_t *index = &source.at[job->node->settings.axis];
    int part = 0;
    for (int end = job->node->input_count; end - part > 1;) {
        const int middle = (part + end) / 2;
        if (starts[middle] <= *index)
            part = middle;
        else
            end = middle;
    }
    *index -= starts[part];
    return read_at(job, part, source.at);
}

static exact_number compute_pad(reference_job *job, const element *wanted)
{
    const pad_settings *settings = &job->node->settings.pad;
    const shape *dims = &job_operand(job, 0)->shape;
    int64_t at[CLF_MAX_RANK] = {0};
    for (int axis = 0; axis < dims->rank; axis++) {
        const int64_t index = wanted->at[axis] - settings->begin[axis], size = dims->dims[axis];
        if (settings->mode == PAD_CONSTANT && (index < 0 || index >= size))
            return real_number(settings->value);
        const int64_t edge = clamp64(index, 0, size - 1);
        at[axis] = settings->mode == PAD_REFLECT ? 2 * edge - index : edge;
    }
    return read_at(job, 0, at);
}

static exact_number compute_gather(reference_job *job, const element *wanted)
{
    const host_tensor *x = job_operand(job, 0), *indices = job_operand(job, 1);
    const int axis = job->node->settings.axis;
    const int64_t size = x->shape.dims[axis], inner = count_from(&x->shape, axis + 1);
    const int64_t count = clf_shape_count(&indices->shape), outer = wanted->index / inner / count;
    const int64_t index = job_integer(job, 1, wanted->index / inner % count);
    if (index < -size || index >= size)
        return real_number(dtype_is_integer(x->dtype) && dtype_is_integer(job->result_type) ? 0
                                                                                            : NAN);
    return host_read(x, (outer * size + (index < 0 ? index + size : index)) * inner +
                            wanted->index % inner);
}

const reference_op clf_reference_reshape = {.exact = compute_reshape};
const reference_op clf_reference_transpose = {.exact = compute_transpose};
const reference_op clf_reference_slice = {.exact = compute_slice};
const reference_op clf_reference_concat = {prepare_concat, .exact = compute_concat};
const reference_op clf_reference_pad = {.exact = compute_pad};
const reference_op clf_reference_gather = {.exact = compute_gather};
