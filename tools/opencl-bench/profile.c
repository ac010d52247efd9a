#include "profile.h"

#include "timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PROFILED_STEPS = 5 };

/* Neighbouring launches of one kernel toward one result, such as those of its tiles. */
typedef struct row {
    const char *kernel, *result;
    int launches;
    double us, flops, bytes;
} row;

typedef struct peaks {
    double tflops, gbps;
} peaks;

/* The flops and bytes a microsecond that the library reaches on a spec. */
static clf_status measure_rates(job *work, const clf_spec_params *params, peaks *rates)
{
    clf_error *error = &work->error;
    clf_context *context = NULL;
    clf_spec *spec = NULL;
    clf_model *model = NULL;
    clf_spec_info info = {.size = sizeof info};
    timing time;
    job_progress(work, "measuring the device's peaks");
    const bool ok = clf_spec_load(params, &spec, error) == CLF_OK &&
                    clf_spec_describe(spec, &info, error) == CLF_OK &&
                    suite_context(work->suite, &context, error) == CLF_OK &&
                    clf_model_create(context, spec, NULL, &model, error) == CLF_OK &&
                    measure_model(context, model, 0, &time, error) == CLF_OK;
    if (ok)
        *rates = (peaks){info.flops / time.min_us / 1e6, info.bytes / time.min_us / 1e3};
    clf_model_release(model);
    clf_spec_release(spec);
    clf_context_release(context);
    return ok ? CLF_OK : error->status;
}

/* That of the first float input. */
static clf_dtype working_type(const job *work)
{
    clf_spec_value input = {.size = sizeof input};
    for (size_t i = 0; clf_spec_input(work->spec, i, &input, NULL) == CLF_OK; i++)
        if (input.dtype == CLF_F32 || input.dtype == CLF_F16 || input.dtype == CLF_BF16)
            return input.dtype;
    return CLF_F32;
}

static clf_status find_peaks(job *work, profiler *state, peaks *found)
{
    static const char *const type_names[] = {"f32", "f32", "f16", "bf16"};
    const clf_device_info *device = &work->suite->device;
    const bool is_large = device->is_gpu && device->compute_units >= 32;
    const clf_dtype type = working_type(work);
    const int kind = type == CLF_F32 && work->info.math == CLF_MATH_TF32 ? 0 : (int)type;
    char spec[400];
    peaks rates = {0};
    if (state->peak_gbps == 0) {
        (void)snprintf(
            spec, sizeof spec,
            "{\"version\": 1, \"tensors\": {\"x\": {\"shape\": [%d, 4096], \"fill\": 1}}, "
            "\"ops\": [{\"op\": \"map\", \"out\": \"y\", \"expr\": \"x + 1\"}], \"outputs\": "
            "[\"y\"]}",
            is_large ? 16384 : 4096);
        TRY(measure_rates(work, CLF_SPEC(.text = spec, .storage = "buffer"), &rates));
        state->peak_gbps = rates.gbps;
    }
    if (state->peak_tflops[kind] == 0) {
        const int side = is_large ? 4096 : 1024;
        (void)snprintf(spec, sizeof spec,
                       "{\"version\": 1, \"tensors\": {\"a\": {\"shape\": [%d, %d]}, \"b\": "
                       "{\"shape\": [%d, %d], "
                       "\"const\": true}}, \"ops\": [{\"op\": \"matmul\", \"in\": [\"a\", \"b\"], "
                       "\"out\": \"y\"}], "
                       "\"outputs\": [\"y\"]}",
                       side, side, side, side);
        TRY(measure_rates(work,
                          CLF_SPEC(.text = spec, .dtype = type_names[kind], .storage = "buffer",
                                   .math = kind ? "exact" : "tf32"),
                          &rates));
        state->peak_tflops[kind] = rates.tflops;
    }
    *found = (peaks){state->peak_tflops[kind], state->peak_gbps};
    return CLF_OK;
}

static void report_row(job *work, cJSON *table, const row *line, peaks peak, double step_us)
{
    const double us = fmax(line->us, 1e-3), tflops = line->flops / us / 1e6,
                 gbps = line->bytes / us / 1e3;
    const bool by_arithmetic = tflops / peak.tflops > gbps / peak.gbps;
    const double share = by_arithmetic ? tflops / peak.tflops : gbps / peak.gbps;
    cJSON *entry = json_append_object(table);
    json_set_text(entry, "kernel", line->kernel);
    json_set_text(entry, "result", line->result);
    json_set_number(entry, "launches", line->launches);
    json_set_number(entry, "us", line->us);
    json_set_number(entry, "tflops", tflops);
    json_set_number(entry, "gbps", gbps);
    json_set_number(entry, "peak_share", share);
    json_set_text(entry, "bound", by_arithmetic ? "arithmetic" : "memory");
    clf_text_format(&work->details, "      %10.1f %5.1f%% %9.3f %8.1f %4.0f%% %-10s %s -> %s",
                    line->us, 100 * line->us / fmax(step_us, 1e-3), tflops, gbps, 100 * share,
                    by_arithmetic ? "arithmetic" : "memory", line->kernel, line->result);
    clf_text_format(&work->details, line->launches > 1 ? " (%d launches)\n" : "\n", line->launches);
}

