/* All that planning knows of a device. Tests fill one in to plan for hardware that is not there. */
#pragma once

#include <clfuse/common.h>

/* Whether runs of launches become one; see stage/chain.h. */
typedef enum chain_use { CHAINS_NEVER, CHAINS_THAT_PAY, CHAINS_ALWAYS } chain_use;

/* What kernels use beyond OpenCL 1.2, where they can: exchanges within a subgroup, dot products of
 * four bytes and of two halves, and more local memory than the driver reports. */
typedef enum extension { SHUFFLES, BYTE_DOTS, PAIR_DOTS, LARGE_LOCAL, EXTENSION_COUNT } extension;

typedef struct device_limits {
    bool is_cpu;         /* Few wide threads: a work-item should do much, with vectors. */
    bool short_loops;    /* llvmpipe stops a work-item's loops after about 65,535 turns in all. */
    bool prefers_images; /* Adreno. */
    bool
        uses_extensions; /* Kernels may use those below, and Clang's where the compiler has them. */
    const char *extensions[EXTENSION_COUNT]; /* The folder of templates that has each, or NULL. */
    /* A back end that recognises the driver sets these seven. */
    const char *dialect; /* The folder of templates that only this driver compiles, or NULL. */
    int generation;      /* Of the hardware, as its vendor counts. */
    bool packs_numbers;  /* The driver charges for each argument, so numbers go as one vector. */
    const char *matrix_unit; /* The name of the back end for it, or NULL. */
    int matrix_crew;         /* The work-items that share its instruction, where that varies. */
    bool many_registers;     /* A work-item can have about 256. */
    bool large_groups; /* Any kernel has the registers and local memory for 1024 work-items. */

    int compute_units;
    int float_vector_width;
    int64_t max_work_group;
    int64_t local_bytes, large_local_bytes;
    int64_t max_alloc;
    int64_t max_image_width, max_image_height; /* 0 on a device with no images. */
    int max_read_images, max_write_images;
    int max_argument_bytes;
} device_limits;
