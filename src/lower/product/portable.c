#include "lower/product/cores.h"

#include "base/integer.h"
#include "lower/product/fetching.h"

#include <stdio.h>

enum { LANES = 4, SHORTEST_PART = 128 };

typedef struct tile_shape {
    int rows, columns, depth, item_rows, item_columns;
    double speed; /* Against the first, when the device is full. */
} tile_shape;

static const tile_shape tile_shapes[] = {
    {128, 128, 16, 8, 8, 1},  {128, 128, 8, 8, 8, 0.9}, {128, 64, 16, 8, 4, 0.8},
    {64, 64, 16, 4, 4, 0.65}, {128, 16, 16, 4, 4, 0.4}, {32, 32, 16, 4, 4, 0.4},
    {16, 32, 8, 4, 4, 0.2},   {4, 4, 4, 4, 4, 0.01},
};

static int64_t items_of(const tile_shape *tile)
{
    return (int64_t)(tile->rows / tile->item_rows) * (tile->columns / tile->item_columns);
}

static bool fits(const device_limits *limits, const tile_shape *tile)
{
    const int64_t local_bytes = (int64_t)2 * tile->depth * (tile->rows + tile->columns + 8) * 4;
    return items_of(tile) <= limits->max_work_group && local_bytes <= limits->local_bytes;
}

static const tile_shape *choose_tile(const device_limits *limits, const geometry *form)
{
    const tile_shape *best = &tile_shapes[COUNT_OF(tile_shapes) - 1];
    const int64_t parts = max64(clf_geometry_count(form, SET_SUM, NULL) / (4 * SHORTEST_PART), 1);
    double best_time = -1;
    for (int i = 0; i < COUNT_OF(tile_shapes); i++) {
        const tile_shape *tile = &tile_shapes[i];
        /* Fewer shapes mean fewer programs as the number of rows varies. */
        if (!fits(limits, tile) ||
            (form->work.varying && best_time >= 0 && tile->rows != 64 && tile->columns != 16))
            continue;
        const int64_t blocks =
            clf_fetching_count_blocks(&(block_grid){form, tile->rows, tile->columns, 0}, NULL);
        const double rounds = blocks >= limits->compute_units
                                  ? (double)ceil_div(blocks, limits->compute_units)
                                  : 1 / (double)min64(parts, limits->compute_units / blocks);
        const double time = rounds * tile->rows * tile->columns / tile->speed;
        if (best_time < 0 || time < best_time) {
            best = tile;
            best_time = time;
        }
    }
    return best;
}

void clf_product_portable(builder *build, const geometry *given)
{
    geometry form = clf_fetching_orient(build, given);
    form.sets[SET_COLUMN].pad = LANES;
    for (int side = 0; side < 2; side++) {
        clf_fetching_repack(build, &form, side, (set_id)side);
        clf_fetching_choose_run(build, &form, side, LANES);
    }
    const tile_shape *tile = choose_tile(build->limits, &form);
    block_grid grid = {&form, tile->rows, tile->columns, items_of(tile)};
    const geometry split = clf_fetching_split(
        build, &grid, 2 * (int64_t)build->limits->compute_units, tile->depth, SHORTEST_PART);
    grid.form = &split;

    stage kernel;
    char label[32];
    (void)snprintf(label, sizeof label, "portable %dx%d", tile->rows, tile->columns);
    clf_fetching_start(build, &kernel, "product/portable.cl", &split, &grid);
    kernel.lanes = LANES;
    kernel.label = label;
    clf_stage_define(&kernel, "a_TILE", tile->rows);
    clf_stage_define(&kernel, "b_TILE", tile->columns);
    clf_stage_define(&kernel, "TILE_DEPTH", tile->depth);
    clf_stage_define(&kernel, "ITEM_ROWS", tile->item_rows);
    clf_stage_define(&kernel, "ITEM_COLUMNS", tile->item_columns);
    clf_stage_add(build, &kernel);
    clf_fetching_sum_parts(build, &split, &given->work.result);
}
