/* The plans that a context keeps for one-call forms. Any thread may call any function. */
#pragma once

#include "runtime/plan.h"

enum { MAX_KEPT_PLANS = 512 };

typedef struct plan_cache plan_cache;

typedef struct plan_key {
    hash128 work;      /* Of all that the plan depends on. */
    hash128 constants; /* Of which constant tensors it takes. */
} plan_key;

/* The plans together may hold a quarter of the device's memory. */
clf_status clf_plan_cache_create(uint64_t device_bytes, plan_cache **out, clf_error *error);
/* Accepts NULL. */
void clf_plan_cache_release(plan_cache *cache);

/* Takes a plan out for the caller alone, or gives NULL. */
clf_plan *clf_plan_cache_take(plan_cache *cache, const plan_key *key);
/* Keeps a plan that is scheduled and still bound, and drops those least recently used to make
 * room. Its tensors are unbound. */
void clf_plan_cache_put(plan_cache *cache, const plan_key *key, clf_plan *plan);
/* Drops the plans that hold device memory, and returns whether there were any. */
bool clf_plan_cache_make_room(clf_context *context);
/* Marks the axes of a call's graph that keep changing among the calls of its family. */
void clf_plan_cache_mark_changing(plan_cache *cache, hash128 family, clf_graph *graph);
