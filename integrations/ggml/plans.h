/* Plans, kept by the structure of their recipes. A size that is seen to change becomes a named one.
 */
#pragma once

#include "recipe.h"

enum { MOST_PLANS = 256 };

typedef struct kept_plan {
    recipe recipe; /* At the plan's present sizes. */
    int *names;    /* As recipe_build takes them. */
    clf_value *values;
    clf_plan *plan;
    uint64_t last_use;
    uint64_t user; /* The caller's own mark. It is 0 in a new plan. */
} kept_plan;

typedef struct plan_cache {
    kept_plan plans[MOST_PLANS];
    uint64_t uses;
} plan_cache;

/* Gives a plan at the recipe's sizes. One that has the mark `user` is taken to be right as it is.
 */
clf_status plans_get(plan_cache *self, clf_context *context, const recipe *wanted, uint64_t user,
                     kept_plan **found, clf_error *error);
void plans_clear(plan_cache *self);
