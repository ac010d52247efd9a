#include "lower/row.h"

#include "lower/team.h"

/* The floats that a work-item can keep, and on a GPU the vectors that it loads by preference. */
enum { MAX_GPU_FLOATS = 64, MAX_CPU_FLOATS = 4096, USUAL_TURNS = 4, USUAL_GROUP = 128 };

static int64_t choose_team(const builder *build, int64_t vectors, int64_t largest)
{
    const int64_t side_by_side = min64(floor_pow2(vectors), 8); /* Fills a cache line. */
    const int64_t wanted = max64(ceil_pow2(ceil_div(vectors, USUAL_TURNS)), side_by_side);
    return works_in_teams(build) ? min64(wanted, largest) : 1;
}

static bool try_rows(builder *build, row_kind kind, const view *inputs, int axis, double eps,
                     const target *result)
{
    const view *in = &inputs[0];
    const int64_t length = in->shape.dims[axis], largest = largest_team(build, sizeof(float));
    const int lanes = lanes_for(build, in, size_for_lanes(&in->shape, axis));
    const int64_t vectors = ceil_div(length, lanes), team = choose_team(build, vectors, largest);
    const int64_t most_turns = (works_in_teams(build) ? MAX_GPU_FLOATS : MAX_CPU_FLOATS) / lanes;
    int64_t turns = ceil_div(vectors, team);
    if (axis_changes(&in->shape, axis))
        turns = max64(ceil_pow2(turns), works_in_teams(build) ? USUAL_TURNS : most_turns);
    const int unit_axis = clf_view_unit_axis(in);
    if ((length > 1 && unit_axis >= 0 && in->strides[axis] > 1) || turns > most_turns)
        return false;

    stage kernel;
    clf_stage_start(build, &kernel, "row.cl", result);
    kernel.label = "rows";
    kernel.lanes = lanes;
    kernel.lane_axis = axis;
    kernel.block[axis] = 0;
    kernel.whole = AXIS(axis);
    kernel.varying = AXIS(0) & ~AXIS(axis);
    kernel.block_items = team;
    if (works_in_teams(build))
        kernel.group_size = clamp64(USUAL_GROUP, team, largest);
    clf_stage_team(build, &kernel);
    clf_stage_aligned_operand(&kernel, "x", in);
    if (kind == ROW_SOFTMAX_GRAD)
        clf_stage_aligned_operand(&kernel, "y", &inputs[1]);
    clf_stage_define(&kernel, "KIND", kind);
    clf_stage_define(&kernel, "TURNS", turns);
    clf_stage_define(&kernel, "IN_REGISTERS", works_in_teams(build));
    clf_stage_define_float(&kernel, "EPS", eps);
    return clf_stage_try(build, &kernel);
}

bool clf_try_rows(builder *build, row_kind kind, const view *inputs, int axis, double eps,
                  const target *result)
{
    /* As a matrix, any number of rows in any arrangement share one program. */
    const int64_t length = result->shape.dims[axis];
    const shape matrix = SHAPE(clf_shape_count(&result->shape) / length, length);
    view flat_inputs[2];
    target flat_result;
    bool flat = axis == result->shape.rank - 1;
    for (int i = 0; flat && i < (kind == ROW_SOFTMAX_GRAD ? 2 : 1); i++)
        flat = clf_view_reshape(&inputs[i], &matrix, &flat_inputs[i]);
    if (flat && clf_target_reshape(build, result, &matrix, &flat_result))
        return try_rows(build, kind, flat_inputs, 1, eps, &flat_result);
    return try_rows(build, kind, inputs, axis, eps, result);
}
