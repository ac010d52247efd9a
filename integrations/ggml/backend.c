#include "backend.h"

#include "buffers.h"
#include "host.h"
#include "host_buffers.h"

static const char *backend_name(ggml_backend_t backend)
{
    return ((const device *)backend->context)->name;
}

static void synchronize(ggml_backend_t backend)
{
    device_synchronize(backend->context);
}

static void get_tensor_async(ggml_backend_t backend, const ggml_tensor *tensor, void *data,
                             size_t offset, size_t size)
{
    ggml_backend_buffer_t buffer = tensor->view_src ? tensor->view_src->buffer : tensor->buffer;
    if (buffer->buft == &((device *)backend->context)->buffer_type)
        device_transfer(
            backend->context, buffer->context,
            (transfer){memory_offset_of(tensor) + offset, size, .to = data, .is_async = true});
    else
        ggml_backend_tensor_get(tensor, data, offset, size);
}

static void free_backend(ggml_backend_t backend)
{
    synchronize(backend);
    free(backend);
}

static enum ggml_status graph_compute(ggml_backend_t backend, struct ggml_cgraph *graph)
{
    device *self = backend->context;
    clf_error error;
    pthread_mutex_lock(&self->lock);
    enum ggml_status status = self->failure;
    self->failure = GGML_STATUS_SUCCESS;
    self->is_busy = true;
    if (status == GGML_STATUS_SUCCESS)
        status = device_report(self, runner_run(&self->runner, graph, &error), &error);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static ggml_backend_t init_backend(ggml_backend_dev_t handle, const char *params)
{
    (void)params;
    static ggml_guid guid = {0x5c, 0x1f, 0x7e, 0x02, 0xa9, 0x43, 0x4d, 0xb8,
                             0x91, 0x6a, 0xe4, 0x0d, 0x37, 0xc5, 0x28, 0xfb};
    ggml_backend_t backend = device_open(handle->context) ? malloc(sizeof *backend) : NULL;
    if (backend)
        *backend = (struct ggml_backend){.guid = &guid,
                                         .iface = {.get_name = backend_name,
                                                   .free = free_backend,
                                                   .get_tensor_async = get_tensor_async,
                                                   .synchronize = synchronize,
                                                   .graph_compute = graph_compute},
                                         .device = handle,
                                         .context = handle->context};
    return backend;
}

static const char *get_name(ggml_backend_dev_t handle)
{
    return ((const device *)handle->context)->name;
}

static const char *get_description(ggml_backend_dev_t handle)
{
    return ((const device *)handle->context)->info.name;
}

/* OpenCL does not say what other programs hold. */
static void get_memory(ggml_backend_dev_t handle, size_t *available, size_t *total)
{
    device *self = handle->context;
    clf_context_stats stats = {.size = sizeof stats};
    pthread_mutex_lock(&self->lock);
    if (self->runner.context)
        (void)clf_context_get_stats(self->runner.context, &stats, NULL);
    pthread_mutex_unlock(&self->lock);
    *total = (size_t)self->info.memory_bytes;
    *available = *total > stats.live_bytes ? *total - (size_t)stats.live_bytes : 0;
}

/* llama.cpp takes an integrated GPU only if it is named or there is no other, which also suits a
 * CPU's driver. */
static enum ggml_backend_dev_type get_type(ggml_backend_dev_t handle)
{
    return ((const device *)handle->context)->is_discrete ? GGML_BACKEND_DEVICE_TYPE_GPU
                                                          : GGML_BACKEND_DEVICE_TYPE_IGPU;
}

static void get_props(ggml_backend_dev_t handle, struct ggml_backend_dev_props *props)
{
    *props = (struct ggml_backend_dev_props){
        .name = get_name(handle), .description = get_description(handle), .type = get_type(handle)};
    props->caps.host_buffer = ((const device *)handle->context)->is_discrete;
#ifdef HOST_ASKS_OF_MMAP
    props->caps.mmap_support = true;
#endif
    get_memory(handle, &props->memory_free, &props->memory_total);
}

static ggml_backend_buffer_type_t get_buffer_type(ggml_backend_dev_t handle)
{
    return &((device *)handle->context)->buffer_type;
}

static ggml_backend_buffer_type_t get_host_buffer_type(ggml_backend_dev_t handle)
{
    device *self = handle->context;
    return self->is_discrete ? &self->host_buffer_type : NULL;
}

static bool supports_op(ggml_backend_dev_t handle, const ggml_tensor *node)
{
    device *self = handle->context;
    return device_open(self) && can_translate(node, self->runner.max_alloc);
}

static bool supports_buft(ggml_backend_dev_t handle, ggml_backend_buffer_type_t type)
{
    return type == get_buffer_type(handle);
}

void device_init(device *self, ggml_backend_reg_t registry)
{
    pthread_mutex_init(&self->lock, NULL);
    self->handle =
        (struct ggml_backend_device){.iface = {.get_name = get_name,
                                               .get_description = get_description,
                                               .get_memory = get_memory,
                                               .get_type = get_type,
                                               .get_props = get_props,
                                               .init_backend = init_backend,
                                               .get_buffer_type = get_buffer_type,
                                               .get_host_buffer_type = get_host_buffer_type,
                                               .supports_op = supports_op,
                                               .supports_buft = supports_buft},
                                     .reg = registry,
                                     .context = self};
    buffer_type_init(self);
    host_buffer_type_init(self);
}
