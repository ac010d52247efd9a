#include "backend/cpu/cpu.h"

#include "backend/portable/portable.h"
#include "device/session.h"
#include "lower/product/fetching.h"

enum { ROW_GRAIN = 48, FEW_ROWS = 4 };

/* What one work-item packs and sums at a time. */
typedef struct cpu_blocks {
    int64_t depth, rows, vectors, panel_rows;
} cpu_blocks;

/* The share of the vector units' time that is useful with these columns. */
static double efficiency(const builder *build, const geometry *form)
{
    const int axis = innermost(form, SET_COLUMN);
    const int64_t size = form->work.space.dims[axis];
    const double filled = (double)size / (double)round_up(size, CPU_LANES);
    if (axis == clf_target_lane_axis(build, &form->work.result))
        return filled;
    if (clf_target_has_images(build, &form->work.result) || form->work.varying & AXIS(axis))
        return 0;
    /* Storing lanes one by one costs about as much as 64 terms of the sum. */
    const double terms = (double)clf_geometry_count(form, SET_SUM, NULL);
    return filled * terms / (terms + 64);
}

/* The widest panel that wastes little. 512-bit units have the registers for 24 vectors. */
int64_t clf_cpu_panel_vectors(const device_limits *limits, int64_t vectors)
{
    int64_t width = limits->float_vector_width >= CPU_LANES ? min64(vectors, 4) : 1;
    while (width > 2 && round_up(vectors, width) * 8 > vectors * 9)
        width--;
    return width;
}

/* The tallest blocks that still give each thread an even share. */
static int64_t block_rows(const device_limits *limits, block_grid grid)
{
    const int64_t rows = clf_geometry_count(grid.form, SET_ROW, NULL),
                  threads = limits->compute_units;
    int64_t best = grid.rows, best_time = INT64_MAX;
    for (; grid.rows >= ROW_GRAIN; grid.rows -= ROW_GRAIN) {
        const int64_t blocks = clf_fetching_count_blocks(&grid, NULL);
        const int64_t stacks = blocks / ceil_div(rows, grid.rows), packing = 24;
        const int64_t even = ceil_div(stacks * rows + blocks * packing, threads);
        const int64_t time = even + (blocks % threads ? min64(grid.rows, rows) / 2 : 0);
        if (time < best_time) {
            best = grid.rows;
            best_time = time;
        }
    }
    return best;
}

static cpu_blocks choose_blocks(const device_limits *limits, const geometry *form, int64_t width)
{
    /* With one row or so, all the time goes to reading b, which is quickest in long lines. */
    const int64_t rows = clf_geometry_count(form, SET_ROW, NULL);
    if (rows <= FEW_ROWS)
        return (cpu_blocks){16, FEW_ROWS, 64, rows == 1 ? 1 : FEW_ROWS};
    /* A panel of b fits in the L1 cache, and all in 0.3 MB of the stack. */
    return (cpu_blocks){96, 192, 12,
                        limits->float_vector_width >= CPU_LANES && width <= 2 ? 12 : 6};
}

static bool product_in_blocks(builder *build, const geometry *given)
{
    const device_limits *limits = build->limits;
    const geometry swapped = clf_geometry_swapped(given);
    geometry form = efficiency(build, &swapped) > efficiency(build, given) ? swapped : *given;
    form.sets[SET_COLUMN].pad = CPU_LANES;
    clf_fetching_repack(build, &form, 1, SET_COLUMN);
    if (form.work.space.dims[innermost(&form, SET_SUM)] < CPU_LANES)
        clf_fetching_repack(build, &form, 0, SET_ROW);
    else
        clf_fetching_repack(build, &form, 0, SET_SUM);
    clf_fetching_choose_run(build, &form, 0, CPU_LANES);
    clf_fetching_choose_run(build, &form, 1, CPU_LANES);

    const bool columns_change = set_changes(&form, SET_COLUMN);
    const int64_t vectors = clf_geometry_count(&form, SET_COLUMN, NULL) / CPU_LANES;
    const int64_t width = clf_cpu_panel_vectors(limits, vectors), panels = ceil_div(vectors, width);
    const cpu_blocks blocks = choose_blocks(limits, &form, width);
    const int64_t most_panels = blocks.vectors / width;
    block_grid grid = {&form, blocks.rows,
                       ceil_div(panels, ceil_div(panels, most_panels)) * width * CPU_LANES, 1};
    grid.rows = block_rows(limits, grid);
    const geometry split =
        clf_fetching_split(build, &grid, limits->compute_units, blocks.depth, 1 << 20);
    grid.form = &split;

    stage kernel;
    clf_fetching_start(build, &kernel, "cpu/product.cl", &split, &grid);
    kernel.lanes = CPU_LANES;
    kernel.label = "cpu";
    clf_stage_define(&kernel, "PANEL_ROWS", blocks.panel_rows);
    clf_stage_define(&kernel, "PANEL_VECTORS", width);
    clf_stage_define(&kernel, "DEPTH", blocks.depth);
    clf_stage_define(&kernel, "MOST_ROWS", blocks.rows);
    clf_stage_define(&kernel, "MOST_COLUMNS",
                     columns_change ? most_panels * width * CPU_LANES : grid.columns);
    clf_stage_number(&kernel, "BLOCK_COLUMNS", grid.columns, columns_change);
    clf_stage_parameter(&kernel, "BLOCK_ROWS", grid.rows);
    clf_stage_add(build, &kernel);
    clf_fetching_sum_parts(build, &split, &given->work.result);
    return true;
}

static bool product_by_either(builder *build, const geometry *given)
{
    const build_mark mark = clf_build_mark(build);
    if (clf_cpu_product_by_panels(build, given))
        return true;
    clf_build_undo(build, mark);
    return product_in_blocks(build, given);
}

/* It reads b well across the sum, but would transpose it otherwise. */
static bool beats_thin(const builder *build, const geometry *form)
{
    (void)build;
    return clf_factor_step(&form->work.factors[1], innermost(form, SET_SUM)) != 1;
}

/* Its chains need Clang's fence. */
static clf_status recognise(device_session *session, clf_error *error)
{
    (void)error;
    if (session->limits.is_cpu && session->limits.uses_extensions && !session->chains_are_switched)
        session->chains = CHAINS_THAT_PAY;
    return CLF_OK;
}

static device_fit fit(const device_limits *limits)
{
    return limits->is_cpu ? FIT_BY_DEFAULT : FIT_IF_CHOSEN;
}

const backend clf_backend_cpu = {.name = "cpu",
                                 .core = CLF_CORE_CPU,
                                 .recognise = recognise,
                                 .fit = fit,
                                 .product = product_by_either,
                                 .attention = clf_cpu_attention,
                                 .fallback = &clf_backend_portable,
                                 .beats_thin = beats_thin,
                                 .works_alone = true};
