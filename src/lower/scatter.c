/* Scatter. Where the result takes its base's memory, only the values are written. */
#include "lower/team.h"

enum { OWNERS = 64 };

/* The values with their indices' axes as one. */
static void add_operands(builder *build, stage *kernel, const lowering *op, int entry_axis)
{
    const scatter_settings *settings = &op->settings->scatter;
    shape dims = kernel->target.shape;
    const int64_t count = dims.dims[settings->axis] = kernel->space.dims[entry_axis];
    const view values = clf_build_reshape(build, &op->inputs[2], &dims);
    const view indices = settings->elements
                             ? op->inputs[1]
                             : clf_build_reshape(build, &op->inputs[1], &SHAPE(count));
    clf_stage_aligned_operand(kernel, "values", &values)->reach[settings->axis] =
        reach_axis(entry_axis);
    clf_stage_aligned_operand(kernel, "indices", &indices)
        ->reach[settings->elements ? settings->axis : 0] = reach_axis(entry_axis);
}

void clf_lower_scatter(builder *build, const lowering *op)
{
    const scatter_settings *settings = &op->settings->scatter;
    const shape *given = &op->inputs[1].shape;
    target result = *op->results;
    if (clf_target_has_images(build, &result)) {
        build->target_refused = true;
        return;
    }
    if (!build->in_place)
        clf_build_copy(build, op->inputs, &result);
    if (!clf_shape_count(&op->inputs[2].shape))
        return;
    const int axis = settings->axis, last = result.shape.rank - 1;
    for (int i = 0; settings->elements && i <= last; i++)
        if (i != axis)
            result = clf_target_slice(build, &result, i, 0, given->dims[i], 1);

    stage kernel;
    clf_stage_start(build, &kernel, "scatter.cl", &result);
    const int64_t count = settings->elements ? given->dims[axis] : clf_shape_count(given);
    const int entry_axis = clf_stage_sum_axis(&kernel, count),
              lane_axis = clf_target_lane_axis(build, &result);
    add_operands(build, &kernel, op, entry_axis);
    if (dtype_is_quantised(result.views->dtype))
        kernel.block[last] = kernel.grain[last] = block_length(result.views->dtype);
    else if (!settings->elements && lane_axis != axis)
        clf_stage_vectorise(build, &kernel,
                            lanes_for(build, result.views, result.shape.dims[lane_axis]));
    kernel.block[axis] = 0;
    if (count > 1 && works_in_teams(build))
        kernel.group_size = kernel.block_items = min64(largest_team(build, 1), OWNERS);
    kernel.varying = AXIS(entry_axis);
    /* Nothing is carried, but launches in order may share the values. */
    kernel.carries = 1;
    kernel.integer_value = dtype_is_integer(result.views->dtype);
    clf_stage_define(&kernel, "SCATTER_AXIS", axis);
    clf_stage_define(&kernel, "ADDS", settings->add);
    clf_stage_add(build, &kernel);
}
