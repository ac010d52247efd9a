/* A recurrent layer in one launch. A team takes some sequences through all their steps. */
#include "lower/team.h"

enum { MOST_ROWS = 4, MOST_SUMS = 12 };

/* [directions, blocks, depth, gates, width], so that a team reads straight through. */
static view pack_weights(builder *build, const view *weights, int64_t gates, int64_t width)
{
    const int64_t directions = weights->shape.dims[0], hidden = weights->shape.dims[2];
    view rows = clf_view_as(weights, &SHAPE(directions, gates, hidden, hidden));
    if (hidden % width) {
        const view padded = clf_build_scratch_for(
            build, weights, &SHAPE(directions, gates, round_up(hidden, width), hidden), rows.dtype,
            clf_order_row_major());
        clf_build_pad(build, &rows, &(pad_settings){0}, clf_into(build, &padded));
        rows = padded;
    }
    rows = clf_view_as(&rows, &SHAPE(directions, gates, ceil_div(hidden, width), width, hidden));
    rows = clf_view_permute(&rows, (const int[]){0, 2, 4, 1, 3});
    const view packed =
        clf_build_scratch_for(build, weights, &rows.shape, rows.dtype, clf_order_row_major());
    clf_build_copy(build, &rows, clf_into(build, &packed));
    return packed;
}

/* Its axes 1 and 2 are the result's. */
static stage_operand *add_by_sequence(stage *kernel, const char *name, const view *in)
{
    stage_operand *added = clf_stage_operand(kernel, name, in);
    added->reach[1] = reach_axis(1);
    added->reach[2] = reach_axis(2);
    return added;
}

/* Rows share the reading of the weights, as long as enough teams are left to fill the device. */
static int64_t rows_of_team(const builder *build, const shape *dims, int64_t gates, int64_t padded)
{
    const int64_t fitting = build->limits->local_bytes / (2 * padded * (int64_t)sizeof(float));
    const int64_t spare = dims->dims[1] * dims->dims[2] / build->limits->compute_units;
    const int64_t most = works_in_teams(build) ? MOST_ROWS : min64(MOST_ROWS, MOST_SUMS / gates);
    return floor_pow2(clamp64(min64(min64(fitting, spare), dims->dims[2]), 1, most));
}

void clf_lower_recurrent(builder *build, const lowering *op)
{
    const recurrent_settings *settings = &op->settings->recurrent;
    const shape *dims = &op->results->shape;
    if (!dims->dims[0]) {
        clf_build_copy(build, &op->inputs[2], &op->results[1]);
        return;
    }
    const int64_t hidden = dims->dims[3], gates = gate_count(settings->cell);
    const int64_t team = min64(largest_team(build, 1), ceil_pow2(hidden));
    const int lanes = works_in_teams(build) ? 1 : lanes_for(build, op->inputs, hidden);
    const view weights = pack_weights(build, &op->inputs[1], gates, team * lanes);
    const view last =
        clf_build_scratch(build, &op->inputs[2].shape, CLF_F32, clf_order_row_major());

    stage kernel;
    clf_stage_start(build, &kernel, "recurrent.cl", op->results);
    kernel.lanes = lanes;
    kernel.lane_axis = 3;
    kernel.block[0] = kernel.block[3] = 0;
    kernel.block[2] = rows_of_team(build, dims, gates, round_up(hidden, team * lanes));
    kernel.whole = AXIS(0) | AXIS(3);
    kernel.varying = AXIS(0);
    kernel.fixed = AXIS(3);
    kernel.group_size = kernel.block_items = team;
    kernel.flops = 2 * (double)clf_shape_count(&op->inputs->shape) * (double)hidden;
    add_by_sequence(&kernel, "x", op->inputs);
    clf_stage_operand(&kernel, "weights", &weights)->reach[0] = reach_axis(1);
    add_by_sequence(&kernel, "first", &op->inputs[2]);
    add_by_sequence(&kernel, "last", &last)->written = true;
    clf_stage_operand(&kernel, "bias", &op->inputs[3])->reach[0] = reach_axis(1);
    if (op->input_count > 4)
        clf_stage_operand(&kernel, "lengths", &op->inputs[4])->reach[0] = reach_axis(2);
    clf_stage_define(&kernel, "CELL", settings->cell);
    clf_stage_define(&kernel, "GATES", gates);
    clf_stage_define(&kernel, "HIDDEN", hidden);
    clf_stage_define(&kernel, "REVERSED", settings->direction == DIRECTION_REVERSE);
    clf_stage_add(build, &kernel);
    clf_build_copy(build, &last, &op->results[1]);
}
