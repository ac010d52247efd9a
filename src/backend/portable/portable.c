#include "backend/portable/portable.h"

#include "lower/product/fetching.h"
#include "lower/product/local_tiles.h"

enum { LANES = 4 };

static const local_tile tile_shapes[] = {
    {128, 128, 8, 8, 8, 1},   {128, 128, 16, 8, 8, 0.93}, {128, 64, 16, 8, 4, 0.89},
    {64, 64, 16, 4, 4, 0.65}, {128, 16, 16, 4, 4, 0.4},   {32, 32, 16, 4, 4, 0.4},
    {16, 32, 8, 4, 4, 0.2},   {4, 4, 4, 4, 4, 0.002},
};

static bool fits(const device_limits *limits, const local_tile *tile)
{
    const int64_t local_bytes = (int64_t)2 * tile->depth * (tile->rows + tile->columns + 8) * 4;
    return local_tile_items(tile) <= limits->max_work_group &&
           (local_bytes <= limits->local_bytes || local_tile_items(tile) == 1);
}

static bool product_in_tiles(builder *build, const geometry *given)
{
    geometry form = clf_geometry_oriented(build, given);
    form.sets[SET_COLUMN].pad = LANES;
    for (int side = 0; side < 2; side++) {
        clf_fetching_repack(build, &form, side, (set_id)side);
        clf_fetching_choose_run(build, &form, side, LANES);
    }
    local_tile fitting[COUNT_OF(tile_shapes)];
    int count = 0;
    for (int i = 0; i < COUNT_OF(tile_shapes); i++)
        if (fits(build->limits, &tile_shapes[i]))
            fitting[count++] = tile_shapes[i];
    const local_core core = {"portable", "portable/product.cl", fitting, count, LANES, NULL};
    clf_product_in_local_tiles(build, &form, &core);
    return true;
}

static device_fit fit(const device_limits *limits)
{
    (void)limits;
    return FIT_BY_DEFAULT;
}

const backend clf_backend_portable = {.name = "portable",
                                      .core = CLF_CORE_PORTABLE,
                                      .fit = fit,
                                      .product = product_in_tiles,
                                      .attention = clf_portable_attention,
                                      .rotating_attention = clf_portable_lone_queries};
