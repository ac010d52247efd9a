/* A team is the work-items that share one row. */
#pragma once

#include "lower/backend.h"

enum { WARP_ITEMS = 32, MAX_TEAM_ITEMS = 256, CPU_LANES = 16 };

/* A CPU gives each row to one work-item, unless a GPU's core is forced on it. */
static inline bool works_in_teams(const builder *build)
{
    return !build->limits->is_cpu || !build->options->core->works_alone;
}

/* A power of two, for a kernel that takes `item_bytes` of local memory for each work-item. */
static inline int64_t largest_team(const builder *build, int64_t item_bytes)
{
    const int64_t allowed = min64(build->limits->max_work_group, MAX_TEAM_ITEMS);
    const int64_t fitting = build->limits->local_bytes / item_bytes;
    return works_in_teams(build) ? floor_pow2(min64(allowed, fitting)) : 1;
}

/* Gives a kernel, whose work-group is settled, what templates/lib/team.cl takes. */
static inline void clf_stage_team(const builder *build, stage *kernel)
{
    const char *folder = build->limits->extensions[SHUFFLES];
    if (!folder || !works_in_teams(build) || kernel->block_items == 1 ||
        kernel->group_size < WARP_ITEMS)
        return;
    clf_text_format(&kernel->defines, "#define SHUFFLES %s\n", folder);
    kernel->ignores_group_limit = build->limits->large_groups;
}

/* The lanes in which to read `size` neighbouring elements of `in`: 1, 4, 8 or 16. */
static inline int lanes_for(const builder *build, const view *in, int64_t size)
{
    const int widest = works_in_teams(build) ? dtype_lanes(in->dtype) : CPU_LANES;
    return size < 4 ? 1 : (int)min64(widest, floor_pow2(size));
}
