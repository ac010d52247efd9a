#include "host_buffers.h"

/* Pinned memory cannot be paged out, and a driver may count it against the device's too. */
enum { MOST_PINNED_BYTES = 256 << 20, HEADER_BYTES = 256 };

/* It lies just before what ggml gets. */
typedef struct header {
    cl_mem handle;
    cl_command_queue queue;
} header;

static void free_buffer(ggml_backend_buffer_t buffer)
{
    void *mapped = (char *)buffer->context - HEADER_BYTES;
    const header held = *(header *)mapped;
    (void)clEnqueueUnmapMemObject(held.queue, held.handle, mapped, 0, NULL, NULL);
    (void)clReleaseMemObject(held.handle);
}

/* Returns NULL if the driver will not. */
static char *pin(cl_command_queue queue, size_t size)
{
    cl_context context;
    if (clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL))
        return NULL;
    cl_mem handle = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, HEADER_BYTES + size, NULL, NULL);
    if (!handle)
        return NULL;
    header *mapped = clEnqueueMapBuffer(queue, handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                        HEADER_BYTES + size, 0, NULL, NULL, NULL);
    if (!mapped) {
        (void)clReleaseMemObject(handle);
        return NULL;
    }
    *mapped = (header){handle, queue};
    return (char *)mapped + HEADER_BYTES;
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size)
{
    device *owner = type->context;
    char *pinned = size <= MOST_PINNED_BYTES && device_open(owner)
                       ? pin(clf_context_queue(owner->runner.context), size)
                       : NULL;
    if (!pinned)
        return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
    ggml_backend_buffer_t buffer = ggml_backend_cpu_buffer_from_ptr(pinned, size);
    buffer->buft = type;
    buffer->iface.free_buffer = free_buffer;
    return buffer;
}

static const char *get_name(ggml_backend_buffer_type_t type)
{
    (void)type;
    return "CLFUSE_Host";
}

void host_buffer_type_init(device *owner)
{
    const struct ggml_backend_buffer_type_i *plain = &ggml_backend_cpu_buffer_type()->iface;
    owner->host_buffer_type =
        (struct ggml_backend_buffer_type){.iface = {.get_name = get_name,
                                                    .alloc_buffer = alloc_buffer,
                                                    .get_alignment = plain->get_alignment,
                                                    .is_host = plain->is_host},
                                          .device = &owner->handle,
                                          .context = owner};
}
