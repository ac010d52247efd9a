/* The plans that a context keeps for one-call forms. Any thread may call any function. */
#pragma once

#include "runtime/plan.h"

enum { MAX_KEPT_PLANS = 512 };

typedef struct plan_cache plan_cache;

typedef struct plan_key {
    hash128 work; /* Of all that the plan depends on. */
    /* Of which constant tensors it takes. A plan that packs constants serves only those, so that
     * calls which take turns with several weights each keep their own packed copy. */
    hash128 constants;
} plan_key;

/* The plans together may hold a quarter of the device's memory. */
clf_status clf_plan_cache_create(uint64_t device_bytes, plan_cache **out, clf_error *error);
/* Accepts NULL. */
void clf_plan_cache_release(plan_cache *cache);

/* Takes a plan out for the caller alone, or gives NULL. */
clf_plan *clf_plan_cache_take(plan_cache *cache, const plan_key *key);
/* Keeps a plan that has just run and is still bound, and drops those least recently used to make
 * room. Its tensors are unbound. */
void clf_plan_cache_put(plan_cache *cache, const plan_key *key, clf_plan *plan);
/* Drops the plans that hold device memory, and returns whether there were any. */
bool clf_plan_cache_make_room(plan_cache *cache);
/* Drops the plans that hold a packed copy of the constant tensor with this serial. */
void clf_plan_cache_forget(plan_cache *cache, uint64_t serial);
