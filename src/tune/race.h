/* Checking and timing the ways to do one group of launches, and naming the winner. */
#pragma once

#include "tune/rig.h"

#include <clfuse/tune.h>

enum { MOST_ROUNDS = 9 };

/* The caller sets `whole`, and zeros the rest. */
typedef struct entrant {
    const schedule *whole;
    clf_verdict verdict;
    clf_error reason;
    double times[MOST_ROUNDS]; /* In microseconds, fastest first. */
    int rounds;
    rig_kernel kernel;
} entrant;

void clf_race_add_time(entrant *runner, double time);
/* Gives each entrant its verdict, and each that is right its times. */
clf_status clf_race_run(rig *track, entrant *entrants, int count, clf_error *error);
/* The first, which is the default, unless it is not right or another is faster beyond the noise.
 * -1 if none is right. */
int clf_race_winner(const entrant *entrants, int count);

/* Quartile 2 is the median. The other two are rounded outwards. */
static inline double quartile(const entrant *timed, int which)
{
    return timed->times[(which * (timed->rounds - 1) + (which == 3 ? 3 : 0)) / 4];
}
