#include "api/trials.h"

#include "base/clock.h"
#include "device/build.h"
#include "lower/backend.h"

#include <clfuse/spec.h>

#include <limits.h>
#include <math.h>

#define WRONG_RESULT "its result is wrong"
#define NO_FASTER "it is no faster"
enum { REPEATED_STEPS = 4, RACE_ROUNDS = 5 };

bool clf_will_fail_again(const clf_error *failure)
{
    return clf_build_was_refused(failure) || strstr(failure->message, WRONG_RESULT) ||
           strstr(failure->message, NO_FASTER);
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
    atomic_store(&(*trial)->session->checked_extensions, UINT_MAX);
    atomic_store(&(*trial)->session->trusted_extensions, atomic_load(&session->trusted_extensions));
    atomic_store(&(*trial)->session->passes_addresses, false);
    atomic_store(&(*trial)->session->chains, CHAINS_NEVER);
    return CLF_OK;
}

/* What a trial's session has on, beside the extensions that are trusted already. */
typedef struct tried {
    bool addresses;
    chain_use chains;
    unsigned extensions; /* Unless 0, in place of those. */
} tried;

static clf_status check_specs(const device_session *session, const backend *core, tried on,
                              const char *const *specs, clf_error *error)
{
    clf_context *trial;
    TRY(open_trial(session, core, &trial, error));
    atomic_store(&trial->session->passes_addresses, on.addresses);
    atomic_store(&trial->session->chains, on.chains);
    if (on.extensions)
        atomic_store(&trial->session->trusted_extensions, on.extensions);
    clf_status status = CLF_OK;
    for (; *specs && status == CLF_OK; specs++)
        status = check_spec(trial, *specs, on.addresses || on.chains ? REPEATED_STEPS : 1, error);
    clf_context_release(trial);
    return status;
}

clf_status clf_try_core(const device_session *session, const backend *core, clf_error *error)
{
    return check_specs(session, core, (tried){0}, core->self_checks, error);
}

/* One side of a race. */
typedef struct runner {
    clf_context *trial;
    clf_spec *spec;
    clf_model *model;
    double seconds; /* The least so far. */
} runner;

static clf_status time_steps(runner *side, clf_error *error)
{
    const double start = clf_os_seconds();
    for (int step = 0; step < REPEATED_STEPS; step++)
        TRY(clf_model_run(side->model, NULL, error));
    TRY(clf_context_finish(side->trial, error));
    side->seconds = fmin(side->seconds, clf_os_seconds() - start);
    return CLF_OK;
}

/* The two take turns, so that a GPU's rising clock meets both. The first round compiles. */
static clf_status run_race(const device_session *session, const backend *core, runner sides[2],
                           clf_error *error)
{
    for (runner *side = sides; side < sides + 2; side++) {
        TRY(open_trial(session, side == sides ? core : core->fallback, &side->trial, error));
        TRY(clf_spec_load(CLF_SPEC(.text = core->race), &side->spec, error));
        TRY(clf_model_create(side->trial, side->spec, NULL, &side->model, error));
    }
    for (int turn = 0; turn < 2 * RACE_ROUNDS; turn++)
        TRY(time_steps(&sides[turn % 2], error));
    return sides[0].seconds < sides[1].seconds ? CLF_OK : FAIL(error, CLF_UNSUPPORTED, NO_FASTER);
}

clf_status clf_try_as_default(const device_session *session, const backend *core, clf_error *error)
{
    TRY(clf_try_core(session, core, error));
    runner sides[2] = {{.seconds = INFINITY}, {.seconds = INFINITY}};
    const clf_status status = core->race ? run_race(session, core, sides, error) : CLF_OK;
    for (int i = 0; i < 2; i++) {
        clf_model_release(sides[i].model);
        clf_spec_release(sides[i].spec);
        clf_context_release(sides[i].trial);
    }
    return status;
}

/* Each check writes and reads its tensors, and between those they must stay where they are. */
clf_status clf_try_addresses(const device_session *session, const backend *core, int which,
                             clf_error *error)
{
    (void)which;
    /* clang-format off */
    static const char json[] = SPEC_TEXT({"version": 1, "outputs": ["y"], "updates": {"x": "y"},
        "tensors": {"x": {"shape": [256, 256]}, "b": {"shape": [256, 256]}},
        "ops": [{"op": "transpose", "in": ["x"], "out": "t", "perm": [1, 0]},
                {"op": "map", "out": "y", "expr": "t + b"}]});
    /* clang-format on */
    return check_specs(session, core, (tried){.addresses = true}, (const char *[]){json, NULL},
                       error);
}

/* Each stage reads what all work-groups wrote in the one before, in memory that they have read
 * earlier. */
clf_status clf_try_chains(const device_session *session, const backend *core, int which,
                          clf_error *error)
{
    (void)which;
    /* clang-format off */
#define TURN(from, to) {"op": "transpose", "in": [#from], "out": TEXT_OF(from##_t), "perm": [1, 0]}, \
                       {"op": "map", "out": #to, "expr": TEXT_OF(from##_t + b)}
#define TEXT_OF(words) #words
    static const char json[] = SPEC_TEXT({"version": 1, "outputs": ["y"],
        "tensors": {"x": {"shape": [512, 512]}, "b": {"shape": [512, 512]}},
        "ops": [TURN(x, c), TURN(c, d), TURN(d, e), TURN(e, f), TURN(f, g), TURN(g, y)]});
    /* clang-format on */
    return check_specs(session, core, (tried){.chains = CHAINS_ALWAYS},
                       (const char *[]){json, core ? core->chain_check : NULL, NULL}, error);
}

clf_status clf_try_extension(const device_session *session, const backend *core, int which,
                             clf_error *error)
{
    return check_specs(session, core, (tried){.extensions = 1U << which},
                       (const char *[]){core->extension_checks[which], NULL}, error);
}
