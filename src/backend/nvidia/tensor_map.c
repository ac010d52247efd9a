#include "backend/nvidia/tensor_map.h"

#include "base/integer.h"

#include <stdio.h>

enum { MAP_FLOATS = 32, NAME_BYTES = 32 };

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
    static const char *const names[MAP_AXES][4] = {
        {"MAP_DIM_0", "MAP_BOX_0", "MAP_STEP_0", "MAP_RANK"},
        {"MAP_DIM_1", "MAP_BOX_1", "MAP_STEP_1", "MAP_STRIDE_1"},
        {"MAP_DIM_2", "MAP_BOX_2", "MAP_STEP_2", "MAP_STRIDE_2"},
        {"MAP_DIM_3", "MAP_BOX_3", "MAP_STEP_3", "MAP_STRIDE_3"},
        {"MAP_DIM_4", "MAP_BOX_4", "MAP_STEP_4", "MAP_STRIDE_4"}};
    view map = clf_build_constant_scratch(build, &(shape){1, {MAP_FLOATS}}, CLF_F32);
    map.shape.rank = 0; /* One work-item writes it all. */
    const target result = clf_target_of(build, &map);
    stage kernel;
    clf_stage_start(build, &kernel, "nvidia/tensor_map.cl", &result);
    /* All sizes are arguments, so that one program writes every map. */
    clf_stage_operand(&kernel, "tensor",
                      &(view){.store = in->store, .dtype = in->dtype, .offset = in->offset});
    for (int i = 0; i < MAP_AXES; i++) {
        const bool used = i < boxed->rank;
        const int64_t size = used ? in->shape.dims[boxed->axes[i]] : 1;
        const int64_t stride =
            size > 1 ? in->strides[boxed->axes[i]] * dtype_bytes(in->dtype) : VECTOR_BYTES;
        clf_stage_parameter(&kernel, names[i][0], size);
        clf_stage_parameter(&kernel, names[i][1],
                            used ? (boxed->counts[i] - 1) * boxed->steps[i] + 1 : 1);
        clf_stage_parameter(&kernel, names[i][2], used ? boxed->steps[i] : 1);
        clf_stage_parameter(&kernel, names[i][3],
                            i ? stride / VECTOR_BYTES : max64(boxed->rank, 2));
    }
    kernel.group_size = 1;
    kernel.label = "tensor map";
    kernel.ignores_group_limit = kernel.rewritten = kernel.uses_addresses_only = true;
    clf_stage_add(build, &kernel);
    return map;
}

/* A window's padding becomes an argument, so that convs which differ only in that share a program.
 */
static void add_coordinate(builder *build, stage *kernel, stage_operand *operand, int axis)
{
    reach *along = &operand->reach[axis];
    clf_text_format(&kernel->defines, "%s_INDEX_%d(at)", operand->name, axis);
    char *name = along->scale[1] ? BUILD_NEW(build, char, NAME_BYTES) : NULL;
    if (!name)
        return;
    (void)snprintf(name, NAME_BYTES, "%s_ORIGIN_%d", operand->name, axis);
    clf_stage_parameter(kernel, name, along->first);
    clf_text_format(&kernel->defines, " + %s", name);
    along->first = along->last = 0;
}

void clf_stage_map(builder *build, stage *kernel, stage_operand *operand, const char *map_name,
                   const map_box *boxed)
{
    const view map = write_map(build, &operand->view, boxed);
    const char *name = operand->name;
    clf_stage_operand(kernel, map_name, &map);
    clf_text_format(&kernel->defines,
                    "#define %s_MAP %s_find(%s_PASS, 0)\n#define %s_MAP_RANK %d\n", name, map_name,
                    map_name, name, (int)max64(boxed->rank, 2));
    clf_text_format(&kernel->defines, "#define %s_COORDINATES(at)", name);
    for (int i = 0; i < MAP_AXES; i++) {
        clf_text_add(&kernel->defines, i ? ", " : " ");
        if (i < boxed->rank)
            add_coordinate(build, kernel, operand, boxed->axes[i]);
        else
            clf_text_add(&kernel->defines, "0");
    }
    clf_text_add(&kernel->defines, "\n");
}

void clf_stage_persist(builder *build, stage *kernel, int64_t tiles, int warpgroups)
{
    kernel->group_size = (int64_t)warpgroups * WARPGROUP;
    kernel->fixed_items = min64(tiles, build->limits->compute_units) * kernel->group_size;
    kernel->whole = ~0U;
    kernel->ignores_group_limit = kernel->rewritten = true;
    clf_stage_parameter(kernel, "TILES", tiles);
}
