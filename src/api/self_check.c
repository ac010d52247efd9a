#include "api/self_check.h"

#include "backend/table.h"
#include "device/build.h"

#include <clfuse/spec.h>

#define WRONG_RESULT "its result is wrong"
#define ADDRESS_RECORD "addresses 1"
#define CHAIN_RECORD "chains 2"
enum { REPEATED_STEPS = 4 };

/* The first byte of a record, or 0. */
static char read_record(device_session *session, const char *name)
{
    arena pool = {0};
    const char *record = clf_record_get(session, name, &pool);
    char first = '\0';
    if (record)
        first = *record;
    clf_arena_free(&pool);
    return first;
}

/* Any other failure may pass, so it holds for one context only. */
static bool will_fail_again(const clf_error *failure)
{
    return clf_build_was_refused(failure) || strstr(failure->message, WRONG_RESULT);
}

static clf_status check_spec(clf_context *trial, const char *json, int64_t steps, clf_error *error)
{
    clf_spec *spec;
    clf_model *model;
    clf_check_result result = {.size = sizeof result};
    TRY(clf_spec_load(CLF_SPEC(.text = json), &spec, error));
    clf_status status = clf_model_create(trial, spec, NULL, &model, error);
    /* A plan takes up addresses once it has been waited for, which is after the first check. */
    for (int round = 0; status == CLF_OK && round < (steps > 1 ? 2 : 1); round++) {
        status =
            clf_model_check(model, CLF_PARAMS(clf_check_params, .steps = steps), &result, error);
        /* The note says that a second run, launch by launch, was needed. */
        if (status == CLF_OK && (!result.ok || *result.note))
            status = FAIL(error, CLF_DEVICE_ERROR, WRONG_RESULT ": %s", result.mismatch);
    }
    clf_model_release(model);
    clf_spec_release(spec);
    return status;
}

/* A context of its own waits for none of the caller's work. */
static clf_status open_trial(const device_session *session, const backend *core,
                             clf_context **trial, clf_error *error)
{
    cl_command_queue queue;
    TRY(clf_session_side_queue(session, &queue, error));
    const clf_status status =
        clf_context_create(CLF_CONTEXT(.queue = queue, .core = core ? core->core : CLF_CORE_AUTO,
                                       .cache_dir = "", .templates_dir = session->templates_dir),
                           trial, error);
    clf_side_queue_release(queue);
    TRY(status);
    atomic_store(&(*trial)->best_core, core);
    atomic_store(&(*trial)->recording, false);
    atomic_store(&(*trial)->addresses_checked, true);
    atomic_store(&(*trial)->chains_checked, true);
    atomic_store(&(*trial)->session->passes_addresses, false);
    atomic_store(&(*trial)->session->chains, CHAINS_NEVER);
    return CLF_OK;
}

clf_status clf_try_core(const device_session *session, const backend *core, clf_error *error)
{
    clf_context *trial;
    TRY(open_trial(session, core, &trial, error));
    clf_status status = CLF_OK;
    for (const char *const *json = core->self_checks; *json && status == CLF_OK; json++)
        status = check_spec(trial, *json, 1, error);
    clf_context_release(trial);
    return status;
}

/* Each check writes and reads its tensors, and between those they must stay where they are. */
static clf_status try_addresses(clf_context *trial, clf_error *error)
{
    /* clang-format off */
    static const char json[] = SPEC_TEXT({"version": 1, "outputs": ["y"], "updates": {"x": "y"},
        "tensors": {"x": {"shape": [256, 256]}, "b": {"shape": [256, 256]}},
        "ops": [{"op": "transpose", "in": ["x"], "out": "t", "perm": [1, 0]},
                {"op": "map", "out": "y", "expr": "t + b"}]});
    /* clang-format on */
    atomic_store(&trial->session->passes_addresses, true);
    return check_spec(trial, json, REPEATED_STEPS, error);
}

