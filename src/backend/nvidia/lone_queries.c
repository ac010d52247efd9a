/* Attention in a step of decoding, on tensor cores. */
#include "backend/nvidia/nvidia.h"

#include "backend/portable/portable.h"

enum { MOST_HEADS = 8, SHALLOW = 64, DEEP = 128 };

static bool has_aligned_rows(const builder *build, const view *in)
{
    return clf_build_is_plain(build, in) && in->strides[in->shape.rank - 1] == 1 &&
           clf_build_alignment(build, in) >= VECTOR_BYTES / 2;
}

bool clf_hopper_lone_queries(builder *build, const attention *job)
{
    const clf_dtype dtype = job->k.dtype;
    if (!clf_portable_suits_lone_queries(build, job) || (dtype != CLF_F16 && dtype != CLF_BF16) ||
        job->v.dtype != dtype ||
        (job->q.dtype != dtype && build->options->math != CLF_MATH_ROUNDED) ||
        (job->depth != SHALLOW && job->depth != DEEP) || job->value_depth != job->depth ||
        !has_aligned_rows(build, &job->k) || !has_aligned_rows(build, &job->v) ||
        build->limits->max_work_group < LARGE_SPLIT_GROUP)
        return false;
    /* Heads that share a work-group share their values, less those that the mask hides. */
    const bool masks_each_head =
        job->masked && job->settings.group > 1 && job->mask.strides[job->query_axis - 1];
    return clf_portable_split_keys(
        build, job,
        &(split_keys_kernel){"nvidia/split_keys.cl", "lone query mma",
                             .most_heads = masks_each_head ? 1 : MOST_HEADS});
}
