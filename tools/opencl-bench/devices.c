/* `devices`: what --device can choose from. */
#include "commands.h"
#include "output.h"

#include <clfuse/clfuse.h>

#include <inttypes.h>

static void print_as_json(size_t index, const clf_device_info *device)
{
    cJSON *line = cJSON_CreateObject();
    json_set_number(line, "index", (double)index);
    json_set_device(line, device);
    json_print_line(line);
    cJSON_Delete(line);
}

static void print_for_people(size_t index, const clf_device_info *device)
{
    printf("%zu: %s\n   %s, driver %s\n", index, device->name, device->platform, device->driver);
    printf("   %s%d compute units, %" PRIu64 " MiB (%" PRIu64
           " an allocation), work-groups to %zu, ",
           device->is_gpu ? "GPU, " : "", device->compute_units, device->memory_bytes >> 20,
           device->max_alloc >> 20, device->max_work_group);
    if (device->max_image_width)
        printf("images to %zu x %zu\n", device->max_image_width, device->max_image_height);
    else
        puts("no images");
}

int command_devices(const options *settings)
{
    if (settings->operand_count)
        return usage_error("devices takes no operand, but was given \"%s\"", settings->operands[0]);
    size_t count;
    clf_error error;
    if (clf_device_count(&count, &error) != CLF_OK)
        return report_failure(&error);
    if (!count) {
        print_message(
            "no OpenCL device; install a driver, such as pocl-opencl-icd for the CPU. PoCL shows "
            "none if it cannot create its cache folder; POCL_CACHE_DIR moves that");
        return EXIT_DEVICE;
    }
    for (size_t i = 0; i < count; i++) {
        clf_device_info device = {.size = sizeof device};
        if (clf_device_describe(i, &device, &error) != CLF_OK)
            return report_failure(&error);
        (settings->json ? print_as_json : print_for_people)(i, &device);
    }
    return EXIT_PASSED;
}
