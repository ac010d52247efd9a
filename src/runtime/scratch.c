#include "runtime/scratch.h"

#include "runtime/tensor.h"

/* A size that creeps up then allocates only now and then. */
enum { SPARE_SHARE = 4 };

clf_status clf_scratch_lend(device_session *session, shared_scratch *self, int index,
                            tile_size size, device_memory **buffer, clf_error *error)
{
    if (index == self->count) {
        device_memory *added = ARENA_NEW(&self->pool, device_memory, 1);
        TRY_ALLOC(added && ARENA_PUSH(&self->pool, self->buffers, self->count, added), error);
    }
    device_memory *held = *buffer = self->buffers[index];
    const int64_t bytes = (int64_t)held->bytes;
    if (held->handle && bytes >= size.bytes)
        return CLF_OK;
    self->replacements += held->handle != NULL;
    clf_memory_release(session, held);
    size.bytes = max64(size.bytes, min64(bytes + bytes / SPARE_SHARE, session->limits.max_alloc));
    return clf_tile_allocate(session, &size, held, error);
}

void clf_scratch_clear(device_session *session, shared_scratch *self)
{

    for (int i = 0; i < self->count; i++)
        clf_memory_release(session, self->buffers[i]);
    clf_arena_free(&self->pool);
    *self = (shared_scratch){.replacements = self->replacements + 1};
}
