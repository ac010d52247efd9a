#include "lower/reduction.h"

#include "lower/team.h"

/* Runs of at most SHORT_RUN neighbours waste memory bandwidth, which matters from LARGE_INPUT. */
enum { SHORT_RUN = 32, LARGE_INPUT = 1 << 15 };

int64_t clf_count_along(const shape *dims, axis_set axes)
{
    int64_t count = 1;
    for (int i = 0; i < dims->rank; i++)
        count *= axes & AXIS(i) ? dims->dims[i] : 1;
    return count;
}

static shape reduced_shape(const reduction *job)
{
    shape dims = job->inputs[0].shape;
    for (int i = 0; i < dims.rank; i++)
        dims.dims[i] = job->axes & AXIS(i) ? 1 : dims.dims[i];
    dims.changing &= ~job->axes;
    return dims;
}

static slot_targets scratch_slots(builder *build, const reduction *job, const shape *dims,
                                  axis_order order)
{
    slot_targets scratch = {.count = clf_slot_count(job->kind)};
    for (int i = 0; i < scratch.count; i++) {
        const view slot =
            clf_build_scratch(build, dims, computed_type(job->inputs[0].dtype), order);
        scratch.slots[i] = *clf_into(build, &slot);
    }
    return scratch;
}

/* These two change nothing unless the strides of every view can express the shape. */
static bool reshape_inputs(reduction *job, const shape *dims)
{
    reduction reshaped = *job;
    for (int i = 0; i < job->input_count; i++)
        if (!clf_view_reshape(&job->inputs[i], dims, &reshaped.inputs[i]))
            return false;
    *job = reshaped;
    return true;
}

static bool reshape_results(builder *build, slot_targets *results, const shape *dims)
{
    slot_targets reshaped = *results;
    for (int i = 0; i < results->count; i++)
        if (!clf_target_reshape(build, &results->slots[i], dims, &reshaped.slots[i]))
            return false;
    *results = reshaped;
    return true;
}

/* Makes one axis of `axis` and the next, which is summed if the next was. */
static bool join_inputs(reduction *job, int axis)
{
    shape dims = job->inputs[0].shape;
    dims.dims[axis] *= dims.dims[axis + 1];
    dims.rank--;
    dims.changing = 0;
    for (int i = axis + 1; i < dims.rank; i++)
        dims.dims[i] = dims.dims[i + 1];
    if (!reshape_inputs(job, &dims))
        return false;
    job->axes = (job->axes & (AXIS(axis) - 1)) | (job->axes >> (axis + 1) << axis);
    return true;
}

static void sort_axes(builder *build, reduction *job, slot_targets *results)
{
    const view first = job->inputs[0];
    const axis_order order = clf_order_of(&first.shape, first.strides);
    const axis_set axes = job->axes;
    job->axes = 0;
    for (int i = 0; i < first.shape.rank; i++)
        if ((axes & AXIS(order.axes[i])) && first.shape.dims[order.axes[i]] > 1)
            job->axes |= AXIS(i);
    for (int i = 0; i < job->input_count; i++)
        job->inputs[i] = clf_view_permute(&job->inputs[i], order.axes);
    for (int i = 0; i < results->count; i++)
        results->slots[i] = clf_target_permute(build, &results->slots[i], order.axes);
}

/* Puts the axes in memory order, and joins neighbours that are both summed or both kept. */
static void simplify(builder *build, reduction *job, slot_targets *results)
{
    if (job->inputs[0].shape.rank == 0)
        reshape_inputs(job, &SHAPE(1));
    shape reduced = reduced_shape(job);
    reshape_results(build, results, &reduced);
    sort_axes(build, job, results);
    for (int axis = reduced.rank - 2; axis >= 0; axis--) {
        const bool alike = !(job->axes & AXIS(axis)) == !(job->axes & AXIS(axis + 1));
        reduction joined = *job;
        if ((!alike && job->inputs[0].shape.dims[axis] > 1) || !join_inputs(&joined, axis))
            continue;
        reduced = reduced_shape(&joined);
        if (reshape_results(build, results, &reduced))
            *job = joined;
    }
}

/* Fills in the runs that hold at most `capacity` elements, and returns how many each axis has. */
static shape choose_lengths(const reduction *job, int64_t capacity, int64_t *lengths)
{
    shape parts = job->inputs[0].shape;
    for (int i = parts.rank; i-- > 0;) {
        lengths[i] = job->axes & AXIS(i) ? clamp64(capacity, 1, parts.dims[i]) : 1;
        capacity /= lengths[i];
        parts.dims[i] = ceil_div(parts.dims[i], lengths[i]);
    }
    return parts;
}

/* Runs one pass, and leaves the job of merging its results. */
static void take_partials(builder *build, reduction *job)
{
    int64_t lengths[MAX_AXES];
    const shape parts = choose_lengths(job, clf_reduce_pass_capacity(build, job), lengths);
    const slot_targets partials = scratch_slots(build, job, &parts, clf_order_row_major());
    clf_reduce_pass(build, job, lengths, &partials, false);
    job->of_partials = true;
    job->input_count = partials.count;
    for (int i = 0; i < partials.count; i++)
        job->inputs[i] = partials.slots[i].views[0];
}

