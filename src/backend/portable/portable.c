#include "backend/portable/portable.h"

#include "lower/product/fetching.h"
#include "lower/product/matrix_tiles.h"

enum { LANES = 4, DRAFT_ROWS = 32 };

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
        if (fits(build->limits, &tile_shapes[i]) &&
            (!build->options->is_draft || tile_shapes[i].rows <= DRAFT_ROWS))
            fitting[count++] = tile_shapes[i];
    const local_core core = {"portable", "portable/product.cl", fitting, count, .lanes = LANES};
    clf_product_in_local_tiles(build, &form, &core);
    return true;
}

static bool product_by_pairs(builder *build, const geometry *given)
{
    static const local_tile tiles[] = {{128, 128, 32, 8, 8, 1},
                                       {128, 64, 32, 4, 8, 0.85},
                                       {64, 64, 32, 4, 8, 0.7},
                                       {32, 32, 32, 1, 8, 0.35}};
    const char *folder = build->limits->extensions[PAIR_DOTS];
    return folder && clf_matrix_type(build, given) == CLF_F16 &&
           clf_product_on_matrix_unit(build, given,
                                      &(matrix_unit){"pairs",
                                                     BUILD_NAME(build, "%s/dot_pairs", folder),
                                                     tiles, COUNT_OF(tiles), .dtype = CLF_F16});
}

static bool product_by_either(builder *build, const geometry *given)
{
    const build_mark mark = clf_build_mark(build);
    if (product_by_pairs(build, given))
        return true;
    clf_build_undo(build, mark);
    return product_in_tiles(build, given);
}

static device_fit fit(const device_limits *limits)
{
    (void)limits;
    return FIT_BY_DEFAULT;
}

const backend clf_backend_portable = {.name = "portable",
                                      .core = CLF_CORE_PORTABLE,
                                      .fit = fit,
                                      .product = product_by_either,
                                      .attention = clf_portable_attention,
                                      .rotating_attention = clf_portable_lone_queries,
                                      .extension_checks = {[SHUFFLES] = clf_shuffle_check,
                                                           [BYTE_DOTS] = clf_byte_dot_check,
                                                           [PAIR_DOTS] = clf_f16_check}};
