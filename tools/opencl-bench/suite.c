#include "suite.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/process.h"

#include <string.h>

enum { DEEPEST_FOLDER = 8 };

typedef struct path_list {
    arena pool;
    const char **paths;
    int count;
} path_list;

static clf_status add_path(path_list *list, const char *path, clf_error *error)
{
    const char **paths =
        clf_arena_grow(&list->pool, list->paths, (size_t)list->count, sizeof *paths);
    if (!paths)
        return OUT_OF_MEMORY(error);
    list->paths = paths;
    paths[list->count++] = path;
    return CLF_OK;
}

static const char *join(arena *pool, const char *folder, const char *name)
{
    const size_t length = strlen(folder), capacity = length + strlen(name) + 2;
    char *path = ARENA_NEW(pool, char, capacity);
    if (path)
        (void)snprintf(path, capacity, "%s%s%s", folder, folder[length - 1] == '/' ? "" : "/",
                       name);
    return path;
}

static bool is_spec(const path_info *entry)
{
    const char *suffix = strrchr(entry->name, '.');
    return !entry->is_folder && suffix && choice_index(".json|.JSON", suffix) >= 0;
}

/* A folder with no specs of its own stands for those of the folders in it. */
static clf_status add_folder(path_list *list, const char *folder, int depth, clf_error *error)
{
    path_info *entries;
    size_t count;
    TRY(clf_folder_list(folder, &list->pool, &entries, &count, error));
    bool has_specs = false;
    for (size_t i = 0; i < count; i++)
        has_specs |= entries[i].name[0] != '.' && is_spec(&entries[i]);
    for (size_t i = 0; i < count; i++) {
        const bool wanted =
            has_specs ? is_spec(&entries[i]) : entries[i].is_folder && depth < DEEPEST_FOLDER;
        if (!wanted || entries[i].name[0] == '.')
            continue;
        const char *path = join(&list->pool, folder, entries[i].name);
        if (!path)
            return OUT_OF_MEMORY(error);
        TRY(has_specs ? add_path(list, path, error) : add_folder(list, path, depth + 1, error));
    }
    return CLF_OK;
}

static clf_status add_operand(path_list *list, const char *operand, clf_error *error)
{
    if (!clf_path_info(operand).is_folder)
        return add_path(list, operand, error);
    const int before = list->count;
    TRY(add_folder(list, operand, 0, error));
    return list->count > before ? CLF_OK
                                : INVALID(error, "%s: the folder holds no .json spec", operand);
}

static void show_compiling(void *user, const char *task, int64_t done, int64_t total)
{
    const suite *all = user;
    show_progress(all->current, task, done, total);
}

static clf_status create_context(suite *all, cl_command_queue queue, clf_context **context,
                                 clf_error *error)
{
    const options *settings = all->settings;
    const clf_core core =
        settings->core ? (clf_core)choice_index(CORE_CHOICES, settings->core) : CLF_CORE_AUTO;
    return clf_context_create(
        CLF_CONTEXT(.device = queue ? NULL : settings->device, .queue = queue, .core = core,
                    .max_image = (size_t)settings->max_image,
                    .max_alloc = (uint64_t)settings->max_alloc,
                    .max_work_group = (size_t)settings->max_work_group,
                    .cache_dir = settings->cache_dir, .templates_dir = settings->templates,
                    .profiling = !queue && (settings->profile || settings->trace),
                    .progress = clf_os_is_terminal(2) ? show_compiling : NULL, .user = all,
                    .target = settings->target),
        context, error);
}

clf_status suite_context(suite *all, clf_context **context, clf_error *error)
{
    if (!all->host) {
        all->device.size = sizeof all->device;
        TRY(create_context(all, NULL, &all->host, error));
        TRY(clf_context_device(all->host, &all->device, error));
    }
    return create_context(all, clf_context_queue(all->host), context, error);
}

void job_progress(const job *work, const char *task)
{
    show_progress(work->label, task, 0, 0);
}

