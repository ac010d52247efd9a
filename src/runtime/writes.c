#include "runtime/writes.h"

#include "runtime/overlap.h"

enum { BUCKETS = 1021 };

/* For the whole process, since contexts can share memory objects. A tensor is listed by the object
 * that holds its bytes, unless it has several. */
static os_mutex lock = OS_MUTEX_INIT;
static list_link *by_root[BUCKETS], *tiled;

static list_link **bucket_of(const device_memory *tile)
{
    return &by_root[(uintptr_t)tile->root % BUCKETS];
}

void clf_writes_watch(clf_tensor *tensor)
{
    if (atomic_load(&tensor->watched))
        return;
    clf_mutex_lock(&lock);
    if (!atomic_exchange(&tensor->watched, true))
        list_enter(tensor->tile_count > 1 ? &tiled : bucket_of(tensor->tiles), &tensor->watch,
                   tensor);
    clf_mutex_unlock(&lock);
}

void clf_writes_forget(clf_tensor *tensor)
{
    clf_mutex_lock(&lock);
    list_leave(&tensor->watch);
    clf_mutex_unlock(&lock);
}

static void note_overlaps(const list_link *link, const clf_tensor *written)
{
    for (; link; link = link->next) {
        clf_tensor *other = link->item;
        if (other != written && clf_tensors_overlap(other, written))
            atomic_fetch_add(&other->writes, 1);
    }
}

void clf_writes_note(clf_tensor *tensor)
{
    atomic_fetch_add(&tensor->writes, 1);
    for (const device_memory *tile = tensor->tiles; tile < tensor->tiles + tensor->tile_count;
         tile++) {
        if (memory_is_private(tile))
            continue;
        clf_mutex_lock(&lock);
        note_overlaps(*bucket_of(tile), tensor);
        note_overlaps(tile->wrapped ? tiled : NULL, tensor);
        clf_mutex_unlock(&lock);
    }
}
