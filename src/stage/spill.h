/* Maps with more operands than one launch can take. */
#pragma once

#include "stage/builder.h"

/* Runs the target's maps in two halves, or a lone one in parts, through f32 scratch. */
void clf_build_spilled(builder *build, const target *result);
