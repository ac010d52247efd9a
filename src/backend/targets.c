#include "backend/targets.h"

#include "backend/amd/amd.h"
#include "backend/intel/intel.h"
#include "backend/nvidia/nvidia.h"
#include "base/integer.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* Typical of each kind, and rounded. */
static const struct described_device {
    const char *name;
    int compute_units, max_work_group, local_kib, max_alloc_gib, max_image;
    int max_read_images, max_write_images, max_argument_bytes;
    int nvidia_generation, intel_crew;
    const char *amd_name, *shuffles, *byte_dots;
    bool prefers_images;
} devices[] = {
    {"rdna", 30, 256, 64, 12, 16384, 128, 8, 1024, .amd_name = "gfx1030"},
    {"rdna3", 48, 256, 64, 20, 16384, 128, 8, 1024, .amd_name = "gfx1100"},
    {"arc", 512, 1024, 64, 4, 16384, 128, 128, 2048, .intel_crew = 8, .shuffles = "intel",
     .byte_dots = "khr"},
    {"xe", 1024, 1024, 128, 4, 16384, 128, 128, 2048, .intel_crew = 16, .shuffles = "intel",
     .byte_dots = "khr"},
    {"adreno", 6, 1024, 32, 1, 16384, 128, 64, 1024, .shuffles = "khr", .prefers_images = true},
    {"mali", 10, 512, 32, 1, 65536, 128, 64, 1024, .shuffles = "khr", .byte_dots = "khr"},
    {"apple", 8, 256, 32, 2, 16384, 128, 8, .max_argument_bytes = 4096},
    {"turing", 40, 1024, 48, 4, 32768, 256, 32, 4352, .nvidia_generation = 75},
    {"ampere", 82, 1024, 48, 6, 32768, 256, 32, 4352, .nvidia_generation = 86},
    {"hopper", 132, 1024, 48, 20, 32768, 256, 32, 4352, .nvidia_generation = 90},
    {"blackwell", 170, 1024, 48, 8, 32768, 256, 32, 4352, .nvidia_generation = 120},
};

static void describe(const struct described_device *known, device_facts *facts)
{
    enum { ALLOCATIONS_IN_MEMORY = 4 }; /* The most that OpenCL allows. */
    *facts = (device_facts){
        .has_longs = true,
        .limits = {.prefers_images = known->prefers_images,
                   .uses_extensions = true,
                   .extensions = {[SHUFFLES] = known->shuffles, [BYTE_DOTS] = known->byte_dots},
                   .matrix_unit = known->intel_crew ? clf_backend_dpas.name : NULL,
                   .matrix_crew = known->intel_crew,
                   .compute_units = known->compute_units,
                   .float_vector_width = 1,
                   .max_work_group = known->max_work_group,
                   .local_bytes = (int64_t)known->local_kib << 10,
                   .max_alloc = (int64_t)known->max_alloc_gib << 30,
                   .max_image_width = known->max_image,
                   .max_image_height = known->max_image,
                   .max_read_images = known->max_read_images,
                   .max_write_images = known->max_write_images,
                   .max_argument_bytes = known->max_argument_bytes}};
    facts->info = (clf_device_info){.size = sizeof facts->info,
                                    .is_gpu = true,
                                    .compute_units = known->compute_units,
                                    .memory_bytes =
                                        ALLOCATIONS_IN_MEMORY * (uint64_t)facts->limits.max_alloc};
    (void)snprintf(facts->info.name, sizeof facts->info.name, "the target %s", known->name);
    if (known->amd_name)
        clf_amd_set_limits(&facts->limits, known->amd_name);
    if (known->nvidia_generation)
        clf_nvidia_set_limits(&facts->limits, known->nvidia_generation);
}

clf_status clf_describe_device(const char *name, device_facts *facts, clf_error *error)
{
    word_list names = {""};
    for (int i = 0; i < COUNT_OF(devices); i++) {
        if (strcmp(name, devices[i].name) == 0) {
            describe(&devices[i], facts);
            return CLF_OK;
        }
        clf_list_word(&names, devices[i].name);
    }
    return INVALID(error, "target is \"%.100s\", but must be one of %s", name, names.text);
}
