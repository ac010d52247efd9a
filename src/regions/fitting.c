/* Finds how large a pass's regions can be, by planning them. */
#include "regions/sizing.h"

#include <math.h>

enum { MOST_SPECIALISED_PASSES = 2 };

/* Leaves the schedule in the search. */
static double schedule_bytes(const sizer *self, const clf_graph *graph, const boundary *boundaries)
{
    cutting *work = self->work;
    plan_options options = *work->options;
    options.sources = &work->sources;
    options.chains = graph == work->gathering ? CHAINS_NEVER : options.chains;
    clf_arena_free(&work->steps.pool);
    CUTTING_TRY(work, clf_plan_schedule(graph, boundaries, &options, &work->steps, work->error));
    const double padding = self->has_heap ? (double)work->steps.object_count * HEAP_ALIGNMENT : 0;
    return (double)clf_schedule_bytes(&work->steps) + padding;
}

/* Each of up to three sizes of box along a direction has a plan. The largest stands for them, with
 * room to spare. */
static double gathering_bytes(sizer *self, const region_pass *pass, const boundary *operand)
{
    cutting *work = self->work;
    shape box = operand->placement.view.shape;
    double most = 0, plans = 2;
    for (int i = 0; i < DIRECTIONS; i++) {
        const track *along = &pass->ports[pass->port_count - 1].tracks[i];
        plans *= along->scale ? (double)min64(pass->spacings[i].count, 3) : 1;
        box.changing |= along->scale ? AXIS(along->axis) : 0;
    }
    clf_graph_release(work->gathering);
    work->gathering = NULL;
    CUTTING_TRY(work, clf_gathering_graph(work->graph, pass->statistic, &box, &work->gathering,
                                          work->error));
    boundary *boundaries = ARENA_NEW(&work->pool, boundary, work->gathering->value_count);
    boundaries[GATHERED_BOX] = *operand;
    for (int i = 0; i < pass->statistic->result_count; i++)
        boundaries[GATHERED_RESULTS + i] = work->out->holdings[pass->statistic->results[i]].place;
    for (int misaligned = 0; misaligned < 2; misaligned++) {
        boundaries[GATHERED_BOX].placement.tiling.misaligned = misaligned;
        most = fmax(most, schedule_bytes(self, work->gathering, boundaries));
        self->lasting_bytes += plans / 2 * (double)clf_schedule_lasting_bytes(&work->steps);
    }
    return self->has_heap ? most : plans * most;
}

void clf_note_packs(sizer *self, const region_pass *pass)
{
    const schedule *steps = &self->work->steps;
    for (const pack *one = steps->packs; one < steps->packs + steps->pack_count; one++) {
        hash128 key = one->recipe;
        for (int i = 0; i < one->source_count; i++)
            for (const region_port *port = pass->ports; port < pass->ports + pass->port_count;
                 port++)
                if (port->inner == one->sources[i] && port->kind == PORT_READ)
                    key = clf_hash_more(key, &port->whole, sizeof port->whole);
        int place = 0;
        while (place < self->seen_count && !hash_equal(self->seen[place].key, key))
            place++;
        if (place == self->seen_count)
            (void)ARENA_PUSH(&self->work->pool, self->seen, self->seen_count,
                             (struct counted_pack){
                                 key, (double)clf_tiling_bytes(&steps->stores[one->store].tiling)});
    }
}

static double in_heap(const sizer *self, double bytes)
{
    return self->has_heap ? ceil(bytes / HEAP_ALIGNMENT) * HEAP_ALIGNMENT : bytes;
}

/* Without its packs. It leaves the pass's schedule in the search. */
static double measure(sizer *self, const spacing *spacings, region_pass *pass)
{
    cutting *work = self->work;
    clf_make_pass(work, spacings, self->packs, self->count > MOST_SPECIALISED_PASSES, pass);
    boundary *boundaries = ARENA_NEW(&pass->graph->pool, boundary, pass->graph->value_count);
    CUTTING_NEED(work, boundaries);
    double bytes = 0, gathering = 0;
    self->lasting_bytes = 0;
    for (region_port *port = pass->ports; port < pass->ports + pass->port_count; port++) {
        const graph_value *own = &pass->graph->values[port->inner];
        const boundary *whole = &work->out->holdings[port->whole].place;
        boundary *place = &boundaries[port->inner];
        if (port->is_direct) {
            *place = *whole;
        } else if (!place->placement.tiling.storage) {
            place->placement = placed(work, own, own->storage);
            bytes += in_heap(self, bytes_of(place));
        }
        if (port->kind == PORT_GATHER)
            gathering = gathering_bytes(self, pass, place);
    }
    for (clf_value value = 1; value < pass->graph->value_count; value++)
        if (pass->graph->values[value].update) {
            boundaries[value].placement = placed(work, &pass->graph->values[value], CLF_BUFFER);
            bytes += in_heap(self, bytes_of(&boundaries[value]));
        }
    const double scratch = schedule_bytes(self, pass->graph, boundaries);
    self->lasting_bytes += (double)clf_schedule_lasting_bytes(&work->steps);
    pass->tensor_bytes = (int64_t)bytes;
    /* In a heap, a pass and its gatherings take turns with one scratch. */
    return bytes + (self->has_heap ? in_heap(self, fmax(scratch, gathering)) : scratch + gathering);
}

/* Gives the first rung that fits by measurement, as far as the estimates lead to it, or a quicker
 * one; or the last. */
static int find_rung(sizer *self, const ladder *ways, const pass_room *room)
{
    cutting *work = self->work;
    const demand inner = clf_cone_demand(work), needs = clf_demand_with_ports(work, &inner, room);
    int low = 0, high = ways->count - 1;
    for (double allowed = room->bytes; low < high;) {
        const int rung = clf_first_fitting(work, &needs, ways, low, allowed);
        if (rung >= high && high < ways->count - 1)
            break;
        const int tried = rung < high ? rung : (low + high) / 2;
        const double bytes = measure(self, ways->rungs[tried], &(region_pass){0});
        allowed = bytes > 0 ? room->bytes *
                                  clf_demand_bytes(&work->cone, &needs, ways->rungs[tried]) / bytes
                            : allowed;
        if (bytes <= room->bytes)
            high = tried;
        else
            low = tried + 1;
    }
    const int quickest = clf_quickest_rung(&work->cone, &needs, ways, high);
    return quickest > high && measure(self, ways->rungs[quickest], &(region_pass){0}) <= room->bytes
               ? quickest
               : high;
}

/* Finds the cone's directions, which roll if that is quicker. */
static void choose_ladder(const sizer *self, const pass_room *room, ladder *ways)
{
    cutting *work = self->work;
    clf_find_directions(work);
    const direction plain = work->cone.directions[0];
    const demand inner = clf_cone_demand(work);
    const bool streams = clf_cone_streams(work, room->largest);
    clf_make_ladder(work, streams, ways);
    const double seconds = clf_fitting_seconds(work, &inner, ways, room);
    if (self->is_finest || !clf_make_rolling(work))
        return;
    ladder rolling;
    clf_make_ladder(work, streams, &rolling);
    if (clf_fitting_seconds(work, &inner, &rolling, room) < seconds)
        *ways = rolling;
    else
        work->cone.directions[0] = plain;
}

double clf_fit_pass(sizer *self, const pass_room *room, region_pass *pass)
{
    ladder ways;
    choose_ladder(self, room, &ways);
    const int rung = self->is_finest ? ways.count - 1 : find_rung(self, &ways, room);
    return measure(self, ways.rungs[rung], pass);
}
