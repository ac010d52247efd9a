/* ggml's interface to a device's memory. */
#pragma once

#include "device.h"

void buffer_type_init(device *owner);
