/* The ops that only move elements. */
#include "base/integer.h"
#include "reference/job.h"
#include "tensor/blocks.h"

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
        starts[i] =
            starts[i - 1] + job_operand(job, i - 1)->shape.dims[job->node->settings.concat.axis];
    return starts;
}

static exact_number compute_concat(reference_job *job, const element *wanted)
{
    const int64_t *starts = job->state;
    element source = *wanted;
    int64_t *index = &source.at[job->node->settings.concat.axis];
    if (job->node->settings.concat.interleaved) {
        const int turn = (int)(*index % job->node->input_count);
        *index /= job->node->input_count;
        return read_at(job, turn, source.at);
    }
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

/* Where element `index` of the values goes in the base, or -1. */
static int64_t scattered_to(const reference_job *job, int64_t index, const int64_t *at)
{
    const scatter_settings *settings = &job->node->settings.scatter;
    const int64_t size = job->result->dims[settings->axis],
                  inner = count_from(job->result, settings->axis + 1);
    const int64_t count = clf_shape_count(&job_operand(job, 1)->shape);
    const int64_t given = job_integer(job, 1, settings->elements ? index : index / inner % count);
    if (given < -size || given >= size)
        return -1;
    int64_t point[CLF_MAX_RANK];
    memcpy(point, at, sizeof point);
    point[settings->axis] = given < 0 ? given + size : given;
    return settings->elements
               ? index_in(job->result, point, job->result->rank)
               : (index / inner / count * size + point[settings->axis]) * inner + index % inner;
}

static void round_block(const host_tensor *tensor, int64_t last)
{
    unsigned char block[LONGEST_BLOCK];
    const int length = block_length(tensor->dtype);
    float *values = (float *)tensor->data + last + 1 - length;
    clf_blocks_encode(tensor->dtype, values, length, block);
    clf_blocks_decode(tensor->dtype, block, length, values);
}

/* The whole result. The values take effect in order, and each is rounded as it does. */
static void *prepare_scatter(reference_job *job)
{
    const host_tensor *base = job_operand(job, 0), *values = job_operand(job, 2);
    host_tensor result = {base->shape, job->result_type,
                          clf_arena_copy(&job->pool, base->data, host_bytes(base), 1)};
    const int64_t count = result.data ? clf_shape_count(&values->shape) : 0;
    for (element next = {0}; next.index < count;
         next.index++, next_point(&values->shape, next.at)) {
        const int64_t place = scattered_to(job, next.index, next.at);
        if (place < 0)
            continue;
        exact_number value = host_read(values, next.index);
        const exact_number old = host_read(&result, place);
        if (job->node->settings.scatter.add)
            value = old.is_integer ? integer_number(add_product(old.integer, value.integer, 1))
                                   : real_number(old.real + value.real);
        clf_host_write(&result, place, value);
        if (dtype_is_quantised(result.dtype) && (place + 1) % block_length(result.dtype) == 0)
            round_block(&result, place);
    }
    return result.data ? clf_arena_copy(&job->pool, &result, 1, sizeof result) : NULL;
}

static exact_number compute_scatter(reference_job *job, const element *wanted)
{
    return host_read(job->state, wanted->index);
}

const reference_op clf_reference_reshape = {.exact = compute_reshape};
const reference_op clf_reference_transpose = {.exact = compute_transpose};
const reference_op clf_reference_slice = {.exact = compute_slice};
const reference_op clf_reference_concat = {prepare_concat, .exact = compute_concat};
const reference_op clf_reference_pad = {.exact = compute_pad};
const reference_op clf_reference_gather = {.exact = compute_gather};
const reference_op clf_reference_scatter = {prepare_scatter, .exact = compute_scatter};
