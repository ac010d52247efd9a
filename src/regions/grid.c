/* Where the regions of a pass lie. */
#include "regions/cutting.h"

#include <math.h>

static spacing spaced(const direction *along, int64_t count)
{
    if (count < 2)
        return (spacing){1, 0, 0};
    const int64_t step = ceil_div(along->units, count),
                  last = along->rolls ? (along->units - 1) / step * step : along->units - step;
    return (spacing){ceil_div(last, step) + 1, step, last};
}

static double share_along(const direction *along, const spacing *regions)
{
    if (regions->count == 1)
        return 1;
    return along->rolls ? (double)regions->step / along->length
                        : 1 - (double)regions->last / along->length;
}

double clf_region_share(const cone *of, const spacing *spacings, unsigned cut)
{
    double share = 1;
    for (int i = 0; i < DIRECTIONS; i++)
        share *= cut >> i & 1 ? share_along(&of->directions[i], &spacings[i]) : 1;
    return share;
}

unsigned clf_cut_set(const cone *of, clf_value value)
{
    unsigned cut = 0;
    for (int i = 0; i < DIRECTIONS; i++)
        cut |= (unsigned)(of->directions[i].units && of->directions[i].tracks[value].scale) << i;
    return cut;
}

/* The next with a shorter step; or the same, if there is none. */
static spacing finer(const direction *along, spacing present)
{
    enum { GROWTH = 7 };
    const int64_t finest = along->units ? along->units / along->shortest_step : 1;
    if (present.count >= finest)
        return present;
    const int64_t longer = along->rolls && !present.step ? (int64_t)along->length : present.step,
                  by_step = longer > 1 ? ceil_div(along->units, longer - 1) : present.count + 1;
    return spaced(along, min64(max64(present.count + 1 + present.count / GROWTH, by_step), finest));
}

/* Each rung cuts where that saves the most memory for the work that it repeats. Long rows are moved
 * sooner, so the outer direction is favoured. It is more so where a GPU streams, since each piece
 * is a transfer, and a slab keeps its slot until all regions across it have run. */
void clf_make_ladder(const cutting *work, bool streams, ladder *out)
{
    const cone *of = &work->cone;
    const double handicap = streams && !work->options->limits.is_cpu ? 0.2 : 0.02;
    spacing present[DIRECTIONS] = {{1, 0, 0}, {1, 0, 0}};
    for (out->count = 0; out->count < MOST_RUNGS;) {
        memcpy(out->rungs[out->count++], present, sizeof present);
        int best = -1;
        double least = INFINITY;
        for (int i = 0; i < DIRECTIONS; i++) {
            const direction *along = &of->directions[i];
            const spacing next = finer(along, present[i]);
            if (next.step == present[i].step)
                continue;
            const double smaller = share_along(along, &present[i]) / share_along(along, &next);
            const double repeated = (double)next.count / (double)present[i].count / smaller;
            const double cost = log(repeated) / log(smaller) + (i ? handicap : 0);
            best = cost < least ? i : best;
            least = fmin(least, cost);
        }
        if (best < 0)
            return;
        present[best] = finer(&of->directions[best], present[best]);
    }
}

int64_t clf_count_regions(const region_pass *pass)
{
    return pass->spacings[0].count * pass->spacings[1].count;
}

int64_t clf_region_place(const region_pass *pass, int64_t region, int way)
{
    const int inner = !pass->rolls;
    return way == inner ? region % pass->spacings[inner].count
                        : region / pass->spacings[inner].count;
}

int64_t clf_region_origin(const region_pass *pass, int64_t region, int way)
{
    const spacing *along = &pass->spacings[way];
    return min64(clf_region_place(pass, region, way) * along->step, along->last);
}

/* To the part of a region that lies inside the whole. */
static void clip(int64_t start, int axis, const shape *whole, region_box *box)
{
    const int64_t begin = clamp64(start, 0, whole->dims[axis]),
                  end = clamp64(start + box->shape.dims[axis], 0, whole->dims[axis]);
    box->whole_start[axis] = begin;
    box->region_start[axis] = begin - start;
    box->shape.dims[axis] = end - begin;
}

bool clf_region_box(const region_plan *plan, const region_pass *pass, const region_port *port,
                    int64_t region, region_box *out)
{
    const shape *whole = &plan->graph->values[port->whole].shape;
    *out = (region_box){.shape = pass->graph->values[port->inner].shape};
    bool is_new = port->kind != PORT_READ || !region;
    for (int i = 0; i < DIRECTIONS; i++) {
        const track *own = &port->tracks[i];
        const int64_t place = clf_region_place(pass, region, i);
        if (!own->scale) {
            is_new &= port->kind == PORT_READ || !place;
            continue;
        }
        const int64_t origin = clf_region_origin(pass, region, i) * own->scale,
                      step = pass->spacings[i].step * own->scale;
        out->shape.changing |= AXIS(own->axis);
        out->whole_start[own->axis] = origin;
        is_new |=
            port->kind == PORT_READ && region && place != clf_region_place(pass, region - 1, i);
        if (pass->rolls && i == 0) {
            clip(origin - own->lag * own->scale, own->axis, whole, out);
            continue;
        }
        if (port->kind == PORT_READ)
            continue;
        const int64_t begin = place ? place * step + own->spoiled[0] : 0,
                      end = place + 1 < pass->spacings[i].count
                                ? (place + 1) * step + own->spoiled[0]
                                : whole->dims[own->axis];
        out->whole_start[own->axis] = begin;
        out->region_start[own->axis] = begin - origin;
        out->shape.dims[own->axis] = end - begin;
    }
    return is_new;
}
