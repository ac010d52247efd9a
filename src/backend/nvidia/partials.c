/* The statistics of a group norm, gathered by the conv before it as that stores its result. */
#include "backend/nvidia/nvidia.h"

enum { WARPS_IN_SM = 8, PARTIAL_FLOATS = 4, FEWEST_LANES = 4, MOST_LANES = 8, ITEMS = 512 };
/* Below this, a norm that holds its operand is as quick as two launches. */
enum { FEWEST_SAMPLE_BYTES = 8 << 20 };

bool clf_wgmma_reserve_partials(builder *build, const view *result, int64_t groups,
                                int64_t launches, view *partials)
{
    const int64_t samples = result->shape.dims[0], channels = result->shape.dims[1],
                  in_group = channels / groups, lanes = min64(in_group & -in_group, MOST_LANES);
    const int64_t count = clf_shape_count(&result->shape);
    if (build->limits->max_work_group < ITEMS || dtype_bytes(result->dtype) != 2 || !count ||
        lanes < FEWEST_LANES ||
        (2 * count / samples < FEWEST_SAMPLE_BYTES && !build->options->core_forced))
        return false;
    const int64_t warps = launches * build->limits->compute_units * WARPS_IN_SM;
    *partials = clf_build_state(build, &SHAPE(samples, channels / lanes, warps, PARTIAL_FLOATS));
    return clf_build_is_plain(build, partials);
}

void clf_wgmma_merge_partials(builder *build, stage *kernel, const view *partials, double eps,
                              const target *result)
{
    const int64_t *dims = partials->shape.dims;
    clf_stage_start(build, kernel, "nvidia/norm_of_partials.cl", result);
    kernel->order = clf_order_row_major();
    kernel->block[2] = 0;
    kernel->block_items = kernel->group_size = ITEMS;
    kernel->whole = ~0U;
    kernel->ignores_group_limit = true;
    /* Sizes are arguments, so that a model's norms share the program. */
    kernel->varying = AXIS(1) | AXIS(2);
    clf_stage_parameter(kernel, "PARTIALS", dims[1] / result->shape.dims[1] * dims[2]);
    clf_stage_operand(kernel, "partials", &(view){.store = partials->store, .dtype = CLF_F32});
    clf_stage_define_float(kernel, "EPS", eps);
}
