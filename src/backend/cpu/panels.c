/* The product that reads its rows where they lie, and its other factor from a copy in panels. */
#include "backend/cpu/cpu.h"

#include "lower/product/fetching.h"

enum { MOST_TAPS = 64, MOST_COLUMNS = 512 };
enum { FEWEST_ROWS_FOR_A_COPY = 48 }; /* That is made in each step. */
enum { BLOCK_BYTES = 128 << 10 };     /* Of panels. With the next block's, they stay in L2. */
/* Few rows are bound by reading b, which is quickest in long lines. So their blocks are wide, and
 * take a slab of the sum at a time. */
enum { MOST_SLAB_ROWS = 48, SLAB_BYTES = 96 << 10, SLAB_GRAIN = 4, SLAB_BLOCKS_A_THREAD = 2 };
enum { MOST_BLOCK_ROWS = 192, BLOCKS_A_THREAD = 8 };

static bool is_padded(const geometry *form, int side, int axis)
{
    const factor *in = &form->work.factors[side];
    for (int own = 0; own < in->view.shape.rank; own++)
        if ((axis < 0 || reach_scale(&in->reach[own], axis)) &&
            clf_factor_is_checked(in, own, &form->work.space))
            return true;
    return false;
}

/* The longest summed axis that never leaves a becomes the innermost. */
static bool choose_depth(geometry *form)
{
    axis_list *sums = &form->sets[SET_SUM];
    const int64_t *dims = form->work.space.dims;
    int best = -1;
    for (int i = 0; i < sums->count; i++)
        if (!is_padded(form, 0, sums->axes[i]) &&
            (best < 0 || dims[sums->axes[i]] > dims[sums->axes[best]]))
            best = i;
    if (best < 0)
        return false;
    const int depth = sums->axes[best];
    for (; best > 0; best--)
        sums->axes[best] = sums->axes[best - 1];
    sums->axes[0] = depth;
    return true;
}

static int64_t count_taps(const geometry *form)
{
    return clf_geometry_count(form, SET_SUM, NULL) /
           form->work.space.dims[innermost(form, SET_SUM)];
}

/* Then each block copies its own panels, and the weights are held only once. */
static bool has_plain_rows(const geometry *form)
{
    return form->sets[SET_SUM].count == 1 &&
           clf_factor_step(&form->work.factors[1], innermost(form, SET_COLUMN)) == 1;
}

static bool suits(const builder *build, const geometry *form)
{
    const factor *a = form->work.factors, *b = a + 1;
    const axis_list *sums = &form->sets[SET_SUM];
    bool is_simple = a->view.dtype == CLF_F32 && !dtype_is_quantised(b->view.dtype) &&
                     !is_padded(form, 1, -1) && form->sets[SET_COLUMN].count == 1 &&
                     form->sets[SET_BATCH].count + sums->count + 2 <= MAX_AXES;
    for (int own = 0; own < a->view.shape.rank; own++)
        is_simple &= a->reach[own].divisor == 1;
    for (int own = 0; own < b->view.shape.rank; own++)
        is_simple &= b->reach[own].scale[0] >= 0 && !b->reach[own].scale[1];
    for (int i = 1; i < sums->count; i++)
        is_simple &= !axis_changes(&form->work.space, sums->axes[i]);
    /* Terms that lie apart take a line of the cache each. */
    const int depth = innermost(form, SET_SUM);
    const bool is_near =
        clf_factor_step(a, depth) == 1 || form->work.space.dims[depth] <= CPU_LANES;
    return is_simple && is_near && !b->prologue && !build->limits->short_loops &&
           clf_geometry_has_plain_factors(build, form) &&
           clf_target_is_plain(build, &form->work.result) && count_taps(form) <= MOST_TAPS &&
           clf_geometry_count(form, SET_SUM, NULL) <= LONGEST_SUM &&
           clf_geometry_count(form, SET_ROW, NULL) >=
               (clf_build_store(build, &b->view)->constant || has_plain_rows(form)
                    ? 1
                    : FEWEST_ROWS_FOR_A_COPY);
}

static void append_axis(view *to, const geometry *form, int axis)
{
    to->shape.changing |= axis_changes(&form->work.space, axis) ? AXIS(to->shape.rank) : 0;
    to->shape.dims[to->shape.rank] = form->work.space.dims[axis];
    to->strides[to->shape.rank++] = clf_factor_step(&form->work.factors[1], axis);
}

