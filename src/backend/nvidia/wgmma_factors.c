/* Brings a product's factors into a type and a layout that tensor copies and wgmma accept. */
#include "backend/nvidia/wgmma.h"

/* For a short sum, writing the planes takes longer than the tensor cores save. */
enum { PLANES = 3, FEWEST_TERMS_IN_PLANES = 64, LEAST_DEPTH_BYTES = 32 };
#define WORTH_COPYING_FLOPS 5e8

/* The factor's own axis that follows `axis` of the space one to one, or -1. */
static int plain_axis(const factor *in, int axis)
{
    for (int own = 0; own < in->view.shape.rank; own++)
        if (reach_scale(&in->reach[own], axis))
            return in->reach[own].scale[1] || in->reach[own].first || in->reach[own].scale[0] != 1
                       ? -1
                       : own;
    return -1;
}

static bool is_plain_in_both(const geometry *form, int axis)
{
    return plain_axis(&form->work.factors[0], axis) >= 0 &&
           plain_axis(&form->work.factors[1], axis) >= 0;
}

static bool can_read_along(const builder *build, const geometry *form, int side, set_id set,
                           clf_dtype dtype)
{
    const factor *in = &form->work.factors[side];
    const int own = plain_axis(in, innermost(form, set));
    return own >= 0 && in->view.dtype == dtype && clf_map_can_describe(build, &in->view, own);
}

/* Scratch for a factor, `copies` times over, with lines of whole vectors along `set`. */
static view aligned_scratch(builder *build, const geometry *form, int side, set_id set,
                            clf_dtype dtype, int copies)
{
    const view *in = &form->work.factors[side].view;
    const int rank = in->shape.rank;
    const axis_order inner = clf_factor_order(form, side, set);
    const int unit = inner.axes[rank - 1];
    shape padded = in->shape;
    /* Whole sectors, where that wastes little. */
    const int64_t bytes =
        padded.dims[unit] * dtype_bytes(dtype) > 1024 ? SWIZZLE_BYTES : VECTOR_BYTES;
    padded.dims[unit] = round_up(padded.dims[unit], bytes / dtype_bytes(dtype));
    padded.dims[padded.rank++] = copies;
    axis_order order = {{rank}};
    for (int i = 0; i < rank; i++)
        order.axes[i + 1] = inner.axes[i];
    view scratch = clf_build_scratch_for(build, in, &padded, dtype, order);
    scratch.shape.dims[unit] = in->shape.dims[unit];
    return scratch;
}

static view plane_of(const view *planes, int index)
{
    view plane = clf_view_slice(planes, planes->shape.rank - 1, index, 1, 1);
    plane.shape.rank--;
    return plane;
}

static void copy_along(builder *build, geometry *form, int side, set_id set, clf_dtype dtype)
{
    const view scratch = aligned_scratch(build, form, side, set, dtype, 1),
               packed = plane_of(&scratch, 0);
    clf_build_copy(build, &form->work.factors[side].view, clf_into(build, &packed));
    form->work.factors[side].view = packed;
}

static view split_into_planes(builder *build, const geometry *form, int side)
{
    const view *in = &form->work.factors[side].view;
    const view planes = aligned_scratch(build, form, side, SET_SUM, CLF_F32, PLANES);
    const view first = plane_of(&planes, 0), second = plane_of(&planes, 1),
               third = plane_of(&planes, 2);
    stage kernel;
    clf_stage_start(build, &kernel, "nvidia/split_f32.cl", clf_into(build, &first));
    clf_stage_vectorise(build, &kernel, 4);
    if (clf_view_unit_axis(in) >= 0 && clf_view_unit_axis(in) != kernel.lane_axis)
        clf_stage_read_across(build, &kernel, clf_view_unit_axis(in));
    clf_stage_aligned_operand(&kernel, "x", in);
    clf_stage_aligned_operand(&kernel, "second", &second)->written = true;
    clf_stage_aligned_operand(&kernel, "third", &third)->written = true;
    clf_stage_define(&kernel, "LOW_IS_SECOND", side);
    kernel.varying = form->work.varying ? AXIS(kernel.order.axes[0]) : 0;
    kernel.label = "split to tf32";
    clf_stage_add(build, &kernel);
    return planes;
}

/* The planes become the outermost summed axis. */
static void sum_over_planes(builder *build, geometry *form)
{
    const view planes[] = {split_into_planes(build, form, 0), split_into_planes(build, form, 1)};
    const int axis = form->work.space.rank++;
    form->work.space.dims[axis] = PLANES;
    form->sets[SET_SUM].axes[form->sets[SET_SUM].count++] = axis;
    for (int side = 0; side < 2; side++) {
        form->work.factors[side].view = planes[side];
        form->work.factors[side].reach[planes[side].shape.rank - 1] = reach_axis(axis);
    }
}

int64_t clf_wgmma_longest_box(const factor *in, int axis)
{
    const int64_t scale = clf_factor_scale(in, axis);
    return scale > 0 && scale <= MAP_MOST_STEP ? (MAP_MOST_BOX - 1) / scale + 1 : 1;
}

