#include "lower/product/geometry.h"

#include "lower/backend.h"

#include <stdlib.h>

int64_t clf_factor_step(const factor *in, int axis)
{
    int64_t step = 0;
    for (int i = 0; i < in->view.shape.rank; i++)
        step += reach_scale(&in->reach[i], axis) * in->view.strides[i];
    return step;
}

int64_t clf_factor_scale(const factor *in, int axis)
{
    for (int i = 0; i < in->view.shape.rank; i++)
        if (reach_scale(&in->reach[i], axis))
            return reach_scale(&in->reach[i], axis);
    return 0;
}

bool clf_factor_is_checked(const factor *in, int own_axis, const shape *space)
{
    const reach *along = &in->reach[own_axis];
    int64_t low = along->first, high = along->first;
    for (int term = 0; term < 2; term++) {
        const int64_t travel = along->scale[term] * (space->dims[along->axis[term]] - 1);
        *(travel < 0 ? &low : &high) += travel;
    }
    return along->divisor > 1 || low < 0 || high >= in->view.shape.dims[own_axis];
}

set_id clf_geometry_set_of(const geometry *form, int axis)
{
    if (axis >= form->work.result.shape.rank)
        return SET_SUM;
    const bool in_a = clf_factor_scale(&form->work.factors[0], axis);
    const bool in_b = clf_factor_scale(&form->work.factors[1], axis);
    return in_a == in_b ? SET_BATCH : in_a ? SET_ROW : SET_COLUMN;
}

/* Smaller is further in. The sum follows the factor that cannot be repacked once and for all. */
static int64_t depth_of(const builder *build, const geometry *form, int axis, int lane_axis)
{
    const product *work = &form->work;
    if (axis == lane_axis)
        return 0;
    if (work->space.dims[axis] == 1)
        return INT64_MAX - (work->varying & AXIS(axis) ? 1 : 0);
    if (axis < work->result.shape.rank)
        return 1 + work->result.views[0].strides[axis];
    const bool a_is_constant = clf_build_store(build, &work->factors[0].view)->constant;
    return 1 + llabs(clf_factor_step(&work->factors[a_is_constant], axis));
}

geometry clf_geometry_of(const builder *build, const product *work)
{
    geometry form = {.work = *work, .split_axis = -1};
    const int lane_axis = clf_target_lane_axis(build, &work->result);
    int64_t depths[MAX_AXES];
    for (int axis = 0; axis < work->space.rank; axis++) {
        axis_list *list = &form.sets[clf_geometry_set_of(&form, axis)];
        depths[axis] = depth_of(build, &form, axis, lane_axis);
        int place = list->count++;
        for (; place > 0 && depths[list->axes[place - 1]] >= depths[axis]; place--)
            list->axes[place] = list->axes[place - 1];
        list->axes[place] = axis;
    }
    for (int set = 0; set < SET_COUNT; set++) {
        axis_list *list = &form.sets[set];
        list->pad = 1;
        while (list->count > (set != SET_BATCH) && depths[list->axes[list->count - 1]] == INT64_MAX)
            list->count--;
    }
    return form;
}

geometry clf_geometry_swapped(const geometry *form)
{
    geometry swapped = *form;
    for (int side = 0; side < 2; side++) {
        swapped.work.factors[side] = form->work.factors[!side];
        swapped.sets[side] = form->sets[!side];
        swapped.runs[side] = form->runs[!side];
    }
    return swapped;
}

geometry clf_geometry_oriented(const builder *build, const geometry *form)
{
    const int lane_axis = clf_target_lane_axis(build, &form->work.result);
    return clf_geometry_set_of(form, lane_axis) == SET_ROW ? clf_geometry_swapped(form) : *form;
}

int64_t clf_geometry_count(const geometry *form, set_id set, const box *part)
{
    const axis_list *list = &form->sets[set];
    int64_t count = 1;
    for (int i = 0; i < list->count; i++) {
        const int axis = list->axes[i];
        const int64_t size =
            part ? part->end[axis] - part->begin[axis] : form->work.space.dims[axis];
        count *= i ? size : round_up(size, list->pad);
    }
    return count;
}

bool clf_geometry_has_plain_factors(const builder *build, const geometry *form)
{
    return clf_build_is_plain(build, &form->work.factors[0].view) &&
           clf_build_is_plain(build, &form->work.factors[1].view);
}

double clf_geometry_flops(const geometry *form)
{
    double flops = 2;
    for (int axis = 0; axis < form->work.space.rank; axis++)
        flops *= axis == form->split_axis ? 1 : (double)form->work.space.dims[axis];
    return flops;
}

static int shifted(int axis, int inserted)
{
    return axis + (axis >= inserted);
}

