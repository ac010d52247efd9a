/* Fused attention on the tensor cores that a warp drives alone. */
#include "backend/nvidia/nvidia.h"

#include "backend/portable/portable.h"
#include "lower/team.h"

enum { WARP_QUERIES = 16, DEPTH_GRAIN = 16, COLUMN_GRAIN = 32, SHALLOW = 128, DEEPEST = 256 };

/* The 16-bit type in which `math` lets both products be done, or else f32. */
static clf_dtype math_type(const builder *build, const attention *job)
{
    const clf_dtype keys = job->k.dtype, values = job->v.dtype;
    const bool rounds = build->options->math == CLF_MATH_ROUNDED;
    const clf_dtype dtype = !dtype_is_quantised(keys) ? keys : rounds ? CLF_F16 : CLF_F32;
    const bool suits = (job->q.dtype == dtype || rounds) &&
                       (values == dtype || (rounds && dtype_is_quantised(values)));
    return suits ? dtype : CLF_F32;
}

static void add_matrix(builder *build, stage *kernel, const char *name, const view *in,
                       const int follows[2], clf_dtype dtype)
{
    const int last = in->shape.rank - 1;
    stage_operand *operand = clf_stage_aligned_operand(kernel, name, in);
    operand->reach[last - 1] = reach_axis(follows[0]);
    operand->reach[last] = reach_axis(follows[1]);
    clf_stage_define_for(kernel, name, "IS_RAW",
                         in->dtype == dtype && clf_has_aligned_rows(build, in) &&
                             in->shape.dims[last] % (VECTOR_BYTES / 2) == 0);
}

bool clf_mma_attention(builder *build, const attention *job)
{
    if (clf_portable_suits_lone_queries(build, job))
        return clf_mma_lone_queries(build, job);
    const clf_dtype dtype = math_type(build, job);
    const int64_t deepest = max64(job->depth, job->value_depth);
    const int64_t warps = 4;
    if (dtype == CLF_F32 || !clf_mma_takes(build, dtype) || deepest > DEEPEST ||
        !clf_suits_tensor_attention(build, job) ||
        build->limits->max_work_group < warps * WARP_ITEMS)
        return false;
    stage kernel;
    const int query = job->query_axis, column = query + 1;
    const int key = clf_stage_start_attention(build, &kernel, "nvidia/mma_attention.cl", job);
    const int depth = clf_stage_sum_axis(&kernel, job->depth);
    kernel.label = "mma";
    kernel.fixed = AXIS(column) | AXIS(depth);
    kernel.whole = AXIS(query + 2) - 1;
    kernel.lanes = 8;
    kernel.block[query] = warps * WARP_QUERIES;
    kernel.block[column] = 0;
    kernel.group_size = kernel.block_items = warps * WARP_ITEMS;
    kernel.ignores_group_limit = true;
    clf_text_format(&kernel.defines, "#define MATH_TYPE %s\n", clf_dtype_name(dtype));
    clf_stage_define(&kernel, "DEPTH_AXIS", depth);
    clf_stage_define(&kernel, "DEPTH", round_up(job->depth, DEPTH_GRAIN));
    clf_stage_define(&kernel, "VALUE_DEPTH", round_up(job->value_depth, COLUMN_GRAIN));
    clf_stage_define(&kernel, "KEYS", deepest > SHALLOW ? 32 : 64);
    add_matrix(build, &kernel, "q", &job->q, (int[]){query, depth}, dtype);
    add_matrix(build, &kernel, "k", &job->k, (int[]){key, depth}, dtype);
    add_matrix(build, &kernel, "v", &job->v, (int[]){key, column}, dtype);
    clf_stage_tensor_mask(build, &kernel, job, key);
    return clf_stage_try(build, &kernel);
}
