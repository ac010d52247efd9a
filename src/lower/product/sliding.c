/* Depthwise convs with wide windows, on a GPU. */

#include "lower/product/fetching.h"
#include "lower/team.h"

#include <math.h>

enum { FEWEST_TAPS = 4, MOST_TAPS = 32, MOST_TERMS = 1024, MOST_STRIDE = 2, GPU_GROUP = 128 };
enum { MOST_PLACES = 16 };

/* How a work-item takes its share: `places` positions of `run` channels. */
typedef struct slide {
    int places, run;
} slide;

/* The window of the innermost summed axis, if it has neighbouring taps; or else NULL. */
static const reach *find_window(const geometry *form)
{
    const factor *image = &form->work.factors[0];
    const int tap = innermost(form, SET_SUM);
    for (int own = 0; own < image->view.shape.rank; own++) {
        const reach *along = &image->reach[own];
        if (along->axis[1] == tap && along->scale[1] == 1 && along->divisor == 1 &&
            along->scale[0] <= MOST_STRIDE && clf_geometry_set_of(form, along->axis[0]) == SET_ROW)
            return along;
    }
    return NULL;
}

/* Instructions for each useful product, raised where registers or work-items hide few waits. */
static double cost_of(const builder *build, const geometry *form, const reach *window, slide way)
{
    const shape *space = &form->work.space;
    const int64_t size = space->dims[window->axis[0]], taps = space->dims[window->axis[1]];
    const double inputs = (double)((way.places - 1) * window->scale[0] + taps);
    const double products = (double)(way.places * taps * way.run);
    const double fetching = inputs * (2 * way.run + 12) + (double)taps * (way.run + 3);
    const double items = (double)clf_shape_count(&form->work.result.shape) / way.places / way.run /
                         build->limits->compute_units;
    return (1 + fetching / products) * (double)round_up(size, way.places) / (double)size *
           pow(fmax(way.places * way.run / 32.0, 1), 0.2 * (double)window->scale[0]) *
           (1 + 32 / items);
}

static slide choose_across_channels(builder *build, const geometry *form, const reach *window,
                                    int lanes)
{
    static const int counts[] = {2, 4, 7, 8};
    slide ways[2 * COUNT_OF(counts)];
    candidate candidates[COUNT_OF(ways)];
    int count = 0;
    for (int run = lanes; run >= TEXEL_LANES; run /= 2)
        for (int i = 0; i < COUNT_OF(counts); i++, count++) {
            ways[count] = (slide){counts[i], run};
            candidates[count] = clf_candidate_named(cost_of(build, form, window, ways[count]),
                                                    "sliding %dx%d", counts[i], run);
        }
    return ways[clf_build_choose(build, clf_geometry_key(build, form), candidates, count)];
}

bool clf_product_sliding(builder *build, const geometry *given)
{
    geometry form = *given;
    const product *work = &form.work;
    const reach *window = find_window(&form);
    if (!works_in_teams(build) || !window || !clf_target_is_plain(build, &work->result) ||
        !clf_geometry_has_plain_factors(build, &form) ||
        clf_geometry_count(&form, SET_COLUMN, NULL) > 1 ||
        clf_geometry_count(&form, SET_SUM, NULL) > MOST_TERMS)
        return false;
    const int lane_axis = clf_target_lane_axis(build, &work->result), axis = window->axis[0];
    const int64_t taps = work->space.dims[window->axis[1]], size = work->space.dims[lane_axis];
    const bool across_channels = clf_geometry_set_of(&form, lane_axis) == SET_BATCH;
    const int lanes = dtype_bytes(work->result.views[0].dtype) == 2 && size % 8 != 4 ? 8 : 4;
    if (taps < FEWEST_TAPS || taps > MOST_TAPS || size < lanes ||
        !(across_channels || lane_axis == axis))
        return false;
    /* Rows that start anywhere are stored lane by lane, which only many taps make up for. */
    if (!across_channels && taps < MOST_TAPS / 2 &&
        clf_build_alignment(build, &work->result.views[0]) < TEXEL_LANES)
        return false;
    /* More places share each weight's load. */
    slide way = {
        !across_channels && taps >= MOST_TAPS / 2 && size >= MOST_TAPS ? MOST_PLACES : lanes, 1};
    if (across_channels) {
        form.batch_is_inner = true;
        clf_fetching_repack(build, &form, 1, SET_BATCH);
        way = choose_across_channels(build, &form, window, lanes);
    }
    form.runs[0] = form.runs[1] = (fetch_run){lane_axis, way.run};

    stage kernel;
    clf_fetching_start(build, &kernel, "product/sliding.cl", &form, NULL);
    kernel.label = BUILD_NAME(build, "sliding %dx%d", way.places, way.run);
    kernel.lane_axis = lane_axis;
    kernel.fixed = AXIS(window->axis[1]);
    kernel.block[lane_axis] = kernel.lanes = across_channels ? way.run : way.places;
    kernel.block[axis] = way.places;
    kernel.group_size = min64(kernel.group_size, GPU_GROUP);
    clf_stage_define(&kernel, "PLACES", way.places);
    clf_stage_define(&kernel, "SLIDE_AXIS", axis);
    clf_stage_define(&kernel, "TAP_AXIS", window->axis[1]);
    clf_stage_define(&kernel, "STRIDE", window->scale[0]);
    clf_stage_add(build, &kernel);
    return true;
}
