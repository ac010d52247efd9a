/* Products that gain nothing from tiles in local memory. */

#include "base/integer.h"
#include "lower/product/fetching.h"

#include <math.h>

enum {
    MOST_UNROLLED_TERMS = 32,
    MOST_DEPTHWISE_TAPS = 49,
    DEPTHWISE_PLACES = 8,
    DEPTHWISE_CHANNELS = 256,
    DEPTHWISE_GROUP = 8,
    FEWEST_REPEATS = 4,
    GPU_GROUP = 128
};

static int direct_lanes(const builder *build, const geometry *form, int lane_axis)
{
    const product *work = &form->work;
    const int64_t size = size_for_lanes(&work->space, lane_axis);
    int lanes = (int)min64(build->limits->is_cpu ? 16 : dtype_lanes(work->result.views[0].dtype),
                           ceil_pow2(size));
    if (lanes == 8 && size % 8 == 4)
        lanes = 4;
    /* Along a window, a GPU's neighbouring work-items make better vectors than lanes do. */
    for (int side = 0; side < 2 && !build->limits->is_cpu; side++)
        for (int own = 0; own < work->factors[side].view.shape.rank; own++)
            if (reach_scale(&work->factors[side].reach[own], lane_axis) &&
                work->factors[side].reach[own].scale[1])
                lanes = 1;
    if (lanes >= TEXEL_LANES)
        return lanes;
    return clf_target_has_images(build, &work->result) ? TEXEL_LANES : 1;
}

/* Along an axis that only one factor follows, the other's loads are shared. -1 if there is none. */
static int repeat_axis(const geometry *form, int lane_axis)
{
    const set_id first = clf_geometry_set_of(form, lane_axis) == SET_ROW ? SET_COLUMN : SET_ROW;
    for (int side = 0; side < 2; side++) {
        const axis_list *list = &form->sets[side ? !first : first];
        for (int i = 0; i < list->count; i++)
            if (list->axes[i] != lane_axis &&
                form->work.space.dims[list->axes[i]] >= FEWEST_REPEATS &&
                !(form->work.varying & AXIS(list->axes[i])))
                return list->axes[i];
    }
    return -1;
}

/* Whole inner axes of the sum, while no launch can cut them. */
static int64_t inner_terms(const builder *build, const geometry *form)
{
    const axis_list *sums = &form->sets[SET_SUM];
    int64_t terms = 1;
    if (build->limits->is_cpu || form->split_axis >= 0 ||
        !clf_geometry_has_plain_factors(build, form))
        return terms;
    for (int i = 0; i < sums->count && !axis_changes(&form->work.space, sums->axes[i]) &&
                    terms * form->work.space.dims[sums->axes[i]] <= MOST_UNROLLED_TERMS;
         i++)
        terms *= form->work.space.dims[sums->axes[i]];
    return terms;
}

/* More repeats share more loads, but leave fewer work-items to hide the wait for them. */
static int choose_repeats(builder *build, const geometry *form, int along, int lanes)
{
    static const int counts[] = {1, 2, 4, 7};
    if (build->options->is_draft)
        return 1;
    if (along < 0 || build->limits->is_cpu || form->work.varying)
        return along < 0 ? 1 : FEWEST_REPEATS;
    const int64_t size = form->work.space.dims[along],
                  stride = clf_factor_scale(&form->work.factors[0], along);
    const double vectors = (double)clf_shape_count(&form->work.result.shape) / lanes;
    candidate candidates[COUNT_OF(counts)];
    for (int i = 0; i < COUNT_OF(counts); i++) {
        const double repeats = counts[i], filled = (double)size / (double)round_up(size, counts[i]);
        const double items = vectors / repeats / build->limits->compute_units;
        /* Sums and, with a stride, inputs that no neighbour shares, take registers. */
        const double registers = pow(fmax(repeats * lanes * (double)stride / 32, 1), 0.6);
        const double cost = (1 + 2 / repeats) * registers / filled * (1 + 128 / items);
        candidates[i] = clf_candidate_named(cost, "direct %d", counts[i]);
    }
    return counts[clf_build_choose(build, clf_geometry_key(build, form), candidates,
                                   COUNT_OF(counts))];
}