static clf_status report_table(job *work, profiler *state, const clf_launch_info *launches,
                               const clf_launch_time *times, size_t count)
{
    peaks peak;
    TRY(find_peaks(work, state, &peak));
    json_set_number(work->line, "peak_tflops", peak.tflops);
    json_set_number(work->line, "peak_gbps", peak.gbps);
    double step_us = 0;
    size_t chained = 0, chains = 0;
    for (size_t i = 0; i < count; i++) {
        step_us += times[i].duration_us;
        chained += launches[i].chain != 0;
        chains = launches[i].chain ? launches[i].chain : chains;
    }
    json_set_number(work->line, "chained_launches", (double)chained);
    if (chained)
        clf_text_format(&work->details,
                        "      %zu launches are timed apart here, and run as %zu in a step\n",
                        chained, chains);
    clf_text_format(
        &work->details,
        "      kernels take %.1f us; the measured peaks are %.4g TFLOP/s and %.4g GB/s\n"
        "      %10s %6s %9s %8s %-16s %s\n",
        step_us, peak.tflops, peak.gbps, "us", "step", "TFLOP/s", "GB/s", " share of peak",
        "kernel");
    cJSON *table = cJSON_AddArrayToObject(work->line, "profile");
    row line = {0};
    for (size_t i = 0; i < count; i++) {
        const clf_launch_info *launch = &launches[i];
        if (launch->once)
            continue;
        if (line.launches && (strcmp(line.kernel, launch->kernel) != 0 ||
                              strcmp(line.result, launch->result) != 0)) {
            report_row(work, table, &line, peak, step_us);
            line = (row){0};
        }
        line = (row){launch->kernel,
                     launch->result,
                     line.launches + 1,
                     line.us + times[i].duration_us,
                     line.flops + launch->flops,
                     line.bytes + launch->bytes};
    }
    if (line.launches)
        report_row(work, table, &line, peak, step_us);
    return CLF_OK;
}

static cJSON *add_event(cJSON *events, const job *work, const char *phase, const char *name)
{
    cJSON *event = json_append_object(events);
    json_set_text(event, "name", name);
    json_set_text(event, "ph", phase);
    json_set_number(event, "pid", work->suite->done + 1);
    json_set_number(event, "tid", 1);
    return event;
}

/* In the Trace Event format, with each spec as a process. */
static void add_to_trace(const job *work, profiler *state, const clf_launch_info *launches,
                         const clf_launch_time *times, size_t count)
{
    if (!state->trace) {
        state->trace = cJSON_CreateObject();
        cJSON_AddArrayToObject(state->trace, "traceEvents");
    }
    cJSON *events = cJSON_GetObjectItemCaseSensitive(state->trace, "traceEvents");
    json_set_text(cJSON_AddObjectToObject(add_event(events, work, "M", "process_name"), "args"),
                  "name", work->label);
    for (size_t i = 0; i < count; i++) {
        if (launches[i].once)
            continue;
        cJSON *event = add_event(events, work, "X", launches[i].kernel);
        json_set_number(event, "ts", times[i].start_us);
        json_set_number(event, "dur", times[i].duration_us);
        cJSON *arguments = cJSON_AddObjectToObject(event, "args");
        json_set_text(arguments, "result", launches[i].result);
        json_set_number(arguments, "flops", launches[i].flops);
        json_set_number(arguments, "bytes", launches[i].bytes);
    }
}

/* `times` has room for PROFILED_STEPS steps of `stride` launches, and the plan's come first in
 * each. The trace shows the last step, and the table the medians. */
static clf_status profile_plan(job *work, profiler *state, clf_plan *plan,
                               clf_launch_info *launches, clf_launch_time *times, size_t stride)
{
    size_t count;
    TRY(clf_plan_launch_count(plan, &count, &work->error));
    for (size_t step = 0; step < PROFILED_STEPS; step++)
        TRY(clf_plan_profile(plan, times + step * stride, count, &work->error));
    for (size_t i = 0; i < count; i++) {
        double durations[PROFILED_STEPS];
        for (size_t step = 0; step < PROFILED_STEPS; step++)
            durations[step] = times[step * stride + i].duration_us;
        times[i].duration_us = median(durations, PROFILED_STEPS);
        launches[i].size = sizeof *launches;
        TRY(clf_plan_launch(plan, i, &launches[i], &work->error));
    }
    if (work->settings->trace)
        add_to_trace(work, state, launches, times + (PROFILED_STEPS - 1) * stride, count);
    return CLF_OK;
}

static clf_status profile_parts(job *work, profiler *state, clf_launch_info *launches,
                                clf_launch_time *times, size_t total)
{
    size_t first = 0;
    for (size_t i = 0, count; clf_model_part(work->model, i); i++, first += count) {
        clf_plan *plan = clf_model_part(work->model, i);
        TRY(profile_plan(work, state, plan, launches + first, times + first, total));
        TRY(clf_plan_launch_count(plan, &count, &work->error));
    }
    return work->settings->profile ? report_table(work, state, launches, times, first) : CLF_OK;
}

clf_status profile_job(job *work, profiler *state)
{
    size_t total = 0;
    for (size_t i = 0, count; clf_model_part(work->model, i); i++, total += count)
        TRY(clf_plan_launch_count(clf_model_part(work->model, i), &count, &work->error));
    clf_launch_info *launches = calloc(total + 1, sizeof *launches);
    clf_launch_time *times = calloc(total + 1, PROFILED_STEPS * sizeof *times);
    const clf_status status = launches && times ? profile_parts(work, state, launches, times, total)
                                                : OUT_OF_MEMORY(&work->error);
    free(launches);
    free(times);
    return status;
}
