/* Copies between dense arrays on the host and strided, tiled arrays on the device. */
#pragma once

#include "runtime/tensor.h"

typedef struct device_array {
    view view; /* Its offset counts from the start of the first tile. */
    int64_t tile_elements;
    device_memory *tiles;
    bool picture;
    bool is_part; /* Of a tensor, whose other elements a write must keep. */
} device_array;

device_array clf_array_of(const clf_tensor *tensor);

/* Both wait for earlier commands. They use a bounded amount of host memory, but to convert blocks.
 */
clf_status clf_array_read(device_session *session, const device_array *array, clf_dtype host_type,
                          void *data, clf_error *error);
/* `array` does not overlap itself. An image's unused lanes become 0, but a
 * picture's alpha 1. The gaps in a strided buffer are not touched. */
clf_status clf_array_write(device_session *session, const device_array *array, clf_dtype host_type,
                           const void *data, clf_error *error);
