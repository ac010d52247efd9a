#include "backend/portable/portable.h"

#include "lower/team.h"

enum { RUN = 4, MAX_STAGED_DEPTH = 128, MAX_QUERY_ITEMS = 16, MAX_KEY_ITEMS = 8 };
enum { SHORT_LOOP_TURNS = 60000 };
/* Heads deeper than DEEP_HEAD go faster through the product cores, given MANY_SCORES a head. That
 * compiles programs for each count of keys, so it is kept for round counts, which images have. */
enum { DEEP_HEAD = 128, MANY_SCORES = 1 << 18, ROUND_KEYS = 1024 };

/* templates/portable/attention.cl explains these. */
typedef struct flash_tile {
    int64_t query_items, queries_each, key_items, keys_each, columns_each, chunk;
} flash_tile;

static int64_t local_bytes(const flash_tile *tile)
{
    const int64_t queries = tile->query_items * tile->queries_each;
    const int64_t keys = tile->key_items * tile->keys_each;
    const int64_t row = max64(tile->chunk, tile->key_items * tile->columns_each) + RUN;
    return (queries * (tile->chunk + keys + tile->key_items) + keys * row + RUN) *
           (int64_t)sizeof(float);
}

static flash_tile choose_tile(const builder *build, const attention *job)
{
    const int64_t items = largest_team(build, 1);
    flash_tile tile = {.queries_each = build->limits->float_vector_width < 16 ? 8 : 16,
                       .keys_each = 8};
    if (works_in_teams(build))
        tile = (flash_tile){.queries_each = 4, .keys_each = 4};
    tile.key_items = min64(items, MAX_KEY_ITEMS);
    tile.query_items = min64(items / tile.key_items, MAX_QUERY_ITEMS);
    const int64_t columns = min64(job->value_depth, MAX_STAGED_DEPTH);
    tile.columns_each = round_up(ceil_div(columns, tile.key_items), RUN);
    if (works_in_teams(build))
        tile.columns_each = min64(tile.columns_each, MAX_STAGED_DEPTH / MAX_KEY_ITEMS);
    tile.chunk = clamp64(round_up(job->depth, RUN), RUN, MAX_STAGED_DEPTH);
    while (local_bytes(&tile) > build->limits->local_bytes && tile.chunk > RUN) {
        if (tile.query_items > 4)
            tile.query_items /= 2;
        else if (tile.key_items * tile.columns_each > tile.chunk && tile.columns_each > RUN)
            tile.columns_each = round_up(tile.columns_each / 2, RUN);
        else
            tile.chunk = round_up(tile.chunk / 2, RUN);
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
    clf_stage_define(kernel, "CHUNK", tile->chunk);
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
                      job->keys % ROUND_KEYS == 0 &&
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
    return clf_stage_try(build, &kernel);
}