geometry clf_geometry_split(builder *build, const geometry *form, int64_t parts, int64_t part_size)
{
    geometry split = *form;
    product *work = &split.work;
    const view *out = &form->work.result.views[0];
    const int added = split.split_axis = out->shape.rank;
    split.split_size = part_size;
    for (int axis = work->space.rank++; axis > added; axis--)
        work->space.dims[axis] = work->space.dims[axis - 1];
    work->space.dims[added] = parts;
    work->varying |= AXIS(added);
    /* The marks of the summed axes move up by one with them. */
    work->space.changing += work->space.changing >> added << added;
    for (int side = 0; side < 2; side++) {
        split.runs[side].axis = shifted(form->runs[side].axis, added);
        for (int i = 0; i < MAX_AXES; i++)
            for (int term = 0; term < 2; term++)
                work->factors[side].reach[i].axis[term] =
                    shifted(work->factors[side].reach[i].axis[term], added);
    }
    for (int i = 0; i < split.sets[SET_SUM].count; i++)
        split.sets[SET_SUM].axes[i]++;
    split.sets[SET_BATCH].axes[split.sets[SET_BATCH].count++] = added;

    shape dims = work->space;
    dims.rank = added + 1;
    dims.changing &= AXIS(added) - 1;
    const axis_order inner = clf_order_of(&out->shape, out->strides);
    axis_order order = {{added}};
    for (int i = 0; i < added; i++)
        order.axes[i + 1] = inner.axes[i];
    const view scratch =
        clf_build_scratch(build, &dims, computed_type(work->factors[0].view.dtype), order);
    work->result = *clf_into(build, &scratch);
    return split;
}

axis_order clf_factor_order(const geometry *form, int side, set_id set)
{
    const factor *in = &form->work.factors[side];
    const set_id other = set == SET_SUM ? (set_id)side : SET_SUM;
    const set_id outward[] = {set, form->batch_is_inner ? SET_BATCH : other,
                              form->batch_is_inner ? other : SET_BATCH};
    axis_order order = clf_order_row_major();
    axis_set placed = 0;
    int left = in->view.shape.rank;
    for (int i = 0; i < COUNT_OF(outward); i++)
        for (int j = 0; j < form->sets[outward[i]].count; j++)
            for (int own = 0; own < in->view.shape.rank; own++)
                if (!(placed & AXIS(own)) &&
                    reach_scale(&in->reach[own], form->sets[outward[i]].axes[j])) {
                    order.axes[--left] = own;
                    placed |= AXIS(own);
                }
    for (int own = 0; own < in->view.shape.rank; own++)
        if (!(placed & AXIS(own)))
            order.axes[--left] = own;
    return order;
}

void clf_geometry_start_stage(builder *build, stage *kernel, const char *template_name,
                              const geometry *form)
{
    clf_stage_start(build, kernel, template_name, &form->work.result);
    kernel->space = form->work.space;
    kernel->varying = form->work.varying;
    kernel->is_chosen_by_size = true;
    kernel->flops = clf_geometry_flops(form);
    kernel->lane_axis = innermost(form, SET_COLUMN);
    if (form->split_axis >= 0) {
        clf_stage_define(kernel, "SPLIT_AXIS", form->split_axis);
        clf_stage_parameter(kernel, "SPLIT_SIZE", form->split_size);
    }
}

geometry clf_geometry_resized(const geometry *form, int64_t size)
{
    geometry resized = *form;
    for (int axis = 0; axis < form->work.result.shape.rank; axis++)
        if (form->work.varying & AXIS(axis))
            resized.work.result.shape.dims[axis] = resized.work.space.dims[axis] = size;
    return resized;
}

/* Copies of the factors take programs too, so fewer sizes get their own. */
static int64_t typical_size(int64_t size, bool has_copies)
{
    if (size > 2048 || (size > 1024 && !has_copies))
        return ceil_pow2(size);
    return size > 256 ? 1024 : size > 64 || has_copies ? 256 : 64;
}

geometry clf_geometry_typical(const builder *build, const geometry *form)
{
    geometry typical = *form;
    const bool has_copies =
        build->options->core->copies_f32 && form->work.factors[0].view.dtype == CLF_F32;
    for (int axis = 0; axis < form->work.result.shape.rank; axis++)
        if (form->work.varying & AXIS(axis))
            typical.work.result.shape.dims[axis] = typical.work.space.dims[axis] =
                typical_size(form->work.space.dims[axis], has_copies);
    return typical;
}

/* Tuning records hold this hash, so what it covers is part of their format. */
hash128 clf_geometry_key(const builder *build, const geometry *form)
{
    const product *work = &form->work;
    int mirrors = 0;
    for (int i = 0; i < work->result.step_count; i++)
        mirrors += work->result.steps[i].is_mirror;
    const int64_t whole[] = {work->result.view_count - mirrors, work->result.step_count - mirrors,
                             work->result.views[0].dtype, build->options->math};
    hash128 key = clf_hash(whole, sizeof whole);
    for (int set = 0; set < SET_COUNT; set++)
        for (int i = 0; i < form->sets[set].count; i++) {
            const int axis = form->sets[set].axes[i];
            const int64_t along[] = {set, work->space.dims[axis]};
            key = clf_hash_more(key, along, sizeof along);
            for (int side = 0; side < 2; side++) {
                const factor *in = &work->factors[side];
                const int64_t read[] = {clf_factor_scale(in, axis), clf_factor_step(in, axis) == 1,
                                        in->view.dtype,
                                        clf_build_store(build, &in->view)->tiling.storage};
                key = clf_hash_more(key, read, sizeof read);
            }
        }
    return key;
}
