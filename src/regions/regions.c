/* Turns a route into passes, and sizes each by planning it. */
#include "regions/cutting.h"

#include "plan/fusion.h"

#include <math.h>

enum { MOST_SPECIALISED_PASSES = 2, TRIES = 3, LOWERINGS = 8 };

typedef struct pass_outline {
    int begin, end;
    bool closes;
} pass_outline;

typedef struct sizer {
    cutting *work;
    route chosen;
    bool packs, is_finest;
    bool has_heap;
    pass_outline *outlines;
    int count;
    struct counted_pack {
        hash128 key;
        double bytes;
    } * seen; /* The packs of the passes so far. */
    int seen_count;
    double kept_bytes;    /* Of those packs, and of all else that is outside the heap. */
    double lasting_bytes; /* Of the pass that was measured last. */
} sizer;

static double bytes_of(const boundary *place)
{
    return place->on_host ? 0 : (double)clf_tiling_bytes(&place->placement.tiling);
}

static placement placed(cutting *work, const graph_value *value, clf_storage storage)
{
    placement out;
    CUTTING_TRY(work, clf_place(&value->shape, value->dtype, value->layout, storage,
                                &work->options->limits, &out, work->error));
    return out;
}

static void outline_passes(sizer *self)
{
    cutting *work = self->work;
    for (int i = 0, begin = 0; i < self->chosen.stop_count; begin = self->chosen.stops[i++])
        for (int end = begin + 1; end <= self->chosen.stops[i]; end++) {
            const pass_outline outline = {begin, end, end == self->chosen.stops[i]};
            if (!outline.closes && !work->is_statistic[end - 1])
                continue;
            clf_find_cone(work, begin, end, outline.closes);
            if (work->cone.value_count)
                (void)ARENA_PUSH(&work->pool, self->outlines, self->count, outline);
        }
}

static void hold(sizer *self, clf_value value, int pass)
{
    holding *held = &self->work->out->holdings[value];
    held->first = held->is_held ? held->first : pass;
    held->last = pass;
    held->is_held = !is_bound(self->work, value);
}

static void find_holdings(sizer *self)
{
    cutting *work = self->work;
    holding *holdings = work->out->holdings;
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        const bool is_given = is_bound(work, value);
        boundary *place = &holdings[value].place;
        holdings[value] = (holding){0};
        if (is_given)
            *place = work->boundaries[value];
        else
            place->placement = placed(work, &work->graph->values[value], CLF_BUFFER);
        if (clf_is_on_host(work, value, self->chosen.rule.largest) && !place->on_host)
            *place = (boundary){clf_place_on_host(&place->placement.view), .on_host = true};
    }
    for (int i = 0; i < self->count; i++) {
        const cone *of = &work->cone;
        clf_find_cone(work, self->outlines[i].begin, self->outlines[i].end,
                      self->outlines[i].closes);
        for (const clf_value *value = of->values; value < of->values + of->value_count; value++)
            if (clf_cone_reads(work, *value) || clf_cone_writes(work, *value))
                hold(self, *value, i);
        for (int j = 0; of->statistic && j < of->statistic->result_count; j++)
            hold(self, of->statistic->results[j], i);
    }
}

/* Of whole tensors, during a pass; or for -1, all of them. */
static double held_bytes(const cutting *work, int pass)
{
    double bytes = 0;
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        const holding *held = &work->out->holdings[value];
        if (is_bound(work, value)
                ? work->graph->values[value].kind != VALUE_SCALAR
                : held->is_held && (pass < 0 || (held->first <= pass && pass <= held->last)))
            bytes += bytes_of(&held->place);
    }
    return bytes;
}

/* Of the values for the host: what a pass starts with, or leaves, whichever is more. */
static double spilled_bytes(const cutting *work, int pass)
{
    double before = 0, after = 0;
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        const holding *held = &work->out->holdings[value];
        if (!held->is_held || !held->place.on_host || pass < held->first || pass > held->last)
            continue;
        before += pass > held->first ? work->facts[value].bytes : 0;
        after += pass < held->last ? work->facts[value].bytes : 0;
    }
    return fmax(before, after);
}

static double padding_of(const sizer *self, int objects)
{
    return self->has_heap ? (double)objects * HEAP_ALIGNMENT : 0;
}

