/* Chooses the kernel for a product. */
#include "lower/product/cores.h"
#include "lower/product/phases.h"

enum {
    MOST_THIN_ROWS = 4,
    FEWEST_THIN_TERMS = 64,
    MOST_DIRECT_WORK = 256,
    MOST_GROUP_COLUMNS = 8,
    MOST_GROUP_TERMS = 72,
    MMA_GROUP = 256
};

static int64_t count(const geometry *form, set_id set)
{
    return clf_geometry_count(form, set, NULL);
}

/* Tiles pay when each element that is fetched is used for many results. */
static bool suits_direct(const builder *build, const geometry *form)
{
    const product *work = &form->work;
    const int lane_axis = clf_target_lane_axis(build, &work->result);
    const int64_t columns = count(form, SET_COLUMN), terms = count(form, SET_SUM);
    if (clf_geometry_set_of(form, lane_axis) == SET_BATCH)
        return true;
    if (build->options->core_forced || work->varying)
        return false;
    /* Small groups fill little of a tile, and their channels make short, scattered lines. */
    if (count(form, SET_BATCH) > 1 && columns <= MOST_GROUP_COLUMNS && terms <= MOST_GROUP_TERMS)
        return true;
    return (columns == 1 && terms < FEWEST_THIN_TERMS) || columns * terms <= MOST_DIRECT_WORK;
}

static bool suits_thin(const builder *build, const geometry *form)
{
    const bool has_tensor_cores =
        build->options->core >= CLF_CORE_MMA && !clf_tensor_math(build, form).in_planes;
    /* The CPU core reads b well across the sum, but would transpose it otherwise. */
    const bool along_sum = clf_factor_step(&form->work.factors[1], innermost(form, SET_SUM)) == 1;
    return count(form, SET_ROW) <= (has_tensor_cores ? 1 : MOST_THIN_ROWS) &&
           count(form, SET_SUM) >= FEWEST_THIN_TERMS &&
           (build->options->core != CLF_CORE_CPU || along_sum) &&
           !clf_target_has_images(build, &form->work.result);
}

tensor_math clf_tensor_math(const builder *build, const geometry *form)
{
    const clf_dtype a = form->work.factors[0].view.dtype, b = form->work.factors[1].view.dtype;
    /* tf32 holds any f16 or bf16 exactly. */
    const bool has_f32 = dtype_bytes(a) == 4 || dtype_bytes(b) == 4;
    return (tensor_math){a == b && !has_f32 ? a : CLF_F32,
                         has_f32 && build->options->math != CLF_MATH_TF32};
}

static bool suits_mma(const builder *build, const geometry *form)
{
    return build->options->core >= CLF_CORE_MMA && !clf_tensor_math(build, form).in_planes &&
           build->limits->max_work_group >= MMA_GROUP;
}

void clf_build_product(builder *build, const product *work)
{
    if (build->status != CLF_OK || !clf_shape_count(&work->result.shape))
        return;
    if (!clf_shape_count(&work->factors[0].view.shape) ||
        !clf_shape_count(&work->factors[1].view.shape)) {
        clf_build_map(build, "0", NULL, &work->result);
        return;
    }
    if (clf_product_in_phases(build, work))
        return;
    const geometry form = clf_geometry_of(build, work), swapped = clf_geometry_swapped(&form);
    if (clf_product_sliding(build, &form))
        return;
    if (suits_direct(build, &form))
        clf_product_direct(build, &form);
    else if (suits_thin(build, &form))
        clf_product_thin(build, &form);
    else if (suits_thin(build, &swapped))
        clf_product_thin(build, &swapped);
    else if (build->options->core == CLF_CORE_CPU)
        clf_product_cpu(build, &form);
    else if (build->options->core == CLF_CORE_WGMMA && clf_product_wgmma(build, &form))
        return;
    else if (suits_mma(build, &form))
        clf_product_mma(build, &form);
    else
        clf_product_portable(build, &form);
}
