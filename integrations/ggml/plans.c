#include "plans.h"

#include "failure.h"

static void drop(kept_plan *kept)
{
    clf_plan_release(kept->plan);
    recipe_free(&kept->recipe);
    free(kept->names);
    free(kept->values);
    *kept = (kept_plan){0};
}

void plans_clear(plan_cache *self)
{
    for (int i = 0; i < MOST_PLANS; i++)
        drop(&self->plans[i]);
}

static clf_status plan_anew(kept_plan *kept, clf_context *context, clf_error *error)
{
    clf_graph *graph;
    clf_plan_release(kept->plan);
    kept->plan = NULL;
    clf_status status = recipe_build(&kept->recipe, kept->names, kept->values, &graph, error);
    if (status == CLF_OK)
        status = clf_plan_create(
            context, graph,
            CLF_PLAN(.math = kept->recipe.is_exact ? CLF_MATH_EXACT : CLF_MATH_ROUNDED),
            &kept->plan, error);
    clf_graph_release(graph);
    return status;
}

static clf_status start(kept_plan *kept, clf_context *context, const recipe *wanted,
                        clf_error *error)
{
    drop(kept);
    kept->names = calloc((size_t)wanted->sizes.count + 1, sizeof *kept->names);
    kept->values = calloc((size_t)wanted->calls.count + 1, sizeof *kept->values);
    if (!kept->names || !kept->values || !recipe_copy(wanted, &kept->recipe))
        return out_of_memory(error);
    return plan_anew(kept, context, error);
}

/* Sizes share a name for as long as they have always been equal. */
static clf_status change_sizes(kept_plan *kept, clf_context *context, const recipe *wanted,
                               clf_error *error)
{
    struct change {
        int name;
        double from, to;
    } changes[MOST_NAMED_SIZES];
    int count = 0;
    bool keeps_names = true;
    for (int i = 0; i < wanted->sizes.count; i++) {
        const struct change own = {kept->names[i], kept->recipe.sizes.items[i],
                                   wanted->sizes.items[i]};
        if (!own.name && own.from == own.to)
            continue;
        int like = 0;
        while (like < count && (changes[like].name != own.name || changes[like].from != own.from ||
                                changes[like].to != own.to))
            like++;
        if (like == MOST_NAMED_SIZES)
            return start(kept, context, wanted, error);
        count += like == count;
        changes[like] = own;
        keeps_names &= own.name == like + 1;
        kept->names[i] = like + 1;
        kept->recipe.sizes.items[i] = own.to;
    }
    if (!keeps_names)
        return plan_anew(kept, context, error);
    size_name names[MOST_NAMED_SIZES];
    clf_size sizes[MOST_NAMED_SIZES];
    for (int i = 0; i < count; i++) {
        names[i] = name_of_size(i + 1);
        sizes[i] = (clf_size){names[i].text, (int64_t)changes[i].to};
    }
    return count ? clf_plan_resize(kept->plan, sizes, (size_t)count, error) : CLF_OK;
}

clf_status plans_get(plan_cache *self, clf_context *context, const recipe *wanted, uint64_t user,
                     kept_plan **found, clf_error *error)
{
    kept_plan *const end = self->plans + MOST_PLANS, *kept = self->plans, *oldest = kept;
    clf_status status = CLF_OK;
    while (kept < end && kept->user != user)
        kept++;
    if (kept == end) {
        for (kept = self->plans;
             kept < end && !(kept->plan && recipes_match(&kept->recipe, wanted)); kept++)
            oldest = kept->last_use < oldest->last_use ? kept : oldest;
        status = kept < end ? change_sizes(kept, context, wanted, error)
                            : start(kept = oldest, context, wanted, error);
        kept->user = 0;
    }
    kept->last_use = ++self->uses;
    if (status != CLF_OK)
        drop(kept);
    *found = kept;
    return status;
}
