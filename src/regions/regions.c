/* Tries routes, from the quickest to the leanest, until one fits. */
#include "regions/sizing.h"

#include "plan/fusion.h"

enum { TRIES = 3, LOWERINGS = 8 };

/* Convs mostly pack their weights. */
static double guess_packs(const cutting *work)
{
    double bytes = 0;
    for (const graph_node *node = work->graph->nodes;
         node < work->graph->nodes + work->graph->node_count; node++)
        if (clf_result_order(node->op) == ORDER_CHANNELS_LAST &&
            work->graph->values[node->inputs[1]].kind == VALUE_CONSTANT)
            bytes += work->facts[node->inputs[1]].bytes;
    return 1.25 * bytes;
}

/* Packs are not worth regions so small that they take half as long again. */
static bool crowds_out(const sizer *attempt, double reserved)
{
    cutting *work = attempt->work;
    return 8 * reserved > (double)work->max_bytes &&
           attempt->chosen.seconds > 1.5 * clf_choose_route(work, attempt->has_heap, 0).seconds;
}

static bool has_images(const cutting *work)
{
    const clf_storage usual = work->options->storage;
    bool any = usual == CLF_IMAGE || (!usual && work->options->limits.prefers_images);
    for (clf_value value = 1; value < work->graph->value_count; value++)
        any |= work->graph->values[value].storage == CLF_IMAGE ||
               (is_bound(work, value) &&
                work->boundaries[value].placement.tiling.storage == CLF_IMAGE);
    return any;
}

static bool try_best_route(cutting *work, bool packs)
{
    double reserved = packs ? guess_packs(work) : 0;
    bool has_heap = !has_images(work);
    for (int tries = 0; tries < TRIES;) {
        sizer attempt = {work, clf_choose_route(work, has_heap, reserved), .packs = packs,
                         .has_heap = has_heap};
        if (!attempt.chosen.stop_count || (packs && crowds_out(&attempt, reserved)))
            break;
        if (clf_try_route(&attempt, reserved))
            return true;
        if (has_heap && work->out->bytes <= work->max_bytes) {
            has_heap = false; /* It is too large for one allocation. */
            continue;
        }
        /* The estimates were too low, for the packs or for some pass. */
        const double excess = (double)(work->out->bytes - work->max_bytes);
        reserved =
            attempt.kept_bytes > reserved ? 1.1 * attempt.kept_bytes : reserved + 1.1 * excess;
        tries++;
    }
    return false;
}

static bool fits_under(cutting *work, uint64_t max_bytes)
{
    work->max_bytes = max_bytes;
    return try_best_route(work, true) || try_best_route(work, false);
}

/* A long pass can need a little less than the leanest route, whose need is given. */
static uint64_t find_least(cutting *work, uint64_t least)
{
    const uint64_t refused = work->max_bytes;
    for (int i = 0; i < LOWERINGS && fits_under(work, least - 1); i++) {
        const uint64_t needed = work->out->bytes;
        least = needed > refused && fits_under(work, needed) ? needed : least - 1;
    }
    return least;
}

static void plan(cutting *work)
{
    clf_prepare_graph(work);
    const int count = work->graph->value_count;
    cone *of = &work->cone;
    of->nodes = ARENA_NEW(&work->pool, int, work->graph->node_count);
    of->values = ARENA_NEW(&work->pool, clf_value, count);
    of->stamps = ARENA_NEW(&work->pool, int, count);
    for (int i = 0; i < COUNT_OF(of->directions); i++)
        of->directions[i].tracks = ARENA_NEW(&work->pool, track, count);
    CUTTING_NEED(work, work->out->holdings = ARENA_NEW(&work->out->pool, holding, count));
    if (fits_under(work, work->max_bytes))
        return;
    const route leanest = clf_leanest_route(work);
    if (!clf_try_route(&(sizer){work, leanest, .is_finest = true}, 0))
        work->out->bytes = find_least(work, work->out->bytes);
    else if (!clf_try_route(&(sizer){work, leanest, .is_finest = false}, 0))
        (void)clf_try_route(&(sizer){work, leanest, .is_finest = true}, 0);
}

static clf_status attempt(cutting *work)
{
    work->pool.escape = &work->escape;
    if (setjmp(work->escape))
        return work->status != CLF_OK ? work->status : OUT_OF_MEMORY(work->error);
    plan(work);
    return CLF_OK;
}

clf_status clf_plan_regions(const clf_graph *graph, const boundary *boundaries, const bool *is_open,
                            const plan_options *options, uint64_t max_bytes, region_plan *out,
                            clf_error *error)
{
    *out = (region_plan){0};
    TRY(clf_graph_copy(graph, &out->graph, error));
    cutting work = {out,           out->graph, options, boundaries, is_open, .max_bytes = max_bytes,
                    .error = error};
    const clf_status status = attempt(&work);
    clf_graph_release(work.trial);
    clf_graph_release(work.gathering);
    clf_arena_free(&work.steps.pool);
    clf_arena_free(&work.sources.pool);
    clf_arena_free(&work.pool);
    return status;
}

void clf_region_plan_free(region_plan *plan)
{
    clf_drop_passes(plan);
    clf_graph_release(plan->graph);
    clf_arena_free(&plan->pool);
}
