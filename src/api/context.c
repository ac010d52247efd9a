/* Creating a context, which wires the runtime to one-call forms, recording and self-checks. */
#include "api/self_check.h"
#include "call/plan_cache.h"
#include "model/record.h"

static void close_context(clf_context *context)
{
    clf_recorder_release(context->recorder);
    clf_plan_cache_release(context->kept);
}

static const context_hooks hooks = {clf_checked_core, clf_recorded_step, clf_plan_cache_make_room,
                                    close_context};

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
    clf_status status = clf_plan_cache_create(made->session->info.memory_bytes, &made->kept, error);
    if (status == CLF_OK)
        status = clf_recorder_create(made, error);
    if (status == CLF_OK)
        *context = made;
    else
        clf_context_release(made);
    return status;
}
