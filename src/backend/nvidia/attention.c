/* Fused attention on Hopper's tensor cores. */
#include "backend/nvidia/nvidia.h"

#include "backend/nvidia/tensor_map.h"
#include "backend/portable/portable.h"

enum { QUERIES = 128, LINE = 64, SHALLOW = 128, DEEPEST = 256, MOST_STAGES = 8 };

/* A map needs the depth contiguous, and has no use for an axis that is broadcast. */
static view readable(builder *build, const view *given)
{
    view in = *given;
    const int last = in.shape.rank - 1;
    for (int i = 0; i < last - 1; i++)
        if (!in.strides[i])
            in.shape.dims[i] = 1;
    if (clf_map_can_describe(build, &in, last))
        return in;
    shape padded = in.shape;
    padded.dims[last] = round_up(padded.dims[last], VECTOR_BYTES / 2);
    view copy = clf_build_scratch_for(build, &in, &padded, in.dtype, clf_order_row_major());
    copy.shape = in.shape;
    clf_build_copy(build, &in, clf_into(build, &copy));
    return copy;
}

static bool add_matrix(builder *build, stage *kernel, const char *name, const view *given,
                       const int follows[2], int64_t lines)
{
    const view in = readable(build, given);
    const int last = in.shape.rank - 1;
    stage_operand *operand = clf_stage_aligned_operand(kernel, name, &in);
    operand->reach[last - 1] = reach_axis(follows[0]);
    operand->reach[last] = reach_axis(follows[1]);
    map_box boxed = {2, {last, last - 1}, {LINE, lines, 1, 1, 1}, {1, 1, 1, 1, 1}};
    for (int i = last - 2; i >= 0; i--) {
        if (in.shape.dims[i] == 1)
            continue;
        if (boxed.rank == MAP_AXES)
            return false;
        boxed.axes[boxed.rank++] = i;
    }
    clf_stage_map(build, kernel, operand, &boxed);
    return clf_map_can_describe(build, &in, last);
}

static bool is_eligible(const builder *build, const attention *job)
{
    const view *all[] = {&job->q, &job->k, &job->v};
    for (int i = 0; i < COUNT_OF(all); i++)
        if (all[i]->dtype != job->q.dtype || !clf_build_is_plain(build, all[i]))
            return false;
    if (job->settings.lengths && !clf_build_is_plain(build, &job->lengths))
        return false;
    /* Without a mask, the largest score is found before it is scaled. */
    return dtype_bytes(job->q.dtype) == 2 && build->limits->max_work_group >= HOPPER_GROUP &&
           job->depth > 0 && max64(job->depth, job->value_depth) <= DEEPEST &&
           (job->masked ? clf_build_is_plain(build, &job->mask) : job->settings.scale > 1e-30);
}

static void define_sizes(stage *kernel, const attention *job, int64_t keys)
{
    const int64_t depth = round_up(job->depth, LINE),
                  value_depth = round_up(job->value_depth, LINE);
    const int64_t q_stages = depth <= SHALLOW ? 2 : 1;
    const int64_t room = HOPPER_LOCAL_BYTES - q_stages * QUERIES * depth * 2;
    clf_stage_define(kernel, "DEPTH", depth);
    clf_stage_define(kernel, "VALUE_DEPTH", value_depth);
    clf_stage_define(kernel, "KEYS", keys);
    clf_stage_define(kernel, "Q_STAGES", q_stages);
    clf_stage_define(kernel, "STAGES",
                     min64(room / (keys * max64(depth, value_depth) * 2), MOST_STAGES));
}

bool clf_wgmma_attention(builder *build, const attention *job)
{
    if (clf_portable_suits_lone_queries(build, job))
        return clf_hopper_lone_queries(build, job);
    if (!is_eligible(build, job))
        return false;
    const int64_t keys = max64(job->depth, job->value_depth) > SHALLOW ? 64 : 128;
    const int query = job->query_axis, column = query + 1;
    stage kernel;
    const int key = clf_stage_start_attention(build, &kernel, "nvidia/attention.cl", job);
    const int depth = clf_stage_sum_axis(&kernel, job->depth);
    kernel.fixed = AXIS(column) | AXIS(depth);
    kernel.lanes = 8;
    kernel.block[query] = QUERIES;
    kernel.block[column] = 0;
    kernel.label = "wgmma";
    const int64_t heads = clf_shape_count(&job->result.shape) / job->value_depth / job->queries;
    clf_stage_persist(build, &kernel, heads * ceil_div(job->queries, QUERIES), 3);
    clf_stage_define(&kernel, "DEPTH_AXIS", depth);
    define_sizes(&kernel, job, keys);
    if (job->masked)
        clf_stage_aligned_operand(&kernel, "mask", &job->mask)->reach[column] = reach_axis(key);
    return add_matrix(build, &kernel, "q", &job->q, (int[]){query, depth}, QUERIES) &&
           add_matrix(build, &kernel, "k", &job->k, (int[]){key, depth}, keys) &&
           add_matrix(build, &kernel, "v", &job->v, (int[]){key, column}, keys) &&
           clf_stage_try(build, &kernel);
}
