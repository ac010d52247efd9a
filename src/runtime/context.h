/* The inside of a clf_context. */
#pragma once

#include "runtime/packs.h"
#include "runtime/refusals.h"
#include "runtime/winners.h"

struct backend;

/* What a context asks of the folders above it. api/ wires them in. */
typedef struct context_hooks {
    /* The forced core or else the best one, once it has passed its self-check. */
    clf_status (*checked_core)(clf_context *context, const struct backend **core, clf_error *error);
    /* Turns addresses off in the session unless they pass their self-check. */
    clf_status (*check_addresses)(clf_context *context, clf_error *error);
    clf_status (*check_chains)(clf_context *context, clf_error *error); /* Likewise. */
    /* Trusts those of the core's extensions that pass theirs. */
    clf_status (*check_extensions)(clf_context *context, const struct backend *core,
                                   clf_error *error);
    /* Takes the place of clf_plan_plain_step while the context is recording. */
    clf_status (*recorded_step)(clf_plan *plan, const clf_sync *sync, clf_error *error);
    /* Drops the kept plans that hold device memory, and returns whether there were any. */
    bool (*drop_kept_plans)(clf_context *context);
    void (*close)(clf_context *context); /* Releases `kept` and `recorder`. */
} context_hooks;

struct clf_context {
    device_session *session;
    const struct backend *forced; /* By the caller or by CLFUSE_CORE; or NULL. */
    const context_hooks *hooks;
    atomic_size_t references; /* The caller's, and one for each of its tensors and plans. */
    atomic_uint_least64_t last_serial, plans_made;
    _Atomic(const struct backend *) best_core; /* NULL until one has passed its self-check. */
    struct plan_cache *kept;                   /* The plans of one-call forms. */
    struct recorder *recorder;
    atomic_bool recording;
    winners winners;
    refusals refusals;
    atomic_bool addresses_checked, chains_checked;
    pack_table packs;
};

/* A context with no kept plans and no recorder. */
clf_status clf_context_open(const clf_context_params *params, const context_hooks *hooks,
                            clf_context **context, clf_error *error);
clf_context *clf_context_retain(clf_context *context);
/* From 1, and never given twice, as an address may be. */
uint64_t clf_context_serial(clf_context *context);
/* Repeats an attempt that runs out of memory, while kept plans and packs have some to give back. */
clf_status clf_context_with_room(clf_context *context, clf_status (*attempt)(void *, clf_error *),
                                 void *user, clf_error *error);
/* Makes a tensor in the caller's memory, with no reference to the context. clf_tensor_close ends
 * it. */
clf_status clf_tensor_init(clf_context *context, const clf_tensor_params *params,
                           clf_tensor *tensor, clf_error *error);
