#include "baseline.h"

#include "base/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BASELINE_VERSION = 1, MAX_BASELINE_BYTES = 4 << 20 };
/* Runs differ from each other by more than the batches of one run do. */
#define LEAST_MARGIN 0.1
#define DEVIATIONS 2

static cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* NaN if it is absent. */
static double number(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(member(object, key));
}

cJSON *baseline_create(void)
{
    cJSON *baseline = cJSON_CreateObject();
    if (cJSON_AddNumberToObject(baseline, "baseline_version", BASELINE_VERSION) &&
        cJSON_AddObjectToObject(baseline, "specs"))
        return baseline;
    cJSON_Delete(baseline);
    return NULL;
}

static clf_status check_baseline(const cJSON *baseline, clf_error *error)
{
    if (!member(baseline, "baseline_version") || !cJSON_IsObject(member(baseline, "specs")))
        return INVALID(error, "not a baseline; --save-baseline writes one");
    if (number(baseline, "baseline_version") != BASELINE_VERSION)
        return INVALID(error, "baseline_version is %g, but must be %d",
                       number(baseline, "baseline_version"), BASELINE_VERSION);
    for (const cJSON *entry = member(baseline, "specs")->child; entry; entry = entry->next)
        if (!(number(entry, "median_us") > 0 && number(entry, "noise") >= 0) ||
            !cJSON_IsString(member(entry, "device")))
            return INVALID(error,
                           "specs[\"%s\"] must have a device, a median_us above 0 and a noise",
                           entry->string);
    return CLF_OK;
}

clf_status baseline_load(const char *path, cJSON **baseline, clf_error *error)
{
    arena pool = {0};
    char *contents;
    const clf_status status =
        clf_file_read(path, MAX_BASELINE_BYTES, &pool, &contents, NULL, error);
    *baseline = status == CLF_OK ? cJSON_ParseWithOpts(contents, NULL, true) : NULL;
    clf_arena_free(&pool);
    TRY(status);
    if (check_baseline(*baseline, error) == CLF_OK)
        return CLF_OK;
    clf_error_prefix(error, "%s: ", path);
    cJSON_Delete(*baseline);
    *baseline = NULL;
    return CLF_INVALID;
}

static const char *key_of(const char *spec)
{
    return strncmp(spec, "./", 2) == 0 ? spec + 2 : spec;
}

bool baseline_find(const cJSON *baseline, const char *spec, timing *time, const char **device)
{
    const cJSON *entry = member(member(baseline, "specs"), key_of(spec));
    *time = (timing){.median_us = number(entry, "median_us"), .noise = number(entry, "noise")};
    *device = cJSON_GetStringValue(member(entry, "device"));
    return entry != NULL;
}

void baseline_set(cJSON *baseline, const char *spec, const timing *time, const char *device)
{
    cJSON *specs = member(baseline, "specs");
    cJSON_DeleteItemFromObjectCaseSensitive(specs, key_of(spec));
    cJSON *entry = cJSON_AddObjectToObject(specs, key_of(spec));
    json_set_text(entry, "device", device);
    json_set_number(entry, "median_us", time->median_us);
    json_set_number(entry, "noise", time->noise);
}

double baseline_limit_us(const timing *before, const timing *now)
{
    return before->median_us * (1 + LEAST_MARGIN + DEVIATIONS * hypot(before->noise, now->noise));
}
