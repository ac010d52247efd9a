/* The two kernels for products that gain nothing from tiles in local memory. */
#include "lower/product/cores.h"

#include "base/integer.h"
#include "lower/product/fetching.h"

enum { MOST_UNROLLED_TERMS = 32, REPEATS = 4, THIN_ROWS = 4, THIN_GROUP = 256, IN_FLIGHT = 8 };

static int vector_lanes(const builder *build, const view *in)
{
    return build->limits->is_cpu ? 16 : VECTOR_BYTES / dtype_bytes(in->dtype);
}

static int direct_lanes(const builder *build, const geometry *form, int lane_axis)
{
    const product *work = &form->work;
    const int64_t size = work->space.dims[lane_axis];
    int lanes = (int)min64(vector_lanes(build, &work->result.views[0]), ceil_pow2(size));
    if (lanes == 8 && size % 8 == 4)
        lanes = 4;
    /* Along a window, a GPU's neighbouring work-items make better vectors than lanes do. */
    for (int side = 0; side < 2 && !build->limits->is_cpu; side++)
        for (int own = 0; own < work->factors[side].view.shape.rank; own++)
            if (clf_factor_follows(&work->factors[side], own, lane_axis) &&
                work->factors[side].reach[own].scale[1])
                lanes = 1;
    if (lanes >= TEXEL_LANES)
        return lanes;
    return clf_target_has_images(build, &work->result) ? TEXEL_LANES : 1;
}

/* Along an axis that only one factor follows, the other's loads are shared. -1 if there is none. */
static int repeat_axis(const geometry *form, int lane_axis)
{
    const set_id first = clf_geometry_set_of(form, lane_axis) == SET_ROW ? SET_COLUMN : SET_ROW;
    for (int side = 0; side < 2; side++) {
        const axis_list *list = &form->sets[side ? !first : first];
        for (int i = 0; i < list->count; i++)
            if (list->axes[i] != lane_axis && form->work.space.dims[list->axes[i]] >= REPEATS &&
                !(form->work.varying & AXIS(list->axes[i])))
                return list->axes[i];
    }
    return -1;
}

void clf_product_direct(builder *build, const geometry *given)
{
    geometry form = *given;
    const device_limits *limits = build->limits;
    const int lane_axis = clf_target_lane_axis(build, &form.work.result);
    const set_id lane_set = clf_geometry_set_of(&form, lane_axis);
    const int lanes = direct_lanes(build, &form, lane_axis);
    for (int side = 0; side < 2; side++) {
        if (lane_set == SET_BATCH || lane_set == (set_id)side)
            clf_fetching_repack(build, &form, side, lane_set);
        form.runs[side] = (fetch_run){lane_axis, lanes};
    }
    const int64_t vectors = clf_shape_count(&form.work.result.shape) / lanes;
    const int64_t enough = limits->is_cpu ? 1 : (int64_t)limits->compute_units * 256;
    const int along = repeat_axis(&form, lane_axis);
    const int repeats =
        along >= 0 && (form.work.varying || vectors >= REPEATS * enough) ? REPEATS : 1;
    const geometry split = clf_fetching_split(build, &(block_grid){&form, repeats, 1, 0},
                                              limits->is_cpu ? 1 : enough * lanes, 1, 64);
    const int64_t terms = clf_geometry_count(&form, SET_SUM, NULL);

    stage kernel;
    clf_fetching_start(build, &kernel, "product/direct.cl", &split, NULL);
    kernel.label = "direct";
    kernel.lanes = lanes;
    kernel.lane_axis = lane_axis;
    kernel.block[lane_axis] = lanes;
    if (repeats > 1)
        kernel.block[along] = kernel.grain[along] = repeats;
    if (!limits->is_cpu)
        kernel.group_size = min64(kernel.group_size, 128);
    clf_stage_define(&kernel, "REPEATS", repeats);
    clf_stage_define(&kernel, "REPEAT_AXIS", repeats > 1 ? along : lane_axis);
    clf_stage_define(&kernel, "REPEATS_ARE_WHOLE",
                     repeats == 1 || form.work.space.dims[along] % repeats == 0);
    clf_stage_define(&kernel, "UNROLLED",
                     !limits->is_cpu && terms <= MOST_UNROLLED_TERMS &&
                         clf_build_is_plain(build, &form.work.factors[0].view));
    clf_stage_add(build, &kernel);
    clf_fetching_sum_parts(build, &split, &given->work.result);
}

void clf_product_thin(builder *build, const geometry *given)
{
    geometry form = *given;
    const device_limits *limits = build->limits;
    clf_fetching_choose_run(build, &form, 1,
                            (int)min64(vector_lanes(build, &form.work.factors[1].view), 8));
    const bool along_sum = clf_geometry_set_of(&form, form.runs[1].axis) == SET_SUM;
    form.runs[0] = (fetch_run){innermost(&form, SET_SUM), along_sum ? form.runs[1].length : 1};
    const int lanes = along_sum ? 1 : form.runs[1].length;
    const int64_t items = min64(THIN_GROUP, floor_pow2(limits->max_work_group));
    /* Either way, 128 bytes or more lie side by side. */
    const int64_t shares = along_sum ? min64(items, 32) : max64(items / (lanes > 1 ? 8 : 32), 1);
    const int64_t rows = clf_geometry_count(&form, SET_ROW, NULL) == 1 ? 1 : THIN_ROWS;
    const int64_t step = IN_FLIGHT * shares * (along_sum ? form.runs[1].length : 1);
    block_grid grid = {&form, rows, items / shares * lanes, items};
    const geometry split =
        clf_fetching_split(build, &grid, 2 * (int64_t)limits->compute_units, step, 2 * step);
    grid.form = &split;

    stage kernel;
    clf_fetching_start(build, &kernel, "product/thin.cl", &split, &grid);
    kernel.label = "thin";
    kernel.lanes = lanes;
    clf_stage_define(&kernel, "ROWS", rows);
    clf_stage_define(&kernel, "SHARES", shares);
    clf_stage_define(&kernel, "IN_FLIGHT", IN_FLIGHT);
    clf_stage_add(build, &kernel);
    clf_fetching_sum_parts(build, &split, &given->work.result);
}
