/* The stage of the wgmma core. */
#include "backend/nvidia/wgmma.h"

#include "lower/product/fetching.h"

#include <stdlib.h>

enum { STEPS_PER_PASS = 16, CONV_CHANNEL_AXIS = 2, MOST_PARTIALS = 8, BAND_ROWS = 2 };

static bool add_map_axis(map_box *boxed, int own, int64_t count, int64_t step)
{
    for (int i = 0; i < boxed->rank; i++)
        if (boxed->axes[i] == own) {
            boxed->steps[i] = count > 1 ? step : boxed->steps[i];
            boxed->counts[i] *= count;
            return true;
        }
    if (boxed->rank == MAP_AXES)
        return false;
    boxed->axes[boxed->rank] = own;
    boxed->counts[boxed->rank] = count;
    boxed->steps[boxed->rank++] = count > 1 ? step : 1;
    return true;
}

/* A box lands in local memory in the order of its map's axes: the contiguous set's, then the
 * other's. */
static bool box_of(const wgmma_work *work, const wgmma_tile *tile, int side, map_box *boxed)
{
    const geometry *form = &work->form;
    const factor *in = &form->work.factors[side];
    const set_id inner = work->across[side] ? (set_id)side : SET_SUM;
    const set_id sets[] = {inner, inner == SET_SUM ? (set_id)side : SET_SUM};
    *boxed = (map_box){0};
    for (int i = 0; i < COUNT_OF(sets); i++)
        for (int j = 0; j < form->sets[sets[i]].count; j++) {
            const int axis = form->sets[sets[i]].axes[j];
            int64_t count = sets[i] == SET_SUM ? work->depths[axis] : tile->boxes[axis];
            if (work->across[side] && sets[i] != SET_SUM)
                count = min64(count, SLAB_ROWS);
            else if (sets[i] == SET_COLUMN) /* Lines past the end are slow to fill. */
                count = clamp64(form->work.space.dims[axis], min64(count, 2), count);
            const bool has_halo = sets[i] == SET_ROW && j < 2 && tile->halo[j].taps > 1;
            /* Boxes that follow changing sizes keep their axes' order, which is in the source. */
            const bool keeps_place =
                sets[i] == SET_ROW && set_changes(form, SET_ROW) && form->work.space.dims[axis] > 1;
            for (int own = 0; own < in->view.shape.rank && (count > 1 || keeps_place); own++)
                if (reach_scale(&in->reach[own], axis) &&
                    !add_map_axis(boxed, own, has_halo ? tile->halo[j].lines : count,
                                  has_halo ? 1 : clf_factor_scale(in, axis)))
                    return false;
        }
    for (int own = 0; own < in->view.shape.rank; own++)
        if ((in->view.shape.dims[own] > 1 || clf_factor_is_checked(in, own, &form->work.space)) &&
            !add_map_axis(boxed, own, 1, 1))
            return false;
    return true;
}

static void add_factor(builder *build, stage *kernel, const wgmma_work *work, int side,
                       const wgmma_tile *tile, const map_box *boxed)
{
    const int lines = side ? tile->columns : tile->rows;
    const char *name = side ? "b" : "a";
    const factor *in = &work->form.work.factors[side];
    stage_operand *operand = clf_stage_reached_operand(kernel, name, &in->view, in->reach);
    operand->is_opaque = true;
    if (side) {
        operand->is_read_early = clf_build_store(build, &in->view)->constant;
        clf_stage_define(kernel, "EARLY_STEPS", operand->is_read_early ? tile->stages : 0);
    }
    clf_stage_map(build, kernel, operand, boxed);
    int64_t bytes =
        (int64_t)dtype_bytes(in->view.dtype) * (work->across[side] ? lines / SLAB_ROWS : 1);
    for (int i = 0; i < boxed->rank; i++)
        bytes *= boxed->counts[i];
    clf_stage_define_for(kernel, name, "TILE", lines);
    clf_stage_define_for(kernel, name, "ACROSS", work->across[side]);
    clf_stage_define_for(kernel, name, "LINE_AXIS", innermost(&work->form, (set_id)side));
    clf_stage_number(kernel, side ? "b_BOX_BYTES" : "a_BOX_BYTES", bytes,
                     work->form.work.varying || set_changes(&work->form, (set_id)side));
}

/* Tiles that run at one time share the larger factor's lines, so that it is read from memory once.
 */