/* b as [batch axes, summed axes, columns]. */
static view in_order_of_use(const geometry *form)
{
    const factor *b = &form->work.factors[1];
    view sorted = b->view;
    for (int own = 0; own < b->view.shape.rank; own++)
        sorted.offset += b->reach[own].first * b->view.strides[own];
    sorted.shape = (shape){0};
    for (set_id set = SET_BATCH; set >= SET_COLUMN; set--)
        for (int i = form->sets[set].count - 1; i >= 0; i--)
            append_axis(&sorted, form, form->sets[set].axes[i]);
    return sorted;
}

/* Copies `count` panels from `first` on, `filled` columns of each. */
static void copy_panels(builder *build, const view *sorted, const view *panels, int64_t first,
                        int64_t count, int64_t filled)
{
    const int panel = sorted->shape.rank - 1, lane = panel + 1;
    view to = clf_view_slice(panels, panel, first, count, 1), from = *sorted;
    const view spare = clf_view_slice(&to, lane, filled, to.shape.dims[lane] - filled, 1);
    clf_build_map(build, "0", NULL, clf_into(build, &spare));
    to.shape.dims[lane] = filled;
    from.shape = to.shape;
    from.strides[lane] = from.strides[panel];
    from.strides[panel] *= panels->shape.dims[lane];
    from.offset += first * from.strides[panel];
    clf_build_copy(build, &from, clf_into(build, &to));
}

/* What it gives has the batch axes, and one for all the rest. */
static factor packed_in_panels(builder *build, const geometry *form, int64_t width)
{
    const view sorted = in_order_of_use(form);
    const int batches = form->sets[SET_BATCH].count, panel = sorted.shape.rank - 1;
    const int64_t columns = sorted.shape.dims[panel], whole = columns / width;
    shape dims = sorted.shape;
    dims.dims[panel] = ceil_div(columns, width);
    dims.dims[dims.rank++] = width;
    axis_order order = clf_order_row_major();
    for (int i = batches; i <= panel; i++)
        order.axes[i] = i == batches ? panel : i - 1;
    factor packed = {.view = clf_build_scratch_for(build, &sorted, &dims, sorted.dtype, order)};
    copy_panels(build, &sorted, &packed.view, 0, whole, width);
    if (columns % width)
        copy_panels(build, &sorted, &packed.view, whole, 1, columns % width);
    packed.view.shape.rank = batches + 1;
    packed.view.shape.dims[batches] = dims.dims[panel] * packed.view.strides[panel];
    packed.view.shape.changing = 0; /* The kernel takes all sizes as arguments anyway. */
    packed.view.strides[batches] = 1;
    for (int i = 0; i < batches; i++)
        packed.reach[i] = reach_axis(form->sets[SET_BATCH].axes[batches - 1 - i]);
    return packed;
}

static int64_t even_share(int64_t size, int64_t most, int64_t grain)
{
    return round_up(ceil_div(size, ceil_div(size, max64(most / grain, 1) * grain)), grain);
}

static bool has_few_plain_rows(const geometry *form)
{
    return has_plain_rows(form) && clf_geometry_count(form, SET_ROW, NULL) <= MOST_SLAB_ROWS;
}

/* As large as the cache allows, and then small enough for the threads to end together. */
static block_grid choose_blocks(const builder *build, const geometry *form, int64_t panel_rows,
                                int64_t width)
{
    const int64_t rows = clf_geometry_count(form, SET_ROW, NULL),
                  columns = clf_geometry_count(form, SET_COLUMN, NULL),
                  column_bytes =
                      dtype_size(has_plain_rows(form) ? CLF_F32 : form->work.factors[1].view.dtype,
                                 clf_geometry_count(form, SET_SUM, NULL));
    block_grid grid = {form, even_share(rows, MOST_BLOCK_ROWS, panel_rows),
                       even_share(columns,
                                  has_few_plain_rows(form)
                                      ? MOST_COLUMNS
                                      : min64(BLOCK_BYTES / column_bytes, MOST_COLUMNS),
                                  width),
                       1};
    while (clf_fetching_count_blocks(&grid, NULL) <
               (has_few_plain_rows(form) ? SLAB_BLOCKS_A_THREAD : BLOCKS_A_THREAD) *
                   (int64_t)build->limits->compute_units &&
           (grid.rows > panel_rows || grid.columns > width)) {
        if (grid.columns > width && (grid.columns > grid.rows || grid.rows == panel_rows))
            grid.columns = even_share(columns, round_up(grid.columns / 2, width), width);
        else
            grid.rows = even_share(rows, round_up(grid.rows / 2, panel_rows), panel_rows);
    }
    return grid;
}

