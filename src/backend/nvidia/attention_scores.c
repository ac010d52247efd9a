/* What templates/nvidia/attention_scores.cl asks of both kernels that use it. */
#include "backend/nvidia/nvidia.h"

bool clf_suits_tensor_attention(const builder *build, const attention *job)
{
    const view *all[] = {&job->q, &job->k, &job->v};
    for (int i = 0; i < COUNT_OF(all); i++)
        if (!clf_build_is_plain(build, all[i]))
            return false;
    if (job->settings.lengths && !clf_build_is_plain(build, &job->lengths))
        return false;
    /* Without a mask, the largest score is found before it is scaled. */
    return job->depth > 0 &&
           (job->masked ? clf_build_is_plain(build, &job->mask) : job->settings.scale > 1e-30);
}

void clf_stage_tensor_mask(const builder *build, stage *kernel, const attention *job, int key_axis)
{
    if (!job->masked)
        return;
    const view *mask = &job->mask;
    const int column = job->query_axis + 1;
    clf_stage_aligned_operand(kernel, "mask", mask)->reach[column] = reach_axis(key_axis);
    clf_stage_define(kernel, "MASK_ROWS", mask->strides[job->query_axis] ? 16 : 1);
    clf_stage_define(kernel, "MASK_IS_ALIGNED",
                     !dtype_is_quantised(mask->dtype) && clf_view_unit_axis(mask) == column &&
                         clf_build_alignment(build, mask) * dtype_bytes(mask->dtype) >=
                             VECTOR_BYTES);
}
