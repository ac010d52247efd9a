/* The packed copies of a context's constants. A copy belongs to the tensors that it is made from,
 * and serves every plan that wants its recipe. Any thread may call any function. */
#pragma once

#include "runtime/tensor.h"
#include "stage/schedule.h"

typedef struct pack_table {
    os_mutex lock; /* Also guards the tensors' lists. */
    list_link *newest;
    uint64_t bytes, fills;
    uint64_t cap;      /* Lowered once packs have had to give way, so that they do not thrash. */
    atomic_uint epoch; /* From 1. A new one starts, with no cap, when a constant is released. */
} pack_table;

/* One of a schedule's packs, for the length of a step. */
typedef struct pack_claim {
    clf_tensor *tensor; /* NULL if there is no room for it. */
    uint64_t version;
    bool stale; /* This step must fill it. */
} pack_claim;

/* One plan's hold on its packs. */
typedef struct pack_user {
    uint64_t serial;
    const schedule *steps;
    pack_claim *claims;
} pack_user;

/* Whether to plan the tensor as a constant: it is one, and no pack of it has just been refused. */
bool clf_packs_wanted(const clf_tensor *tensor);
/* Finds or makes each pack, and keeps it until clf_packs_return, which follows a failure too. */
clf_status clf_packs_claim(clf_context *context, const pack_user *user, const binding *bindings,
                           bool *all_fit, clf_error *error);
/* `filled` says that the stale ones' launches are enqueued. On an out-of-order queue, `done`
 * follows those. */
void clf_packs_return(clf_context *context, const pack_user *user, bool filled, cl_event done);
/* Frees about half of the packs that no step is using, and returns whether there were any. */
bool clf_packs_evict(clf_context *context);
/* Lets the packs take no more memory than they have now. */
void clf_packs_cap(clf_context *context);
/* Frees those of a tensor's packs that no step is using. Accepts NULL. */
void clf_packs_drop_unused(clf_tensor *tensor);
/* Frees the packs of a tensor that is being released. */
void clf_packs_forget(clf_tensor *tensor);
