/* Shares memory objects among the stores whose lives do not overlap. */
#include "plan/planning.h"
#include "stage/chain.h"

enum {
    SEARCH_DEPTH = 64, /* Of the free list, to keep planning linear. */
    MOST_WASTE = 8     /* A small store in a large object would force another large one. */
};

/* Stores are chained by the launch at which their lives begin, and at which they end. */
typedef struct life {
    int first, last, next_born, next_dead;
    int *objects;
} life;

typedef struct allocator {
    schedule *out;
    int *free_objects;
    int free_count;
} allocator;

static void extend(life *lives, int held, int first, int last)
{
    if (held < 0)
        return;
    life *span = &lives[held];
    span->first = span->first < 0 ? first : (int)min64(span->first, first);
    span->last = (int)max64(span->last, last);
}

static void extend_operands(const planning *work, life *lives, const graph_node *node, int first,
                            int last)
{
    for (int i = 0; i < node->input_count; i++) {
        const graph_node *late = clf_planning_late_op(work, node->inputs[i]);
        extend(lives, clf_planning_operand(work, node->inputs[i])->store, first, last);
        if (late)
            extend_operands(work, lives, late, first, last);
    }
}

/* A graph's values last for whole groups, so that a group can be checked once it has run. */
static void find_lives(const planning *work, life *lives)
{
    const schedule *out = work->build.out;
    for (int i = 0; i < out->store_count; i++)
        lives[i].first = -1;
    for (int i = 0; i < out->launch_count; i++)
        for (int j = 0; j < out->launches[i].argument_count; j++)
            if (out->launches[i].arguments[j].kind == ARGUMENT_TILE)
                extend(lives, out->launches[i].arguments[j].store, i, i);
    for (int i = 0; i < out->group_count; i++) {
        const launch_group *group = &out->groups[i];
        const int first = group->first_launch,
                  last = first + (int)max64(group->launch_count - 1, 0);
        for (int j = 0; j < group->node_count; j++) {
            const graph_node *node = &work->graph->nodes[group->nodes[j]];
            extend_operands(work, lives, node, first, last);
            for (int k = 0; k < node->result_count; k++)
                extend(lives, out->values[node->results[k]].store, first, last);
        }
    }
}

/* Lower is better, and negative is impossible. A buffer that is too small can be made larger. */
static int64_t cost_of_reuse(const tile_size *held, const tile_size *wanted)
{
    if (held->storage != wanted->storage || held->width != wanted->width ||
        held->height != wanted->height || held->half != wanted->half ||
        held->bytes / MOST_WASTE > wanted->bytes)
        return -1;
    return held->bytes >= wanted->bytes ? held->bytes - wanted->bytes
                                        : MOST_WASTE * wanted->bytes + wanted->bytes - held->bytes;
}

static int take_object(allocator *memory, const tile_size *wanted, bool shared)
{
    schedule *out = memory->out;
    int best = -1;
    int64_t best_cost = INT64_MAX;
    for (int i = memory->free_count - 1; shared && i >= max64(memory->free_count - SEARCH_DEPTH, 0);
         i--) {
        const int64_t cost = cost_of_reuse(&out->objects[memory->free_objects[i]], wanted);
        if (cost >= 0 && cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    if (best < 0) {
        out->objects[out->object_count] = *wanted;
        return out->object_count++;
    }
    const int object = memory->free_objects[best];
    memory->free_objects[best] = memory->free_objects[--memory->free_count];
    out->objects[object].bytes = max64(out->objects[object].bytes, wanted->bytes);
    return object;
}

static void assign_in_order(allocator *memory, const life *lives, const int *born, const int *dead)
{
    const schedule *out = memory->out;
    for (int time = 0; time <= out->launch_count; time++) {
        for (int i = born[time] - 1; i >= 0; i = lives[i].next_born - 1)
            for (int64_t tile = 0; tile < clf_tile_count(&out->stores[i].tiling); tile++) {
                const tile_size size = clf_tile_size(&out->stores[i].tiling, tile);
                lives[i].objects[tile] = take_object(memory, &size, !out->stores[i].lasting);
            }
        for (int i = dead[time] - 1; i >= 0; i = lives[i].next_dead - 1)
            for (int64_t tile = 0; tile < clf_tile_count(&out->stores[i].tiling); tile++)
                memory->free_objects[memory->free_count++] = lives[i].objects[tile];
    }
}

void clf_planning_assign_memory(planning *work)
{
    builder *build = &work->build;
    schedule *out = build->out;
    life *lives = BUILD_NEW(build, life, out->store_count);
    /* The heads of the chains. Links count from 1, so that 0 ends one. */
    int *born = BUILD_NEW(build, int, out->launch_count + 1);
    int *dead = BUILD_NEW(build, int, out->launch_count + 1);
    find_lives(work, lives);
    int64_t tiles = 0;
    for (int i = 0; i < out->store_count; i++) {
        store *held = &out->stores[i];
        life *span = &lives[i];
        if (held->value || span->first < 0)
            continue;
        held->objects = span->objects = ARENA_NEW(&out->pool, int, clf_tile_count(&held->tiling));
        tiles += clf_tile_count(&held->tiling);
        span->next_born = born[span->first];
        born[span->first] = i + 1;
        if (!held->lasting) {
            span->next_dead = dead[span->last];
            dead[span->last] = i + 1;
        }
    }
    allocator memory = {out, BUILD_NEW(build, int, tiles), 0};
    out->objects = ARENA_NEW(&out->pool, tile_size, tiles);
    assign_in_order(&memory, lives, born, dead);
}

/* With the tables of chains, and without packs. */
static uint64_t own_bytes(const schedule *steps, uint64_t bytes)
{
    for (int i = 0; i < steps->pack_count; i++)
        bytes -= (uint64_t)clf_tiling_bytes(&steps->stores[steps->packs[i].store].tiling);
    for (int i = 0; i < steps->chain_count; i++)
        bytes += chain_table_longs(&steps->chains[i]) * sizeof(uint64_t);
    return bytes;
}

uint64_t clf_schedule_bytes(const schedule *steps)
{
    uint64_t bytes = 0;
    for (int i = 0; i < steps->object_count; i++)
        bytes += (uint64_t)steps->objects[i].bytes;
    return own_bytes(steps, bytes);
}

uint64_t clf_schedule_lasting_bytes(const schedule *steps)
{
    uint64_t bytes = 0;
    for (const store *held = steps->stores; held < steps->stores + steps->store_count; held++)
        bytes += held->lasting ? (uint64_t)clf_tiling_bytes(&held->tiling) : 0;
    return own_bytes(steps, bytes);
}
