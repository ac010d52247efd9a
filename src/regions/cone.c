/* What a pass computes, and the directions in which it can be cut. */
#include "regions/cutting.h"

#include <math.h>

/* Of a region's own part, unless the axis is short, as a batch is. */
enum { FEWEST_ELEMENTS = 16, LONG_AXIS = 4 * FEWEST_ELEMENTS };

static void take(cone *self, clf_value value)
{
    if (self->stamps[value] != self->stamp)
        self->values[self->value_count++] = value;
    self->stamps[value] = self->stamp;
}

void clf_find_cone(cutting *work, int begin, int end, bool closes)
{
    cone *self = &work->cone;
    const graph_node *nodes = work->graph->nodes;
    self->begin = begin;
    self->end = end;
    self->closes = closes;
    self->statistic = work->is_statistic[end - 1] ? &nodes[end - 1] : NULL;
    self->node_count = self->value_count = 0;
    self->stamp++;
    if (work->is_statistic[end - 1])
        take(self, nodes[end - 1].inputs[0]);
    int *taken = self->nodes + (end - begin);
    for (int i = end - 1; i >= begin; i--) {
        bool is_needed = false;
        for (int j = 0; j < nodes[i].result_count && !work->is_statistic[i]; j++)
            is_needed |= self->stamps[nodes[i].results[j]] == self->stamp ||
                         cone_writes(work, nodes[i].results[j]);
        if (!is_needed)
            continue;
        *--taken = i;
        self->node_count++;
        for (int j = 0; j < nodes[i].result_count; j++)
            take(self, nodes[i].results[j]);
        for (int j = 0; j < nodes[i].input_count; j++)
            take(self, nodes[i].inputs[j]);
    }
    memmove(self->nodes, taken, (size_t)self->node_count * sizeof *taken);
}

typedef struct tracer {
    const cutting *work;
    const cone *cone;
    track *tracks;
    bool has_grown, is_blocked;
} tracer;

static int64_t length_of(const tracer *self, clf_value value)
{
    return self->work->graph->values[value].shape.dims[self->tracks[value].axis];
}

/* Gives a value the track of a neighbour, with its scale times `times` over `over`. */
static void follow(tracer *self, clf_value value, int axis, const track *from, int64_t times,
                   int64_t over)
{
    track *own = &self->tracks[value];
    int64_t scale;
    if (!checked_mul(from->scale, times, &scale) || scale > MAX_ELEMENTS) {
        self->is_blocked = true;
        return;
    }
    const int64_t finer = over / gcd(scale, over);
    if (own->scale) {
        self->is_blocked |= own->axis != axis || finer > 1 || own->scale != scale / over;
        return;
    }
    for (int i = 0; finer > 1 && i < self->cone->value_count; i++) {
        int64_t *other = &self->tracks[self->cone->values[i]].scale;
        self->is_blocked |= !checked_mul(*other, finer, other);
    }
    *own = (track){axis, .scale = scale / (over / finer)};
    self->has_grown = true;
}

static void trace_node(tracer *self, int index)
{
    const graph_node *node = &self->work->graph->nodes[index];
    const link_list links = self->work->links[index];
    const track *result = &self->tracks[node->results[0]];
    for (int i = 1; i < node->result_count; i++) {
        const track *other = &self->tracks[node->results[i]];
        if (result->scale || other->scale)
            follow(self, node->results[result->scale ? i : 0],
                   (result->scale ? result : other)->axis, result->scale ? result : other, 1, 1);
    }
    for (const axis_link *link = links.items; link < links.items + links.count; link++) {
        if (link->input < 0)
            continue;
        const track *input = &self->tracks[node->inputs[link->input]];
        if (result->scale && result->axis == link->result_axis)
            follow(self, node->inputs[link->input], link->input_axis, result, link->scale,
                   link->divisor);
        else if (input->scale && input->axis == link->input_axis)
            follow(self, node->results[0], link->result_axis, input, link->divisor, link->scale);
    }
}

/* Finds the margins of a node's results. It blocks the direction if a value that follows it has no
 * link at this node. */
static void spoil(tracer *self, int index)
{
    const graph_node *node = &self->work->graph->nodes[index];
    const link_list links = self->work->links[index];
    track *result = &self->tracks[node->results[0]];
    int unlinked = 0;
    bool is_linked = !result->scale;
    for (int i = 0; i < node->input_count; i++)
        unlinked += self->tracks[node->inputs[i]].scale > 0;
    for (const axis_link *link = links.items; link < links.items + links.count; link++) {
        if (!result->scale || result->axis != link->result_axis)
            continue;
        is_linked = true;
        if (link->input < 0)
            continue;
        unlinked--;
        const clf_value input = node->inputs[link->input];
        const int64_t *spoiled = self->tracks[input].spoiled;
        const int64_t first = ceil_div(spoiled[0] * link->divisor - link->first, link->scale),
                      end = ceil_div((length_of(self, input) - spoiled[1]) * link->divisor -
                                         link->last,
                                     link->scale);
        result->spoiled[0] = max64(result->spoiled[0], first);
        result->spoiled[1] = max64(result->spoiled[1], length_of(self, node->results[0]) - end);
    }
    self->is_blocked |= unlinked || !is_linked;
    for (int i = 1; i < node->result_count; i++)
        self->tracks[node->results[i]] = *result;
}

