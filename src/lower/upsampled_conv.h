/* A conv of a nearest upsample that is never stored. The results whose places leave the same
 * remainders by the scales are a phase, and each phase is a smaller conv of the upsample's x. */
#pragma once

#include "lower/lower.h"

/* `op` is a conv of stride 1 and dilation 1, but its x is the operand of the upsample. That has
 * elements, and its spatial sizes divide those of the window's image. */
void clf_lower_upsampled_conv(builder *build, const lowering *op);
