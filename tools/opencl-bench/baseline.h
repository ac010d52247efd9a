/* Stored times, to find slowdowns by. */
#ifndef BENCH_BASELINE_H
#define BENCH_BASELINE_H

#include "output.h"
#include "timing.h"

/* NULL if out of memory. */
cJSON *baseline_create(void);
clf_status baseline_load(const char *path, cJSON **baseline, clf_error *error);
/* False if it has no entry for the spec. */
bool baseline_find(const cJSON *baseline, const char *spec, timing *time, const char **device);
void baseline_set(cJSON *baseline, const char *spec, const timing *time, const char *device);
/* The longest time that is no slowdown. */
double baseline_limit_us(const timing *before, const timing *now);

#endif
