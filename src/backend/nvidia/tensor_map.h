/* Hopper's tensor copies read boxes of an operand through a map that a kernel writes. */
#pragma once

#include "stage/builder.h"

enum { MAP_AXES = 5, MAP_MOST_BOX = 256, MAP_MOST_STEP = 8, SWIZZLE_BYTES = 128 };
/* What a work-group can have on Hopper, less room for barriers; and for a chain's table too. */
enum { HOPPER_LOCAL_BYTES = 225 * 1024, CHAINED_LOCAL_BYTES = 221 * 1024 };
enum { WARPGROUP = 128, HOPPER_GROUP = 3 * WARPGROUP };

/* Axes of an operand, the contiguous one first. Along each, a box has `count` elements `step`
 * apart. */
typedef struct map_box {
    int rank, axes[MAP_AXES];
    int64_t counts[MAP_AXES], steps[MAP_AXES];
} map_box;

/* Whether a map can describe the view, with `unit_axis` as its contiguous axis. */
bool clf_map_can_describe(const builder *build, const view *in, int unit_axis);
/* Adds the launch that writes the map of one of the stage's operands, and what
 * templates/nvidia/mapped.cl takes. */
void clf_stage_map(builder *build, stage *kernel, stage_operand *operand, const map_box *boxed);

/* Makes a stage one of Hopper's: a work-group of `warpgroups` on each SM, which loops over TILES.
 */
void clf_stage_persist(builder *build, stage *kernel, int64_t tiles, int warpgroups);