static axis_set gathered_axes(const graph_node *statistic)
{
    return statistic->op == OP_reduce ? statistic->settings.reduce.axes : ALL_AXES & ~(AXIS(2) - 1);
}

/* Blocks and texels are moved whole. */
static bool must_stay_whole(const tracer *self, clf_value value)
{
    const cutting *work = self->work;
    const graph_value *declared = &work->graph->values[value];
    const int axis = self->tracks[value].axis;
    const graph_node *statistic = self->cone->statistic;
    return dtype_is_quantised(declared->dtype) ||
           (declared->is_output && work->boundaries[value].placement.tiling.storage == CLF_IMAGE &&
            axis == texel_lane_axis(&declared->shape)) ||
           (statistic && value == statistic->inputs[0] && !(gathered_axes(statistic) & AXIS(axis)));
}

static void trace(tracer *self, clf_value seed, int axis)
{
    const cone *of = self->cone;
    for (int i = 0; i < of->value_count; i++)
        self->tracks[of->values[i]] = (track){0};
    self->tracks[seed] = (track){axis, .scale = 1};
    for (self->has_grown = true; self->has_grown && !self->is_blocked;) {
        self->has_grown = false;
        for (int i = -of->node_count; i < of->node_count && !self->is_blocked; i++)
            trace_node(self, of->nodes[i < 0 ? -1 - i : i]);
    }
    for (int i = 0; i < of->node_count && !self->is_blocked; i++)
        spoil(self, of->nodes[i]);
}

/* Gives the bytes that its finest regions would save; or 0, and leaves it unused. */
static double find_direction(const cutting *work, clf_value seed, int axis, direction *out)
{
    tracer self = {work, &work->cone, out->tracks, false, false};
    trace(&self, seed, axis);
    int64_t units = INT64_MAX, largest_scale = 0, longest = 0;
    double bytes = 0, largest = -1;
    for (int i = 0; i < work->cone.value_count && !self.is_blocked; i++) {
        const clf_value value = work->cone.values[i];
        const track *own = &out->tracks[value];
        if (!own->scale)
            continue;
        const int64_t length = length_of(&self, value);
        self.is_blocked = must_stay_whole(&self, value);
        units = min64(units, (length - own->spoiled[0] - own->spoiled[1]) / own->scale);
        largest_scale = max64(largest_scale, own->scale);
        longest = max64(longest, length);
        bytes += work->facts[value].bytes;
        if (work->facts[value].bytes > largest)
            out->length = (double)length / (double)own->scale;
        largest = fmax(largest, work->facts[value].bytes);
    }
    *out = (direction){out->tracks, .length = out->length};
    if (self.is_blocked || !largest_scale)
        return 0;
    const int64_t step = longest >= LONG_AXIS ? ceil_div(FEWEST_ELEMENTS, largest_scale) : 1;
    out->shortest_step = step;
    if (units < 2 * step)
        return 0;
    out->units = units;
    return bytes * (double)(units - step) / out->length;
}

/* The largest of those that leave the cone. */
static clf_value find_seed(const cutting *work)
{
    const cone *of = &work->cone;
    clf_value seed = of->statistic ? of->statistic->inputs[0] : 0;
    for (const clf_value *value = of->values; value < of->values + of->value_count; value++)
        if (cone_writes(work, *value) &&
            (!seed || work->facts[*value].bytes > work->facts[seed].bytes))
            seed = *value;
    return seed;
}

static void swap(direction *a, direction *b)
{
    const direction old = *a;
    *a = *b;
    *b = old;
}

void clf_find_directions(cutting *work)
{
    direction *found = work->cone.directions;
    double savings[DIRECTIONS + 1] = {0};
    for (int i = 0; i < DIRECTIONS; i++)
        found[i] = (direction){.tracks = found[i].tracks};
    const clf_value seed = find_seed(work);
    for (int axis = 0; seed && axis < work->graph->values[seed].shape.rank; axis++) {
        savings[DIRECTIONS] = find_direction(work, seed, axis, &found[DIRECTIONS]);
        const int worse = savings[1] < savings[0];
        if (savings[DIRECTIONS] <= savings[worse])
            continue;
        swap(&found[worse], &found[DIRECTIONS]);
        savings[worse] = savings[DIRECTIONS];
    }
    if (found[0].units && found[1].units && found[0].tracks[seed].axis > found[1].tracks[seed].axis)
        swap(&found[0], &found[1]);
}
