/* Turning recording on and off, and watching a context's runs. */
#include "model/record.h"

#include "base/clock.h"
#include "base/params.h"
#include "base/path.h"
#include "base/process.h"
#include "base/thread.h"

#include <clfuse/spec.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_MAX_BYTES ((uint64_t)1 << 30)

typedef struct recorder {
    run_observer observer; /* First, so that the two share an address. */
    os_mutex lock;
    record_archive archive;
} recorder;

/* A recorded run holds the lock until `after`, so that the folder cannot change under it. */
static clf_status before(run_observer *observer, const clf_plan *plan, void **note,
                         clf_error *error)
{
    recorder *self = (recorder *)observer;
    recorded_run *run = NULL;
    clf_mutex_lock(&self->lock);
    const clf_status status =
        self->archive.folder ? clf_recording_begin(&self->archive, plan, &run, error) : CLF_OK;
    if (!run)
        clf_mutex_unlock(&self->lock);
    if (status != CLF_OK)
        clf_error_prefix(error, "recording: ");
    *note = run;
    return status;
}

static clf_status after(run_observer *observer, const clf_plan *plan, void *note, bool enqueued,
                        clf_error *error)
{
    recorder *self = (recorder *)observer;
    (void)plan;
    if (!note)
        return CLF_OK;
    const clf_status status = enqueued ? clf_recording_finish(note, error) : CLF_OK;
    clf_recording_free(note);
    clf_mutex_unlock(&self->lock);
    if (status != CLF_OK)
        clf_error_prefix(error, "recording: ");
    return status;
}

static void release(run_observer *observer)
{
    recorder *self = (recorder *)observer;
    clf_arena_free(&self->archive.pool);
    clf_mutex_destroy(&self->lock);
    free(self);
}

/* NULL if out of memory. */
static recorder *recorder_of(clf_context *context)
{
    run_observer *installed = atomic_load(&context->recorder);
    if (installed)
        return (recorder *)installed;
    recorder *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->observer = (run_observer){before, after, release};
    clf_mutex_init(&made->lock);
    if (atomic_compare_exchange_strong(&context->recorder, &installed, &made->observer))
        return made;
    release(&made->observer);
    return (recorder *)installed;
}

/* The prefix sorts by time, and differs between contexts and processes that share the folder. */
static clf_status open_archive(record_archive *archive, const clf_record_params *params,
                               clf_error *error)
{
    TRY(clf_folder_create(params->folder, ACCESS_NORMAL, error));
    const double now = clf_os_date(), origin[] = {clf_os_seconds(), (double)(uintptr_t)archive};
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
    clf_record_params own;
    TRY(clf_params_read(&own, sizeof own, params, "clf_record_params", error));
    if (own.folder && !*own.folder)
        return INVALID(error, "the folder to record into is \"\", but must be a path or NULL");
    recorder *self = recorder_of(context);
    TRY_ALLOC(self, error);
    record_archive opened = {0};
    if (own.folder)
        TRY(open_archive(&opened, &own, error));
    clf_mutex_lock(&self->lock);
    clf_arena_free(&self->archive.pool);
    self->archive = opened;
    clf_mutex_unlock(&self->lock);
    return CLF_OK;
}

clf_status clf_record_from_environment(clf_context *context, clf_error *error)
{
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
    const clf_status status = clf_context_record(
        context, CLF_RECORD(.folder = folder, .max_bytes = (uint64_t)max_bytes), error);
    if (status != CLF_OK)
        clf_error_prefix(error, "CLFUSE_RECORD: ");
    return status;
}
