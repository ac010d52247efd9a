/* The mma.sync core: Ampere and Ada, and whatever Hopper's tensor copies cannot read. */
#include "backend/nvidia/nvidia.h"

#include "backend/nvidia/tensor_map.h"
#include "lower/product/fetching.h"
#include "lower/product/local_tiles.h"

enum { DEPTH_BYTES = 64, LINE_BYTES = DEPTH_BYTES + 16, LOCAL_BYTES = 48 * 1024, MOST_STAGES = 4 };
enum { LARGEST_GROUP = 256 };

static void describe(builder *build, const geometry *form, const local_tile *tile, stage *kernel)
{
    const clf_dtype dtype = clf_tensor_math(build, form).dtype;
    kernel->ignores_group_limit = true;
    kernel->chain_group = HOPPER_GROUP;
    clf_text_format(&kernel->defines, "#define MATH_TYPE %s\n", clf_dtype_name(dtype));
    clf_stage_define(kernel, "MATH_BYTES", dtype_bytes(dtype));
    clf_stage_define(kernel, "STAGES",
                     min64(LOCAL_BYTES / ((tile->rows + tile->columns) * LINE_BYTES), MOST_STAGES));
    for (int side = 0; side < 2; side++)
        clf_stage_define_for(kernel, side ? "b" : "a", "HAS_MATH_TYPE",
                             form->work.factors[side].view.dtype == dtype &&
                                 !form->work.factors[side].prologue);
}

bool clf_mma_product(builder *build, const geometry *given)
{
    if (clf_tensor_math(build, given).in_planes || build->limits->max_work_group < LARGEST_GROUP)
        return false;
    geometry form = clf_geometry_oriented(build, given);
    const int bytes = dtype_bytes(clf_tensor_math(build, &form).dtype), depth = DEPTH_BYTES / bytes;
    const int lanes = dtype_lanes(form.work.result.views[0].dtype);
    form.sets[SET_COLUMN].pad = lanes;
    for (int side = 0; side < 2; side++) {
        clf_fetching_repack(build, &form, side, (set_id)side);
        clf_fetching_choose_run(build, &form, side, VECTOR_BYTES / bytes);
    }
    /* A warp sums 32 columns, of which a work-item holds 8. */
    const local_tile tiles[] = {{128, 128, depth, 8, 8, 4}, {128, 64, depth, 4, 8, 3},
                                {64, 64, depth, 4, 8, 2.2}, {128, 32, depth, 4, 8, 1.8},
                                {32, 64, depth, 2, 8, 1.3}, {64, 32, depth, 2, 8, 1.3}};
    const local_core core = {"mma", "nvidia/mma.cl", tiles, COUNT_OF(tiles), lanes, describe};
    clf_product_in_local_tiles(build, &form, &core);
    return true;
}
