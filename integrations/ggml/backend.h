/* ggml's interfaces to a device, and to the back end that computes on it. */
#pragma once

#include "device.h"

/* For one that is described and named. */
void device_init(device *self, ggml_backend_reg_t registry);
