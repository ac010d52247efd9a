/* Maps with more operands than one launch can take. */
#ifndef CLF_STAGE_SPILL_H
#define CLF_STAGE_SPILL_H

#include "stage/builder.h"

/* Runs the target's maps in two halves, or a lone one in parts, through f32 scratch. */
void clf_build_spilled(builder *build, const target *result);

#endif
