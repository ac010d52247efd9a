#include "buffers.h"

#include "failure.h"

static device *owner_of(ggml_backend_buffer_t buffer)
{
    return buffer->buft->context;
}

static void free_buffer(ggml_backend_buffer_t buffer)
{
    device *owner = owner_of(buffer);
    pthread_mutex_lock(&owner->lock);
    runner_clear(&owner->runner); /* Plans keep what they are bound to. */
    pthread_mutex_unlock(&owner->lock);
    memory_close(buffer->context);
    free(buffer->context);
}

static void *get_base(ggml_backend_buffer_t buffer)
{
    (void)buffer;
    return (void *)MEMORY_BASE; /* NOLINT(performance-no-int-to-ptr): nothing follows it. */
}

static enum ggml_status init_tensor(ggml_backend_buffer_t buffer, ggml_tensor *tensor)
{
    clf_error error;
    return device_report(owner_of(buffer), memory_place(buffer->context, tensor, &error), &error);
}

static void carry_out(ggml_backend_buffer_t buffer, transfer job)
{
    device_transfer(owner_of(buffer), buffer->context, job);
}

static void memset_tensor(ggml_backend_buffer_t buffer, ggml_tensor *tensor, uint8_t fill,
                          size_t offset, size_t size)
{
    carry_out(buffer, (transfer){memory_offset_of(tensor) + offset, size, .fill = fill});
}

static void set_tensor(ggml_backend_buffer_t buffer, ggml_tensor *tensor, const void *data,
                       size_t offset, size_t size)
{
    carry_out(buffer, (transfer){memory_offset_of(tensor) + offset, size, .from = data});
}

static void get_tensor(ggml_backend_buffer_t buffer, const ggml_tensor *tensor, void *data,
                       size_t offset, size_t size)
{
    carry_out(buffer, (transfer){memory_offset_of(tensor) + offset, size, .to = data});
}

static void clear(ggml_backend_buffer_t buffer, uint8_t fill)
{
    carry_out(buffer, (transfer){0, buffer->size, .fill = fill});
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size)
{
    static const struct ggml_backend_buffer_i calls = {.free_buffer = free_buffer,
                                                       .get_base = get_base,
                                                       .init_tensor = init_tensor,
                                                       .memset_tensor = memset_tensor,
                                                       .set_tensor = set_tensor,
                                                       .get_tensor = get_tensor,
                                                       .clear = clear};
    device *owner = type->context;
    if (!device_open(owner))
        return NULL;
    clf_error error;
    memory *held = malloc(sizeof *held);
    const clf_status status =
        held ? memory_open(held, owner->runner.context, size, owner->runner.max_alloc, &error)
             : out_of_memory(&error);
    if (device_report(owner, status, &error) == GGML_STATUS_SUCCESS)
        return ggml_backend_buffer_init(type, calls, held, size);
    free(held);
    return NULL;
}

static const char *get_name(ggml_backend_buffer_type_t type)
{
    return ((const device *)type->context)->name;
}

static size_t get_alignment(ggml_backend_buffer_type_t type)
{
    return ((const device *)type->context)->alignment;
}

static size_t get_max_size(ggml_backend_buffer_type_t type)
{
    device *owner = type->context;
    return device_open(owner) ? owner->runner.max_alloc : SIZE_MAX;
}

void buffer_type_init(device *owner)
{
    owner->buffer_type = (struct ggml_backend_buffer_type){.iface = {.get_name = get_name,
                                                                     .alloc_buffer = alloc_buffer,
                                                                     .get_alignment = get_alignment,
                                                                     .get_max_size = get_max_size},
                                                           .device = &owner->handle,
                                                           .context = owner};
}
