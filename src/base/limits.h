/* All that planning knows of a device. Tests fill one in to plan for hardware that is not there. */
#ifndef CLF_BASE_LIMITS_H
#define CLF_BASE_LIMITS_H

#include <clfuse/common.h>

typedef struct device_limits {
    bool is_cpu;         /* Few wide threads: a work-item should do much, with vectors. */
    bool short_loops;    /* llvmpipe stops a work-item's loops after about 65,535 turns in all. */
    bool prefers_images; /* Adreno. */
    bool packs_numbers;  /* The driver charges for each argument, so numbers go as one vector. */
    int nvidia_sm;       /* 90 for Hopper, 80 for Ampere; 0 unless NVIDIA's own driver runs it. */
    int compute_units;
    int float_vector_width;
    int64_t max_work_group;
    int64_t local_bytes;
    int64_t max_alloc;
    int64_t max_image_width, max_image_height; /* 0 on a device with no images. */
    int max_read_images, max_write_images;
    int max_argument_bytes;
} device_limits;

#endif
