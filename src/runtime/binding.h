#pragma once

#include "runtime/tensor.h"

/* What stands for a graph's input, output or scalar. Arrays of these are indexed by clf_value. */
typedef struct binding {
    clf_tensor *tensor;
    float scalar;
    bool has_scalar;
} binding;
