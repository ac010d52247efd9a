/* Chooses where passes end. A long one computes wide margins again, and all that comes before each
 * of its statistics; each end holds whole tensors, on the device or the host. */
#include "regions/cutting.h"

#include "plan/fusion.h"

#include <math.h>

enum { PLAIN_STOPS = 96, MOST_SKIPPED_STOPS = 96 };

/* Of the cap: the largest value that is held on the device. */
static const double device_shares[] = {0.8, 0.5, 0.25, 0.1, 0.02, 0.001};
enum { WAYS = COUNT_OF(device_shares) };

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
    return list_stops(work);
}

typedef struct search {
    cutting *work;
    route all;
    double largest[WAYS], room[WAYS];
    struct arrival {
        double seconds;
        int from;
    } (*best)[WAYS];      /* By stop, from 1. */
    double (*held)[WAYS]; /* The same: on the device. */
} search;

/* The time of the present cone, or infinity. `held` is what lies on the device as it starts. */
static void time_cone(search *self, const double *held, double *seconds)
{
    cutting *work = self->work;
    const cone *of = &work->cone;
    double room[WAYS];
    for (int way = 0; way < WAYS; way++) {
        seconds[way] = INFINITY;
        room[way] = self->room[way] - held[way];
        for (const clf_value *value = of->values; value < of->values + of->value_count; value++)
            if (clf_cone_writes(work, *value) && !is_bound(work, *value) &&
                !clf_is_on_host(work, *value, self->largest[way]))
                room[way] -= work->facts[*value].bytes;
    }
    clf_find_directions(work);
    const demand inner = clf_cone_demand(work);
    do {
        ladder ways;
        clf_make_ladder(of, false, &ways);
        for (int way = 0; way < WAYS; way++)
            seconds[way] = fmin(seconds[way], clf_fitting_seconds(work, &inner, &ways,
                                                                  self->largest[way], room[way]));
    } while (!of->directions[0].rolls && clf_make_rolling(work));
}

static void leave(search *self, int from)
{
    cutting *work = self->work;
    const int begin = from ? self->all.stops[from - 1] : 0;
    double before[WAYS], seconds[WAYS];
    for (int way = 0; way < WAYS; way++)
        before[way] = self->best[from][way].seconds;
    for (int to = from + 1; to <= min64(self->all.stop_count, from + MOST_SKIPPED_STOPS); to++) {
        const int end = self->all.stops[to - 1];
        bool can_arrive = false;
        for (int way = 0; way < WAYS; way++)
            can_arrive |= before[way] < INFINITY;
        if (!can_arrive)
            return;
        clf_find_cone(work, begin, end, true);
        time_cone(self, self->held[from], seconds);
        for (int way = 0; way < WAYS; way++)
            if (before[way] + seconds[way] < self->best[to][way].seconds)
                self->best[to][way] = (struct arrival){before[way] + seconds[way], from};
        if (!work->is_statistic[end - 1])
            continue;
        clf_find_cone(work, begin, end, false);
        time_cone(self, self->held[from], seconds);
        for (int way = 0; way < WAYS; way++)
            before[way] += seconds[way];
    }
}

static void start_way(search *self, int way, double reserved)
{
    const cutting *work = self->work;
    self->largest[way] = device_shares[way] * (double)work->max_bytes;
    self->room[way] = (double)work->max_bytes - reserved;
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        if (clf_is_on_host(work, value, self->largest[way]))
            continue;
        self->room[way] -= is_bound(work, value) ? work->facts[value].bytes : 0;
        for (int i = 0; i < self->all.stop_count; i++)
            self->held[i + 1][way] +=
                is_live(work, value, self->all.stops[i]) ? work->facts[value].bytes : 0;
    }
    for (int i = 1; i <= self->all.stop_count; i++)
        self->best[i][way].seconds = INFINITY;
}

route clf_choose_route(cutting *work, double reserved)
{
    search self = {.work = work, .all = list_stops(work)};
    const int count = self.all.stop_count;
    self.best = clf_arena_alloc(&work->pool, (size_t)count + 1, sizeof *self.best);
    self.held = clf_arena_alloc(&work->pool, (size_t)count + 1, sizeof *self.held);
    for (int way = 0; way < WAYS; way++)
        start_way(&self, way, reserved);
    for (int from = 0; from < count; from++)
        leave(&self, from);
    int best = 0;
    for (int way = 1; way < WAYS; way++)
        best = self.best[count][way].seconds < self.best[count][best].seconds ? way : best;
    route chosen = {ARENA_NEW(&work->pool, int, count) + count, 0, self.largest[best],
                    self.best[count][best].seconds};
    for (int at = count; at && chosen.seconds < INFINITY; at = self.best[at][best].from) {
        *--chosen.stops = self.all.stops[at - 1];
        chosen.stop_count++;
    }
    return chosen;
}
