#include "runtime/packs.h"

#include "device/queue.h"
#include "runtime/context.h"

#include <stdlib.h>

typedef struct packed_copy {
    clf_tensor tensor; /* First, so that the two share an address. */
    hash128 recipe;
    uint64_t bytes;
    uint64_t version; /* Of the sources when it was filled; 0 before that. */
    int claims;
    uint64_t claimed_by, filled_by; /* Users' serials. */
    cl_event filling;               /* On an out-of-order queue, until it is seen to be complete. */
    list_link in_table;
    int source_count;
    struct {
        clf_tensor *tensor;
        list_link link;
    } sources[];
} packed_copy;

bool clf_packs_wanted(const clf_tensor *tensor)
{
    return tensor->constant &&
           atomic_load(&tensor->refused_in) != atomic_load(&tensor->context->packs.epoch);
}

static void destroy(clf_context *context, packed_copy *copy)
{
    for (int i = 0; i < copy->source_count; i++)
        list_leave(&copy->sources[i].link);
    list_leave(&copy->in_table);
    context->packs.bytes -= copy->bytes;
    clf_event_release(copy->filling);
    clf_tensor_close(context->session, &copy->tensor);
    free(copy);
}

static packed_copy *find(const pack *wanted, const binding *bindings)
{
    for (const list_link *link = bindings[wanted->sources[wanted->owner]].tensor->packs; link;
         link = link->next) {
        packed_copy *copy = link->item;
        bool same = hash_equal(copy->recipe, wanted->recipe);
        for (int i = 0; same && i < wanted->source_count; i++)
            same = copy->sources[i].tensor == bindings[wanted->sources[i]].tensor;
        if (same)
            return copy;
    }
    return NULL;
}

/* A quarter of the device is left for later tensors and plans, the driver and other programs. */
static bool has_room(clf_context *context, uint64_t bytes)
{
    return context->packs.bytes + bytes <= context->packs.cap &&
           clf_session_stats(context->session).live_bytes + bytes <=
               context->session->info.memory_bytes / 4 * 3;
}

/* Leaves `made` alone where there is no room. */
static clf_status create(clf_context *context, const pack *wanted, const tiling *tiles,
                         const binding *bindings, packed_copy **made, clf_error *error)
{
    const uint64_t bytes = (uint64_t)clf_tiling_bytes(tiles);
    if (!has_room(context, bytes))
        return CLF_OK;
    packed_copy *copy =
        calloc(1, sizeof *copy + (size_t)wanted->source_count * sizeof *copy->sources);
    TRY_ALLOC(copy, error);
    copy->recipe = wanted->recipe;
    copy->tensor.serial = clf_context_serial(context);
    copy->tensor.placement.tiling = *tiles;
    context->packs.bytes += copy->bytes = bytes;
    list_enter(&context->packs.newest, &copy->in_table, copy);
    for (int i = 0; i < wanted->source_count; i++, copy->source_count++) {
        clf_tensor *source = copy->sources[i].tensor = bindings[wanted->sources[i]].tensor;
        list_enter(&source->packs, &copy->sources[i].link, copy);
    }
    clf_error failure;
    const clf_status status = clf_tensor_allocate(context->session, &copy->tensor, &failure);
    if (status == CLF_OK)
        *made = copy;
    else
        destroy(context, copy);
    return status == CLF_OK || status == CLF_NO_MEMORY ? CLF_OK
                                                       : FAIL(error, status, "%s", failure.message);
}

/* Another plan's fill may be waiting for an event that this one must not wait for. Filling a pack
 * again does no harm, since each element gets the value that it has or is getting. */
static bool is_filled(packed_copy *copy, uint64_t version, uint64_t user)
{
    if (copy->filling && copy->filled_by != user && clf_event_is_complete(copy->filling)) {
        clf_event_release(copy->filling);
        copy->filling = NULL;
    }
    return copy->version == version && (!copy->filling || copy->filled_by == user);
}

