#include "runtime/commons.h"

#include "runtime/tensor.h"

/* A size that creeps up then allocates only now and then. */
enum { SPARE_SHARE = 4 };

clf_status clf_commons_lend(device_session *session, plan_commons *self, int index, tile_size size,
                            device_memory **buffer, clf_error *error)
{
    if (index == self->count) {
        device_memory *added = ARENA_NEW(&self->pool, device_memory, 1);
        TRY_ALLOC(added && ARENA_PUSH(&self->pool, self->buffers, self->count,
                                      (struct lent_buffer){added}),
                  error);
    }
    device_memory *held = *buffer = self->buffers[index].memory;
    const int64_t bytes = (int64_t)held->bytes;
    self->unused = index ? self->unused : self->area;
    const int64_t start = area_take(&self->unused, size.bytes);
    if (held->handle && bytes >= size.bytes && !self->area.heap)
        return CLF_OK;
    self->replacements += held->handle != NULL;
    clf_memory_release(session, held);
    if (start >= 0)
        return clf_memory_part(self->area.heap, (uint64_t)start, (uint64_t)size.bytes, held, error);
    size.bytes = max64(size.bytes, min64(bytes + bytes / SPARE_SHARE, session->limits.max_alloc));
    return clf_tile_allocate(session, &size, held, error);
}

void clf_commons_keep(plan_commons *self, int index, device_kernel *kernel)
{
    if (index < self->kernel_count ||
        (index == self->kernel_count &&
         ARENA_PUSH(&self->pool, self->kernels, self->kernel_count, (device_kernel){0}))) {
        const device_kernel old = self->kernels[index];
        self->kernels[index] = *kernel;
        *kernel = old;
    }
    clf_kernel_release(kernel);
}

clf_status clf_commons_kernel(plan_commons *self, int index, device_program *program,
                              device_kernel *kernel, clf_error *error)
{
    if (!self || index >= self->kernel_count || self->kernels[index].program != program)
        return clf_kernel_create(program, kernel, error);
    *kernel = self->kernels[index];
    self->kernels[index] = (device_kernel){0};
    return CLF_OK;
}

void clf_commons_free_buffers(device_session *session, plan_commons *self)
{
    for (int i = 0; i < self->count; i++)
        clf_memory_release(session, self->buffers[i].memory);
    self->replacements++;
}

void clf_commons_clear(device_session *session, plan_commons *self)
{
    clf_commons_free_buffers(session, self);
    for (int i = self->kernel_count - 1; i >= 0; i--)
        clf_kernel_release(&self->kernels[i]);
    clf_arena_free(&self->pool);
    *self = (plan_commons){.area = self->area, .replacements = self->replacements};
}
