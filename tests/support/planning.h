/* Plans graphs for devices that are not here. */
#ifndef CLF_TESTS_PLANNING_H
#define CLF_TESTS_PLANNING_H

#include "plan/planner.h"
#include "support/compare.h"

/* One of backend/targets.c. */
plan_options options_of_target(const char *name);
plan_options options_of_h100(void);
/* The smallest limits that OpenCL allows a device with images. */
plan_options options_of_phone(void);
/* A desktop's processor under PoCL. */
plan_options options_of_cpu(void);
/* The same, under --max-image 16 and --max-alloc 65536. */
plan_options options_of_small_limits(void);

/* Ends the test there, unless the default device has the wgmma core. */
void skip_unless_hopper(void);

/* If the graph has no outputs, its last value becomes one. Fails the test if the schedule breaks a
 * limit, gives one memory object to two stores at once, or differs without the planner's memos.
 * Free the schedule's pool. */
schedule plan_for(clf_graph *graph, const plan_options *options);
/* The same, once `adjust` has changed where inputs and outputs lie. It gets them by value. */
schedule plan_adjusted(clf_graph *graph, const plan_options *options, void (*adjust)(boundary *));
int count_step_launches(const schedule *planned);
/* Step launches whose label contains `part`. */
int count_labelled(const schedule *planned, const char *part);
/* Of the schedule's own objects and the bound tensors. */
int64_t count_bytes(const schedule *planned);

#endif