/* Copies fill with zeros past a factor's end, but a window would reach real elements there. */
static int64_t spread_depth(const geometry *form, int64_t depth, bool over_many_axes,
                            int64_t *depths)
{
    const axis_list *sums = &form->sets[SET_SUM];
    int64_t left = depth, steps = 1;
    for (int i = 0; i < sums->count; i++) {
        const int axis = sums->axes[i];
        const int64_t size = form->work.space.dims[axis];
        const bool takes_rest = !over_many_axes || i == sums->count - 1;
        depths[axis] = takes_rest ? left : min64(left, size & -size);
        if (size % depths[axis] && !is_plain_in_both(form, axis))
            return 0;
        for (int side = 0; side < 2; side++)
            if (depths[axis] > clf_wgmma_longest_box(&form->work.factors[side], axis))
                return 0;
        left /= depths[axis];
        steps *= ceil_div(size, depths[axis]);
    }
    return steps;
}

static bool choose_depth(wgmma_work *work, int bytes)
{
    int64_t best_cost = INT64_MAX;
    for (int64_t depth_bytes = SWIZZLE_BYTES; depth_bytes >= LEAST_DEPTH_BYTES; depth_bytes /= 2) {
        int64_t depths[MAX_AXES] = {0};
        const int64_t steps = spread_depth(&work->form, depth_bytes / bytes,
                                           work->across[0] && work->across[1], depths);
        /* A step costs something of its own. */
        const int64_t cost = steps * (depth_bytes + LEAST_DEPTH_BYTES);
        if (!steps || cost >= best_cost ||
            (set_changes(&work->form, SET_SUM) && best_cost < INT64_MAX))
            continue;
        best_cost = cost;
        work->steps = steps;
        work->depth_bytes = depth_bytes;
        for (int axis = 0; axis < MAX_AXES; axis++)
            work->depths[axis] = depths[axis];
    }
    return best_cost < INT64_MAX;
}

/* The sum is read along its longest axis that no window follows, if that is worth a vector. */
static bool choose_inner_sum(geometry *form)
{
    axis_list *sums = &form->sets[SET_SUM];
    int best = -1;
    for (int i = 0; i < sums->count; i++)
        if (is_plain_in_both(form, sums->axes[i]) &&
            (best < 0 ||
             form->work.space.dims[sums->axes[i]] > form->work.space.dims[sums->axes[best]]))
            best = i;
    for (int i = best; i > 0; i--) {
        const int outer = sums->axes[i];
        sums->axes[i] = sums->axes[i - 1];
        sums->axes[i - 1] = outer;
    }
    return best >= 0;
}

static bool has_plain_lines(const geometry *form, int side)
{
    return plain_axis(&form->work.factors[side], innermost(form, (set_id)side)) >= 0;
}

/* Where the sum runs over windows' positions, as for a gradient of weights, both factors are best
 * read across it. */
static bool sums_over_positions(const geometry *form)
{
    bool positions = false, channels_last = true;
    for (int side = 0; side < 2; side++) {
        const factor *in = &form->work.factors[side];
        channels_last &= clf_factor_step(in, innermost(form, (set_id)side)) == 1;
        for (int own = 0; own < in->view.shape.rank; own++)
            positions |=
                in->reach[own].scale[1] && in->reach[own].axis[0] >= form->work.result.shape.rank;
    }
    return has_plain_lines(form, 0) && has_plain_lines(form, 1) && form->sets[SET_SUM].count > 1 &&
           (positions || channels_last);
}

static bool reads_across(const builder *build, const geometry *form, int side, clf_dtype dtype)
{
    const factor *in = &form->work.factors[side];
    const bool may_cross = dtype_bytes(dtype) == 2 && has_plain_lines(form, side);
    const bool lies_across = clf_factor_step(in, innermost(form, (set_id)side)) == 1 &&
                             clf_factor_step(in, innermost(form, SET_SUM)) != 1 &&
                             !clf_build_store(build, &in->view)->constant;
    return may_cross && (lies_across || sums_over_positions(form));
}

/* A copy is many times slower on a line that ends within the box, so weights get zeros to fill it.
 */
static void fill_last_step(builder *build, wgmma_work *work, int side, clf_dtype dtype)
{
    geometry *form = &work->form;
    factor *in = &form->work.factors[side];
    const int axis = innermost(form, SET_SUM), own = plain_axis(in, axis);
    const int64_t size = form->work.space.dims[axis];
    if (work->across[side] || work->in_planes || own < 0 || size % work->depths[axis] == 0 ||
        !clf_build_store(build, &in->view)->constant || build->constant ||
        form->work.varying & AXIS(innermost(form, (set_id)side)))
        return;
    const view given = in->view;
    in->view.shape.dims[own] = round_up(size, work->depths[axis]);
    const view scratch = aligned_scratch(build, form, side, SET_SUM, dtype, 1);
    in->view = plane_of(&scratch, 0);
    clf_build_pad(build, &given, &(pad_settings){.mode = PAD_CONSTANT}, clf_into(build, &in->view));
}

