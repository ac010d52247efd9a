/* AMD's GPUs, by the built-ins of its own compiler. */
#pragma once

#include "lower/backend.h"

extern const backend clf_backend_wmma;

/* What the GPU of this name, such as gfx1100, can do. Any other name changes nothing. */
void clf_amd_set_limits(device_limits *limits, const char *name);
