/* Running and checking a spec: all of `replay`, and the first half of `bench`. */
#include "commands.h"
#include "suite.h"

#include "base/clock.h"
#include "timing.h"

#include <inttypes.h>
#include <math.h>

static const char *const checked_names[] = {"none", "sampled", "full"};

clf_status job_find_parts(job *work)
{
    return clf_model_part(work->model, 0) ? CLF_OK : clf_model_run(work->model, NULL, &work->error);
}

clf_status job_compile(job *work)
{
    job_progress(work, "compiling");
    const double start = clf_os_seconds();
    clf_plan *plan = clf_model_plan(work->model);
    TRY(plan ? clf_plan_compile(plan, &work->error) : job_find_parts(work));
    json_set_number(work->line, "setup_ms", round((clf_os_seconds() - start) * 1e5) / 100);
    return CLF_OK;
}

static void check_progress(void *user, const char *task, int64_t done, int64_t total)
{
    show_progress(((const job *)user)->label, task, done, total);
}

static clf_status report_outputs(job *work, clf_checked least)
{
    cJSON *outputs = cJSON_AddObjectToObject(work->line, "outputs");
    double worst = 0;
    for (size_t i = 0; i < work->info.output_count; i++) {
        clf_spec_value output = {.size = sizeof output};
        clf_output_check check = {.size = sizeof check};
        TRY(clf_spec_output(work->spec, i, &output, &work->error));
        TRY(clf_model_output_check(work->model, i, &check, &work->error));
        cJSON *entry = cJSON_AddObjectToObject(outputs, output.name);
        cJSON_AddBoolToObject(entry, "ok", check.ok);
        json_set_text(entry, "checked", checked_names[check.checked]);
        if (check.checked == CLF_CHECKED_NONE && check.ok)
            continue;
        worst = fmax(worst, check.nmse);
        json_set_number(entry, "nmse", check.nmse);
        json_set_number(entry, "max_abs", check.max_abs);
        if (check.ok)
            continue;
        json_set_number(entry, "worst_index", (double)check.worst_index);
        json_set_number(entry, "got", check.worst_got);
        json_set_number(entry, "want", check.worst_want);
    }
    if (least != CLF_CHECKED_NONE) {
        json_set_number(work->line, "nmse", worst);
        clf_text_format(&work->summary, ", NMSE %.2g", worst);
    }
    return CLF_OK;
}

static void report_checked(job *work, clf_checked checked)
{
    json_set_text(work->line, "checked", checked_names[checked]);
    clf_text_format(&work->summary, ": checked %s", checked_names[checked]);
}

static clf_status run_checked(job *work)
{
    const options *settings = work->settings;
    clf_check_result result = {.size = sizeof result};
    TRY(clf_model_check(work->model,
                        CLF_CHECK(.steps = settings->steps, .explain = settings->explain,
                                  .ignore_expected = settings->update, .progress = check_progress,
                                  .user = work),
                        &result, &work->error));
    clf_text_format(&work->wrong, "%s%s", result.mismatch, result.explanation);
    if (!result.ok && settings->update)
        clf_text_add(&work->wrong, "not updated, since it differs from the reference; "
                                   "--no-check takes it as it is\n");
    if (*result.explanation)
        json_set_text(work->line, "explanation", result.explanation);
    if (*result.note && !settings->update) {
        json_set_text(work->line, "note", result.note);
        job_message(work, result.note);
    }
    report_checked(work, result.checked);
    return report_outputs(work, result.checked);
}

static clf_status run_unchecked(job *work)
{
    const int64_t steps = work->settings->steps ? work->settings->steps : 1;
    const int64_t queued = queued_steps_of(work->model);
    for (int64_t step = 0; step < steps; step++) {
        show_progress(work->label, "running", step, steps);
        TRY(clf_model_run(work->model, NULL, &work->error));
        if (step % queued == queued - 1)
            TRY(clf_context_finish(work->context, &work->error));
    }
    report_checked(work, CLF_CHECKED_NONE);
    return clf_context_finish(work->context, &work->error);
}

