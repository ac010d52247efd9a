/* Turns a route into passes, and divides the memory among them and what they hold. */
#include "regions/sizing.h"

#include <math.h>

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
            if (cone_reads(work, *value) || cone_writes(work, *value))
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

void clf_drop_passes(region_plan *plan)
{
    while (plan->pass_count)
        clf_graph_release(plan->passes[--plan->pass_count].graph);
}

/* What the leanest route needs must not depend on the cap. */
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
    return (double)(staging_limit(self) * STAGING_BUFFERS * (stages[0] + stages[1]));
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
    clf_drop_passes(out);
    outline_passes(self);
    find_holdings(self);
    CUTTING_NEED(work, out->passes = ARENA_NEW(&out->pool, region_pass, self->count));
    self->has_heap &= self->count > 1;
    const int64_t *offsets = self->has_heap ? clf_lay_out_heap(work, self->count) : NULL;
    const double bound = held_bytes(work, self->count);
    double most = bound;
    reserved += staging_reserve(self);
    for (int i = 0; i < self->count; i++) {
        region_pass *pass = &out->passes[i];
        clf_find_cone(work, self->outlines[i].begin, self->outlines[i].end,
                      self->outlines[i].closes);
        const double held = offsets ? (double)offsets[i] : held_bytes(work, i) - bound;
        pass_room room = clf_divide_room(work, self->chosen.rule,
                                         (double)work->max_bytes - reserved - bound - held, held,
                                         spilled_bytes(work, i));
        double own = clf_fit_pass(self, &room, pass);
        if (own > room.bytes && room.bytes < room.free) {
            room = all_the_room(&room);
            own = clf_fit_pass(self, &room, pass);
        }
        clf_note_packs(self, pass);
        self->kept_bytes += self->has_heap ? self->lasting_bytes : 0;
        pass->heap_offset = offsets ? offsets[i] : 0;
        pass->own_bytes = (int64_t)own;
        out->pass_count++;
        work->trial = NULL;
        most = fmax(most, bound + held + own);
    }
    for (int i = 0; i < self->seen_count; i++)
        self->kept_bytes += self->seen[i].bytes;
    return most;
}

bool clf_try_route(sizer *self, double reserved)
{
    cutting *work = self->work;
    region_plan *out = work->out;
    const double most = size_passes(self, reserved), kept = self->kept_bytes + size_staging(self),
                 bytes = most + kept, heap = most - held_bytes(work, self->count),
                 cap = (double)work->max_bytes;
    out->bytes = (uint64_t)bytes;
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
