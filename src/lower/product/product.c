/* Chooses the kernel for a product. */
#include "lower/product/fetching.h"

enum {
    MOST_THIN_ROWS = 4,
    FEWEST_THIN_TERMS = 64,
    MOST_DIRECT_WORK = 256,
    MOST_GROUP_COLUMNS = 8,
    MOST_GROUP_TERMS = 72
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
    if (build->options->core_forced || build->options->is_draft || work->varying)
        return false;
    /* Small groups fill little of a tile, and their channels make short, scattered lines. */
    if (count(form, SET_BATCH) > 1 && columns <= MOST_GROUP_COLUMNS && terms <= MOST_GROUP_TERMS)
        return true;
    return (columns == 1 && terms < FEWEST_THIN_TERMS) || columns * terms <= MOST_DIRECT_WORK;
}

static bool suits_thin(const builder *build, const geometry *form)
{
    const backend *core = build->options->core;
    return !build->options->is_draft && count(form, SET_ROW) <= MOST_THIN_ROWS &&
           count(form, SET_SUM) >= FEWEST_THIN_TERMS &&
           !(core->beats_thin && core->beats_thin(build, form)) &&
           !clf_target_has_images(build, &form->work.result);
}

/* Only tiles apply it, to whole runs of single buffers. */
static bool keeps_prologue(const builder *build, const product *work)
{
    const geometry form = clf_geometry_of(build, work), swapped = clf_geometry_swapped(&form);
    const factor *in = work->factors;
    bool keeps = !suits_direct(build, &form) && !suits_thin(build, &form) &&
                 !suits_thin(build, &swapped) && count(&form, SET_COLUMN) > 1 &&
                 dtype_lanes(in->view.dtype) <= dtype_lanes(work->result.views[0].dtype);
    for (int i = 0; i < in->prologue->formula->name_count; i++)
        keeps &= clf_build_is_plain(build, &in->prologue->operands[i]);
    for (int own = 0; own < in->view.shape.rank; own++)
        keeps &= !clf_factor_is_checked(in, own, &work->space) ||
                 (in->view.strides[own] > 1 && clf_factor_step(in, innermost(&form, SET_SUM)) == 1);
    return keeps;
}

void clf_build_product(builder *build, const product *work)
{
    if (!clf_shape_count(&work->result.shape))
        return;
    if (!clf_shape_count(&work->factors[0].view.shape) ||
        !clf_shape_count(&work->factors[1].view.shape)) {
        clf_build_map(build, "0", NULL, &work->result);
        return;
    }
    if (work->factors[0].prologue && !keeps_prologue(build, work)) {
        product plain = *work;
        clf_factor_store_prologue(build, plain.factors);
        clf_build_product(build, &plain);
        return;
    }
    if (clf_product_in_phases(build, work))
        return;
    const geometry form = clf_geometry_of(build, work), swapped = clf_geometry_swapped(&form);
    const bool of_integers = dtype_is_integer(work->factors[0].view.dtype);
    if (!of_integers && !build->options->is_draft && clf_product_sliding(build, &form))
        return;
    if (of_integers || suits_direct(build, &form))
        clf_product_direct(build, &form);
    else if (suits_thin(build, &form))
        clf_product_thin(build, &form);
    else if (suits_thin(build, &swapped))
        clf_product_thin(build, &swapped);
    else
        RETURN_IF_BACKEND_TAKES(product, build, &form);
}
