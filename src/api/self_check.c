#include "api/self_check.h"

#include "backend/table.h"

#include <stdio.h>

#define ADDRESS_RECORD "addresses 1"
#define CHAIN_RECORD "chains 2"
#define EXTENSION_RECORD "extension %d 1"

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

/* Tries something that OpenCL does not promise, unless the record of that name has the answer. */
static clf_status find_verdict(device_session *session, const char *record, const backend *core,
                               trial_of_driver *attempt, int which, bool *works, clf_error *error)
{
    char verdict = read_record(session, record);
    if (!verdict) {
        clf_error failure;
        const clf_status status = attempt(session, core, which, &failure);
        if (status == CLF_NO_MEMORY)
            return FAIL(error, status, "%s", failure.message);
        verdict = status == CLF_OK ? 'y' : 'n';
        if (!session->templates_dir && (status == CLF_OK || clf_will_fail_again(&failure)))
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
    TRY(find_verdict(session, ADDRESS_RECORD, NULL, clf_try_addresses, 0, &works, error));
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
                     clf_try_chains, 0, &works, error));
    if (!works)
        atomic_store(&context->session->chains, CHAINS_NEVER);
    atomic_store(&context->chains_checked, true);
    return CLF_OK;
}

clf_status clf_check_extensions(clf_context *context, const backend *core, clf_error *error)
{
    device_session *session = context->session;
    for (int i = 0; i < EXTENSION_COUNT && session->limits.uses_extensions; i++) {
        if (!core->extension_checks[i] || !session->limits.extensions[i] ||
            atomic_load(&session->checked_extensions) >> i & 1)
            continue;
        char record[32];
        bool works;
        (void)snprintf(record, sizeof record, EXTENSION_RECORD, i);
        TRY(find_verdict(session, record, core, clf_try_extension, i, &works, error));
        atomic_fetch_or(&session->trusted_extensions, (unsigned)works << i);
        atomic_fetch_or(&session->checked_extensions, 1U << i);
    }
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
    for (; (*best)->self_checks && clf_try_as_default(session, *best, &failure) != CLF_OK;
         *best = (*best)->fallback) {
        /* That says nothing about the core. */
        if (failure.status == CLF_NO_MEMORY)
            return FAIL(error, CLF_NO_MEMORY, "%s", failure.message);
        lasting &= clf_will_fail_again(&failure);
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
                  *first = clf_backend_default(&context->session->limits, true), *best = NULL;
    *core = forced ? forced : first;
    if (!(*core)->self_checks || reaches(atomic_load(&context->best_core), *core))
        return CLF_OK;
    /* A core that is forced need win no race. */
    if (!forced || !forced->race)
        TRY(clf_best_core(context, first, &best, error));
    *core = forced ? forced : best;
    if (forced && !reaches(best, forced))
        TRY_AT(clf_try_core(context->session, forced, error), error,
               "the %s core fails its self-check: ", forced->name);
    atomic_store(&context->best_core, *core);
    return CLF_OK;
}

typedef struct listener {
    clf_self_check_report *report;
    void *user;
    clf_error failure;
} listener;

static void tell(listener *to, const char *name, clf_status status)
{
    to->report(to->user, name, status == CLF_OK ? NULL : &to->failure);
}

clf_status clf_context_self_check(clf_context *context, clf_self_check_report *report, void *user,
                                  clf_error *error)
{
    static const char *const names[EXTENSION_COUNT] = {"shuffles", "byte dots", "pair dots",
                                                       "large local memory"};
    REQUIRE(context, error);
    REQUIRE(report, error);
    device_session *session = context->session;
    TRY(clf_session_require_device(session, error));
    const backend *first = clf_backend_default(&session->limits, true);
    /* A matrix unit races against the portable core at its best. */
    if (first->race)
        TRY(clf_check_extensions(context, first->fallback, error));
    listener to = {.report = report, .user = user};
    for (const backend *core = first; core; core = core->fallback) {
        if (core->self_checks)
            tell(&to, core->name, clf_try_as_default(session, core, &to.failure));
        for (int i = 0; i < EXTENSION_COUNT && session->limits.uses_extensions; i++)
            if (core->extension_checks[i] && session->limits.extensions[i])
                tell(&to, names[i], clf_try_extension(session, core, i, &to.failure));
    }
    if (atomic_load(&session->passes_addresses))
        tell(&to, "addresses", clf_try_addresses(session, NULL, 0, &to.failure));
    if (atomic_load(&session->chains) != CHAINS_NEVER)
        tell(&to, "chains",
             clf_try_chains(session, first->chain_check ? first : NULL, 0, &to.failure));
    return CLF_OK;
}
