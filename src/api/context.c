/* Creating a context, which wires the runtime to one-call forms, recording and self-checks. */
#include "api/self_check.h"
#include "call/plan_cache.h"
#include "model/record.h"

static void close_context(clf_context *context)
{
    clf_recorder_release(context->recorder);
    clf_plan_cache_release(context->kept);
}

static const context_hooks hooks = {
    clf_checked_core,  clf_check_addresses,      clf_check_chains, clf_check_extensions,
    clf_recorded_step, clf_plan_cache_make_room, close_context};

static clf_status add_parts(clf_context *context, clf_error *error)
{
    TRY(clf_plan_cache_create(context->session->info.memory_bytes, &context->kept, error));
    return clf_recorder_create(context, error);
}

const char *clf_version(void)
{
    return CLF_VERSION;
}

clf_status clf_context_create(const clf_context_params *params, clf_context **context,
                              clf_error *error)
{
    REQUIRE(context, error);
    *context = NULL;
    clf_context *made;
    TRY(clf_context_open(params, &hooks, &made, error));
    RETURN_MADE(add_parts(made, error), made, context, clf_context_release);
}
