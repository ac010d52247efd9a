/* Attention in a step of decoding, on tensor cores. */
#include "backend/nvidia/nvidia.h"

#include "backend/portable/portable.h"

enum { MOST_HEADS = 8, SHALLOW = 64, DEEP = 128 };

bool clf_has_aligned_rows(const builder *build, const view *in)
{
    return clf_build_is_plain(build, in) && in->strides[in->shape.rank - 1] == 1 &&
           clf_build_alignment(build, in) >= VECTOR_BYTES / 2;
}

bool clf_mma_lone_queries(builder *build, const attention *job)
{
    const clf_dtype dtype = job->k.dtype;
    /* With few keys, or one head to a key, the portable kernel is as quick or quicker. A mask for
     * each head would not let heads share their values. */
    const bool shares_keys = job->settings.group > 1 && job->keys > MOST_UNSPLIT_KEYS &&
                             !(job->masked && job->mask.strides[job->query_axis - 1]);
    if (!shares_keys || !clf_portable_suits_lone_queries(build, job) ||
        (dtype != CLF_F16 && dtype != CLF_BF16) || !clf_mma_takes(build, dtype) ||
        job->v.dtype != dtype ||
        (job->q.dtype != dtype && build->options->math != CLF_MATH_ROUNDED) ||
        (job->depth != SHALLOW && job->depth != DEEP) || job->value_depth != job->depth ||
        !clf_has_aligned_rows(build, &job->k) || !clf_has_aligned_rows(build, &job->v) ||
        build->limits->max_work_group < LARGE_SPLIT_GROUP)
        return false;
    /* Only Hopper has the local memory for the sums of all, if they are deep. */
    const int heads = job->depth == DEEP && build->options->core != &clf_backend_wgmma
                          ? MOST_HEADS / 2
                          : MOST_HEADS;
    return clf_portable_split_keys(
        build, job,
        &(split_keys_kernel){"nvidia/split_keys.cl", "lone query mma", .most_heads = heads});
}
