#include "runtime/context.h"

#include "backend/table.h"
#include "backend/targets.h"
#include "base/params.h"

#include <stdlib.h>

static clf_status set_up(clf_context *context, const clf_context_params *params, clf_error *error)
{
    READ_PARAMS(clf_context_params, own, params, error);
    device_facts described;
    if (own.target)
        TRY(clf_describe_device(own.target, &described, error));
    TRY(clf_session_open(&own, own.target ? &described : NULL, &context->session, error));
    return clf_backends_open(context->session, own.core, &context->forced, error);
}

clf_status clf_context_open(const clf_context_params *params, const context_hooks *hooks,
                            clf_context **context, clf_error *error)
{
    clf_context *made = calloc(1, sizeof *made);
    TRY_ALLOC(made, error);
    made->hooks = hooks;
    atomic_init(&made->references, 1);
    clf_mutex_init(&made->packs.lock);
    made->packs.cap = UINT64_MAX;
    atomic_init(&made->packs.epoch, 1);
    clf_mutex_init(&made->winners.lock);
    clf_mutex_init(&made->refusals.lock);
    RETURN_MADE(set_up(made, params, error), made, context, clf_context_release);
}

clf_context *clf_context_retain(clf_context *context)
{
    atomic_fetch_add(&context->references, 1);
    return context;
}

void clf_context_release(clf_context *context)
{
    if (!context || atomic_fetch_sub(&context->references, 1) > 1)
        return;
    context->hooks->close(context);
    clf_mutex_destroy(&context->packs.lock);
    clf_mutex_destroy(&context->winners.lock);
    clf_arena_free(&context->winners.pool);
    clf_mutex_destroy(&context->refusals.lock);
    clf_arena_free(&context->refusals.pool);
    clf_session_close(context->session);
    free(context);
}

uint64_t clf_context_serial(clf_context *context)
{
    return atomic_fetch_add(&context->last_serial, 1) + 1;
}

clf_status clf_context_with_room(clf_context *context, clf_status (*attempt)(void *, clf_error *),
                                 void *user, clf_error *error)
{
    clf_error failure; /* The caller's is written only if a failure is final. */
    clf_status status = attempt(user, &failure);
    if (status == CLF_NO_MEMORY && context->hooks->drop_kept_plans(context))
        status = attempt(user, &failure);
    while (status == CLF_NO_MEMORY && clf_packs_evict(context))
        if ((status = attempt(user, &failure)) == CLF_OK)
            clf_packs_cap(context);
    return status == CLF_OK ? CLF_OK : FAIL(error, status, "%s", failure.message);
}

clf_status clf_context_finish(clf_context *context, clf_error *error)
{
    REQUIRE(context, error);
    return clf_session_finish(context->session, error);
}

cl_command_queue clf_context_queue(const clf_context *context)
{
    if (!context)
        return NULL;
    atomic_store(&context->session->may_wait_for_caller, true);
    return context->session->queue;
}

clf_status clf_context_device(const clf_context *context, clf_device_info *info, clf_error *error)
{
    REQUIRE(context, error);
    return clf_params_write(info, &context->session->info, sizeof *info, "clf_device_info", error);
}

clf_status clf_context_get_stats(clf_context *context, clf_context_stats *stats, clf_error *error)
{
    REQUIRE(context, error);
    clf_context_stats now = clf_session_stats(context->session);
    now.plans = atomic_load(&context->plans_made);
    clf_mutex_lock(&context->packs.lock);
    now.packed_bytes = context->packs.bytes;
    now.packings = context->packs.fills;
    clf_mutex_unlock(&context->packs.lock);
    return clf_params_write(stats, &now, sizeof now, "clf_context_stats", error);
}
