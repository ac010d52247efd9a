/* The matrix units of Intel's Arc and Xe GPUs. */
#pragma once

#include "lower/backend.h"

extern const backend clf_backend_dpas;