static axis_order tile_order(const geometry *form)
{
    const bool b_is_larger =
        clf_view_span(&form->work.factors[1].view) > clf_view_span(&form->work.factors[0].view);
    const int64_t b_bytes =
        clf_view_span(&form->work.factors[1].view) * dtype_bytes(form->work.factors[1].view.dtype);
    /* A small b stays in L2 either way, and a fixed order keeps programs few. */
    const bool rows_first = b_is_larger && b_bytes > 16 << 20;
    const set_id outward[] = {rows_first ? SET_ROW : SET_COLUMN, rows_first ? SET_COLUMN : SET_ROW,
                              SET_BATCH};
    axis_order order;
    axis_set placed = 0;
    int left = form->work.space.rank;
    for (int i = 0; i < COUNT_OF(outward); i++)
        for (int j = 0; j < form->sets[outward[i]].count; j++) {
            order.axes[--left] = form->sets[outward[i]].axes[j];
            placed |= AXIS(order.axes[left]);
        }
    for (int axis = 0; axis < form->work.space.rank; axis++)
        if (!(placed & AXIS(axis)))
            order.axes[--left] = axis;
    return order;
}

/* Neighbouring SMs are served together when they read the same lines. So they take tiles that lie
 * one below the other, unless a is the larger part of a tile. */
static void define_bands(stage *kernel, const geometry *form, const wgmma_tile *tile)
{
    const int axis = innermost(form, SET_COLUMN);
    const bool suits = tile->columns >= tile->rows && !form->work.partials &&
                       !set_changes(form, SET_COLUMN) &&
                       kernel->order.axes[kernel->space.rank - 1] == axis;
    const int64_t across = ceil_div(form->work.space.dims[axis], tile->columns);
    clf_stage_define(kernel, "BAND_ROWS", suits && across > 1 ? BAND_ROWS : 1);
    clf_stage_define(kernel, "BAND_COLUMNS", suits ? across : 1);
}

static void define_axes(stage *kernel, const wgmma_work *work, const wgmma_tile *tile,
                        const geometry *before_split)
{
    const geometry *form = &work->form;
    const axis_list *rows = &form->sets[SET_ROW], *sums = &form->sets[SET_SUM];
    clf_stage_define_list(kernel, "ROW_AXES", rows->axes, rows->count);
    /* A patch's taps come first, from the one that lies at its start. */
    axis_list order = {0};
    axis_set in_halo = 0;
    for (int i = 0; i < 2; i++)
        if (tile->halo[i].taps > 1) {
            in_halo |= AXIS(tile->halo[i].tap);
            order.axes[order.count++] = tile->halo[i].tap;
        }
    for (int i = 0; i < sums->count; i++) {
        const int axis = sums->axes[i];
        const bool is_tap = in_halo & AXIS(axis);
        if (!is_tap)
            order.axes[order.count++] = axis;
        clf_stage_define_at(kernel, "DEPTH", axis,
                            is_tap ? 1 : work->depths[before_split->sets[SET_SUM].axes[i]]);
        clf_stage_define_at(kernel, "BACKWARD", axis,
                            is_tap && clf_factor_scale(&form->work.factors[0], axis) < 0);
    }
    clf_stage_define_list(kernel, "SUM_AXES", order.axes, order.count);
}

static void define_rings(stage *kernel, const geometry *form, const wgmma_tile *tile)
{
    const factor *in = &form->work.factors[0];
    const halo_axis *across = &tile->halo[0], *down = &tile->halo[1];
    const int64_t stride = down->taps > 1 ? clf_factor_scale(in, form->sets[SET_ROW].axes[1]) : 1;
    clf_stage_define(kernel, "STAGES", tile->stages);
    clf_stage_define(kernel, "A_STAGES", tile->a_stages);
    clf_stage_define(kernel, "A_BYTES", tile->a_bytes);
    clf_stage_define(kernel, "A_PITCH", stride * across->lines);
    clf_stage_define(kernel, "TAPS_ACROSS", across->taps);
    clf_stage_define(kernel, "TAPS_DOWN", down->taps);
    clf_stage_define(kernel, "SHIFT_ACROSS",
                     across->taps > 1 ? llabs(clf_factor_scale(in, across->tap)) : 0);
    clf_stage_define(kernel, "SHIFT_DOWN",
                     down->taps > 1 ? llabs(clf_factor_scale(in, down->tap)) * across->lines : 0);
}

/* The registers have room for one full-size operand of 16 bits. */
static void define_ahead(const builder *build, stage *kernel)
{
    const target *result = &kernel->target;
    for (int i = result->written_count; i < result->view_count && kernel->lanes == 8; i++) {
        const view *in = &result->views[i];
        if (clf_build_is_plain(build, in) && dtype_bytes(in->dtype) == 2 &&
            clf_view_unit_axis(in) == kernel->lane_axis &&
            clf_build_alignment(build, in) >= kernel->lanes &&
            in->shape.dims[kernel->lane_axis] % kernel->lanes == 0 &&
            !axis_changes(&in->shape, kernel->lane_axis) && clf_wgmma_is_full_size(in)) {
            clf_stage_define(kernel, "AHEAD", i);
            return;
        }
    }
}

/* A work-item has registers for a few partial sums, of one sample and one tile of channels at a
 * time. */
