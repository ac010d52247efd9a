/* Chooses where passes end. A long one computes wide margins again, and all that comes before each
 * of its statistics; each end holds whole tensors, on the device or the host. */
#include "regions/cutting.h"

#include "plan/fusion.h"

#include <math.h>

enum { PLAIN_STOPS = 96, MOST_SKIPPED_STOPS = 96 };

/* Here `largest` is a share of the cap. Those that leave room to slabs need a heap, and are last.
 */
static const holding_rule rules[] = {{0.8, 1},   {0.5, 1},   {0.25, 1},   {0.1, 1},
                                     {0.02, 1},  {0.001, 1}, {0.25, 0.3}, {0.1, 0.45},
                                     {0.1, 0.3}, {0.1, 0.2}, {0.02, 0.3}};
enum { WAYS = COUNT_OF(rules) };

/* Whether a later node reads the value, at a stop before that node. */
static bool is_live(const cutting *work, clf_value value, int stop)
{
    return !is_bound(work, value) && work->graph->values[value].producer < stop &&
           work->facts[value].last_reader >= stop;
}

/* Passes must be able to end next to an op that needs a large operand whole. */
static bool may_block(const cutting *work, int index)
{
    const graph_node *node = &work->graph->nodes[index];
    if (node->op == OP_map)
        return node->settings.formula.index_count > 0;
    if (node->op == OP_upsample)
        return node->settings.upsample.bilinear;
    return clf_result_order(node->op) != ORDER_CHANNELS_LAST && node->op != OP_max_pool &&
           node->op != OP_avg_pool && node->op != OP_concat && node->op != OP_pad;
}

/* Those next to such ops, and a sample of the others: where the least is live. */
static route list_stops(cutting *work)
{
    const clf_graph *graph = work->graph;
    const int count = graph->node_count, span = (int)ceil_div(count, PLAIN_STOPS);
    double *live = ARENA_NEW(&work->pool, double, count + 2);
    for (clf_value value = 1; value < graph->value_count; value++) {
        const value_facts *facts = &work->facts[value];
        if (is_bound(work, value) || facts->last_reader < 0)
            continue;
        live[graph->values[value].producer + 1] += facts->bytes;
        live[facts->last_reader + 1] -= facts->bytes;
    }
    route all = {.stops = ARENA_NEW(&work->pool, int, count)};
    for (int stop = 1, leanest = 0; stop <= count; stop++) {
        live[stop] += live[stop - 1];
        const graph_node *next = &graph->nodes[stop];
        const bool is_needed = stop == count || may_block(work, stop) || may_block(work, stop - 1);
        const bool fuses = stop < count && next->op == OP_map &&
                           work->facts[graph->nodes[stop - 1].results[0]].is_fused;
        if (is_needed || (!fuses && (!leanest || live[stop] <= live[leanest])))
            leanest = stop;
        if (leanest && (is_needed || stop % span == 0)) {
            all.stops[all.stop_count++] = leanest;
            leanest = 0;
        }
    }
    return all;
}

route clf_leanest_route(cutting *work)
{
    route all = list_stops(work);
    all.rule.pass_share = 1;
    return all;
}

typedef struct search {
    cutting *work;
    route all;
    holding_rule rules[WAYS];
    int way_count;
    double room[WAYS];
    struct arrival {
        double seconds;
        int from;
    } (*best)[WAYS]; /* By stop, from 1. */
    struct live_bytes {
        double on_device, for_host;
    } (*held)[WAYS]; /* The same. */
} search;