static bool place_factor(builder *build, wgmma_work *work, int side, clf_dtype dtype)
{
    const set_id set = work->across[side] ? (set_id)side : SET_SUM;
    fill_last_step(build, work, side, dtype);
    if (!can_read_along(build, &work->form, side, set, dtype))
        copy_along(build, &work->form, side, set, dtype);
    return can_read_along(build, &work->form, side, set, dtype);
}

static bool is_eligible(const builder *build, const geometry *form)
{
    for (int side = 0; side < 2; side++) {
        const factor *in = &form->work.factors[side];
        /* Three planes of f32 would be some twenty times the size of the blocks. */
        if (!clf_build_is_plain(build, &in->view) ||
            (dtype_is_quantised(in->view.dtype) && clf_tensor_math(build, form).in_planes))
            return false;
        for (int own = 0; own < in->view.shape.rank; own++)
            if (in->reach[own].divisor > 1 ||
                (!in->view.strides[own] && in->view.shape.dims[own] > 1))
                return false;
    }
    for (int i = 0; i < form->work.result.view_count; i++)
        if (clf_tile_count(&clf_build_store(build, &form->work.result.views[i])->tiling) > 1)
            return false;
    return build->limits->max_work_group >= HOPPER_GROUP;
}

/* Whether the kernel can map the factor in local memory. A tile then keeps to one sample's numbers.
 */
static bool can_map(const builder *build, const geometry *form, int side)
{
    enum { LANES = 8, FEWEST_POSITIONS = 32 };
    const factor *in = &form->work.factors[side];
    const shape *dims = &in->view.shape;
    const int sum = innermost(form, SET_SUM);
    const tensor_math math = clf_tensor_math(build, form);
    bool can = !side && form->sets[SET_SUM].count == 1 && dtype_bytes(math.dtype) == 2 &&
               form->work.space.dims[sum] % LANES == 0 && !set_changes(form, SET_SUM) &&
               can_read_along(build, form, side, SET_SUM, math.dtype);
    for (int i = 1; i < in->prologue->formula->name_count; i++)
        can &= in->prologue->operands[i].dtype == math.dtype;
    for (int own = 0; own < dims->rank; own++)
        can &= !clf_factor_is_checked(in, own, &form->work.space);
    return can && (!clf_prologue_has_samples(in) ||
                   clf_geometry_count(form, SET_ROW, NULL) >= FEWEST_POSITIONS * dims->dims[0]);
}

bool clf_wgmma_prepare(builder *build, const geometry *given, wgmma_work *out)
{
    *out = (wgmma_work){.form = clf_geometry_oriented(build, given)};
    geometry *form = &out->form;
    if (!has_plain_lines(form, 1))
        *form = clf_geometry_swapped(form);
    if (!is_eligible(build, form) || !has_plain_lines(form, 1))
        return false;
    const tensor_math math = clf_tensor_math(build, form);
    out->flops_a_result =
        clf_geometry_flops(form) / (double)clf_shape_count(&form->work.result.shape);
    for (int side = 0; side < 2; side++)
        if (form->work.factors[side].prologue &&
            !(can_map(build, form, side) && clf_wgmma_mapping_pays(build, form)))
            clf_factor_store_prologue(build, &form->work.factors[side]);
    /* That is no reason to fall back, since other cores map more slowly still. */
    const build_mark mark = clf_build_mark(build);
    clf_join_channels_and_taps(build, form, math.dtype);
    /* That may have made the positions plain. */
    if (has_plain_lines(form, 0))
        *form = clf_geometry_oriented(build, form);
    const bool both_across = dtype_bytes(math.dtype) == 2 && sums_over_positions(form);
    if (!both_across && !choose_inner_sum(form))
        return false;
    out->in_planes = math.in_planes;
    if (out->in_planes && !build->options->core_forced &&
        clf_geometry_count(form, SET_SUM, NULL) < FEWEST_TERMS_IN_PLANES)
        return false;
    if (out->in_planes)
        sum_over_planes(build, form);
    for (int side = 0; side < 2; side++)
        out->across[side] = reads_across(build, form, side, math.dtype);
    if (!choose_depth(out, dtype_bytes(math.dtype)) || !place_factor(build, out, 0, math.dtype) ||
        !place_factor(build, out, 1, math.dtype))
        return false;
    out->copies = build->out->launch_count - mark.launches;
    for (int i = mark.launches; i < build->out->launch_count; i++)
        out->copies_each_step |= build->out->launches[i].phase == PHASE_STEP;
    return true;
}

bool clf_wgmma_pays(const builder *build, const wgmma_work *work)
{
    if (build->options->core_forced || !work->copies_each_step)
        return true;
    const geometry typical = clf_geometry_typical(build, &work->form);
    const int64_t results = clf_shape_count(&typical.work.result.shape);
    /* Two products' planes would take half of an op's programs. */
    return !(build->shared_rows && work->in_planes) &&
           (double)results * work->flops_a_result >= WORTH_COPYING_FLOPS;
}
