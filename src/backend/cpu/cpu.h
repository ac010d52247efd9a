/* Wide vectors, and a work-item for each block. */
#pragma once

#include "lower/backend.h"

enum { CPU_LANES = 16 };

extern const backend clf_backend_cpu;

/* Of so many vectors of columns, those that are summed in registers at once. */
int64_t clf_cpu_panel_vectors(const device_limits *limits, int64_t vectors);
/* Returns false, perhaps after adding stages, for a product that does not suit it. */
bool clf_cpu_product_by_panels(builder *build, const geometry *given);
bool clf_cpu_attention(builder *build, const attention *job);
