#include "backend/nvidia/tensor_map.h"
#include "lower/backend.h"

enum { MAP_FLOATS = 32 };

bool clf_map_can_describe(const builder *build, const view *in, int unit_axis)
{
    const int64_t grain = VECTOR_BYTES / dtype_bytes(in->dtype);
    if (!clf_build_is_plain(build, in) || clf_build_store(build, in)->tiling.misaligned ||
        in->offset % grain)
        return false;
    for (int i = 0; i < in->shape.rank; i++) {
        const int64_t size = in->shape.dims[i], stride = in->strides[i];
        if (size > INT32_MAX / 2 ||
            (size > 1 &&
             (i == unit_axis ? stride != 1 : stride % grain || stride > INT64_C(1) << 36)))
            return false;
    }
    return true;
}

static view write_map(builder *build, const view *in, const map_box *boxed)
{
    view map = clf_build_constant_scratch(build, &SHAPE(MAP_FLOATS), CLF_F32);
    map.shape.rank = 0; /* One work-item writes it all. */
    stage kernel;
    clf_stage_start(build, &kernel, "nvidia/tensor_map.cl", clf_into(build, &map));
    kernel.fixed = ALL_AXES;
    /* All sizes are arguments, so that one program writes every map. */
    clf_stage_operand(&kernel, "tensor",
                      &(view){.store = in->store, .dtype = in->dtype, .offset = in->offset});
    for (int i = 0; i < MAP_AXES; i++) {
        const bool used = i < boxed->rank;
        const int64_t size = used ? in->shape.dims[boxed->axes[i]] : 1;
        const int64_t stride =
            size > 1 ? in->strides[boxed->axes[i]] * dtype_bytes(in->dtype) : VECTOR_BYTES;
        clf_stage_parameter(&kernel, BUILD_NAME(build, "MAP_DIM_%d", i), size);
        clf_stage_parameter(&kernel, BUILD_NAME(build, "MAP_BOX_%d", i),
                            used ? (boxed->counts[i] - 1) * boxed->steps[i] + 1 : 1);
        clf_stage_parameter(&kernel, BUILD_NAME(build, "MAP_STEP_%d", i),
                            used ? boxed->steps[i] : 1);
        clf_stage_parameter(&kernel, i ? BUILD_NAME(build, "MAP_STRIDE_%d", i) : "MAP_RANK",
                            i ? stride / VECTOR_BYTES : max64(boxed->rank, 2));
    }
    kernel.group_size = 1;
    kernel.label = "tensor map";
    kernel.ignores_group_limit = kernel.uses_addresses_only = true;
    kernel.rewrite = build->options->core->rewrite;
    clf_stage_add(build, &kernel);
    return map;
}

void clf_stage_map(builder *build, stage *kernel, stage_operand *operand, const map_box *boxed)
{
    const view map = write_map(build, &operand->view, boxed);
    const char *name = operand->name;
    clf_stage_operand(kernel, BUILD_NAME(build, "%s_map", name), &map);
    clf_stage_define_for(kernel, name, "MAP_RANK", max64(boxed->rank, 2));
    clf_stage_define_list(kernel, BUILD_NAME(build, "%s_MAP_AXES", name), boxed->axes, boxed->rank);
    /* A window's padding is an argument, so that convs which differ only in that share a program.
     */
    for (int i = 0; i < boxed->rank; i++) {
        reach *along = &operand->reach[boxed->axes[i]];
        if (!along->scale[1])
            continue;
        clf_stage_parameter(kernel, BUILD_NAME(build, "%s_ORIGIN_%d", name, boxed->axes[i]),
                            along->first);
        along->first = along->last = 0;
    }
}

void clf_stage_persist(builder *build, stage *kernel, int64_t tiles, int warpgroups)
{
    kernel->group_size = (int64_t)warpgroups * WARPGROUP;
    kernel->fixed_items = min64(tiles, build->limits->compute_units) * kernel->group_size;
    kernel->whole = ~0U;
    kernel->chain_group = (int)max64(kernel->group_size, HOPPER_GROUP);
    kernel->ignores_group_limit = true;
    kernel->rewrite = build->options->core->rewrite;
    clf_stage_parameter(kernel, "TILES", tiles);
}
