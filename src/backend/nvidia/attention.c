/* Fused attention on Hopper's tensor cores. */
#include "backend/nvidia/nvidia.h"

#include "backend/nvidia/tensor_map.h"
#include "backend/portable/portable.h"

enum { GROUP_QUERIES = 64, SHORT_LINE = 32, LINE = 64, SHALLOW = 128, DEEPEST = 256 };
enum { FEW_KEYS = 64, MANY_KEYS = 128, MOST_STAGES = 8 };

typedef struct attention_tile {
    int consumers, team; /* Warpgroups, and those that share its keys. */
    int64_t queries, keys, line;
    int64_t count;
} attention_tile;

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
                       const int follows[2], int64_t lines, int64_t line)
{
    const view in = readable(build, given);
    const int last = in.shape.rank - 1;
    stage_operand *operand = clf_stage_aligned_operand(kernel, name, &in);
    operand->reach[last - 1] = reach_axis(follows[0]);
    operand->reach[last] = reach_axis(follows[1]);
    map_box boxed = {2, {last, last - 1}, {line, lines, 1, 1, 1}, {1, 1, 1, 1, 1}};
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
    return job->k.dtype == job->q.dtype && job->v.dtype == job->q.dtype &&
           dtype_bytes(job->q.dtype) == 2 && build->limits->max_work_group >= HOPPER_GROUP &&
           max64(job->depth, job->value_depth) <= DEEPEST && clf_suits_tensor_attention(build, job);
}

/* In shallow heads the softmax takes longest, and a third warpgroup hides its waits. */
static bool a_third_pays(const builder *build, const attention *job, int64_t heads)
{
    enum { FEWEST_KEYS = 1024 };
    int64_t rounds[2];
    for (int i = 0; i < 2; i++)
        rounds[i] = ceil_div(heads * ceil_div(job->queries, (2 + i) * (int64_t)GROUP_QUERIES),
                             build->limits->compute_units);
    return !job->masked && job->keys >= FEWEST_KEYS && 7 * rounds[1] < 5 * rounds[0] &&
           build->limits->max_work_group >= HOPPER_GROUP + WARPGROUP;
}

/* Warpgroups work apart where one holds all the queries, or SMs would else be idle. */
static attention_tile choose_tile(const builder *build, const attention *job)
{
    const int64_t depth = max64(job->depth, job->value_depth),
                  heads = clf_shape_count(&job->result.shape) / job->value_depth / job->queries;
    const bool apart = depth <= SHALLOW && (job->queries <= GROUP_QUERIES ||
                                            heads * ceil_div(job->queries, GROUP_QUERIES) <=
                                                build->limits->compute_units);
    const int consumers = !apart && depth <= LINE && a_third_pays(build, job, heads) ? 3 : 2;
    attention_tile tile = {consumers, apart ? 1 : consumers,
                           .line = depth <= SHORT_LINE ? SHORT_LINE : LINE};
    tile.queries = (int64_t)tile.team * GROUP_QUERIES;
    tile.keys = job->keys <= FEW_KEYS || depth > (apart ? LINE : SHALLOW) ? FEW_KEYS : MANY_KEYS;
    tile.count = heads * ceil_div(job->queries, tile.queries);
    return tile;
}

/* Causal tiles differ in length, but a long and a short one together do not. */
static bool pairs_pay(const builder *build, const attention *job, const attention_tile *tile)
{
    if (!job->settings.causal || job->settings.window)
        return false;
    const int64_t teams = (int64_t)build->limits->compute_units * (tile->consumers / tile->team),
                  longest = job->keys,
                  mean = (longest + max64(longest - job->queries, 0) + tile->keys) / 2;
    return 2 * ceil_div(tile->count, 2 * teams) * mean <
           ceil_div(tile->count, teams) * (mean + longest) / 2;
}

static void define_sizes(stage *kernel, const attention *job, const attention_tile *tile)
{
    const int64_t depth = round_up(job->depth, tile->line),
                  value_depth = round_up(job->value_depth, tile->line);
    const int64_t q_stages = depth <= LINE ? 2 : 1;
    const int64_t room =
        CHAINED_LOCAL_BYTES * tile->team / tile->consumers - q_stages * tile->queries * depth * 2;
    clf_stage_define(kernel, "TEAM", tile->team);
    clf_stage_define(kernel, "CONSUMERS", tile->consumers);
    clf_stage_define(kernel, "HOLDS_QUERIES",
                     depth == SHALLOW && value_depth <= SHALLOW && !job->masked);
    clf_stage_define(kernel, "LINE", tile->line);
    clf_stage_define(kernel, "DEPTH", depth);
    clf_stage_define(kernel, "VALUE_DEPTH", value_depth);
    clf_stage_define(kernel, "KEYS", tile->keys);
    clf_stage_define(kernel, "Q_STAGES", q_stages);
    clf_stage_define(kernel, "STAGES",
                     min64(room / (tile->keys * max64(depth, value_depth) * 2), MOST_STAGES));
}

bool clf_wgmma_attention(builder *build, const attention *job)
{
    if (clf_portable_suits_lone_queries(build, job) || !is_eligible(build, job))
        return false;
    const attention_tile tile = choose_tile(build, job);
    const int query = job->query_axis, column = query + 1;
    stage kernel;
    const int key = clf_stage_start_attention(build, &kernel, "nvidia/attention.cl", job);
    const int depth = clf_stage_sum_axis(&kernel, job->depth);
    kernel.fixed = AXIS(column) | AXIS(depth);
    kernel.varying = build->has_final_sizes ? 0 : kernel.varying;
    kernel.lanes = 8;
    kernel.block[query] = tile.queries;
    kernel.block[column] = 0;
    kernel.label = "wgmma";
    kernel.is_chosen_by_size = true;
    clf_stage_persist(build, &kernel, tile.count, tile.consumers + 1);
    clf_stage_parameter(&kernel, "TILES_A_TURN", pairs_pay(build, job, &tile) ? 2 : 1);
    clf_stage_define(&kernel, "DEPTH_AXIS", depth);
    define_sizes(&kernel, job, &tile);
    clf_stage_tensor_mask(build, &kernel, job, key);
    return add_matrix(build, &kernel, "q", &job->q, (int[]){query, depth}, tile.queries,
                      tile.line) &&
           add_matrix(build, &kernel, "k", &job->k, (int[]){key, depth}, tile.keys, tile.line) &&
           add_matrix(build, &kernel, "v", &job->v, (int[]){key, column}, tile.keys, tile.line) &&
           clf_stage_try(build, &kernel);
}