/* Leaves the schedule in the search. */
static double schedule_bytes(const sizer *self, const clf_graph *graph, const boundary *boundaries)
{
    cutting *work = self->work;
    plan_options options = *work->options;
    options.sources = &work->sources;
    options.chains = graph == work->gathering ? CHAINS_NEVER : options.chains;
    clf_arena_free(&work->steps.pool);
    CUTTING_TRY(work, clf_plan_schedule(graph, boundaries, &options, &work->steps, work->error));
    return (double)clf_schedule_bytes(&work->steps) + padding_of(self, work->steps.object_count);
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

/* Adds those of the schedule's packs that no earlier pass has. */
static void note_packs(sizer *self, const region_pass *pass, const schedule *steps)
{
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
        allowed =
            bytes < INFINITY && bytes > 0
                ? room->bytes * clf_demand_bytes(&work->cone, &needs, ways->rungs[tried]) / bytes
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

static void drop_passes(region_plan *plan)
{
    while (plan->pass_count)
        clf_graph_release(plan->passes[--plan->pass_count].graph);
}

static double fit_pass(sizer *self, const pass_room *room, region_pass *pass)
{
    ladder ways;
    choose_ladder(self, room, &ways);
    const int64_t offset = pass->heap_offset;
    const double own = measure(
        self, ways.rungs[self->is_finest ? ways.count - 1 : find_rung(self, &ways, room)], pass);
    pass->heap_offset = offset;
    return own;
}

static int64_t staging_limit(const sizer *self)
{
    return self->chosen.rule.largest > 0 ? clf_staging_limit(self->work) : LEAST_STAGING_BYTES;
}

/* The most that they may come to. */
static double staging_reserve(const sizer *self)
{
    const cutting *work = self->work;
    bool stages[2] = {false, false};
    for (clf_value value = 1; value < work->graph->value_count; value++) {
        const holding *held = &work->out->holdings[value];
        const graph_value *declared = &work->graph->values[value];
        stages[0] |= held->place.on_host && (held->is_held || declared->is_output);
        stages[1] |=
            held->place.on_host && (held->is_held || declared->kind != VALUE_RESULT ||
                                    (declared->is_output && work->facts[value].last_reader >= 0));
    }
    return (double)((stages[0] + stages[1]) * STAGING_BUFFERS * staging_limit(self));
}

/* None is larger than the largest box. Gives the bytes of all. */
static double size_staging(const sizer *self)
{
    region_plan *out = self->work->out;
    int64_t *bytes = out->staging_bytes;
    bytes[0] = bytes[1] = 0;
    for (const region_pass *pass = out->passes; pass < out->passes + out->pass_count; pass++)
        for (const region_port *port = pass->ports; port < pass->ports + pass->port_count; port++) {
            const graph_value *own = &pass->graph->values[port->inner];
            const int64_t box = dtype_size(own->dtype, clf_shape_count(&own->shape));
            if (port->kind != PORT_GATHER && out->holdings[port->whole].place.on_host)
                bytes[port->kind == PORT_READ] =
                    clamp64(box, bytes[port->kind == PORT_READ], staging_limit(self));
        }
    return (double)(STAGING_BUFFERS * (bytes[0] + bytes[1]));
}

/* Gives the most that the passes and the whole tensors need at once. */
static double size_passes(sizer *self, double reserved)
{
    cutting *work = self->work;
    region_plan *out = work->out;
    drop_passes(out);
    outline_passes(self);
    find_holdings(self);
    CUTTING_NEED(work, out->passes = ARENA_NEW(&out->pool, region_pass, self->count));
    self->has_heap &= self->count > 1;
    if (self->has_heap)
        clf_lay_out_heap(work);
    const double bound = held_bytes(work, self->count);
    double most = bound;
    reserved += staging_reserve(self);
    for (int i = 0; i < self->count; i++) {
        region_pass *pass = &out->passes[i];
        clf_find_cone(work, self->outlines[i].begin, self->outlines[i].end,
                      self->outlines[i].closes);
        const double held =
                         self->has_heap ? (double)pass->heap_offset : held_bytes(work, i) - bound,
                     free = (double)work->max_bytes - reserved - bound - held;
        const pass_room room =
            clf_divide_room(work, self->chosen.rule, free, held, spilled_bytes(work, i));
        double own = fit_pass(self, &room, pass);
        if (own > room.bytes && room.bytes < free)
            own = fit_pass(self, &(pass_room){free, room.largest, 0}, pass);
        note_packs(self, pass, &work->steps);
        self->kept_bytes += self->has_heap ? self->lasting_bytes : 0;
        pass->own_bytes = own < INFINITY ? (int64_t)own : 0;
        out->pass_count++;
        work->trial = NULL;
        most = fmax(most, bound + held + own);
    }
    for (int i = 0; i < self->seen_count; i++)
        self->kept_bytes += self->seen[i].bytes;
    return most;
}

static bool try_route(sizer *self, double reserved)
{
    cutting *work = self->work;
    region_plan *out = work->out;
    const double most = size_passes(self, reserved), kept = self->kept_bytes + size_staging(self),
                 bytes = most + kept, heap = most - held_bytes(work, self->count),
                 cap = (double)work->max_bytes;
    out->bytes = bytes == INFINITY ? UINT64_MAX : (uint64_t)bytes;
    if (bytes > cap || (self->has_heap && heap > (double)work->options->limits.max_alloc))
        return false;
    double all = held_bytes(work, -1) + kept;
    for (int i = 0; i < out->pass_count; i++)
        all += (double)out->passes[i].own_bytes;
    out->heap_bytes = self->has_heap ? (int64_t)heap : 0;
    out->keeps_all = out->heap_bytes || all <= cap;
    if (out->heap_bytes)
        out->bytes += (uint64_t)clf_assign_slots(work, (int64_t)(cap - bytes + heap));
    else if (out->keeps_all)
        out->bytes = (uint64_t)all;
    clf_lay_out_host(work);
    return true;
}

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
static bool crowds_out(cutting *work, double reserved, double seconds)
{
    return 8 * reserved > (double)work->max_bytes &&
           seconds > 1.5 * clf_choose_route(work, 0).seconds;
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
    work->has_heap = !has_images(work);
    for (int tries = 0; tries < TRIES;) {
        sizer attempt = {work, clf_choose_route(work, reserved), .packs = packs,
                         .has_heap = work->has_heap};
        if (!attempt.chosen.stop_count ||
            (packs && crowds_out(work, reserved, attempt.chosen.seconds)))
            break;
        if (try_route(&attempt, reserved))
            return true;
        if (work->out->bytes <= work->max_bytes) {
            work->has_heap = false; /* It is too large for one allocation. */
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
    for (int i = 0; i < LOWERINGS && least != UINT64_MAX && fits_under(work, least - 1); i++) {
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
    if (!try_route(&(sizer){work, leanest, .is_finest = true}, 0))
        work->out->bytes = find_least(work, work->out->bytes);
    else if (!try_route(&(sizer){work, leanest, .is_finest = false}, 0))
        (void)try_route(&(sizer){work, leanest, .is_finest = true}, 0);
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
    drop_passes(plan);
    clf_graph_release(plan->graph);
    clf_arena_free(&plan->pool);
}
