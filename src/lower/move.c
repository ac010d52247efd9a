/* Ops that only move elements: pad, concat and gather. */
#include "lower/taps.h"

#include <math.h>

void clf_lower_pad(builder *build, const lowering *op)
{
    const pad_settings *settings = &op->settings->pad;
    const view *x = &op->inputs[0];
    if (!x->shape.rank) {
        clf_build_copy(build, x, &op->results[0]);
        return;
    }
    tap_work work = clf_taps_of(RULE_COPY, x);
    work.outside = settings->mode;
    work.fill = settings->value;
    for (int i = 0; i < x->shape.rank; i++) {
        work.reach[i].first = work.reach[i].last = -settings->begin[i];
        work.reach[i].mirrored = settings->mode == PAD_REFLECT;
    }
    clf_build_taps(build, &work, &op->results[0]);
}

static void copy_parts(builder *build, const lowering *op, const target *result)
{
    const int axis = op->settings->axis;
    int64_t start = 0;
    for (int i = 0; i < op->input_count; i++) {
        const int64_t count = op->inputs[i].shape.dims[axis];
        if (!count)
            continue;
        const target part = clf_target_slice(build, result, axis, start, count, 1);
        clf_build_copy(build, &op->inputs[i], &part);
        start += count;
    }
}

/* Whether two inputs meet inside a texel of the result, which only one launch can write. */
static bool splits_a_texel(const builder *build, const lowering *op)
{
    const target *result = &op->results[0];
    const int axis = op->settings->axis;
    bool texels_run_along_axis = false;
    for (int i = 0; i < result->written_count; i++)
        texels_run_along_axis |=
            result->views[i].strides[axis] % TEXEL_LANES &&
            clf_build_store(build, &result->views[i])->tiling.storage == CLF_IMAGE;
    int64_t seam = 0;
    for (int i = 0; texels_run_along_axis && i < op->input_count; i++) {
        seam += op->inputs[i].shape.dims[axis];
        if (seam % TEXEL_LANES && seam < result->shape.dims[axis])
            return true;
    }
    return false;
}

void clf_lower_concat(builder *build, const lowering *op)
{
    const target *result = &op->results[0];
    if (!splits_a_texel(build, op)) {
        copy_parts(build, op, result);
        return;
    }
    clf_dtype dtype = op->inputs[0].dtype;
    for (int i = 1; i < op->input_count; i++)
        dtype = op->inputs[i].dtype == dtype ? dtype : CLF_F32;
    const view joined = clf_build_scratch(build, &result->shape, dtype == CLF_I32 ? CLF_F32 : dtype,
                                          clf_order_of(&result->shape, result->views[0].strides));
    const target into_joined = clf_target_of(build, &joined);
    copy_parts(build, op, &into_joined);
    clf_build_copy(build, &joined, result);
}

/* The result's axes are the table's before `axis`, then the indices', then the table's others. */
void clf_lower_gather(builder *build, const lowering *op)
{
    const view *table = &op->inputs[0];
    const view index_bits = clf_view_bits(&op->inputs[1]);
    const int axis = op->settings->axis, index_rank = index_bits.shape.rank;
    stage kernel;
    clf_stage_start(build, &kernel, "gather.cl", &op->results[0]);
    const int table_axis = clf_stage_sum_axis(&kernel, table->shape.dims[axis]);
    kernel.carries = 1;

    stage_operand *rows = clf_stage_operand(&kernel, "table", table);
    for (int i = 0; i < table->shape.rank; i++)
        rows->reach[i] = reach_axis(i < axis ? i : i == axis ? table_axis : i + index_rank - 1);
    stage_operand *indices = clf_stage_operand(&kernel, "indices", &index_bits);
    for (int i = 0; i < index_rank; i++)
        indices->reach[i] = reach_axis(axis + i);

    const int lane_axis = clf_target_lane_axis(build, &kernel.target);
    const bool shared = lane_axis < axis || lane_axis >= axis + index_rank;
    clf_stage_vectorise_moves(build, &kernel, table, shared);
    clf_stage_define(&kernel, "LANES_SHARE_INDEX", shared);
    clf_stage_define(&kernel, "TABLE_AXIS", table_axis);
    clf_stage_define_fill(build, &kernel, NAN);
    clf_stage_add(build, &kernel);
}
