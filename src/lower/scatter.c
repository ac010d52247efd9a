/* Scatter. Where the result takes its base's memory, only the values are written. */
#include "lower/team.h"

enum { OWNERS = 64, MOST_INDICES_AN_ITEM = 128 };

/* The values have their indices' axes as one. */
static void add_part(builder *build, stage *kernel, const scatter_settings *settings,
                     const scattered *part, int number)
{
    const int entry_axis = kernel->target.shape.rank, axis = settings->axis;
    shape dims = kernel->target.shape;
    const int64_t count = dims.dims[axis] = kernel->space.dims[entry_axis];
    const view values = clf_build_reshape(build, &part->values, &dims);
    const view indices = settings->elements
                             ? part->indices
                             : clf_build_reshape(build, &part->indices, &SHAPE(count));
    clf_stage_aligned_operand(kernel, BUILD_NAME(build, "indices%d", number), &indices)
        ->reach[settings->elements ? axis : 0] = reach_axis(entry_axis);
    stage_operand *rows =
        clf_stage_aligned_operand(kernel, BUILD_NAME(build, "values%d", number), &values);
    rows->reach[axis] = reach_axis(entry_axis);
    if (!part->rotation.settings)
        return;
    rows->reach[entry_axis - 1] = (reach){0};
    clf_stage_rotation(kernel, &part->rotation)->reach[axis] = reach_axis(entry_axis);
    clf_stage_define(kernel, "ROTATED", number);
}

/* `second` is the result of parts[1], or NULL if there is only one part. */
static void start_scatter(builder *build, stage *kernel, const scatter_settings *settings,
                          const scattered *parts, const view *second, target result)
{
    const shape *given = &parts->indices.shape;
    const int axis = settings->axis, last = result.shape.rank - 1;
    for (int i = 0; settings->elements && i <= last; i++)
        if (i != axis)
            result = clf_target_slice(build, &result, i, 0, given->dims[i], 1);

    clf_stage_start(build, kernel, "scatter.cl", &result);
    const int64_t count = settings->elements ? given->dims[axis] : clf_shape_count(given);
    kernel->varying = AXIS(clf_stage_sum_axis(kernel, count));
    for (int i = 0; i < (second ? 2 : 1); i++)
        add_part(build, kernel, settings, &parts[i], i);
    if (second)
        clf_stage_aligned_operand(kernel, "out1", second)->written = true;
    const int lane_axis = clf_target_lane_axis(build, &result);
    if (dtype_is_quantised(result.views->dtype)) {
        kernel->block[last] = kernel->grain[last] = block_length(result.views->dtype);
        kernel->lane_axis = last;
        kernel->lanes = works_in_teams(build) ? TEXEL_LANES : CPU_LANES;
    } else if (!settings->elements && lane_axis != axis) {
        clf_stage_vectorise(
            build, kernel,
            lanes_for(build, result.views, size_for_lanes(&result.shape, lane_axis)));
    }
    kernel->block[axis] = 0;
    /* Looking through the later indices must cost a work-group little more than its row. */
    const int64_t each = max64(kernel->block[kernel->lane_axis], 1),
                  items =
                      clamp64(ceil_pow2(ceil_div(result.shape.dims[kernel->lane_axis], each)),
                              min64(largest_team(build, 1), WARP_ITEMS), largest_team(build, 1));
    const bool by_entry = works_in_teams(build) && !settings->add && !settings->elements &&
                          !second && kernel->lane_axis != axis && count > MOST_DOT_ROWS &&
                          count <= MOST_INDICES_AN_ITEM * items;
    if (by_entry) {
        kernel->group_size = kernel->block_items = items;
        kernel->block[kernel->lane_axis] *= items;
        kernel->block[result.shape.rank] = 1;
    } else if (count > 1 && works_in_teams(build)) {
        kernel->group_size = kernel->block_items = min64(largest_team(build, 1), OWNERS);
    }
    /* Nothing is carried, but launches in order may share the values. */
    kernel->carries = 1;
    kernel->integer_value = dtype_is_integer(result.views->dtype);
    clf_stage_define(kernel, "SCATTER_AXIS", axis);
    clf_stage_define(kernel, "ADDS", settings->add);
    clf_stage_define(kernel, "BY_ENTRY", by_entry);
    clf_stage_define(kernel, "PARTS", second ? 2 : 1);
}

static void scatter_alone(builder *build, const scatter_settings *settings, const scattered *part,
                          const target *result)
{
    const scattered plain = {part->indices,
                             .values = clf_build_rotated(build, &part->values, &part->rotation)};
    stage kernel;
    start_scatter(build, &kernel, settings, &plain, NULL, *result);
    clf_stage_add(build, &kernel);
}

static void scatter_with_extras(builder *build, const lowering *op)
{
    const op_extras *extras = op->extras;
    const scattered parts[] = {{op->inputs[1], op->inputs[2], extras->rotation}, extras->sibling};
    const view *second = extras->sibling_count ? extras->results : NULL;
    stage kernel;
    start_scatter(build, &kernel, &op->settings->scatter, parts, second, *op->results);
    if (clf_stage_try(build, &kernel))
        return;
    scatter_alone(build, &op->settings->scatter, parts, op->results);
    if (second)
        scatter_alone(build, &op->settings->scatter, &parts[1], clf_into(build, second));
}

void clf_lower_scatter(builder *build, const lowering *op)
{
    if (clf_target_has_images(build, op->results)) {
        build->target_refused = true;
        return;
    }
    if (!build->in_place)
        clf_build_copy(build, op->inputs, op->results);
    if (op->extras)
        scatter_with_extras(build, op);
    else if (clf_shape_count(&op->inputs[2].shape))
        scatter_alone(build, &op->settings->scatter,
                      &(scattered){op->inputs[1], .values = op->inputs[2]}, op->results);
}
