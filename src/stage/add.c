/* Adding a stage to the schedule, and what is done when no launch can take it. */
#include "stage/form.h"

/* A texel is written whole, so each must belong to this view alone. */
static bool writes_whole_texels(const builder *build, const stage *kernel, const view *image)
{
    const int64_t size = image->shape.dims[kernel->lane_axis];
    const int64_t lane_size = clf_build_store(build, image)->lane_size;
    const int unit = clf_view_unit_axis(image);
    const bool ends_row = image->offset % round_up(lane_size, TEXEL_LANES) + size == lane_size;
    return kernel->lanes % TEXEL_LANES == 0 && (unit < 0 ? size == 1 : unit == kernel->lane_axis) &&
           clf_build_alignment(build, image) >= TEXEL_LANES &&
           (size % TEXEL_LANES == 0 || ends_row);
}

static bool can_write(const builder *build, const stage *kernel)
{
    for (int i = 0; i < kernel->target.written_count; i++) {
        const view *out = &kernel->target.views[i];
        if (clf_build_store(build, out)->tiling.storage == CLF_IMAGE &&
            !writes_whole_texels(build, kernel, out))
            return false;
    }
    return true;
}

bool clf_stage_try(builder *build, stage *kernel)
{
    if (build->target_refused || !clf_shape_count(&kernel->target.shape))
        return true;
    build->target_refused = !can_write(build, kernel);
    if (build->target_refused)
        return true;
    form fitted;
    const bool fits = clf_form_fit(build, kernel, &fitted);
    if (fits)
        clf_form_launch(build, &fitted);
    return fits;
}

static bool is_cuttable(const stage *kernel, const reach *along)
{
    const int axis = along->axis[0];
    if (!along->scale[0])
        return false;
    return axis < kernel->target.shape.rank ? !(kernel->whole & AXIS(axis)) : kernel->carries > 0;
}

static void gather_rows(builder *build, const stage *kernel, stage_operand *operand)
{
    view in = operand->view;
    axis_order order = clf_order_row_major();
    int placed = 0;
    for (int whole = 0; whole < 2; whole++)
        for (int axis = 0; axis < in.shape.rank; axis++)
            if (is_cuttable(kernel, &operand->reach[axis]) != whole)
                order.axes[placed++] = axis;
    for (int axis = 0; axis < in.shape.rank; axis++)
        if (!in.strides[axis])
            in.shape.dims[axis] = min64(in.shape.dims[axis], 1);
    const view copy = clf_build_scratch_for(build, &in, &in.shape, in.dtype, order);
    clf_build_copy(build, &in, clf_into(build, &copy));
    operand->view = clf_view_broadcast(&copy, &operand->view.shape);
}

void clf_stage_add(builder *build, stage *kernel)
{
    if (clf_stage_try(build, kernel))
        return;
    for (int i = 0; i < kernel->operand_count; i++)
        if (!kernel->operands[i].written && !clf_build_is_plain(build, &kernel->operands[i].view))
            gather_rows(build, kernel, &kernel->operands[i]);
    if (!clf_stage_try(build, kernel))
        build->target_refused = true;
}
