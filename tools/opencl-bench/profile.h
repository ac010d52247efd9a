/* --profile and --trace: the device's time for each launch of a step. */
#ifndef BENCH_PROFILE_H
#define BENCH_PROFILE_H

#include "suite.h"

/* What lasts from spec to spec. A zeroed one is ready. */
typedef struct profiler {
    double peak_gbps;
    double peak_tflops[CLF_BF16 + 1]; /* By type, with tf32 at CLF_DTYPE_AUTO. 0 until measured. */
    cJSON *trace;
} profiler;

clf_status profile_job(job *work, profiler *state);

#endif
