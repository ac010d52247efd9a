#include "lower/taps.h"

#include "lower/team.h"

#include <math.h>

enum {
    FEW_TAPS = 4,
    MOST_UNROLLED_ON_CPU = 9,
    MOST_TAPS_ALONE = 256, /* More than these are shared among a work-group. */
    MOST_TAPS_ALONE_ON_CPU = 4096,
    FEWEST_TAPS_IN_A_SHARE = 16,
    SHORT_LOOP_TURNS = 60000,
};

static const char *const rule_names[RULE_COUNT] = {
    "RULE_COPY",     "RULE_MAX",        "RULE_ARGMAX",    "RULE_MEAN",
    "RULE_BILINEAR", "RULE_COLUMN_SUM", "RULE_MEAN_GRAD", "RULE_MAX_GRAD"};

static shape as_planes(const shape *dims)
{
    return dims->rank == 4 ? *dims : SHAPE(dims->dims[0], dims->dims[1], 1, dims->dims[2]);
}

view clf_view_as_planes(const view *in)
{
    const shape planes = as_planes(&in->shape);
    return in->shape.rank == planes.rank ? *in : clf_view_as(in, &planes);
}

target clf_target_as_planes(builder *build, const target *in)
{
    const shape planes = as_planes(&in->shape);
    target out = *in;
    if (in->shape.rank != planes.rank)
        clf_target_reshape(build, in, &planes, &out);
    return out;
}

void clf_stage_vectorise_moves(const builder *build, stage *kernel, const view *source,
                               bool lanes_are_cheap)
{
    const int64_t size =
        size_for_lanes(&kernel->space, clf_target_lane_axis(build, &kernel->target));
    const int lanes = lanes_are_cheap ? lanes_for(build, source, ceil_pow2(size)) : 1;
    clf_stage_vectorise(build, kernel, (int)max64(lanes, TEXEL_LANES));
}

void clf_stage_define_fill(stage *kernel, const view *source, double value)
{
    kernel->integer_value = kernel->integer_carries = dtype_is_integer(source->dtype);
    if (kernel->integer_value)
        clf_stage_define_long(kernel, "FILL",
                              clf_dtype_convert(CLF_I64, real_number(value)).integer);
    else
        clf_stage_define_float(kernel, "FILL", value);
}

tap_work clf_taps_of(tap_rule rule, const view *x)
{
    tap_work work = {.rule = rule, .x = *x, .taps = {1, 1}, .outside = PAD_CONSTANT};
    for (int i = 0; i < x->shape.rank; i++)
        work.reach[i] = reach_axis(i);
    return work;
}

void clf_taps_visit_windows(tap_work *work, const window_settings *window)
{
    work->window = window;
    for (int i = 0; i < 2; i++) {
        const int64_t stride = window->stride[i], dilation = window->dilation[i];
        const int64_t pad = window->pad_begin[i];
        /* Steps of at least a stride meet no window twice, and these miss none. */
        const int64_t step = work->visits_every_tap ? dilation : max64(stride, dilation);
        reach *position = &work->reach[work->x.shape.rank - 2 + i];
        work->taps[i] = (window->kernel[i] - 1) * dilation / step + 1;
        *position = (reach){
            {FIRST_SPATIAL_AXIS + i, FIRST_TAP_AXIS + i}, {1, -step}, pad, pad, stride, false};
        if (!work->visits_every_tap && window->positions[i] < work->taps[i]) {
            work->taps[i] = window->positions[i];
            *position = reach_axis(FIRST_TAP_AXIS + i);
        }
    }
}

/* Returns a bound on the numbers that the kernel works out from the window. */
static double define_window(stage *kernel, const tap_work *work)
{
    const window_settings *window = work->window;
    double largest = 0;
    for (int i = 0; i < 2; i++) {
        clf_stage_define_at(kernel, "TAPS", i, window->kernel[i]);
        clf_stage_define_at(kernel, "STRIDE", i, window->stride[i]);
        clf_stage_define_at(kernel, "DILATION", i, window->dilation[i]);
        clf_stage_define_at(kernel, "PAD", i, window->pad_begin[i]);
        clf_stage_define_at(kernel, "COUNTED_BEGIN", i,
                            window->count_pad ? -window->pad_begin[i] : 0);
        clf_stage_number(kernel, i ? "COUNTED_END_1" : "COUNTED_END_0",
                         window->image[i] + (window->count_pad ? window->pad_end[i] : 0),
                         (work->rule == RULE_MEAN || work->rule == RULE_MEAN_GRAD) &&
                             (work->x.shape.changing | kernel->space.changing) &
                                 AXIS(FIRST_SPATIAL_AXIS + i));
        largest += (double)window->positions[i] * (double)window->stride[i] +
                   (double)(window->kernel[i] * window->dilation[i]) +
                   (double)(window->image[i] + window->pad_begin[i] + window->pad_end[i]);
    }
    return largest;
}

/* Returns a bound on the numbers that the kernel works out from the reach. */
static double define_reach(stage *kernel, const stage_operand *x)
{
    double largest = 0;
    for (int i = 0; i < x->view.shape.rank; i++) {
        const reach *along = &x->reach[i];
        const int64_t divisor = max64(along->divisor, 1);
        const double end = (double)x->view.shape.dims[i] * (double)divisor;
        double low = (double)along->first, high = low;
        for (int term = 0; term < 2; term++) {
            const int64_t last = kernel->space.dims[along->axis[term]] - 1;
            const double travel = (double)along->scale[term] * (double)last;
            low += fmin(travel, 0);
            high += fmax(travel, 0);
        }
        largest = fmax(largest, fmax(high, end) - fmin(low, 0));
        clf_stage_define_at(kernel, "MAY_LEAVE", i, low < 0 || high >= end);
        clf_stage_define_at(kernel, "DIVISOR", i, divisor);
    }
    return largest;
}

