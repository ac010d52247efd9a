#include "backend/cpu/cpu.h"

#include "backend/portable/portable.h"

enum { DEEPEST = 256, KEYS = 48, MOST_TEAMS = 8 };
enum { TEAM_BYTES = 128 << 10 }; /* Of all of a work-item's queries and sums, on its stack. */

bool clf_cpu_attention(builder *build, const attention *job)
{
    if (clf_portable_lone_queries(build, job))
        return true;
    const int query_axis = job->query_axis, column_axis = query_axis + 1;
    if (max64(job->depth, job->value_depth) > DEEPEST || !job->depth ||
        build->limits->short_loops || axis_changes(&job->result.shape, column_axis) ||
        axis_changes(&job->q.shape, column_axis))
        return false;
    const int64_t teams = min64(
        TEAM_BYTES / dtype_size(CLF_F32, CPU_LANES * (job->depth + job->value_depth)), MOST_TEAMS);
    stage kernel;
    const int key_axis = clf_stage_start_attention(build, &kernel, "cpu/attention.cl", job);
    kernel.label = "cpu";
    kernel.lanes = CPU_LANES;
    kernel.block[query_axis] = teams * CPU_LANES;
    kernel.block[column_axis] = 0;
    kernel.whole = kernel.fixed = AXIS(column_axis);
    kernel.group_size = 1;
    clf_portable_attention_operands(&kernel, job, key_axis);
    clf_stage_define(&kernel, "QUERIES_EACH", CPU_LANES);
    clf_stage_define(&kernel, "TEAMS", teams);
    clf_stage_define(&kernel, "KEYS", KEYS);
    clf_stage_define(&kernel, "PANEL", build->limits->float_vector_width >= CPU_LANES ? 16 : 6);
    return clf_stage_try(build, &kernel);
}
