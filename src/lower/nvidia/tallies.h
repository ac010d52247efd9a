/* The statistics of a group norm, gathered by the conv before it as that stores its result.
 *
 * Tallies are f32 [sample, run of channels, warp, 4]; templates/nvidia/moments.cl names the four.
 */
#ifndef CLF_LOWER_NVIDIA_TALLIES_H
#define CLF_LOWER_NVIDIA_TALLIES_H

#include "stage/builder.h"

/* Makes room for what `launches` launches leave of `result`, unless that would not pay. */
bool clf_tallies_add(builder *build, const view *result, int64_t groups, int64_t launches,
                     view *tallies);
/* The share of one of those launches. */
view clf_tallies_share(const view *tallies, int64_t index, int64_t launches);
/* Starts the stage that turns tallies into a result of shape [sample, group, channel]. */
void clf_tallies_start_stage(builder *build, stage *kernel, const view *tallies, double eps,
                             const target *result);

#endif
