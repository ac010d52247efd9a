#include "backend/portable/portable.h"

#include "lower/team.h"

enum { RUN = 4, LONGEST_STEP = 16, MOST_COLUMNS = 128, MOST_ITEMS_A_SIDE = 16 };
enum { SHORT_LOOP_TURNS = 60000 };
/* Heads deeper than DEEP_HEAD go faster through the product cores, given MANY_SCORES a head. That
 * compiles programs for each count of keys, so it is kept for round counts, which images have, and
 * for those so large that the compiler's time does not count. */
enum { DEEP_HEAD = 128, MANY_SCORES = 1 << 18, ROUND_KEYS = 1024, MANY_KEYS = 8192 };

/* templates/portable/attention.cl explains these. */
typedef struct flash_tile {
    int64_t query_items, queries_each, key_items, keys_each, columns_each, step;
} flash_tile;

static int64_t local_bytes(const flash_tile *tile)
{
    const int64_t queries = tile->query_items * tile->queries_each;
    const int64_t lines = tile->key_items * max64(tile->keys_each, tile->columns_each);
    return (2 * (tile->step * (queries + lines + 2 * (int64_t)RUN) + RUN) +
            queries * tile->key_items) *
           (int64_t)sizeof(float);
}

/* Twice the queries and keys halve the reads of local memory, but take most of 256 registers. */
static bool large_tiles_pay(const builder *build, const attention *job)
{
    enum { QUERIES = 128, FEWEST_KEYS = 1024 };
    const int64_t heads = clf_shape_count(&job->result.shape) / job->value_depth / job->queries;
    return build->limits->many_registers && job->keys >= FEWEST_KEYS &&
           heads * (job->queries / QUERIES) >= 2 * (int64_t)build->limits->compute_units;
}

static flash_tile choose_tile(const builder *build, const attention *job)
{
    const int64_t items = largest_team(build, 1), columns = min64(job->value_depth, MOST_COLUMNS);
    const int64_t each = large_tiles_pay(build, job) ? 2 * RUN : RUN;
    flash_tile tile = {.queries_each = each, .keys_each = each};
    if (!works_in_teams(build))
        tile = (flash_tile){.queries_each = build->limits->float_vector_width < 16 ? 8 : 16,
                            .keys_each = 8};
    tile.key_items = min64(items, columns > 32 ? MOST_ITEMS_A_SIDE : MOST_ITEMS_A_SIDE / 2);
    tile.query_items = min64(items / tile.key_items, MOST_ITEMS_A_SIDE);
    tile.columns_each = round_up(ceil_div(columns, tile.key_items), RUN);
    if (works_in_teams(build))
        tile.columns_each = min64(tile.columns_each, MOST_COLUMNS / MOST_ITEMS_A_SIDE);
    tile.step = clamp64(ceil_pow2(job->depth), RUN, LONGEST_STEP);
    while (local_bytes(&tile) > build->limits->local_bytes &&
           (tile.step > RUN || tile.query_items > RUN)) {
        if (tile.step > RUN)
            tile.step /= 2;
        else
            tile.query_items /= 2;
    }
    return tile;
}

/* An upper bound on the turns of all loops in one work-item. */
static int64_t loop_turns(const attention *job, const flash_tile *tile)
{
    const int64_t keys = tile->key_items * tile->keys_each;
    const int64_t each_tile = (job->depth + keys) * (tile->keys_each + tile->columns_each);
    return ceil_div(job->keys, keys) * each_tile;
}

/* Its last two axes follow those axes of the space; -1 reads one whole. */
static stage_operand *add_matrices(stage *kernel, const char *name, const view *in, int rows,
                                   int columns)
{
    stage_operand *operand = clf_stage_operand(kernel, name, in);
    const int last = in->shape.rank - 1;
    for (int axis = 0; axis < last - 1; axis++)
        operand->reach[axis] = reach_axis(axis);
    operand->reach[last - 1] = reach_axis(rows);
    if (columns >= 0)
        operand->reach[last] = reach_axis(columns);
    return operand;
}

static void define_tile(stage *kernel, const flash_tile *tile)
{
    clf_stage_define(kernel, "QUERY_ITEMS", tile->query_items);
    clf_stage_define(kernel, "QUERIES_EACH", tile->queries_each);
    clf_stage_define(kernel, "KEY_ITEMS", tile->key_items);
    clf_stage_define(kernel, "KEYS_EACH", tile->keys_each);
    clf_stage_define(kernel, "COLUMNS_EACH", tile->columns_each);
    clf_stage_define(kernel, "STEP", tile->step);
}

stage_operand *clf_portable_attention_operands(stage *kernel, const attention *job, int key_axis)
{
    add_matrices(kernel, "q", &job->q, job->query_axis, -1);
    add_matrices(kernel, "k", &job->k, key_axis, -1);
    stage_operand *values = add_matrices(kernel, "v", &job->v, key_axis, job->query_axis + 1);
    if (job->masked)
        add_matrices(kernel, "mask", &job->mask, job->query_axis, key_axis);
    clf_stage_define(kernel, "DEPTH", job->depth);
    return values;
}

bool clf_portable_attention(builder *build, const attention *job)
{
    if (clf_portable_lone_queries(build, job))
        return true;
    const flash_tile tile = choose_tile(build, job);
    const bool deep = max64(job->depth, job->value_depth) > DEEP_HEAD && !job->settings.lengths &&
                      (job->keys % ROUND_KEYS == 0 || job->keys > MANY_KEYS) &&
                      job->queries >= ceil_div(MANY_SCORES, job->keys);
    if (deep || local_bytes(&tile) > build->limits->local_bytes ||
        (build->limits->short_loops && loop_turns(job, &tile) > SHORT_LOOP_TURNS))
        return false;

    stage kernel;
    const int query_axis = job->query_axis, column_axis = query_axis + 1;
    const int key_axis = clf_stage_start_attention(build, &kernel, "portable/attention.cl", job);
    kernel.label = "flash";
    kernel.lanes = RUN;
    kernel.block[query_axis] = tile.query_items * tile.queries_each;
    kernel.block[column_axis] = tile.key_items * tile.columns_each;
    kernel.group_size = kernel.block_items = tile.query_items * tile.key_items;

    clf_portable_attention_operands(&kernel, job, key_axis);
    define_tile(&kernel, &tile);
    clf_stage_team(build, &kernel);
    return clf_stage_try(build, &kernel);
}
