/* Elementwise stages. */
#include "stage/form.h"

/* Fewer, longer axes mean fewer divisions, fuller vectors, and one program for more shapes. */
static target merge_axes(builder *build, const target *in)
{
    const view *result = &in->views[0];
    const target sorted =
        clf_target_permute(build, in, clf_order_of(&result->shape, result->strides).axes);
    shape merged = {0};
    int previous = -1;
    for (int axis = 0; axis < sorted.shape.rank; axis++) {
        const int64_t size = sorted.shape.dims[axis];
        if (size == 1)
            continue;
        bool joins = previous >= 0;
        for (int i = 0; joins && i < sorted.view_count; i++)
            joins = sorted.views[i].strides[previous] == sorted.views[i].strides[axis] * size;
        if (joins)
            merged.dims[merged.rank - 1] *= size;
        else
            merged.dims[merged.rank++] = size;
        previous = axis;
    }
    target out = sorted;
    (void)clf_target_reshape(build, &sorted, &merged, &out);
    return out;
}

/* The unit axis of a full-size operand that is laid out across the result, or -1. */
static int crossing_axis(const target *result, int lane_axis)
{
    for (int i = result->written_count; i < result->view_count; i++) {
        const view *in = &result->views[i];
        if (in->strides[lane_axis] > 1 && clf_view_unit_axis(in) >= 0)
            return clf_view_unit_axis(in);
    }
    return -1;
}

static bool try_map(builder *build, const target *result, int most_lanes)
{
    stage kernel;
    clf_stage_start(build, &kernel, "map.cl", result);
    const int lane_axis = clf_target_lane_axis(build, &kernel.target);
    const int across = crossing_axis(&kernel.target, lane_axis);
    int lanes = dtype_lanes(kernel.target.views[0].dtype);
    lanes = (int)min64(build->limits->is_cpu ? 16 : lanes, most_lanes);
    lanes = (int)min64(lanes, ceil_pow2(size_for_lanes(&kernel.space, lane_axis)));
    if (lanes < TEXEL_LANES)
        lanes = clf_target_has_images(build, result) ? TEXEL_LANES : 1;
    clf_stage_vectorise(build, &kernel, lanes);
    if (across >= 0)
        clf_stage_read_across(build, &kernel, across);
    int outer = 0;
    while (outer + 1 < kernel.space.rank && kernel.space.dims[kernel.order.axes[outer]] == 1)
        outer++;
    kernel.varying = AXIS(kernel.order.axes[outer]);
    kernel.is_general = clf_build_store(build, result->views)->constant; /* It runs only once. */
    return clf_stage_try(build, &kernel);
}

void clf_build_epilogue(builder *build, const target *result)
{
    if (!clf_shape_count(&result->shape))
        return;
    const target merged =
        clf_target_has_images(build, result) ? *result : merge_axes(build, result);
    if (target_node_count(result) > MAX_KERNEL_NODES ||
        (!try_map(build, &merged, 16) && !try_map(build, &merged, 1)))
        clf_build_spilled(build, result);
}

void clf_build_map(builder *build, const char *formula, const view *operands, const target *result)
{
    const target whole = clf_target_prepend(build, result, formula, operands);
    clf_build_epilogue(build, &whole);
}

void clf_build_formula(builder *build, const expr *formula, const view *operands, const view *out)
{
    const int count = formula->name_count;
    view *views = BUILD_NEW(build, view, 1 + count);
    int *sources = BUILD_NEW(build, int, count);
    views[0] = *out;
    for (int i = 0; i < count; i++)
        views[sources[i] = i + 1] = operands[i];
    const epilogue_step steps[] = {{.rounding = CLF_F32, .stored_in = -1},
                                   {*formula, sources, .rounding = CLF_F32}};
    clf_build_epilogue(build, &(target){out->shape, views, 1 + count, 1, steps, COUNT_OF(steps)});
}

static void copy_blocks(builder *build, const view *in, const target *result)
{
    const int last = result->shape.rank - 1;
    stage kernel;
    clf_stage_start(build, &kernel, "blocks/copy.cl", result);
    kernel.block[last] = kernel.grain[last] = block_length(in->dtype);
    clf_stage_aligned_operand(&kernel, "x", in);
    build->target_refused |= !clf_stage_try(build, &kernel);
}

void clf_build_copy(builder *build, const view *in, const target *result)
{
    if (dtype_is_quantised(result->views[0].dtype))
        copy_blocks(build, in, result);
    else
        clf_build_map(build, "x", in, result);
}

view clf_build_state(builder *build, const shape *dims)
{
    const view state = clf_build_constant_scratch(build, dims, CLF_F32);
    clf_build_map(build, "0", NULL, clf_into(build, &state));
    return state;
}

view clf_build_reshape(builder *build, const view *in, const shape *dims)
{
    view out = *in;
    if (clf_view_reshape(in, dims, &out))
        return out;
    out = clf_build_scratch_for(build, in, &in->shape, in->dtype, clf_order_row_major());
    clf_build_copy(build, in, clf_into(build, &out));
    (void)clf_view_reshape(&out, dims, &out);
    return out;
}