/* Each stage reads what all work-groups wrote in the one before, in memory that they have read
 * earlier. */
static clf_status try_chains(clf_context *trial, clf_error *error)
{
    /* clang-format off */
#define TURN(from, to) {"op": "transpose", "in": [#from], "out": TEXT_OF(from##_t), "perm": [1, 0]}, \
                       {"op": "map", "out": #to, "expr": TEXT_OF(from##_t + b)}
#define TEXT_OF(words) #words
    static const char json[] = SPEC_TEXT({"version": 1, "outputs": ["y"],
        "tensors": {"x": {"shape": [512, 512]}, "b": {"shape": [512, 512]}},
        "ops": [TURN(x, c), TURN(c, d), TURN(d, e), TURN(e, f), TURN(f, g), TURN(g, y)]});
    /* clang-format on */
    atomic_store(&trial->session->chains, CHAINS_ALWAYS);
    const backend *core = atomic_load(&trial->best_core);
    if (core && core->chain_check)
        TRY(check_spec(trial, core->chain_check, REPEATED_STEPS, error));
    return check_spec(trial, json, REPEATED_STEPS, error);
}

/* Tries something that OpenCL does not promise, unless the record of that name has the answer. */
static clf_status find_verdict(device_session *session, const char *record, const backend *core,
                               clf_status (*attempt)(clf_context *, clf_error *), bool *works,
                               clf_error *error)
{
    char verdict = read_record(session, record);
    if (!verdict) {
        clf_error failure;
        clf_context *trial = NULL;
        clf_status status = open_trial(session, core, &trial, &failure);
        status = status == CLF_OK ? attempt(trial, &failure) : status;
        clf_context_release(trial);
        if (status == CLF_NO_MEMORY)
            return FAIL(error, status, "%s", failure.message);
        verdict = status == CLF_OK ? 'y' : 'n';
        if (!session->templates_dir && (status == CLF_OK || will_fail_again(&failure)))
            (void)clf_record_put(session, record, &verdict, 1, NULL);
    }
    *works = verdict == 'y';
    return CLF_OK;
}

clf_status clf_check_addresses(clf_context *context, clf_error *error)
{
    device_session *session = context->session;
    if (!atomic_load(&session->passes_addresses) || atomic_load(&context->addresses_checked))
        return CLF_OK;
    bool works;
    TRY(find_verdict(session, ADDRESS_RECORD, NULL, try_addresses, &works, error));
    atomic_store(&session->passes_addresses, works);
    atomic_store(&session->distrusts_addresses, !works);
    atomic_store(&context->addresses_checked, true);
    return CLF_OK;
}

clf_status clf_check_chains(clf_context *context, clf_error *error)
{
    if (atomic_load(&context->chains_checked))
        return CLF_OK;
    bool works;
    const backend *core = clf_backend_default(&context->session->limits, true);
    if (core->chain_check)
        TRY(clf_best_core(context, core, &core, error));
    TRY(find_verdict(context->session, CHAIN_RECORD, core && core->chain_check ? core : NULL,
                     try_chains, &works, error));
    if (!works)
        atomic_store(&context->session->chains, CHAINS_NEVER);
    atomic_store(&context->chains_checked, true);
    return CLF_OK;
}

/* Whether `other` is the core itself, or one that it falls back on. */
static bool reaches(const backend *core, const backend *other)
{
    return core && (core == other || reaches(core->fallback, other));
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
        lasting &= will_fail_again(&failure);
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
    if (!*best) {
        const char recorded = read_record(context->session, BEST_CORE_RECORD);
        *best = recorded ? clf_backend_of((clf_core)recorded) : NULL;
    }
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
    if (forced && !reaches(best, forced))
        TRY_AT(clf_try_core(context->session, forced, error), error,
               "the %s core fails its self-check: ", forced->name);
    atomic_store(&context->best_core, *core);
    return CLF_OK;
}