/* Lanes share their taps where they run along an axis that passes straight from x to the result.
 * Failing that, LANE_SCALE is the even spacing that their taps have in x, or 0. */
static void choose_lanes(const builder *build, stage *kernel, const tap_work *work)
{
    const int lane_axis = clf_target_lane_axis(build, &kernel->target);
    const bool weighs_places = work->rule >= RULE_BILINEAR && lane_axis >= FIRST_SPATIAL_AXIS;
    int x_axis = 0;
    int64_t scale = 0;
    bool shared = false;
    for (int i = 0; i < work->x.shape.rank && !weighs_places; i++) {
        const reach *along = &work->reach[i];
        if (along->axis[0] != lane_axis || along->divisor != 1)
            continue;
        x_axis = i;
        scale = along->scale[0];
        shared = scale == 1 && !along->first &&
                 (!along->scale[1] || kernel->space.dims[along->axis[1]] == 1) &&
                 kernel->space.dims[lane_axis] <= work->x.shape.dims[i];
    }
    clf_stage_define(kernel, "LANES_SHARE_TAPS", shared);
    clf_stage_define(kernel, "X_LANE_AXIS", x_axis);
    clf_stage_define(kernel, "LANE_SCALE", scale);
    const bool loads_vectors = shared || (scale && build->limits->is_cpu);
    clf_stage_vectorise_moves(build, kernel, &work->x,
                              loads_vectors || work->taps[0] * work->taps[1] <= FEW_TAPS);
    if (shared && !works_in_teams(build) && work->taps[0] * work->taps[1] <= MOST_UNROLLED_ON_CPU)
        clf_stage_sweep_lanes(build, kernel);
}

/* Even a CPU shares very many taps, since one long sum would lose precision. */
static void share_taps(builder *build, stage *kernel, int64_t taps)
{
    const device_limits *limits = build->limits;
    if (taps <= (works_in_teams(build) ? MOST_TAPS_ALONE : MOST_TAPS_ALONE_ON_CPU))
        return;
    const int64_t share_bytes = 2 * (int64_t)sizeof(float) * kernel->lanes;
    const int64_t room = min64(limits->max_work_group, limits->local_bytes / 2 / share_bytes);
    const int64_t team =
        floor_pow2(min64(taps / FEWEST_TAPS_IN_A_SHARE, min64(room, MAX_TEAM_ITEMS)));
    if (team > 1)
        kernel->block_items = kernel->group_size = team;
    if (limits->short_loops && taps / team > SHORT_LOOP_TURNS / (kernel->lanes + 1))
        BUILD_FAIL(build, CLF_UNSUPPORTED,
                   "a window of %" PRId64 " elements needs longer loops than this driver runs",
                   taps);
}

static void define_rule(stage *kernel, const tap_work *work)
{
    for (int rule = 0; rule < RULE_COUNT; rule++)
        clf_stage_define(kernel, rule_names[rule], rule == (int)work->rule);
    clf_stage_define(kernel, "OUTSIDE_IS_FILL", work->outside == PAD_CONSTANT);
    clf_stage_define(kernel, "OUTSIDE_IS_MIRRORED", work->outside == PAD_REFLECT);
    clf_stage_define(kernel, "VISITS_EVERY_TAP", work->visits_every_tap);
    clf_stage_define(kernel, "SCANS_IMAGE", work->scans_image);
    clf_stage_define(kernel, "X_IS_EMPTY", !clf_shape_count(&work->x.shape));
    clf_stage_define_fill(kernel, &work->x, work->fill);
}

void clf_build_taps(builder *build, const tap_work *work, const target *result)
{
    stage kernel;
    clf_stage_start(build, &kernel, "taps.cl", result);
    if (work->rule != RULE_COPY) {
        clf_stage_sum_axis(&kernel, work->taps[0]);
        clf_stage_sum_axis(&kernel, work->taps[1]);
        kernel.carries = work->rule == RULE_ARGMAX ? 2 : 1;
        kernel.fixed = AXIS(FIRST_TAP_AXIS) | AXIS(FIRST_TAP_AXIS + 1);
    }
    const int64_t taps = work->taps[0] * work->taps[1];
    const stage_operand *x = clf_stage_reached_operand(&kernel, "x", &work->x, work->reach);
    double largest = fmax((double)taps, define_reach(&kernel, x));
    if (work->winners)
        clf_stage_reached_operand(&kernel, "winners", work->winners, work->reach);
    if (work->window)
        largest = fmax(largest, define_window(&kernel, work));
    /* Mirroring doubles an index, so one bit is kept spare. */
    if (largest > (double)(INT64_MAX / 4))
        BUILD_FAIL(build, CLF_UNSUPPORTED, "finding elements of %s needs more than 64 bits",
                   clf_shape_name(&work->x.shape).text);
    clf_stage_define(&kernel, "NEEDS_LONG", largest > (double)(INT32_MAX / 4));
    define_rule(&kernel, work);
    choose_lanes(build, &kernel, work);
    share_taps(build, &kernel, taps);
    clf_stage_add(build, &kernel);
}
