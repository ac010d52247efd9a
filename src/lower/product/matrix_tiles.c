#include "lower/product/matrix_tiles.h"

#include "lower/product/fetching.h"

enum { FEWEST_STAGES = 2, MOST_STAGES = 4 };
/* A work-item with more sums has no registers left for factors that it must convert. */
enum { MOST_SUMS_BESIDE_RUNS = 64 };
enum { FEWEST_ROWS_TO_DECODE_ONCE = 384, MOST_DECODED_BYTES = 256 << 20 };

clf_dtype clf_matrix_type(const builder *build, const geometry *form)
{
    const clf_dtype a = form->work.factors[0].view.dtype, b = form->work.factors[1].view.dtype;
    if (build->options->math == CLF_MATH_ROUNDED &&
        (dtype_is_quantised(a) || dtype_is_quantised(b)))
        return a == CLF_BF16 || b == CLF_BF16 ? CLF_BF16 : CLF_F16;
    return a == b && (a == CLF_F16 || a == CLF_BF16) ? a : CLF_F32;
}

bool clf_halves_beat_thin(const builder *build, const geometry *form)
{
    return clf_geometry_count(form, SET_ROW, NULL) > 1 && clf_matrix_type(build, form) != CLF_F32;
}

static bool has_math_type(const factor *in, const matrix_unit *unit)
{
    return in->view.dtype == unit->dtype && !in->prologue;
}

/* Whether the unit is likely to copy both factors as they are. */
static bool copies_both(const builder *build, const geometry *form, const matrix_unit *unit)
{
    bool copies = unit->copies;
    for (int side = 0; side < 2; side++) {
        const factor *in = &form->work.factors[side];
        copies &= has_math_type(in, unit) && clf_build_is_plain(build, &in->view) &&
                  clf_build_alignment(build, &in->view) * dtype_bytes(unit->dtype) >= 4 &&
                  form->runs[side].length * dtype_bytes(unit->dtype) == VECTOR_BYTES;
    }
    return copies;
}

static int64_t count_stages(const builder *build, const matrix_unit *unit, const local_tile *tile)
{
    return max64(build->limits->local_bytes, unit->local_bytes) /
           dtype_size(unit->dtype, (int64_t)(tile->rows + tile->columns) * tile->depth);
}

static void describe(builder *build, const geometry *form, const local_tile *tile,
                     const local_core *core, stage *kernel)
{
    const matrix_unit *unit = core->context;
    clf_text_format(&kernel->defines, "#define UNIT %s\n#define MATH_TYPE %s\n", unit->file,
                    clf_dtype_name(unit->dtype));
    clf_stage_define(kernel, "MATH_BYTES", dtype_bytes(unit->dtype));
    clf_stage_define(kernel, "ITEM_COLUMNS", tile->item_columns);
    clf_stage_define(kernel, "TRANSPOSES", unit->transposes);
    clf_stage_define(kernel, "STAGES",
                     copies_both(build, form, unit)
                         ? min64(count_stages(build, unit, tile), MOST_STAGES)
                         : FEWEST_STAGES);
    for (int side = 0; side < 2; side++)
        clf_stage_define_for(kernel, side ? "b" : "a", "HAS_MATH_TYPE",
                             has_math_type(&form->work.factors[side], unit));
    if (unit->describe)
        unit->describe(build, kernel);
}

/* Each tile of the other factor would decode the blocks again. Many do better with a copy. */
static void decode_once(builder *build, geometry *form, clf_dtype dtype)
{
    const geometry typical = clf_geometry_typical(build, form);
    bool pays = false;
    for (int side = 0; side < 2; side++) {
        const factor *in = &form->work.factors[side];
        if (in->prologue || !clf_build_is_plain(build, &in->view) ||
            dtype_size(dtype, clf_shape_count(&in->view.shape)) >
                min64(MOST_DECODED_BYTES, build->limits->max_alloc))
            return;
        pays |= dtype_is_quantised(in->view.dtype) &&
                clf_geometry_count(&typical, (set_id)!side, NULL) >= FEWEST_ROWS_TO_DECODE_ONCE;
    }
    for (int side = 0; pays && side < 2; side++) {
        view *in = &form->work.factors[side].view;
        if (in->dtype == dtype)
            continue;
        const view copy = clf_build_scratch_like(build, in, dtype);
        clf_build_copy(build, in, clf_into(build, &copy));
        *in = copy;
    }
}

bool clf_product_on_matrix_unit(builder *build, const geometry *given, const matrix_unit *unit)
{
    geometry form = clf_geometry_oriented(build, given);
    const int bytes = dtype_bytes(unit->dtype);
    const int lanes = dtype_lanes(form.work.result.views[0].dtype);
    form.sets[SET_COLUMN].pad = lanes;
    if (bytes == 2)
        decode_once(build, &form, unit->dtype);
    for (int side = 0; side < 2; side++) {
        clf_fetching_repack(build, &form, side, unit->transposes ? (set_id)side : SET_SUM);
        clf_fetching_choose_run(build, &form, side, VECTOR_BYTES / bytes);
    }
    local_tile fitting[MOST_LOCAL_TILES];
    int count = 0;
    for (const local_tile *tile = unit->tiles; tile < unit->tiles + unit->tile_count; tile++) {
        fitting[count] = *tile;
        fitting[count].depth = tile->depth * 2 / bytes;
        const int64_t stages = count_stages(build, unit, &fitting[count]);
        count += local_tile_items(tile) <= build->limits->max_work_group &&
                 stages >= FEWEST_STAGES &&
                 (tile->item_rows * tile->item_columns <= MOST_SUMS_BESIDE_RUNS ||
                  (copies_both(build, &form, unit) && stages > FEWEST_STAGES));
    }
    const local_core core = {unit->name, "matrix/product.cl", fitting, count, lanes, describe,
                             unit};
    if (count)
        clf_product_in_local_tiles(build, &form, &core);
    return count;
}
