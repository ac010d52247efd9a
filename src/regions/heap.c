/* Lays out what lies whole between passes, so that it is allocated once. Values whose lives do not
 * overlap share bytes, in the device's heap or in a block of the host's memory. */
#include "regions/cutting.h"

#include <stdlib.h>

typedef struct tenant {
    holding *held;
    int64_t bytes;
} tenant;

typedef struct tenant_list {
    tenant *items;
    int count;
} tenant_list;

static int largest_first(const void *a, const void *b)
{
    const tenant *left = a, *right = b;
    if (left->bytes != right->bytes)
        return left->bytes > right->bytes ? -1 : 1;
    return (left->held > right->held) - (left->held < right->held);
}

static bool has_rows_on_host(const holding *held)
{
    bool any = held->place.on_host && !held->slabs.count;
    for (int i = 0; i < held->slabs.count; i++)
        any |= held->slabs.slots[i] == NO_SLOT;
    return any;
}

static tenant_list list_tenants(cutting *work, bool on_host)
{
    tenant_list all = {ARENA_NEW(&work->pool, tenant, work->graph->value_count), 0};
    for (holding *held = work->out->holdings + 1;
         held < work->out->holdings + work->graph->value_count; held++)
        if (held->is_held && (on_host ? has_rows_on_host(held) : !held->place.on_host))
            all.items[all.count++] =
                (tenant){held, round_up(max64(clf_tiling_bytes(&held->place.placement.tiling), 1),
                                        HEAP_ALIGNMENT)};
    qsort(all.items, (size_t)all.count, sizeof *all.items, largest_first);
    return all;
}

/* The lowest offset in its block that the tenants before it leave free. */
static int64_t find_gap(const tenant *first, const tenant *own)
{
    int64_t offset = 0;
    for (const tenant *other = first; other < own;) {
        const holding *a = own->held, *b = other->held;
        if (a->block == b->block && a->first <= b->last && b->first <= a->last &&
            offset < b->offset + other->bytes && b->offset < offset + own->bytes) {
            offset = b->offset + other->bytes;
            other = first;
        } else {
            other++;
        }
    }
    return offset;
}

const int64_t *clf_lay_out_heap(cutting *work, int pass_count)
{
    const tenant_list all = list_tenants(work, false);
    int64_t *ends = ARENA_NEW(&work->pool, int64_t, pass_count);
    for (const tenant *own = all.items; own < all.items + all.count; own++) {
        own->held->offset = find_gap(all.items, own);
        for (int i = own->held->first; i <= own->held->last; i++)
            ends[i] = max64(ends[i], own->held->offset + own->bytes);
    }
    return ends;
}

void clf_lay_out_host(cutting *work)
{
    region_plan *out = work->out;
    const tenant_list all = list_tenants(work, true);
    out->block_count = 0;
    CUTTING_NEED(work, out->block_bytes = ARENA_NEW(&out->pool, int64_t, all.count));
    for (const tenant *own = all.items; own < all.items + all.count; own++)
        for (holding *held = own->held;; held->block++) {
            if (held->block == out->block_count)
                out->block_bytes[out->block_count++] = own->bytes;
            held->offset = find_gap(all.items, own);
            if (held->offset + own->bytes <= out->block_bytes[held->block]) {
                held->has_block = true;
                break;
            }
        }
}
