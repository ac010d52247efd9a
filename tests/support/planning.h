/* Plans graphs for devices that are not here. */
#ifndef CLF_TESTS_PLANNING_H
#define CLF_TESTS_PLANNING_H

#include "plan/planner.h"
#include "support/compare.h"

plan_options options_of_h100(void);
/* The smallest limits that OpenCL allows a device with images. */
plan_options options_of_phone(void);

/* If the graph has no outputs, its last value becomes one. Free the schedule's pool. */
schedule plan_for(clf_graph *graph, const plan_options *options);
int count_step_launches(const schedule *planned);
/* Step launches whose label contains `part`. */
int count_labelled(const schedule *planned, const char *part);

#endif