static pack_claim claim(packed_copy *copy, uint64_t user)
{
    uint64_t version = 1;
    for (int i = 0; i < copy->source_count; i++)
        version += atomic_load(&copy->sources[i].tensor->writes);
    const bool is_repeat = copy->claimed_by == user;
    copy->claims++;
    copy->claimed_by = user;
    return (pack_claim){&copy->tensor, version, !is_repeat && !is_filled(copy, version, user)};
}

clf_status clf_packs_claim(clf_context *context, const pack_user *user, const binding *bindings,
                           bool *all_fit, clf_error *error)
{
    const schedule *steps = user->steps;
    clf_status status = CLF_OK;
    *all_fit = true;
    if (!steps->pack_count)
        return status;
    clf_mutex_lock(&context->packs.lock);
    for (int i = 0; i < steps->pack_count; i++) {
        const pack *wanted = &steps->packs[i];
        packed_copy *copy = find(wanted, bindings);
        if (!copy && status == CLF_OK)
            status = create(context, wanted, &steps->stores[wanted->store].tiling, bindings, &copy,
                            error);
        user->claims[i] = copy ? claim(copy, user->serial) : (pack_claim){0};
        *all_fit &= copy != NULL;
        for (int j = 0; !copy && status == CLF_OK && j < wanted->source_count; j++)
            atomic_store(&bindings[wanted->sources[j]].tensor->refused_in,
                         atomic_load(&context->packs.epoch));
    }
    clf_mutex_unlock(&context->packs.lock);
    return status;
}

void clf_packs_return(clf_context *context, const pack_user *user, bool filled, cl_event done)
{
    if (!user->steps->pack_count)
        return;
    clf_mutex_lock(&context->packs.lock);
    for (const pack_claim *held = user->claims; held < user->claims + user->steps->pack_count;
         held++) {
        packed_copy *copy = (packed_copy *)held->tensor;
        if (!copy)
            continue;
        copy->claims--;
        copy->claimed_by = 0;
        context->packs.fills += filled && held->stale;
        /* The first fill's event stays, or plans that take turns might never see one complete. */
        if (!filled || !held->stale || held->version == copy->version ||
            (done && clf_event_retain(done, NULL) != CLF_OK))
            continue;
        clf_event_release(copy->filling);
        copy->filling = done;
        copy->filled_by = user->serial;
        copy->version = held->version;
    }
    clf_mutex_unlock(&context->packs.lock);
}

bool clf_packs_evict(clf_context *context)
{
    pack_table *table = &context->packs;
    clf_mutex_lock(&table->lock);
    const uint64_t before = table->bytes;
    for (const list_link *link = table->newest; link && table->bytes > before / 2;) {
        packed_copy *copy = link->item;
        link = link->next;
        if (!copy->claims)
            destroy(context, copy);
    }
    const bool any = table->bytes < before;
    clf_mutex_unlock(&table->lock);
    return any;
}

void clf_packs_cap(clf_context *context)
{
    clf_mutex_lock(&context->packs.lock);
    context->packs.cap = context->packs.bytes;
    clf_mutex_unlock(&context->packs.lock);
}

static packed_copy *find_unused(const clf_tensor *tensor)
{
    for (const list_link *link = tensor->packs; link; link = link->next)
        if (!((packed_copy *)link->item)->claims)
            return link->item;
    return NULL;
}

void clf_packs_drop_unused(clf_tensor *tensor)
{
    if (!tensor)
        return;
    clf_mutex_lock(&tensor->context->packs.lock);
    for (packed_copy *copy; (copy = find_unused(tensor));)
        destroy(tensor->context, copy);
    clf_mutex_unlock(&tensor->context->packs.lock);
}

void clf_packs_forget(clf_tensor *tensor)
{
    pack_table *table = &tensor->context->packs;
    clf_mutex_lock(&table->lock);
    while (tensor->packs) /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it leaves the list. */
        destroy(tensor->context, tensor->packs->item);
    table->cap = UINT64_MAX;
    atomic_fetch_add(&table->epoch, 1);
    clf_mutex_unlock(&table->lock);
}