static void add_partials(stage *kernel, const wgmma_work *work, const wgmma_tile *tile, int64_t sms)
{
    const view *partials = work->form.work.partials;
    if (!partials || tile->parts > 1 || work->in_planes || tile->boxes[0] > 1 ||
        kernel->lane_axis != CONV_CHANNEL_AXIS ||
        kernel->order.axes[kernel->space.rank - 1] != CONV_CHANNEL_AXIS)
        return;
    const int64_t channels = kernel->space.dims[CONV_CHANNEL_AXIS],
                  lanes = channels / partials->shape.dims[1];
    const bool keeps_channels = tile->count <= sms || sms % ceil_div(channels, tile->columns) == 0;
    /* A warp that came back to a sample would overwrite its own partial sums. */
    const axis_list *rows = &work->form.sets[SET_ROW];
    const bool samples_in_order = kernel->space.dims[0] == 1 || rows->axes[rows->count - 1] == 0;
    if (!keeps_channels || !samples_in_order || tile->columns / 4 / lanes > MOST_PARTIALS)
        return;
    clf_stage_operand(kernel, "partials", partials)->written = true;
    clf_stage_define(kernel, "PARTIAL_LANES", lanes);
}

static bool add_stage(builder *build, const wgmma_work *whole, const wgmma_tile *tile,
                      const map_box *boxes)
{
    wgmma_work work = *whole;
    const int64_t part_steps = ceil_div(work.steps, tile->parts);
    if (tile->parts > 1)
        work.form = clf_geometry_split(build, &whole->form, tile->parts, part_steps);
    const geometry *form = &work.form;
    const int consumers = count_consumers(tile);
    const choice_name label = clf_wgmma_tile_name(tile);

    stage kernel;
    clf_geometry_start_stage(build, &kernel, "nvidia/wgmma.cl", form);
    const factor *image = form->work.factors;
    kernel.lanes =
        dtype_lanes(image->prologue ? image->view.dtype : form->work.result.views[0].dtype);
    for (int axis = 0; axis < whole->form.work.result.shape.rank; axis++)
        kernel.block[axis] = tile->boxes[axis];
    kernel.order = tile_order(form);
    const int row_axis = innermost(form, SET_ROW);
    kernel.varying_blocks = form->work.varying & AXIS(row_axis);
    const axis_list *rows = &form->sets[SET_ROW];
    for (int i = 0; i < rows->count && set_changes(form, SET_ROW) && halo_taps(tile) == 1; i++)
        if (form->work.space.dims[rows->axes[i]] > 1 || open_axes(form) & AXIS(rows->axes[i]))
            kernel.varying_blocks |= AXIS(rows->axes[i]);
    kernel.varying |= kernel.varying_blocks;
    if (build->has_final_sizes) /* That saves divisions, for which a small product would wait. */
        kernel.varying = kernel.varying_blocks = 0;
    clf_stage_persist(build, &kernel, tile->count * tile->parts, consumers + 1);
    kernel.label = label.text;
    kernel.flops /= work.in_planes ? 3 : 1;
    add_factor(build, &kernel, &work, 0, tile, &boxes[0]);
    add_factor(build, &kernel, &work, 1, tile, &boxes[1]);
    if (image->prologue)
        clf_stage_factor_prologue(build, &kernel, image, kernel.lanes);
    define_axes(&kernel, &work, tile, &whole->form);
    define_rings(&kernel, form, tile);
    if (!work.in_planes)
        define_ahead(build, &kernel);
    define_bands(&kernel, form, tile);
    add_partials(&kernel, &work, tile, build->limits->compute_units);

    clf_stage_define(&kernel, "CONSUMERS", consumers);
    clf_stage_define(&kernel, "TAKE_TURNS", tile->sharing == IN_TURNS);
    clf_stage_define(&kernel, "WIDTH", consumer_columns(tile));
    clf_stage_define(&kernel, "STAGES_ROWS", tile->stages_rows && tile->parts == 1);
    clf_stage_number(&kernel, "STEPS", work.steps, set_changes(form, SET_SUM));
    clf_stage_define(&kernel, "STEPS_PER_PASS", work.in_planes ? STEPS_PER_PASS : 0);
    clf_stage_define(&kernel, "DEPTH_BYTES", work.depth_bytes);
    clf_stage_define(&kernel, "COLUMNS_ARE_WHOLE",
                     form->work.space.dims[kernel.lane_axis] % tile->columns == 0 &&
                         !set_changes(form, SET_COLUMN));

    if (!clf_stage_try(build, &kernel))
        return false;
    clf_fetching_sum_parts(build, form, &whole->form.work.result);
    return true;
}

bool clf_wgmma_product(builder *build, const geometry *given)
{
    wgmma_work work;
    if (!clf_wgmma_prepare(build, given, &work) || !clf_wgmma_pays(build, &work))
        return false;
    const wgmma_tile tile = clf_wgmma_choose_tile(build, &work);
    map_box boxes[2];
    return box_of(&work, &tile, 0, &boxes[0]) && box_of(&work, &tile, 1, &boxes[1]) &&
           add_stage(build, &work, &tile, boxes);
}
