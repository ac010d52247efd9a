/* `report`: all that we would ask of a device that is not at hand, in one file. */
#include "commands.h"
#include "suite.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "base/integer.h"

#include <stdlib.h>

enum { REPORT_VERSION = 1, USUAL_SECONDS = 300 };
extern const embedded_file report_cases[], report_workloads[];

typedef struct variant {
    const char *dtype, *layout, *storage;
    int64_t max_image;
} variant;
static const variant case_variants[] = {{0},
                                        {.dtype = "f16", .layout = "nhwc"},
                                        {"f16", "nhwc", "image", 16}},
                     workload_variants[] = {{.dtype = "f16"}, {.dtype = "f32"}};

typedef struct reporter {
    const options *settings;
    const char *path;
    cJSON *root;
    double deadline;
    int exit_status;
    clf_error error;
} reporter;

/* A driver may crash or hang, so the file always says how far the run had got. */
static clf_status begin(reporter *self, const char *task)
{
    cJSON_DeleteItemFromObjectCaseSensitive(self->root, "unfinished");
    if (task)
        json_set_text(self->root, "unfinished", task);
    return json_save(self->path, self->root, &self->error);
}

static void note_self_check(void *user, const char *name, const clf_error *failure)
{
    cJSON *line = json_append_object(user);
    json_set_text(line, "name", name);
    cJSON_AddBoolToObject(line, "ok", !failure);
    if (failure)
        json_set_text(line, "error", failure->message);
}

static clf_status run_spec(reporter *self, const char *list, const embedded_file *spec,
                           const variant *how, bool is_timed)
{
    TRY(begin(self, spec->name));
    options settings = *self->settings;
    settings.dtype = how->dtype, settings.layout = how->layout, settings.storage = how->storage;
    settings.max_image = how->max_image ? how->max_image : settings.max_image;
    settings.lines = cJSON_GetObjectItemCaseSensitive(self->root, list);
    /* Attention's heads would be taken for channels. */
    if (is_timed && !strstr(spec->source, "attention"))
        settings.layout = "nhwc";
    text label = {0};
    clf_text_add(&label, spec->name);
    const char *const words[] = {settings.dtype, settings.layout, settings.storage};
    for (int i = 0; i < COUNT_OF(words); i++)
        clf_text_format(&label, "%s%s", words[i] ? " " : "", words[i] ? words[i] : "");
    const int exit_status = is_timed ? bench_text(&settings, clf_text_string(&label), spec->source)
                                     : suite_run(&(suite){.settings = &settings,
                                                          .action = job_replay,
                                                          .label = clf_text_string(&label),
                                                          .spec_text = spec->source});
    clf_text_free(&label);
    self->exit_status = (int)max64(self->exit_status, exit_status);
    return CLF_OK;
}

static void skip(reporter *self, const embedded_file *spec)
{
    cJSON_AddItemToArray(cJSON_GetObjectItemCaseSensitive(self->root, "skipped"),
                         cJSON_CreateString(spec->name));
}

/* They may take half of the time. */
static clf_status check_cases(reporter *self)
{
    const double deadline = (clf_os_seconds() + self->deadline) / 2;
    for (int i = 0; i < COUNT_OF(case_variants); i++)
        for (const embedded_file *spec = report_cases; spec->name; spec++)
            if (clf_os_seconds() < deadline)
                TRY(run_spec(self, "cases", spec, &case_variants[i], false));
            else
                skip(self, spec);
    return CLF_OK;
}

typedef struct workload {
    const embedded_file *file;
    double flops;
} workload;

static int by_work(const void *a, const void *b)
{
    const double first = ((const workload *)a)->flops, second = ((const workload *)b)->flops;
    return (first > second) - (first < second);
}

static clf_status measure_work(workload *one, clf_error *error)
{
    clf_spec *spec;
    clf_spec_info info = {.size = sizeof info};
    TRY(clf_spec_load(CLF_SPEC(.text = one->file->source), &spec, error));
    const clf_status status = clf_spec_describe(spec, &info, error);
    clf_spec_release(spec);
    one->flops = info.flops;
    return status;
}

/* The smallest come first, so that a slow device runs out of time before it meets the largest. */
static clf_status time_workloads(reporter *self, arena *pool)
{
    workload *all = NULL;
    size_t count = 0;
    for (const embedded_file *file = report_workloads; file->name; file++) {
        TRY_ALLOC(ARENA_PUSH(pool, all, count, (workload){file, 0}), &self->error);
        TRY(measure_work(&all[count - 1], &self->error));
    }
    if (all)
        qsort(all, count, sizeof *all, by_work);
    for (size_t i = 0; i < count; i++)
        for (int j = 0; j < COUNT_OF(workload_variants); j++)
            if (clf_os_seconds() < self->deadline)
                TRY(run_spec(self, "workloads", all[i].file, &workload_variants[j], true));
            else
                skip(self, all[i].file);
    return CLF_OK;
}

static clf_status fill_report(reporter *self, suite *host, arena *pool)
{
    clf_context *context;
    TRY(suite_context(host, &context, &self->error));
    json_set_number(self->root, "version", REPORT_VERSION);
    json_set_text(self->root, "clfuse", clf_version());
    json_set_device(cJSON_AddObjectToObject(self->root, "device"), &host->device);
    cJSON *self_checks = cJSON_AddArrayToObject(self->root, "self_checks");
    static const char *const lists[] = {"cases", "workloads", "skipped"};
    for (int i = 0; i < COUNT_OF(lists); i++)
        cJSON_AddArrayToObject(self->root, lists[i]);
    clf_status status = begin(self, "self-checks");
    if (status == CLF_OK)
        status = clf_context_self_check(context, note_self_check, self_checks, &self->error);
    clf_context_release(context);
    TRY(status);
    TRY(check_cases(self));
    TRY(time_workloads(self, pool));
    return begin(self, NULL);
}

int command_report(const options *settings)
{
    if (settings->operand_count > 1)
        return usage_error("report takes one file, but was also given \"%s\"",
                           settings->operands[1]);
    reporter self = {settings,
                     settings->operand_count ? settings->operands[0] : "clfuse-report.json",
                     cJSON_CreateObject(),
                     .deadline = clf_os_seconds() +
                                 (double)(settings->seconds ? settings->seconds : USUAL_SECONDS)};
    suite host = {.settings = settings};
    arena pool = {0};
    if (fill_report(&self, &host, &pool) != CLF_OK)
        self.exit_status = report_failure(&self.error);
    else
        print_message("the report is in %s", self.path);
    clf_arena_free(&pool);
    clf_context_release(host.host);
    cJSON_Delete(self.root);
    return self.exit_status;
}
