#include "tune/race.h"

#include "base/clock.h"

#include <math.h>

enum { FEWEST_ROUNDS = 3, MOST_STEPS = 64 };
#define BATCH_US 2e3
#define RACE_SECONDS 1.0
/* A candidate that has always taken this many times the best time is timed no further. */
#define HOPELESS 3.0
/* A smaller gain may not be there in the next process. */
#define LEAST_GAIN 1.02

/* A fault becomes the candidate's verdict. But want of memory may pass, so it must not make the
 * default lose for good. */
static clf_status judge(entrant *runner, bool is_default, clf_status status, clf_error *error)
{
    if (status == CLF_NO_MEMORY && is_default)
        return FAIL(error, status, "%s", runner->reason.message);
    if (status != CLF_OK)
        runner->verdict = CLF_VERDICT_FAILED;
    return CLF_OK;
}

static clf_status qualify(rig *track, entrant *runner)
{
    bool wrong = false;
    TRY(clf_rig_load(track, runner->whole, &runner->kernel, &runner->reason));
    const clf_status status = clf_rig_check(track, &runner->kernel, &wrong, &runner->reason);
    if (!wrong)
        return status;
    runner->verdict = CLF_VERDICT_WRONG;
    return CLF_OK;
}

void clf_race_add_time(entrant *runner, double time)
{
    int place = runner->rounds++;
    for (; place > 0 && runner->times[place - 1] > time; place--)
        runner->times[place] = runner->times[place - 1];
    runner->times[place] = time;
}

static clf_status time_round(rig *track, entrant *runner)
{
    double time = runner->times[0];
    if (!runner->rounds)
        TRY(clf_rig_time(track, &runner->kernel, 1, &time, &runner->reason));
    if (runner->rounds || time < BATCH_US) {
        const int steps = (int)fmin(ceil(BATCH_US / time), MOST_STEPS);
        TRY(clf_rig_time(track, &runner->kernel, steps, &time, &runner->reason));
    }
    clf_race_add_time(runner, time);
    return CLF_OK;
}

static int fastest(const entrant *entrants, int count)
{
    int best = -1;
    for (int i = 0; i < count; i++)
        if (entrants[i].verdict == CLF_VERDICT_RIGHT &&
            (best < 0 || quartile(&entrants[i], 2) < quartile(&entrants[best], 2)))
            best = i;
    return best;
}

/* The candidates take turns, so that a change in the device's clock or load meets them all. */
static clf_status race(rig *track, entrant *entrants, int count, clf_error *error)
{
    for (int i = 0; i < count; i++)
        TRY(judge(&entrants[i], i == 0, qualify(track, &entrants[i]), error));
    const double deadline = clf_os_seconds() + RACE_SECONDS;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (round >= FEWEST_ROUNDS && clf_os_seconds() > deadline)
            break;
        const int best = round > 1 ? fastest(entrants, count) : -1;
        const double limit = best < 0 ? INFINITY : HOPELESS * quartile(&entrants[best], 2);
        for (entrant *runner = entrants; runner < entrants + count; runner++)
            if (runner->verdict == CLF_VERDICT_RIGHT && runner->times[0] <= limit)
                TRY(judge(runner, runner == entrants, time_round(track, runner), error));
    }
    return CLF_OK;
}

clf_status clf_race_run(rig *track, entrant *entrants, int count, clf_error *error)
{
    const clf_status status = race(track, entrants, count, error);
    (void)clf_session_finish(track->session, NULL);
    for (int i = 0; i < count; i++)
        clf_executor_release(entrants[i].kernel.executor);
    return status;
}

int clf_race_winner(const entrant *entrants, int count)
{
    const int best = fastest(entrants, count);
    if (entrants->verdict != CLF_VERDICT_RIGHT)
        return best;
    return quartile(&entrants[best], 3) * LEAST_GAIN < quartile(entrants, 1) ? best : 0;
}
