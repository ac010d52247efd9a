/* `cache`: lists, clears and warms the folder of compiled programs. */
#include "commands.h"
#include "suite.h"

#include <clfuse/cache.h>

#include <inttypes.h>
#include <string.h>

typedef struct listing {
    bool json;
    uint64_t entries, bytes;
} listing;

static void print_entry(const clf_cache_entry *entry, void *user)
{
    listing *list = user;
    const char *kind = entry->damaged ? "damaged" : entry->is_record ? "record" : "program";
    list->entries++;
    list->bytes += entry->bytes;
    if (!list->json) {
        printf("%s  %9" PRIu64 "  %-7s  %s  (%s)\n", entry->file, entry->bytes, kind, entry->label,
               entry->device);
        return;
    }
    cJSON *line = cJSON_CreateObject();
    json_set_text(line, "file", entry->file);
    json_set_text(line, "kind", kind);
    json_set_text(line, "label", entry->label);
    json_set_text(line, "device", entry->device);
    json_set_number(line, "bytes", (double)entry->bytes);
    json_set_number(line, "last_used", (double)entry->last_used);
    json_print_line(line);
    cJSON_Delete(line);
}

static clf_status list_cache(const options *settings, clf_error *error)
{
    char default_folder[4096] = "";
    listing list = {.json = settings->json};
    if (!settings->cache_dir)
        TRY(clf_cache_default_folder(default_folder, sizeof default_folder, error));
    TRY(clf_cache_list(settings->cache_dir, print_entry, &list, error));
    const char *folder = settings->cache_dir ? settings->cache_dir : default_folder;
    if (!settings->json)
        printf("%" PRIu64 " entries, %" PRIu64 " bytes, in %s\n", list.entries, list.bytes,
               *folder ? folder : "no folder");
    return CLF_OK;
}

static clf_status clear_cache(const options *settings, clf_error *error)
{
    size_t removed;
    TRY(clf_cache_clear(settings->cache_dir, &removed, error));
    printf(settings->json ? "{\"removed\":%zu}\n" : "removed %zu entries\n", removed);
    return CLF_OK;
}

/* Some drivers finish a program only at its first launch, so the spec runs once. */
static clf_status warm(job *work)
{
    TRY(job_compile(work));
    TRY(clf_model_run(work->model, NULL, &work->error));
    TRY(clf_context_finish(work->context, &work->error));
    return job_report_counts(work);
}

int command_cache(const options *settings)
{
    const char *verb = settings->operand_count ? settings->operands[0] : "list";
    if (strcmp(verb, "warm") == 0) {
        options rest = *settings;
        rest.command = "cache warm";
        rest.operands++;
        rest.operand_count--;
        return suite_run(&(suite){.settings = &rest, .action = warm});
    }
    if (choice_index("list|clear", verb) < 0 || settings->operand_count > 1)
        return usage_error("cache takes list, clear, or warm and specs");
    clf_error error;
    const clf_status status =
        strcmp(verb, "list") == 0 ? list_cache(settings, &error) : clear_cache(settings, &error);
    return status == CLF_OK ? EXIT_PASSED : report_failure(&error);
}
