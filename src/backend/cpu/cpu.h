/* Wide vectors, and a work-item for each block. */
#pragma once

#include "lower/backend.h"

extern const backend clf_backend_cpu;