/* Where summed runs are short, as are the channels of a group in NHWC, a first pass keeps them. */
static void keep_short_runs(builder *build, reduction *job)
{
    const shape dims = job->inputs[0].shape;
    const int inner = dims.rank - 1;
    if (job->of_partials || inner < 2)
        return;
    reduction first = *job;
    first.axes &= ~AXIS(inner);
    const bool in_runs = (job->axes & AXIS(inner)) && !(job->axes & AXIS(inner - 1));
    if (!in_runs || dims.dims[inner] > SHORT_RUN || clf_shape_count(&dims) < LARGE_INPUT ||
        clf_count_along(&dims, first.axes) < SHORT_RUN || !join_inputs(&first, inner - 1))
        return;
    take_partials(build, &first);
    shape parts = first.inputs[0].shape;
    parts.dims[inner - 1] = dims.dims[inner - 1];
    parts.dims[parts.rank++] = dims.dims[inner];
    reshape_inputs(&first, &parts);
    first.axes = job->axes;
    *job = first;
}

static void reduce_into(builder *build, reduction job, slot_targets results)
{
    simplify(build, &job, &results);
    keep_short_runs(build, &job);
    for (;;) {
        int64_t lengths[MAX_AXES];
        const shape parts = choose_lengths(&job, clf_reduce_pass_capacity(build, &job), lengths);
        if (clf_count_along(&parts, job.axes) == 1) {
            clf_reduce_pass(build, &job, lengths, &results, true);
            return;
        }
        take_partials(build, &job);
        simplify(build, &job, &results);
    }
}

void clf_build_reduction(builder *build, const reduction *job, const target *result)
{
    if (clf_shape_count(&result->shape) == 0)
        return;
    if (clf_shape_count(&job->inputs[0].shape) > 0)
        reduce_into(build, *job, (slot_targets){{*result}, 1});
    else if (job->kind == STATISTIC_MAX || job->kind == STATISTIC_MIN)
        clf_build_map(build, job->kind == STATISTIC_MAX ? "-inf" : "inf", NULL, result);
    else
        clf_build_map(build, "0", NULL, result);
}

void clf_build_statistics(builder *build, const reduction *job, view *slots)
{
    const view *in = &job->inputs[0];
    const shape dims = reduced_shape(job);
    const slot_targets results =
        scratch_slots(build, job, &dims, clf_order_of(&in->shape, in->strides));
    for (int i = 0; i < results.count; i++)
        slots[i] = results.slots[i].views[0];
    reduce_into(build, *job, results);
}

void clf_build_reduce(builder *build, reduce_kind kind, const view *in, axis_set axes,
                      const target *result)
{
    static const statistic statistics[] = {[REDUCE_SUM] = STATISTIC_SUM,
                                           [REDUCE_MEAN] = STATISTIC_SUM,
                                           [REDUCE_MAX] = STATISTIC_MAX,
                                           [REDUCE_MIN] = STATISTIC_MIN,
                                           [REDUCE_ARGMAX] = STATISTIC_ARGMAX};
    const int64_t count = clf_count_along(&in->shape, axes);
    const reduction job = {.kind = statistics[kind],
                           .inputs = {*in},
                           .input_count = 1,
                           .axes = axes,
                           .divisor =
                               kind == REDUCE_MEAN && !dtype_is_integer(in->dtype) ? count : 0};
    target divided = *result;
    if (kind == REDUCE_MEAN && !job.divisor) {
        const bool truncates = dtype_is_integer(result->steps[0].rounding);
        divided = clf_target_prepend(
            build, result,
            BUILD_NAME(build,
                       truncates ? "div(integer_acc, %" PRId64 ")" : "integer_acc / %" PRId64,
                       count),
            NULL);
    }
    clf_build_reduction(build, &job, &divided);
}

void clf_lower_reduce(builder *build, const lowering *op)
{
    const reduce_settings *settings = &op->settings->reduce;
    if (settings->kind != REDUCE_MOMENTS) {
        clf_build_reduce(build, settings->kind, &op->inputs[0], settings->axes, &op->results[0]);
        return;
    }
    view slots[MAX_SLOTS];
    clf_build_statistics(
        build,
        &(reduction){
            STATISTIC_MOMENTS, {op->inputs[0]}, 1, .axes = settings->axes, .eps = settings->eps},
        slots);
    clf_build_copy(build, &slots[SLOT_MEAN], &op->results[MOMENT_MEAN]);
    clf_build_copy(build, &slots[SLOT_RESIDUE], &op->results[MOMENT_RESIDUE]);
    clf_build_map(build, "1 / (scale * scale)", &slots[SLOT_SPREAD], &op->results[MOMENT_SPREAD]);
}
