/* Non-maximum suppression, with a team for each list. */
#include "lower/team.h"

void clf_lower_nms(builder *build, const lowering *op)
{
    const view *boxes = &op->inputs[0], *order = &op->inputs[1];
    const view left = clf_build_scratch(build, &order->shape, CLF_I32, clf_order_row_major());
    stage kernel;
    clf_stage_start(build, &kernel, "suppress.cl", op->results);
    kernel.block[2] = 0;
    kernel.whole = kernel.varying = AXIS(2);
    kernel.integer_value = true;
    kernel.group_size = kernel.block_items = largest_team(build, 1);
    clf_stage_operand(&kernel, "boxes", boxes)->reach[0] = reach_axis(0);
    clf_stage_aligned_operand(&kernel, "order", order)->reach[2] = (reach){0};
    stage_operand *remaining = clf_stage_aligned_operand(&kernel, "left", &left);
    remaining->reach[2] = (reach){0};
    remaining->written = true;
    clf_stage_operand(&kernel, "threshold", &op->inputs[2]);
    clf_stage_parameter(&kernel, "box_count", boxes->shape.dims[1]);
    clf_stage_parameter(&kernel, "entries", order->shape.dims[2]);
    clf_stage_add(build, &kernel);
}
