#include "lower/product/local_tiles.h"

#include "lower/product/fetching.h"

enum { SHORTEST_PART = 128 };
/* A second launch takes about as long as this many terms of the sum for one 128 x 128 tile. */
#define LAUNCH_TERMS 48.0
/* And so does storing such a part and reading it back. */
#define PART_TERMS 40.0

static double time_of(const device_limits *limits, const geometry *form, const local_tile *tile,
                      bool split)
{
    const int64_t terms = clf_geometry_count(form, SET_SUM, NULL);
    const int64_t blocks =
        clf_fetching_count_blocks(&(block_grid){form, tile->rows, tile->columns, 0}, NULL);
    const int64_t parts =
        split ? min64(2 * (int64_t)limits->compute_units / blocks, terms / SHORTEST_PART) : 1;
    if (split && parts < 2)
        return -1;
    const int64_t rounds = ceil_div(blocks * parts, limits->compute_units);
    /* A compute unit needs about 512 work-items to hide its waits. */
    const double crowding = 0.5 + 0.5 * (double)min64(rounds * local_tile_items(tile), 512) / 512;
    const double area = (double)tile->rows * tile->columns / (128 * 128);
    return (double)(rounds * (ceil_div(terms, parts) + tile->depth)) * area /
               (tile->speed * crowding) +
           (split ? LAUNCH_TERMS + (double)rounds * area * PART_TERMS : 0);
}

void clf_product_in_local_tiles(builder *build, const geometry *form, const local_core *core)
{
    const geometry typical = clf_geometry_typical(build, form);
    candidate candidates[2 * MOST_LOCAL_TILES];
    int ways[COUNT_OF(candidates)] = {0}, count = 0;
    for (int way = 0; way < 2 * core->tile_count; way++) {
        if (build->options->is_draft && count)
            break;
        const local_tile *tile = &core->tiles[way / 2];
        candidates[count] = clf_candidate_named(
            time_of(build->limits, &typical, tile, way % 2), "%s %dx%dx%d%s", core->name,
            tile->rows, tile->columns, tile->depth, way % 2 ? " split" : "");
        ways[count] = way;
        count += candidates[count].cost >= 0;
    }
    const int chosen =
        clf_build_choose(build, clf_geometry_key(build, &typical), candidates, count);
    const local_tile *tile = &core->tiles[ways[chosen] / 2];
    block_grid grid = {form, tile->rows, tile->columns, local_tile_items(tile)};
    const int64_t wanted_blocks = ways[chosen] % 2 ? 2 * (int64_t)build->limits->compute_units : 0;
    const geometry split =
        clf_fetching_split(build, &grid, wanted_blocks, tile->depth, SHORTEST_PART);
    grid.form = &split;

    stage kernel;
    clf_fetching_start(build, &kernel, core->template_name, &split, &grid);
    kernel.lanes = core->lanes;
    kernel.label = candidates[chosen].name.text;
    clf_stage_define(&kernel, "a_TILE", tile->rows);
    clf_stage_define(&kernel, "b_TILE", tile->columns);
    clf_stage_define(&kernel, "TILE_DEPTH", tile->depth);
    clf_stage_define(&kernel, "ITEM_ROWS", tile->item_rows);
    if (core->describe)
        core->describe(build, &split, tile, core, &kernel);
    clf_stage_add(build, &kernel);
    clf_fetching_sum_parts(build, &split, &form->work.result);
}
