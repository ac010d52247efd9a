#include "api/self_check.h"

#include "backend/table.h"
#include "device/build.h"

#include <clfuse/spec.h>

#define WRONG_RESULT "its result is wrong"

static clf_status check_spec(clf_context *trial, const char *json, clf_error *error)
{
    clf_spec *spec;
    clf_model *model;
    clf_check_result result = {.size = sizeof result};
    TRY(clf_spec_load(CLF_SPEC(.text = json), &spec, error));
    clf_status status = clf_model_create(trial, spec, NULL, &model, error);
    if (status == CLF_OK)
        status = clf_model_check(model, NULL, &result, error);
    if (status == CLF_OK && !result.ok)
        status = FAIL(error, CLF_DEVICE_ERROR, WRONG_RESULT ": %s", result.mismatch);
    clf_model_release(model);
    clf_spec_release(spec);
    return status;
}

/* Runs in a context of its own, so that it waits for none of the caller's work. */
clf_status clf_try_core(const device_session *session, const backend *core, clf_error *error)
{
    clf_context *trial;
    cl_command_queue queue;
    TRY(clf_session_side_queue(session, &queue, error));
    clf_status status =
        clf_context_create(CLF_CONTEXT(.queue = queue, .core = core->core, .cache_dir = "",
                                       .templates_dir = session->templates_dir),
                           &trial, error);
    clf_side_queue_release(queue);
    TRY(status);
    atomic_store(&trial->best_core, core);
    atomic_store(&trial->recording, false);
    for (const char *const *json = core->self_checks; *json && status == CLF_OK; json++)
        status = check_spec(trial, *json, error);
    clf_context_release(trial);
    return status;
}

/* Whether `other` is the core itself, or one that it falls back on. */
static bool reaches(const backend *core, const backend *other)
{
    return core && (core == other || reaches(core->fallback, other));
}

static const backend *recorded_core(device_session *session)
{
    arena pool = {0};
    const char *record = clf_record_get(session, BEST_CORE_RECORD, &pool);
    const backend *core = record ? clf_backend_of((clf_core)*record) : NULL;
    clf_arena_free(&pool);
    return core;
}

static clf_status find_best(device_session *session, const backend **best, clf_error *error)
{
    bool lasting = !session->templates_dir;
    clf_error failure;
    for (; (*best)->self_checks && clf_try_core(session, *best, &failure) != CLF_OK;
         *best = (*best)->fallback) {
        /* That says nothing about the core. */
        if (failure.status == CLF_NO_MEMORY)
            return FAIL(error, CLF_NO_MEMORY, "%s", failure.message);
        /* Any other failure may pass, so it holds for this context only. */
        lasting &= clf_build_was_refused(&failure) || strstr(failure.message, WRONG_RESULT);
    }
    /* With nowhere to keep it, the next process checks again. */
    if (lasting)
        (void)clf_record_put(session, BEST_CORE_RECORD, &(unsigned char){(*best)->core}, 1, NULL);
    return CLF_OK;
}

clf_status clf_best_core(clf_context *context, const backend *first, const backend **best,
                         clf_error *error)
{
    *best = atomic_load(&context->best_core);
    if (!*best)
        *best = recorded_core(context->session);
    if (!reaches(first, *best)) {
        *best = first;
        TRY(find_best(context->session, best, error));
    }
    atomic_store(&context->best_core, *best);
    return CLF_OK;
}

clf_status clf_checked_core(clf_context *context, const backend **core, clf_error *error)
{
    const backend *forced = context->forced,
                  *first = clf_backend_default(&context->session->limits, true), *best;
    *core = forced ? forced : first;
    if (!(*core)->self_checks || reaches(atomic_load(&context->best_core), *core))
        return CLF_OK;
    TRY(clf_best_core(context, first, &best, error));
    *core = forced ? forced : best;
    if (!reaches(best, *core))
        TRY_AT(clf_try_core(context->session, *core, error), error,
               "the %s core fails its self-check: ", (*core)->name);
    atomic_store(&context->best_core, *core);
    return CLF_OK;
}
