/* Upsampling. Places in x are exact fractions, so no size is too large to be rounded rightly. */
#include "base/integer.h"
#include "lower/taps.h"

/* Index at[axis] * in / out. */
static reach scaled(int axis, int64_t in, int64_t out)
{
    const int64_t common = gcd(in, out);
    return (reach){.axis = {axis}, .scale = {in / common}, .divisor = out / common};
}

/* Index (at[axis] + 1/2) * in / out - 1/2. */
static reach scaled_by_centres(int axis, int64_t in, int64_t out)
{
    reach along = scaled(axis, in, out);
    along.first = along.last = along.scale[0] - along.divisor;
    along.scale[0] *= 2;
    along.divisor *= 2;
    return along;
}

void clf_lower_upsample(builder *build, const lowering *op)
{
    const upsample_settings *settings = &op->settings->upsample;
    const view x = clf_view_as_planes(&op->inputs[0]);
    const target result = clf_target_as_planes(build, &op->results[0]);
    tap_work work = clf_taps_of(settings->bilinear ? RULE_BILINEAR : RULE_COPY, &x);
    work.outside = PAD_EDGE;
    for (int i = 0; i < 2; i++) {
        const int axis = FIRST_SPATIAL_AXIS + i;
        const int64_t in = x.shape.dims[axis], out = result.shape.dims[axis];
        reach *along = &work.reach[axis];
        if (!settings->bilinear) {
            *along = scaled(axis, in, out);
        } else if (in != out) {
            *along = !settings->align_corners ? scaled_by_centres(axis, in, out)
                                              : scaled(axis, in - 1, max64(out - 1, 1));
            along->axis[1] = FIRST_TAP_AXIS + i;
            along->scale[1] = along->divisor;
            work.taps[i] = 2;
        }
    }
    clf_build_taps(build, &work, &result);
}
