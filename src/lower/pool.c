/* Max and average pools, and their gradients. */
#include "base/integer.h"
#include "lower/reduction.h"
#include "lower/taps.h"

#include <math.h>

enum { FEWEST_TAPS_TO_REDUCE = 256 };

/* Whether the pool is better done as a reduction: its windows are few or large, and all inside. */
static bool suits_reduction(const window_settings *window)
{
    for (int i = 0; i < 2; i++) {
        const int64_t last = (window->positions[i] - 1) * window->stride[i] +
                             (window->kernel[i] - 1) * window->dilation[i];
        if (window->pad_begin[i] || last >= window->image[i])
            return false;
    }
    return window->positions[0] * window->positions[1] == 1 ||
           window->kernel[0] * window->kernel[1] >= FEWEST_TAPS_TO_REDUCE;
}

/* Reduces x, seen as [N, C, 2 axes of positions, 2 axes of taps]. */
static void reduce_windows(builder *build, reduce_kind kind, const window_settings *window,
                           const view *x, const target *result)
{
    view windows = *x;
    windows.shape.rank = FIRST_TAP_AXIS + 2;
    for (int i = 0; i < 2; i++) {
        const int spatial = FIRST_SPATIAL_AXIS + i, tap = FIRST_TAP_AXIS + i;
        windows = clf_view_slice(&windows, spatial, 0, window->positions[i], window->stride[i]);
        windows.strides[tap] = x->strides[spatial];
        windows = clf_view_slice(&windows, tap, 0, window->kernel[i], window->dilation[i]);
    }
    clf_build_reduce(build, kind, &windows, AXIS(FIRST_TAP_AXIS) | AXIS(FIRST_TAP_AXIS + 1),
                     result);
}

/* Whether each window holds the edge of the image that is nearest to any of its padding. */
static bool holds_its_edges(const window_settings *window)
{
    for (int i = 0; i < 2; i++) {
        const int64_t last_start =
            (window->positions[i] - 1) * window->stride[i] - window->pad_begin[i];
        if (window->dilation[i] > 1 || window->pad_begin[i] >= window->kernel[i] ||
            last_start >= window->image[i] || !window->image[i])
            return false;
    }
    return true;
}

static void slide(builder *build, tap_rule rule, const window_settings *window, const view *x,
                  const target *result)
{
    tap_work work = clf_taps_of(rule, x);
    work.window = window;
    work.fill = rule == RULE_MEAN ? 0 : -INFINITY;
    /* Seeing an element twice leaves a maximum as it is, and saves a test for each tap. */
    if (rule == RULE_MAX && holds_its_edges(window))
        work.outside = PAD_EDGE;
    for (int i = 0; i < 2; i++) {
        const int spatial = FIRST_SPATIAL_AXIS + i, tap = FIRST_TAP_AXIS + i;
        /* Padding can make a window of any size, so the work is bounded by the image. */
        const bool scans = window->kernel[i] > window->image[i];
        work.scans_image |= scans;
        work.taps[i] = scans ? max64(window->image[i], 1) : window->kernel[i];
        work.reach[spatial] = scans ? reach_axis(tap)
                                    : reach_window(spatial, window->stride[i], tap,
                                                   window->dilation[i], window->pad_begin[i]);
    }
    clf_build_taps(build, &work, result);
}

void clf_lower_pool(builder *build, const lowering *op)
{
    const tap_rule rule = op->id == OP_max_pool ? RULE_MAX : RULE_MEAN;
    const window_settings *window = &op->settings->window;
    const view x = clf_view_as_planes(&op->inputs[0]);
    const target result = clf_target_as_planes(build, &op->results[0]);
    if (suits_reduction(window))
        reduce_windows(build, rule == RULE_MAX ? REDUCE_MAX : REDUCE_MEAN, window, &x, &result);
    else
        slide(build, rule, window, &x, &result);
}

static view find_winners(builder *build, const window_settings *window, const view *dy, view x)
{
    const int64_t taps = window->kernel[0] * window->kernel[1];
    if (taps >= INT32_MAX)
        BUILD_FAIL(build, CLF_UNSUPPORTED, "the window has %" PRId64 " elements; the most is %d",
                   taps, INT32_MAX - 1);
    const view winners =
        clf_build_scratch(build, &dy->shape, CLF_F32, clf_order_of(&x.shape, x.strides));
    slide(build, RULE_ARGMAX, window, &x, clf_into(build, &winners));
    return winners;
}

void clf_lower_pool_grad(builder *build, const lowering *op)
{
    const window_settings *window = &op->settings->window;
    const view dy = clf_view_as_planes(&op->inputs[0]);
    const target dx = clf_target_as_planes(build, &op->results[0]);
    tap_work work = clf_taps_of(op->id == OP_max_pool_grad ? RULE_MAX_GRAD : RULE_MEAN_GRAD, &dy);
    view winners;
    if (work.rule == RULE_MAX_GRAD) {
        winners = find_winners(build, window, &dy, clf_view_as_planes(&op->inputs[1]));
        work.winners = &winners;
    }
    clf_taps_visit_windows(&work, window);
    clf_build_taps(build, &work, &dx);
}