/* Only a block of few rows, or of one panel, can need several slabs. */
static int64_t slab_terms(const block_grid *grid)
{
    const int64_t terms = clf_geometry_count(grid->form, SET_SUM, NULL),
                  most = (has_few_plain_rows(grid->form) ? SLAB_BYTES : BLOCK_BYTES) /
                         dtype_size(CLF_F32, grid->columns);
    return terms <= most ? terms : even_share(terms, most, SLAB_GRAIN);
}

/* The terms in a turn of the innermost loop. Pictures have three channels. */
static int64_t depth_step(const shape *space, int axis)
{
    const int64_t depth = axis_changes(space, axis) ? 1 : space->dims[axis];
    if (depth == 3)
        return depth;
    return depth % 4 ? 1 : 4;
}

bool clf_cpu_product_by_panels(builder *build, const geometry *given)
{
    geometry form = clf_geometry_oriented(build, given);
    if (innermost(&form, SET_COLUMN) != clf_target_lane_axis(build, &form.work.result) ||
        !choose_depth(&form) || !suits(build, &form))
        return false;
    const int depth = innermost(&form, SET_SUM), column = innermost(&form, SET_COLUMN);
    const int64_t vectors = clf_cpu_panel_vectors(
        build->limits, ceil_div(size_for_lanes(&form.work.space, column), CPU_LANES));
    const int64_t panel_rows =
        build->limits->float_vector_width >= CPU_LANES && vectors <= 2 ? 8 : 6;
    const block_grid grid = choose_blocks(build, &form, panel_rows, vectors * CPU_LANES);
    const bool is_staged = has_plain_rows(&form);
    clf_factor_store_prologue(build, form.work.factors);
    if (!is_staged)
        form.work.factors[1] = packed_in_panels(build, &form, vectors * CPU_LANES);
    form.runs[0] = (fetch_run){depth, 1};
    form.runs[1] = is_staged ? (fetch_run){column, CPU_LANES} : form.runs[0];
    if (!clf_geometry_has_plain_factors(build, &form))
        return false;

    stage kernel;
    clf_fetching_start(build, &kernel, "cpu/panels.cl", &form, &grid);
    kernel.operands[1].is_opaque = !is_staged && !form.sets[SET_BATCH].count;
    if (is_staged) {
        clf_stage_define(&kernel, "STAGED_VECTORS", BLOCK_BYTES / dtype_size(CLF_F32, CPU_LANES));
        clf_stage_parameter(&kernel, "SLAB", slab_terms(&grid));
    }
    clf_stage_define(&kernel, "KEPT_VECTORS",
                     (is_staged ? MOST_SLAB_ROWS : panel_rows) * MOST_COLUMNS / CPU_LANES);
    kernel.label = "cpu panels";
    kernel.lanes = CPU_LANES;
    kernel.carries = 0;
    kernel.is_general = kernel.wants_long_indices = true;
    if (is_padded(&form, 0, -1)) {
        const int64_t span =
            form.work.space.dims[depth] * clf_factor_step(form.work.factors, depth);
        const view zeros = clf_build_state(build, &SHAPE(max64(span, 1)));
        if (!clf_build_is_plain(build, &zeros))
            return false;
        clf_stage_operand(&kernel, "zeros", &zeros)->is_opaque = true;
    }
    clf_stage_define(&kernel, "PANEL_ROWS", panel_rows);
    clf_stage_define(&kernel, "PANEL_VECTORS", vectors);
    clf_stage_define(&kernel, "DEPTH_STEP", depth_step(&form.work.space, depth));
    clf_stage_define(&kernel, "MOST_TAPS", count_taps(&form) > 1 ? MOST_TAPS : 1);
    clf_stage_define(&kernel, "USES_EXTENSIONS", build->limits->uses_extensions);
    clf_stage_parameter(&kernel, "BLOCK_COLUMNS", grid.columns);
    clf_stage_parameter(&kernel, "BLOCK_ROWS", grid.rows);
    return clf_stage_try(build, &kernel);
}
