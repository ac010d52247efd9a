/* Picks among kernels for the same work. */
#include "stage/builder.h"

static int with_rank(const candidate *candidates, int count, int wanted)
{
    for (int i = 0; i < count; i++) {
        int rank = 0;
        for (int j = 0; j < count; j++)
            rank += candidates[j].cost < candidates[i].cost ||
                    (candidates[j].cost == candidates[i].cost && j < i);
        if (rank == wanted)
            return i;
    }
    return 0;
}

static int pick(const plan_options *options, hash128 key, const candidate *candidates, int count)
{
    if (options->trial > 0)
        return with_rank(candidates, count, (int)min64(options->trial, count) - 1);
    for (int i = 0; i < options->tuned_count; i++)
        for (int j = 0; j < count && hash_equal(options->tuned[i].key, key); j++)
            if (strcmp(options->tuned[i].name.text, candidates[j].name.text) == 0)
                return j;
    return with_rank(candidates, count, 0);
}

int clf_build_choose(builder *build, hash128 key, const candidate *candidates, int count)
{
    schedule *out = build->out;
    const int picked = pick(build->options, key, candidates, count);
    const choice made = {
        {key, candidates[picked].name}, count, out->launch_count, out->group_count};
    BUILD_PUSH(build, choices, choice_count, made);
    return picked;
}