/* Outputs go to a numbered folder of their own where they would overwrite an earlier spec's. */
static clf_status save_outputs(job *work)
{
    bool collides = false;
    for (size_t i = 0; work->suite->total > 1 && i < work->info.output_count; i++) {
        clf_spec_value output = {.size = sizeof output};
        TRY(clf_spec_output(work->spec, i, &output, &work->error));
        if (cJSON_GetObjectItemCaseSensitive(work->suite->saved, output.name))
            collides = true;
        else
            cJSON_AddNullToObject(work->suite->saved, output.name);
    }
    text folder = {0};
    clf_text_add(&folder, work->settings->save);
    if (collides) {
        clf_text_format(&folder, "/%d", work->suite->done + 1);
        clf_text_format(&work->details, "      saved in %s\n", clf_text_string(&folder));
    }
    json_set_text(work->line, "saved", clf_text_string(&folder));
    const clf_status status = folder.failed
                                  ? OUT_OF_MEMORY(&work->error)
                                  : clf_model_save(work->model, folder.data, &work->error);
    clf_text_free(&folder);
    return status;
}

static clf_status list_launches(job *work, clf_plan *plan, cJSON *kernels, cJSON *seen,
                                size_t *each_step)
{
    size_t count;
    TRY(clf_plan_launch_count(plan, &count, &work->error));
    for (size_t i = 0; i < count; i++) {
        clf_launch_info launch = {.size = sizeof launch};
        TRY(clf_plan_launch(plan, i, &launch, &work->error));
        *each_step += !launch.once;
        if (!launch.once && kernels && !cJSON_GetObjectItemCaseSensitive(seen, launch.kernel)) {
            cJSON_AddNullToObject(seen, launch.kernel);
            cJSON_AddItemToArray(kernels, cJSON_CreateString(launch.kernel));
        }
    }
    return CLF_OK;
}

static clf_status report_regions(job *work)
{
    clf_region_info info = {.size = sizeof info};
    TRY(clf_plan_describe_regions(clf_model_plan(work->model), &info, &work->error));
    if (!info.passes)
        return CLF_OK;
    json_set_number(work->line, "passes", (double)info.passes);
    json_set_number(work->line, "regions", (double)info.regions);
    json_set_number(work->line, "host_bytes", (double)info.host_bytes);
    clf_text_format(&work->summary, " in %" PRIu64 " pass%s over %" PRIu64 " regions", info.passes,
                    info.passes == 1 ? "" : "es", info.regions);
    return CLF_OK;
}

static clf_status report_launches(job *work)
{
    cJSON *kernels = cJSON_AddArrayToObject(work->line, "kernels"), *seen = cJSON_CreateObject();
    size_t each_step = 0;
    clf_status status = CLF_OK;
    for (size_t i = 0; clf_model_part(work->model, i) && status == CLF_OK; i++)
        status = list_launches(work, clf_model_part(work->model, i), kernels, seen, &each_step);
    cJSON_Delete(seen);
    json_set_number(work->line, "launches", (double)each_step);
    clf_text_format(&work->summary, "%s %zu launch%s", work->summary.length ? "," : ":", each_step,
                    each_step == 1 ? "" : "es");
    TRY(status);
    return clf_model_plan(work->model) ? report_regions(work) : CLF_OK;
}

clf_status job_report_counts(job *work)
{
    clf_context_stats stats = {.size = sizeof stats};
    TRY(report_launches(work));
    TRY(clf_context_get_stats(work->context, &stats, &work->error));
    json_set_number(work->line, "images", (double)stats.images);
    json_set_number(work->line, "largest_image", (double)stats.largest_image);
    json_set_number(work->line, "largest_alloc", (double)stats.largest_alloc);
    json_set_number(work->line, "peak_bytes", (double)stats.peak_bytes);
    json_set_number(work->line, "compiled", (double)stats.compiled);
    json_set_number(work->line, "cached", (double)stats.cached);
    if (stats.images)
        clf_text_format(&work->summary, ", %" PRIu64 " images", stats.images);
    clf_text_format(&work->summary, ", %" PRIu64 " compiled, %" PRIu64 " cached", stats.compiled,
                    stats.cached);
    return CLF_OK;
}

clf_status job_replay(job *work)
{
    if (work->info.bytes > (double)work->suite->device.memory_bytes)
        return FAIL(&work->error, CLF_NO_MEMORY,
                    "its inputs and outputs take %.0f bytes, but the device has %" PRIu64,
                    work->info.bytes, work->suite->device.memory_bytes);
    TRY(job_compile(work));
    TRY(work->settings->no_check ? run_unchecked(work) : run_checked(work));
    TRY(job_report_counts(work));
    if (work->settings->save)
        TRY(save_outputs(work));
    if (work->settings->update && !work->wrong.length) {
        TRY(clf_model_update_spec(work->model, &work->error));
        cJSON_AddTrueToObject(work->line, "updated");
        clf_text_add(&work->summary, ", updated");
    }
    return CLF_OK;
}

int command_replay(const options *settings)
{
    return suite_run(&(suite){.settings = settings, .action = job_replay});
}
