/* A group norm in one launch on Hopper, whose units hold the tensor between its two passes. */
#ifndef CLF_LOWER_NVIDIA_GROUP_NORM_H
#define CLF_LOWER_NVIDIA_GROUP_NORM_H

#include "lower/lower.h"

/* Returns false, having added nothing, if the kernel does not suit the device or the operands. */
bool clf_try_held_group_norm(builder *build, const lowering *op);

#endif
