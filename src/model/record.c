/* Turning recording on and off. */
#include "model/record.h"

#include "base/clock.h"
#include "base/params.h"
#include "base/path.h"
#include "base/process.h"

#include <clfuse/spec.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define DEFAULT_MAX_BYTES ((uint64_t)1 << 30)

struct recorder {
    os_mutex lock; /* Held for a whole run, so that the folder cannot change under it. */
    record_archive archive;
};

clf_status clf_recorded_step(clf_plan *plan, const clf_sync *sync, clf_error *error)
{
    struct recorder *self = plan->context->recorder;
    TRY(clf_plan_ensure_schedule(plan, error));
    RETURN_LOCKED(&self->lock, self->archive.folder
                                   ? clf_record_run(&self->archive, plan, sync, error)
                                   : clf_plan_plain_step(plan, sync, error));
}

void clf_recorder_release(struct recorder *self)
{
    if (!self)
        return;
    clf_arena_free(&self->archive.pool);
    clf_mutex_destroy(&self->lock);
    free(self);
}

/* The prefix sorts by time, and differs between contexts and processes that share the folder. */
static clf_status open_archive(record_archive *archive, const clf_record_params *params,
                               clf_error *error)
{
    TRY(clf_folder_create(params->folder, ACCESS_NORMAL, error));
    const double now = (double)time(NULL),
                 origin[] = {clf_os_seconds(), (double)(uintptr_t)archive};
    (void)snprintf(archive->prefix, sizeof archive->prefix, "run-%llu-%06x",
                   (unsigned long long)(now * 1e3),
                   (unsigned)(clf_hash(origin, sizeof origin).low & 0xFFFFFF));
    archive->max_bytes = params->max_bytes ? params->max_bytes : DEFAULT_MAX_BYTES;
    archive->folder = clf_arena_string(&archive->pool, params->folder);
    return archive->folder ? CLF_OK : OUT_OF_MEMORY(error);
}

clf_status clf_context_record(clf_context *context, const clf_record_params *params,
                              clf_error *error)
{
    REQUIRE(context, error);
    READ_PARAMS(clf_record_params, own, params, error);
    if (own.folder && !*own.folder)
        return INVALID(error, "the folder to record into is \"\", but must be a path or NULL");
    struct recorder *self = context->recorder;
    record_archive opened = {0};
    if (own.folder)
        TRY(open_archive(&opened, &own, error));
    clf_mutex_lock(&self->lock);
    clf_arena_free(&self->archive.pool);
    self->archive = opened;
    atomic_store(&context->recording, own.folder != NULL);
    clf_mutex_unlock(&self->lock);
    return CLF_OK;
}

clf_status clf_recorder_create(clf_context *context, clf_error *error)
{
    TRY_ALLOC(context->recorder = calloc(1, sizeof *context->recorder), error);
    clf_mutex_init(&context->recorder->lock);
    const char *folder = clf_os_variable("CLFUSE_RECORD"),
               *cap = clf_os_variable("CLFUSE_RECORD_BYTES");
    if (!folder)
        return CLF_OK;
    char *end = NULL;
    errno = 0;
    const long long max_bytes = cap ? strtoll(cap, &end, 10) : 0;
    if (cap && (max_bytes <= 0 || *end || errno))
        return INVALID(error, "CLFUSE_RECORD_BYTES is \"%s\", but must be a whole number above 0",
                       cap);
    TRY_AT(clf_context_record(
               context, CLF_RECORD(.folder = folder, .max_bytes = (uint64_t)max_bytes), error),
           error, "CLFUSE_RECORD: ");
    return CLF_OK;
}
