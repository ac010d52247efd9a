/* A transposed conv of stride s meets only every s-th tap at each position. Taken one phase of the
 * positions at a time, it is an ordinary conv with those taps, and wastes nothing. */
#include "lower/product/product.h"

#include "lower/backend.h"

/* Each phase is a launch, and may be a program. */
enum { MOST_PHASES = 4 };
#define FEWEST_FLOPS 2e7

static void build_phase(builder *build, const product *work, int own, int64_t phase)
{
    product part = *work;
    reach *back = &part.factors[0].reach[own];
    factor *weights = &part.factors[1];
    const int position = back->axis[0], tap = back->axis[1];
    const int64_t stride = back->divisor, first_tap = (phase + back->first) % stride;
    const int64_t positions = ceil_div(work->space.dims[position] - phase, stride);
    const int64_t taps = max64(ceil_div(work->space.dims[tap] - first_tap, stride), 0);
    part.space.dims[position] = positions;
    part.space.dims[tap] = taps;
    part.result = clf_target_slice(build, &work->result, position, phase, positions, stride);
    for (int i = 0; i < weights->view.shape.rank; i++)
        if (reach_scale(&weights->reach[i], tap))
            weights->view = clf_view_slice(&weights->view, i, first_tap, taps, stride);
    *back = reach_window(position, 1, tap, taps > 1 ? -1 : 0, -(phase + back->first) / stride);
    clf_build_product(build, &part);
}

bool clf_product_in_phases(builder *build, const product *work)
{
    const double flops = clf_geometry_flops(&(geometry){.work = *work, .split_axis = -1});
    if (flops < FEWEST_FLOPS &&
        !(build->options->core_forced && build->options->core->needs_phases))
        return false;
    for (int own = 0; own < work->factors[0].view.shape.rank; own++) {
        const reach *back = &work->factors[0].reach[own];
        /* Texels are written whole, so their axis cannot be taken in steps. */
        const bool in_texels = clf_target_has_images(build, &work->result) &&
                               back->axis[0] == clf_target_lane_axis(build, &work->result);
        if (back->divisor < 2 || back->divisor > MOST_PHASES || back->scale[1] < -1 || in_texels)
            continue;
        for (int64_t phase = 0; phase < min64(back->divisor, work->space.dims[back->axis[0]]);
             phase++)
            build_phase(build, work, own, phase);
        return true;
    }
    return false;
}
