/* A 2-D conv into images, whose groups are so narrow that one texel holds results of several. */
#pragma once

#include "lower/lower.h"

/* `result` includes any bias. Returns false, having added nothing, for any other conv. */
bool clf_try_narrow_groups(builder *build, const lowering *op, const target *result);
