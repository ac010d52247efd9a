#include "call/plan_cache.h"

#include "call/size_watch.h"

#include <stdlib.h>

enum { SMALL_PLAN_BYTES = 1 << 20 };

typedef struct kept_plan {
    plan_key key;
    clf_plan *plan;
    uint64_t bytes, last_use;
    bool keeps_weights;
} kept_plan;

struct plan_cache {
    os_mutex lock;
    uint64_t bytes, max_bytes, uses;
    int count;
    size_watch sizes;
    kept_plan entries[MAX_KEPT_PLANS]; /* In no order. */
};

clf_status clf_plan_cache_create(uint64_t device_bytes, plan_cache **out, clf_error *error)
{
    plan_cache *cache = calloc(1, sizeof *cache);
    TRY_ALLOC(cache, error);
    clf_mutex_init(&cache->lock);
    cache->max_bytes = device_bytes / 4;
    *out = cache;
    return CLF_OK;
}

void clf_plan_cache_release(plan_cache *cache)
{
    if (!cache)
        return;
    for (int i = 0; i < cache->count; i++)
        clf_plan_close(cache->entries[i].plan);
    clf_mutex_destroy(&cache->lock);
    free(cache);
}

static clf_plan *remove_entry(plan_cache *cache, int index)
{
    clf_plan *plan = cache->entries[index].plan;
    cache->bytes -= cache->entries[index].bytes;
    cache->entries[index] = cache->entries[--cache->count];
    return plan;
}

clf_plan *clf_plan_cache_take(plan_cache *cache, const plan_key *key)
{
    clf_mutex_lock(&cache->lock);
    const bool has_room = cache->count < MAX_KEPT_PLANS / 2;
    int found = -1;
    for (int i = cache->count - 1; i >= 0; i--) {
        const kept_plan *entry = &cache->entries[i];
        if (!hash_equal(entry->key.work, key->work))
            continue;
        const bool suits =
            !entry->keeps_weights || hash_equal(entry->key.constants, key->constants);
        found = suits || !has_room ? i : found;
        if (suits)
            break;
    }
    clf_plan *plan = found < 0 ? NULL : remove_entry(cache, found);
    clf_mutex_unlock(&cache->lock);
    return plan;
}

/* Drops the least recently used of the plans that hold at least `bytes`. */
static void evict(plan_cache *cache, uint64_t bytes)
{
    int oldest = -1;
    for (int i = 0; i < cache->count; i++)
        if (cache->entries[i].bytes >= bytes &&
            (oldest < 0 || cache->entries[i].last_use < cache->entries[oldest].last_use))
            oldest = i;
    clf_plan_close(remove_entry(cache, oldest));
}

/* A plan that changes weights may have to run its PHASE_BINDINGS launches again, which small work
 * feels. So while there is room, such weights each get a plan. */
static bool keeps_weights(const schedule *steps, uint64_t bytes)
{
    for (int i = 0; steps->pack_count && bytes <= SMALL_PLAN_BYTES && i < steps->launch_count; i++)
        if (steps->launches[i].phase == PHASE_BINDINGS)
            return true;
    return false;
}

void clf_plan_cache_put(plan_cache *cache, const plan_key *key, clf_plan *plan)
{
    kept_plan entry = {*key, plan, clf_schedule_bytes(&plan->schedule), .last_use = 0};
    entry.keeps_weights = keeps_weights(&plan->schedule, entry.bytes);
    for (int i = 0; i < plan->tensor_value_count; i++)
        plan->bindings[plan->tensor_values[i]].tensor = NULL;
    clf_mutex_lock(&cache->lock);
    while (entry.bytes && cache->bytes && cache->bytes + entry.bytes > cache->max_bytes)
        evict(cache, 1);
    if (cache->count == MAX_KEPT_PLANS)
        evict(cache, 0);
    entry.last_use = ++cache->uses;
    cache->bytes += entry.bytes;
    cache->entries[cache->count++] = entry;
    clf_mutex_unlock(&cache->lock);
}

bool clf_plan_cache_make_room(clf_context *context)
{
    plan_cache *cache = context->kept;
    clf_mutex_lock(&cache->lock);
    const bool any = cache->bytes > 0;
    while (cache->bytes)
        evict(cache, 1);
    clf_mutex_unlock(&cache->lock);
    return any;
}

void clf_plan_cache_mark_changing(plan_cache *cache, hash128 family, clf_graph *graph)
{
    shape *shapes[WATCHED_TENSORS];
    int count = 0;
    for (int outputs = 1; outputs >= 0; outputs--)
        for (clf_value value = 1; value < graph->value_count && count < WATCHED_TENSORS; value++)
            if (outputs ? graph->values[value].is_output : graph->values[value].kind == VALUE_INPUT)
                shapes[count++] = &graph->values[value].shape;
    clf_mutex_lock(&cache->lock);
    clf_watch_sizes(&cache->sizes, family, shapes, count);
    clf_mutex_unlock(&cache->lock);
}
