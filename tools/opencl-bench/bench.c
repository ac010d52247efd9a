/* `bench`: checks a spec, and times it only if it is right. */
#include "baseline.h"
#include "commands.h"
#include "peer.h"
#include "profile.h"

#include <string.h>

/* A step that takes at most FEW_LAUNCHES empty launches goes at the host's pace. */
enum { SLOWDOWN_RETRIES = 2, FEW_LAUNCHES = 2 };

typedef struct bench_state {
    timing empty_launch; /* The latest. */
    cJSON *baseline, *new_baseline;
    int timed, compared;
    profiler profiler;
} bench_state;

static bool is_launch_bound(const bench_state *state, const timing *time)
{
    return time->median_us <= FEW_LAUNCHES * state->empty_launch.median_us;
}

static clf_status time_model(job *work, bench_state *state, timing *time)
{
    const int64_t steps = work->settings->steps;
    job_progress(work, "timing");
    TRY(measure_model(work->context, work->model, steps, time, &work->error));
    if (!state->timed)
        TRY(measure_empty_launch(work->context, &state->empty_launch, &work->error));
    if (!is_launch_bound(state, time))
        return CLF_OK;
    return measure_beside_empty_launch(work->context, work->model, steps, time,
                                       &state->empty_launch, &work->error);
}

/* A slowdown must show again before it counts: a burst of other work can spoil one measurement. */
static clf_status compare_with_baseline(job *work, bench_state *state, timing *time)
{
    timing before;
    const char *device;
    if (!baseline_find(state->baseline, work->label, &before, &device)) {
        job_message(work, "the baseline has no time for this spec");
        return CLF_OK;
    }
    state->compared++;
    if (strcmp(device, work->suite->device.name) != 0)
        print_message("%s: the baseline is from another device, %s", work->label, device);
    for (int i = 0; i < SLOWDOWN_RETRIES && time->median_us > baseline_limit_us(&before, time);
         i++) {
        timing again;
        TRY(time_model(work, state, &again));
        *time = again.median_us < time->median_us ? again : *time;
    }
    const double limit_us = baseline_limit_us(&before, time);
    json_set_number(work->line, "baseline_us", before.median_us);
    clf_text_format(&work->summary, ", %.2fx the baseline's time",
                    time->median_us / before.median_us);
    if (time->median_us > limit_us)
        clf_text_format(
            &work->wrong,
            "slower than its baseline: %.1f us against %.1f us; the noise allows %.1f us\n",
            time->median_us, before.median_us, limit_us);
    return CLF_OK;
}

static void report_time(job *work, const bench_state *state, const timing *time)
{
    const double tflops = work->info.flops / time->median_us / 1e6,
                 gbps = work->info.bytes / time->median_us / 1e3;
    json_set_number(work->line, "median_us", time->median_us);
    json_set_number(work->line, "min_us", time->min_us);
    json_set_number(work->line, "noise", time->noise);
    json_set_number(work->line, "tflops", tflops);
    json_set_number(work->line, "gbps", gbps);
    json_set_number(work->line, "empty_launch_us", state->empty_launch.median_us);
    clf_text_format(&work->details, "      %.1f us +- %.1f%%, %.4g TFLOP/s, %.4g GB/s",
                    time->median_us, 100 * time->noise, tflops, gbps);
    const cJSON *kernels = cJSON_GetObjectItemCaseSensitive(work->line, "kernels");
    for (const cJSON *kernel = cJSON_GetArrayItem(kernels, 0); kernel; kernel = kernel->next)
        clf_text_format(&work->details, "%s %s", kernel == kernels->child ? ";" : ",",
                        kernel->valuestring);
    clf_text_add(&work->details, "\n");
    if (is_launch_bound(state, time))
        clf_text_format(&work->details, "      launch-bound: an empty launch takes %.1f us\n",
                        state->empty_launch.median_us);
}

static clf_status bench(job *work)
{
    bench_state *state = work->suite->state;
    const options *settings = work->settings;
    TRY(job_replay(work));
    if (work->wrong.length)
        return CLF_OK;
    timing time;
    TRY(time_model(work, state, &time));
    if (state->baseline)
        TRY(compare_with_baseline(work, state, &time));
    state->timed++;
    report_time(work, state, &time);
    if (state->new_baseline && !work->wrong.length)
        baseline_set(state->new_baseline, work->label, &time, work->suite->device.name);
    if (settings->profile || settings->trace)
        TRY(profile_job(work, &state->profiler));
    return settings->versus ? compare_with_peer(work, &time) : CLF_OK;
}

static clf_status open_files(const options *settings, bench_state *state, clf_error *error)
{
    if (settings->baseline)
        TRY(baseline_load(settings->baseline, &state->baseline, error));
    /* A baseline that is there keeps its entries for the specs that are not timed now. */
    if (settings->save_baseline &&
        baseline_load(settings->save_baseline, &state->new_baseline, error) != CLF_OK &&
        !(state->new_baseline = baseline_create()))
        return OUT_OF_MEMORY(error);
    return CLF_OK;
}

static clf_status close_files(const options *settings, const bench_state *state, clf_error *error)
{
    if (!state->timed)
        return CLF_OK;
    if (settings->save_baseline)
        TRY(json_save(settings->save_baseline, state->new_baseline, error));
    if (settings->trace)
        TRY(json_save(settings->trace, state->profiler.trace, error));
    if (settings->baseline && !state->compared)
        return INVALID(error, "%s: it has none of these specs; name them by the paths that it has",
                       settings->baseline);
    return CLF_OK;
}

int bench_text(const options *settings, const char *label, const char *spec_text)
{
    bench_state state = {0};
    clf_error error;
    int exit_status = EXIT_PASSED;
    clf_status status = open_files(settings, &state, &error);
    if (status == CLF_OK) {
        exit_status = suite_run(&(suite){.settings = settings,
                                         .action = bench,
                                         .label = label,
                                         .spec_text = spec_text,
                                         .state = &state});
        status = close_files(settings, &state, &error);
    }
    if (status != CLF_OK && report_failure(&error) > exit_status)
        exit_status = exit_status_of(status);
    cJSON_Delete(state.baseline);
    cJSON_Delete(state.new_baseline);
    cJSON_Delete(state.profiler.trace);
    return exit_status;
}

int command_bench(const options *settings)
{
    return bench_text(settings, NULL, NULL);
}
