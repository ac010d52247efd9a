/* Attention in a step of decoding, which would fill few lanes of a tile of queries. */
#include "backend/portable/portable.h"

#include "lower/team.h"

enum { MOST_QUERIES = 4, DEEPEST = 256, CPU_KEYS = 64 };
/* templates/portable/split_keys.cl has registers for this many scores, of at most MOST_HEADS. */
enum { RUN = 8, SCORES_EACH = 8, MOST_HEADS = 4, MOST_KEYS_EACH = 4 };
enum { MOST_SPLITS = 32 };

static void start_kernel(builder *build, stage *kernel, const char *template_name,
                         const attention *job)
{
    const int key_axis = clf_stage_start_attention(build, kernel, template_name, job);
    kernel->label = "lone query";
    kernel->block[kernel->lane_axis] = 0;
    kernel->whole = AXIS(kernel->lane_axis);
    kernel->fixed = AXIS(kernel->lane_axis);
    clf_portable_attention_operands(kernel, job, key_axis)->reach[kernel->lane_axis] = (reach){0};
    if (job->rotation.settings)
        clf_stage_rotation(kernel, &job->rotation);
}

static bool attend_alone(builder *build, const attention *job)
{
    stage kernel;
    start_kernel(build, &kernel, "cpu/lone_query.cl", job);
    kernel.lanes = CPU_LANES;
    kernel.group_size = 1;
    clf_stage_define(&kernel, "KEYS", CPU_KEYS);
    return clf_stage_try(build, &kernel);
}

static void merge_splits(builder *build, const view *parts, int64_t splits, const target *result)
{
    stage kernel;
    clf_stage_start(build, &kernel, "portable/merge_splits.cl", result);
    kernel.label = "merge splits";
    kernel.lane_axis = result->shape.rank - 1;
    kernel.varying = AXIS(kernel.lane_axis - 1);
    clf_stage_aligned_operand(&kernel, "parts", parts)->reach[kernel.lane_axis] = (reach){0};
    clf_stage_define(&kernel, "SPLITS", splits);
    clf_stage_define_float(&kernel, "HIDING_MASK", HIDING_MASK);
    clf_stage_add(build, &kernel);
}

/* Those that one work-group can take with each reading of a key. */
static int64_t count_heads(const attention *job, int64_t most)
{
    const int64_t group = job->settings.group;
    if (group < 2 || (job->settings.lengths && job->lengths.strides[job->query_axis - 1]))
        return 1;
    return ceil_div(group, ceil_div(group, most));
}

bool clf_portable_split_keys(builder *build, const attention *job, const split_keys_kernel *kind)
{
    const device_limits *limits = build->limits;
    const bool is_large = limits->large_groups && limits->max_work_group >= LARGE_SPLIT_GROUP;
    const int64_t items =
                      is_large ? LARGE_SPLIT_GROUP : largest_team(build, sizeof(float) * RUN * 2),
                  wanted = (int64_t)limits->compute_units * LARGE_SPLIT_GROUP / items,
                  rows = clf_shape_count(&job->result.shape) / job->value_depth;
    if (items < WARP_ITEMS)
        return false;
    int64_t heads = count_heads(job, kind->most_heads);
    const int64_t splits = job->keys <= MOST_UNSPLIT_KEYS
                               ? 1
                               : floor_pow2(clamp64(1 * wanted * heads / rows, 1, MOST_SPLITS));
    if (splits == 1 && rows <= wanted)
        heads = 1;
    attention first = *job;
    shape dims = job->result.shape;
    dims.dims[dims.rank - 1] = splits * (job->value_depth + 2);
    view parts;
    if (splits > 1) {
        parts = clf_build_scratch(build, &dims, CLF_F32, clf_order_row_major());
        first.result = *clf_into(build, &parts);
    }
    stage kernel;
    start_kernel(build, &kernel, kind->template_name, &first);
    kernel.label = kind->label;
    kernel.flops = 2.0 * (double)(rows * job->keys) * (double)(job->depth + job->value_depth);
    kernel.block[kernel.lane_axis] = job->value_depth + 2;
    kernel.group_size = kernel.block_items = items;
    kernel.ignores_group_limit = is_large;
    if (heads > 1) {
        kernel.block[job->query_axis - 1] = heads;
        clf_stage_define(&kernel, "HEAD_AXIS", job->query_axis - 1);
    }
    clf_stage_define(&kernel, "VALUE_DEPTH", job->value_depth);
    clf_stage_define(&kernel, "SPLITS", splits);
    if (kind->define)
        kind->define(build, &kernel, job, heads);
    if (!clf_stage_try(build, &kernel))
        return false;
    if (splits > 1)
        merge_splits(build, &parts, splits, &job->result);
    return true;
}

static void define_teams(const builder *build, stage *kernel, const attention *job, int64_t heads)
{
    clf_stage_define(kernel, "ACROSS",
                     ceil_pow2(ceil_div(max64(job->depth, job->value_depth), RUN)));
    clf_stage_define(kernel, "KEYS_EACH", min64(SCORES_EACH / heads, MOST_KEYS_EACH));
    clf_stage_team(build, kernel);
}

/* Without lengths, deep heads have too many programs for other counts of queries to spare two. */
bool clf_portable_suits_lone_queries(const builder *build, const attention *job)
{
    const int64_t depth = max64(job->depth, job->value_depth);
    return job->depth && !build->limits->short_loops &&
           (job->settings.lengths
                ? job->queries <= MOST_QUERIES && depth <= DEEPEST
                : job->queries == 1 && depth <= DEEPEST / 2 && !build->options->core->works_alone);
}

bool clf_portable_lone_queries(builder *build, const attention *job)
{
    if (!clf_portable_suits_lone_queries(build, job))
        return false;
    static const split_keys_kernel in_teams = {"portable/split_keys.cl", "lone query", MOST_HEADS,
                                               define_teams};
    return build->options->core->works_alone ? attend_alone(build, job)
                                             : clf_portable_split_keys(build, job, &in_teams);
}