/* The time of the present cone, or infinity. It starts at the stop `from`. */
static void time_cone(search *self, int from, int to, double *seconds)
{
    cutting *work = self->work;
    const cone *of = &work->cone;
    pass_room rooms[WAYS];
    bool streams[WAYS];
    for (int way = 0; way < self->way_count; way++) {
        double held = self->held[from][way].on_device;
        for (const clf_value *value = of->values; value < of->values + of->value_count; value++)
            if (cone_writes(work, *value) && !is_bound(work, *value) &&
                !clf_is_on_host(work, *value, self->rules[way].largest))
                held += work->facts[*value].bytes;
        streams[way] = clf_cone_streams(work, self->rules[way].largest);
        seconds[way] = INFINITY;
        const double staging =
            streams[way] ? 2 * STAGING_BUFFERS * (double)clf_staging_limit(work) : 0;
        rooms[way] = clf_divide_room(
            work, self->rules[way], self->room[way] - held - staging, held,
            fmax(self->held[from][way].for_host, self->held[of->closes ? to : from][way].for_host));
    }
    clf_find_directions(work);
    const demand inner = clf_cone_demand(work);
    do {
        ladder ladders[2];
        ladders[0].count = ladders[1].count = 0;
        for (int way = 0; way < self->way_count; way++) {
            ladder *ways = &ladders[streams[way]];
            if (!ways->count)
                clf_make_ladder(work, streams[way], ways);
            const pass_room all = all_the_room(&rooms[way]);
            double own = clf_fitting_seconds(work, &inner, ways, &rooms[way]);
            if (own == INFINITY && rooms[way].bytes < all.bytes)
                own = clf_fitting_seconds(work, &inner, ways, &all);
            seconds[way] = fmin(seconds[way], own);
        }
    } while (!of->directions[0].rolls && clf_make_rolling(work));
}

static void leave(search *self, int from)
{
    cutting *work = self->work;
    const int begin = from ? self->all.stops[from - 1] : 0;
    double before[WAYS], seconds[WAYS];
    for (int way = 0; way < self->way_count; way++)
        before[way] = self->best[from][way].seconds;
    for (int to = from + 1; to <= min64(self->all.stop_count, from + MOST_SKIPPED_STOPS); to++) {
        const int end = self->all.stops[to - 1];
        bool can_arrive = false;
        for (int way = 0; way < self->way_count; way++)
            can_arrive |= before[way] < INFINITY;
        if (!can_arrive)
            return;
        clf_find_cone(work, begin, end, true);
        time_cone(self, from, to, seconds);
        for (int way = 0; way < self->way_count; way++)
            if (before[way] + seconds[way] < self->best[to][way].seconds)
                self->best[to][way] = (struct arrival){before[way] + seconds[way], from};
        if (!work->is_statistic[end - 1])
            continue;
        clf_find_cone(work, begin, end, false);
        time_cone(self, from, to, seconds);
        for (int way = 0; way < self->way_count; way++)
            before[way] += seconds[way];
    }
}

static void start_way(search *self, int way, double reserved)
{
    const cutting *work = self->work;
    self->rules[way] =
        (holding_rule){rules[way].largest * (double)work->max_bytes, rules[way].pass_share};
    self->room[way] = (double)work->max_bytes - reserved;
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        const bool is_on_host = clf_is_on_host(work, value, self->rules[way].largest);
        self->room[way] -= is_bound(work, value) && !is_on_host ? work->facts[value].bytes : 0;
        for (int i = 0; i < self->all.stop_count; i++) {
            struct live_bytes *held = &self->held[i + 1][way];
            *(is_on_host ? &held->for_host : &held->on_device) +=
                is_live(work, value, self->all.stops[i]) ? work->facts[value].bytes : 0;
        }
    }
    for (int i = 1; i <= self->all.stop_count; i++)
        self->best[i][way].seconds = INFINITY;
}

route clf_choose_route(cutting *work, bool has_heap, double reserved)
{
    search self = {.work = work, .all = list_stops(work)};
    const int count = self.all.stop_count;
    self.best = clf_arena_alloc(&work->pool, (size_t)count + 1, sizeof *self.best);
    self.held = clf_arena_alloc(&work->pool, (size_t)count + 1, sizeof *self.held);
    while (self.way_count < WAYS && (has_heap || rules[self.way_count].pass_share == 1))
        start_way(&self, self.way_count++, reserved);
    for (int from = 0; from < count; from++)
        leave(&self, from);
    int best = 0;
    for (int way = 1; way < self.way_count; way++)
        best = self.best[count][way].seconds < self.best[count][best].seconds ? way : best;
    route chosen = {ARENA_NEW(&work->pool, int, count) + count, 0, self.rules[best],
                    self.best[count][best].seconds};
    for (int at = count; at && chosen.seconds < INFINITY; at = self.best[at][best].from) {
        *--chosen.stops = self.all.stops[at - 1];
        chosen.stop_count++;
    }
    return chosen;
}
