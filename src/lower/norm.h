/* The second half of a group norm, for kernels that gather its statistics themselves. */
#ifndef CLF_LOWER_NORM_H
#define CLF_LOWER_NORM_H

#include "lower/reduction.h"

/* Lowers the group_norm `op` from MAX_SLOTS views of shape [N, C, parts]: the unfinished
 * STATISTIC_MOMENTS of disjoint parts that cover each channel of its input. */
void clf_build_group_norm_of_partials(builder *build, const lowering *op, const view *partials);

#endif