/* On a CPU, a depthwise conv with its channels last. */
static bool try_depthwise(builder *build, const geometry *form)
{
    const product *work = &form->work;
    const axis_list *sums = &form->sets[SET_SUM];
    const fetch_run *run = &form->runs[0];
    bool suits = build->options->core->works_alone && run->length > 1 &&
                 clf_geometry_set_of(form, run->axis) == SET_BATCH &&
                 dtype_is_float(work->factors[0].view.dtype) &&
                 dtype_is_float(work->factors[1].view.dtype) &&
                 clf_geometry_count(form, SET_SUM, NULL) <= MOST_DEPTHWISE_TAPS &&
                 clf_geometry_has_plain_factors(build, form) &&
                 clf_target_is_plain(build, &work->result);
    for (int i = 0; i < sums->count; i++)
        suits &=
            !axis_changes(&work->space, sums->axes[i]) && !(work->varying & AXIS(sums->axes[i]));
    if (!suits)
        return false;
    stage kernel;
    clf_fetching_start(build, &kernel, "cpu/depthwise.cl", form, NULL);
    kernel.label = "depthwise";
    clf_stage_define(&kernel, "USES_EXTENSIONS", build->limits->uses_extensions);
    kernel.carries = 0;
    clf_stage_vectorise(build, &kernel, run->length);
    kernel.wants_long_indices = true;
    /* Many channels share the cost of finding a window from sizes that are arguments. */
    kernel.is_general = work->space.dims[run->axis] >= DEPTHWISE_CHANNELS / 2;
    kernel.fixed = ALL_AXES & ~(AXIS(work->result.shape.rank) - 1);
    kernel.block[run->axis] = DEPTHWISE_CHANNELS;
    kernel.block[innermost(form, SET_ROW)] = DEPTHWISE_PLACES;
    kernel.group_size = min64(kernel.group_size, DEPTHWISE_GROUP);
    return clf_stage_try(build, &kernel);
}

void clf_product_direct(builder *build, const geometry *given)
{
    geometry form = *given;
    form.batch_is_inner = true;
    const device_limits *limits = build->limits;
    const int lane_axis = clf_target_lane_axis(build, &form.work.result);
    const set_id lane_set = clf_geometry_set_of(&form, lane_axis);
    const int lanes = direct_lanes(build, &form, lane_axis);
    for (int side = 0; side < 2; side++) {
        if (lane_set == SET_BATCH || lane_set == (set_id)side)
            clf_fetching_repack(build, &form, side, lane_set);
        form.runs[side] = (fetch_run){lane_axis, lanes};
    }
    if (try_depthwise(build, &form))
        return;
    /* Where all lanes share a's elements, those are read in runs along the sum. */
    const int sum_axis = innermost(&form, SET_SUM),
              run = dtype_lanes(form.work.factors[0].view.dtype);
    const int64_t channels = form.work.space.dims[sum_axis];
    const bool a_in_runs = lane_set == SET_COLUMN &&
                           clf_factor_step(&form.work.factors[0], sum_axis) == 1 &&
                           channels % TEXEL_LANES == 0;
    const int64_t enough = limits->is_cpu ? 1 : (int64_t)limits->compute_units * 256;
    const int along = repeat_axis(&form, lane_axis);
    const int repeats = choose_repeats(build, &form, along, lanes);
    geometry split = clf_fetching_split(build, &(block_grid){&form, repeats, 1, 0},
                                        limits->is_cpu ? 1 : enough * lanes, 1, 64);

    const int64_t unrolled = inner_terms(build, &split);
    if (a_in_runs && unrolled >= channels)
        split.runs[0] = (fetch_run){sum_axis, channels % run ? TEXEL_LANES : run};

    stage kernel;
    clf_fetching_start(build, &kernel, "product/direct.cl", &split, NULL);
    kernel.label = BUILD_NAME(build, "direct %d", repeats);
    kernel.lanes = lanes;
    kernel.lane_axis = lane_axis;
    kernel.block[lane_axis] = lanes;
    /* Cuts fall anywhere in tiled factors, so that a box can be small enough for few slots. */
    const bool in_whole_repeats = repeats > 1 && clf_geometry_has_plain_factors(build, &form);
    if (repeats > 1)
        kernel.block[along] = repeats;
    if (in_whole_repeats)
        kernel.grain[along] = repeats;
    if (!limits->is_cpu)
        kernel.group_size = min64(kernel.group_size, GPU_GROUP);
    clf_stage_define(&kernel, "REPEATS", repeats);
    clf_stage_define(&kernel, "REPEAT_AXIS", repeats > 1 ? along : lane_axis);
    const bool shifts_back =
        along >= 0 && in_whole_repeats && axis_changes(&form.work.space, along) &&
        form.work.space.dims[along] >= repeats && clf_target_is_plain(build, &split.work.result);
    clf_stage_define(&kernel, "SHIFTS_BACK", shifts_back);
    clf_stage_define(&kernel, "REPEATS_ARE_WHOLE",
                     repeats == 1 || shifts_back ||
                         (in_whole_repeats && form.work.space.dims[along] % repeats == 0));
    clf_stage_define(&kernel, "INNER_TERMS", unrolled);
    clf_stage_add(build, &kernel);
    clf_fetching_sum_parts(build, &split, &given->work.result);
}
