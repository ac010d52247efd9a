/* The mma.sync core: Turing and later, and whatever Hopper's tensor copies cannot read. */
#include "backend/nvidia/nvidia.h"

#include "backend/nvidia/tensor_map.h"
#include "lower/product/matrix_tiles.h"

static const local_tile tiles[] = {{128, 256, 32, 8, 16, 6}, {128, 128, 32, 8, 8, 4},
                                   {128, 64, 32, 4, 8, 3},   {64, 64, 32, 4, 8, 2.2},
                                   {128, 32, 32, 4, 8, 1.8}, {32, 64, 32, 2, 8, 1.3},
                                   {64, 32, 32, 2, 8, 1.3}};

static void describe(const builder *build, stage *kernel)
{
    (void)build;
    kernel->ignores_group_limit = true;
    kernel->chain_group = HOPPER_GROUP;
}

bool clf_mma_takes(const builder *build, clf_dtype dtype)
{
    return dtype == CLF_F16 || build->limits->generation >= AMPERE;
}

bool clf_mma_product(builder *build, const geometry *given)
{
    const tensor_math math = clf_tensor_math(build, given);
    /* Under wgmma it gets only small work, whose local memory must fit in a chain. */
    const bool is_large =
        build->limits->extensions[LARGE_LOCAL] && build->options->core == &clf_backend_mma;
    const matrix_unit unit = {"mma",
                              "nvidia/mma",
                              tiles,
                              COUNT_OF(tiles),
                              math.dtype,
                              .transposes = true,
                              .copies = build->limits->generation >= AMPERE,
                              describe,
                              is_large ? build->limits->large_local_bytes : 0};
    return !math.in_planes && clf_mma_takes(build, math.dtype) &&
           clf_product_on_matrix_unit(build, given, &unit);
}
