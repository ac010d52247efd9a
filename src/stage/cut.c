/* Halves a stage's index space until each box fits one launch. Halves are visited in order, so a
 * cut sum is carried from its first part to its last. */
#include "stage/form.h"

#include <math.h>

/* Cutting a sum costs a round trip of the partial results, so it must gain more to be chosen. */
#define SUM_CUT_WORTH 0.7

static bool fits(const port *operand, const box *part)
{
    tile_list tiles;
    return clf_port_tiles(operand, part, &tiles);
}

static bool follows(const port *operand, int axis)
{
    for (int i = 0; i < operand->view.shape.rank; i++)
        if (reach_scale(&operand->reach[i], axis) && operand->view.strides[i])
            return true;
    return false;
}

static bool halve(const form *kernel, const box *part, int axis, box *low, box *high)
{
    const stage *described = kernel->stage;
    if (axis >= described->target.shape.rank ? !kernel->carried : described->whole & AXIS(axis))
        return false;
    const int64_t grain =
        max64(described->grain[axis], axis == described->lane_axis ? described->lanes : 1);
    const int64_t grains = ceil_div(part->end[axis] - part->begin[axis], grain);
    if (grains < 2)
        return false;
    *low = *high = *part;
    /* At a power of two, as the seams of tiles and the edges of kernels' blocks are. */
    low->end[axis] = high->begin[axis] = part->begin[axis] + floor_pow2(grains * 2 / 3) * grain;
    return true;
}

/* How much halving an axis helps the operands that do not fit; negative if it cannot. */
static double gain_of(const form *kernel, const box *part, int axis)
{
    box low, high;
    double gain = -1;
    if (!halve(kernel, part, axis, &low, &high))
        return gain;
    for (int i = 0; i < kernel->port_count; i++) {
        const port *operand = &kernel->ports[i];
        if (!follows(operand, axis) || fits(operand, part))
            continue;
        const double halves = clf_port_spread(operand, &low) + clf_port_spread(operand, &high);
        gain = fmax(gain, 0) + fmax(log(2 * clf_port_spread(operand, part) / halves), 0);
    }
    return axis >= kernel->stage->target.shape.rank ? gain * SUM_CUT_WORTH : gain;
}

static bool cut(builder *build, form *kernel, const box *part, int most)
{
    bool all_fit = true;
    for (int i = 0; all_fit && i < kernel->port_count; i++)
        all_fit = fits(&kernel->ports[i], part);
    if (all_fit)
        return kernel->box_count < most &&
               ARENA_PUSH(&build->pool, kernel->boxes, kernel->box_count, *part);

    int best = -1;
    double best_gain = 0;
    for (int axis = 0; axis < kernel->stage->space.rank; axis++) {
        const double gain = gain_of(kernel, part, axis);
        if (gain > best_gain || (best < 0 && gain >= 0)) {
            best = axis;
            best_gain = gain;
        }
    }
    box low, high;
    if (best < 0 || !halve(kernel, part, best, &low, &high))
        return false;
    kernel->cut |= AXIS(best);
    return cut(build, kernel, &low, most) && cut(build, kernel, &high, most);
}

bool clf_form_cut(builder *build, form *kernel, int most)
{
    box all = {0};
    for (int i = 0; i < kernel->stage->space.rank; i++)
        all.end[i] = kernel->stage->space.dims[i];
    kernel->boxes = NULL;
    kernel->box_count = 0;
    kernel->cut = 0;
    return cut(build, kernel, &all, most);
}
