/* Ops that only move elements: pad, concat and gather. */
#include "lower/taps.h"

#include <math.h>

enum { MOST_SPECIALISED_PARTS = 8 };

void clf_build_pad(builder *build, const view *x, const pad_settings *settings,
                   const target *result)
{
    if (!x->shape.rank) {
        clf_build_copy(build, x, result);
        return;
    }
    tap_work work = clf_taps_of(RULE_COPY, x);
    work.outside = settings->mode;
    work.fill = settings->value;
    for (int i = 0; i < x->shape.rank; i++) {
        work.reach[i].first = work.reach[i].last = -settings->begin[i];
        work.reach[i].mirrored = settings->mode == PAD_REFLECT;
    }
    clf_build_taps(build, &work, result);
}

/* Integers that end as floats become floats first, since what fills the gaps may be NaN. */
static view moved_operand(builder *build, const lowering *op)
{
    if (!dtype_is_integer(op->inputs->dtype) || dtype_is_integer(op->results->steps[0].rounding))
        return *op->inputs;
    const view floats = clf_build_scratch_like(build, op->inputs, CLF_F32);
    clf_build_copy(build, op->inputs, clf_into(build, &floats));
    return floats;
}

void clf_lower_pad(builder *build, const lowering *op)
{
    const view x = moved_operand(build, op);
    clf_build_pad(build, &x, &op->settings->pad, op->results);
}

/* A copy whose size along `axis` stays out of the source. */
static bool try_copy_of_any_size(builder *build, const view *in, int axis, const target *result)
{
    const target copy = clf_target_prepend(build, result, "x", in);
    stage kernel;
    clf_stage_start(build, &kernel, "map.cl", &copy);
    clf_stage_vectorise(build, &kernel, TEXEL_LANES);
    kernel.varying = AXIS(axis);
    return clf_stage_try(build, &kernel);
}

static bool lies_in_place(const view *in, const target *result)
{
    const view *out = result->views;
    bool same = result->step_count == 1 && in->store == out->store && in->offset == out->offset;
    for (int i = 0; i < in->shape.rank; i++)
        same &= in->strides[i] == out->strides[i];
    return same;
}

/* Along the axis that is contiguous, copies of one operand at a time would store lone elements. */
static bool try_interleave(builder *build, const lowering *op)
{
    const int axis = op->settings->concat.axis, parts = op->input_count;
    const int64_t size = op->results->shape.dims[axis];
    const int lanes = size % 8 == 4 ? 4 : dtype_lanes(op->results->views->dtype);
    if (lanes % parts || clf_target_lane_axis(build, op->results) != axis)
        return false;
    stage kernel;
    clf_stage_start(build, &kernel, "interleave.cl", op->results);
    clf_stage_vectorise(build, &kernel, lanes);
    clf_stage_define(&kernel, "PARTS", parts);
    for (int i = 0; i < parts; i++) {
        if (!dtype_is_float(op->inputs[i].dtype))
            return false;
        clf_stage_aligned_operand(&kernel, BUILD_NAME(build, "part%d", i), &op->inputs[i])
            ->reach[axis] = (reach){0};
    }
    return clf_stage_try(build, &kernel);
}

/* Operands that lie side by side are copied as one. */
void clf_lower_concat(builder *build, const lowering *op)
{
    if (op->settings->concat.interleaved && try_interleave(build, op))
        return;
    const int axis = op->settings->concat.axis;
    const int64_t step = op->settings->concat.interleaved ? op->input_count : 1;
    int64_t start = 0;
    for (int i = 0; i < op->input_count;) {
        view run = op->inputs[i++];
        while (step == 1 && i < op->input_count && !axis_changes(&op->results->shape, axis) &&
               clf_view_extend(&run, axis, &op->inputs[i]))
            i++;
        const int64_t count = run.shape.dims[axis];
        const target part = clf_target_slice(build, &op->results[0], axis, start, count, step);
        start += step > 1 ? 1 : count;
        if (!count || lies_in_place(&run, &part))
            continue;
        if (op->input_count <= MOST_SPECIALISED_PARTS ||
            !try_copy_of_any_size(build, &run, axis, &part))
            clf_build_copy(build, &run, &part);
    }
}

/* The result's axes are the table's before `axis`, then the indices', then the table's others. */
void clf_lower_gather(builder *build, const lowering *op)
{
    const view moved = moved_operand(build, op), *table = &moved;
    const int axis = op->settings->axis, index_rank = op->inputs[1].shape.rank;
    stage kernel;
    clf_stage_start(build, &kernel, "gather.cl", &op->results[0]);
    const int table_axis = clf_stage_sum_axis(&kernel, table->shape.dims[axis]);
    kernel.carries = 1;

    stage_operand *rows = clf_stage_operand(&kernel, "table", table);
    for (int i = 0; i < table->shape.rank; i++)
        rows->reach[i] = reach_axis(i < axis ? i : i == axis ? table_axis : i + index_rank - 1);
    stage_operand *indices = clf_stage_operand(&kernel, "indices", &op->inputs[1]);
    for (int i = 0; i < index_rank; i++)
        indices->reach[i] = reach_axis(axis + i);

    const int lane_axis = clf_target_lane_axis(build, &kernel.target);
    const bool shared = lane_axis < axis || lane_axis >= axis + index_rank;
    clf_stage_vectorise_moves(build, &kernel, table, shared);
    clf_stage_define(&kernel, "LANES_SHARE_INDEX", shared);
    clf_stage_define(&kernel, "TABLE_AXIS", table_axis);
    clf_stage_define_fill(&kernel, table, NAN);
    clf_stage_add(build, &kernel);
}