void job_message(const job *work, const char *lines)
{
    while (*lines) {
        const size_t length = strcspn(lines, "\n");
        print_message("%s: %.*s", work->label, (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static clf_status load_spec(job *work)
{
    const options *settings = work->settings;
    work->info.size = sizeof work->info;
    TRY(clf_spec_load(CLF_SPEC(.path = work->label, .text = work->suite->spec_text,
                               .dtype = settings->dtype, .layout = settings->layout,
                               .math = settings->math, .storage = settings->storage,
                               .sizes = settings->sizes),
                      &work->spec, &work->error));
    return clf_spec_describe(work->spec, &work->info, &work->error);
}

static clf_status act(job *work)
{
    json_set_text(work->line, "name", work->info.name);
    work->suite->current = work->label;
    TRY(suite_context(work->suite, &work->context, &work->error));
    json_set_text(work->line, "device", work->suite->device.name);
    TRY(clf_model_create(work->context, work->spec,
                         CLF_PLAN(.no_fuse = work->settings->no_fuse,
                                  .max_memory = (uint64_t)work->settings->max_memory),
                         &work->model, &work->error));
    return work->suite->action(work);
}

static void report(const job *work, clf_status status)
{
    const bool ok = status == CLF_OK && !work->wrong.length;
    clear_progress();
    cJSON_AddBoolToObject(work->line, "ok", ok);
    if (!ok)
        json_set_text(work->line, "error",
                      status == CLF_OK ? work->wrong.data : work->error.message);
    if (work->settings->lines)
        cJSON_AddItemToArray(work->settings->lines, cJSON_Duplicate(work->line, true));
    if (work->settings->json) {
        json_print_line(work->line);
    } else {
        if (!ok || work->summary.length)
            printf("%-5s %s%s\n",
                   ok                 ? "ok"
                   : status == CLF_OK ? "FAIL"
                                      : "ERROR",
                   work->label, status == CLF_OK ? clf_text_string(&work->summary) : "");
        (void)fputs(clf_text_string(&work->details), stdout);
    }
    (void)fflush(stdout);
    job_message(work, clf_text_string(&work->wrong));
    if (status != CLF_OK)
        print_message("%s", work->error.message);
}

static void raise_exit_status(suite *all, int exit_status)
{
    if (exit_status > all->exit_status)
        all->exit_status = exit_status;
}

static void run_job(suite *all, const char *label)
{
    const double start = clf_os_seconds();
    job work = {
        .suite = all, .settings = all->settings, .label = label, .line = cJSON_CreateObject()};
    json_set_text(work.line, "spec", label);
    show_progress(label, "spec", all->done, all->total);
    clf_status status = load_spec(&work);
    if (status == CLF_OK && (status = act(&work)) != CLF_OK)
        clf_error_prefix(&work.error, "%s: ", label);
    if (work.wrong.failed)
        status = OUT_OF_MEMORY(&work.error);
    report(&work, status);
    junit_add(all, &work, status, clf_os_seconds() - start);
    all->done++;
    all->failed += status != CLF_OK;
    all->wrong += status == CLF_OK && work.wrong.length;
    raise_exit_status(all,
                      status == CLF_OK && work.wrong.length ? EXIT_WRONG : exit_status_of(status));
    clf_model_release(work.model);
    clf_context_release(work.context);
    clf_spec_release(work.spec);
    cJSON_Delete(work.line);
    clf_text_free(&work.summary);
    clf_text_free(&work.details);
    clf_text_free(&work.wrong);
}

int suite_run(suite *all)
{
    const options *settings = all->settings;
    if (!all->spec_text && !settings->operand_count)
        return usage_error("%s takes one spec or more", settings->command);
    path_list specs = {0};
    clf_error error;
    for (int i = 0; !all->spec_text && i < settings->operand_count; i++)
        if (add_operand(&specs, settings->operands[i], &error) != CLF_OK)
            raise_exit_status(all, report_failure(&error));
    all->total = all->spec_text ? 1 : specs.count;
    all->saved = cJSON_CreateObject();
    if (all->spec_text)
        run_job(all, all->label);
    for (int i = 0; i < specs.count; i++)
        run_job(all, specs.paths[i]);
    if (all->total > 1 && !settings->json && strcmp(settings->command, "source") != 0)
        printf("%d of %d passed%s%s\n", all->total - all->wrong - all->failed, all->total,
               all->host ? " on " : "", all->device.name);
    if (settings->junit && junit_save(all, &error) != CLF_OK)
        raise_exit_status(all, report_failure(&error));
    clf_context_release(all->host);
    cJSON_Delete(all->saved);
    clf_text_free(&all->junit);
    clf_arena_free(&specs.pool);
    return all->exit_status;
}
