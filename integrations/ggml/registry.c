/* What a host loads: the list of devices, if it is the host that this was built for. */
#include "backend.h"

#include "host_check.h"

#include <ggml-impl.h>
#include <stdio.h>

static device *devices;
static size_t device_count;

static int best_first(const void *left, const void *right)
{
    const device *a = left, *b = right;
    const int lead = a->info.is_gpu + a->is_discrete - (b->info.is_gpu + b->is_discrete);
    if (lead)
        return -lead;
    if (a->info.compute_units != b->info.compute_units)
        return b->info.compute_units - a->info.compute_units;
    return a->index < b->index ? -1 : 1;
}

static const char *get_name(ggml_backend_reg_t registry)
{
    (void)registry;
    return "CLFUSE";
}

static size_t get_device_count(ggml_backend_reg_t registry)
{
    (void)registry;
    return device_count;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t registry, size_t index)
{
    (void)registry;
    return &devices[index].handle;
}

static struct ggml_backend_reg registry = {.api_version = GGML_BACKEND_API_VERSION,
                                           .iface = {.get_name = get_name,
                                                     .get_device_count = get_device_count,
                                                     .get_device = get_device}};

static void find_devices(void)
{
    size_t count = 0;
    clf_error error;
    if (!host_matches())
        return;
    if (clf_device_count(&count, &error) != CLF_OK)
        GGML_LOG_WARN("clfuse: %s\n", error.message);
    devices = count ? calloc(count, sizeof *devices) : NULL;
    if (!devices)
        return;
    for (size_t index = 0; index < count; index++) {
        if (device_describe(&devices[device_count], index, &error) == CLF_OK)
            device_count++;
        else
            GGML_LOG_WARN("clfuse: device %zu is left out: %s\n", index, error.message);
    }
    qsort(devices, device_count, sizeof *devices, best_first);
    for (size_t i = 0; i < device_count; i++) {
        (void)snprintf(devices[i].name, sizeof devices[i].name, "CLFUSE%zu", i);
        device_init(&devices[i], &registry);
    }
}

__attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init(void);

ggml_backend_reg_t ggml_backend_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_devices);
    return &registry;
}
