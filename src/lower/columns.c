/* im2col and col2im. Both see the columns as [N, C, 2 axes of taps, 2 axes of positions]. */
#include "lower/taps.h"

enum { COLUMN_TAP_AXIS = 2, COLUMN_POSITION_AXIS = 4 };

static shape columns_of(const shape *image, const window_settings *window)
{
    return SHAPE(image->dims[0], image->dims[1], window->kernel[0], window->kernel[1],
                 window->positions[0], window->positions[1]);
}

void clf_lower_im2col(builder *build, const lowering *op)
{
    const window_settings *window = &op->settings->window;
    const view x = clf_view_as_planes(&op->inputs[0]);
    const shape dims = columns_of(&x.shape, window);
    target columns = op->results[0];
    clf_target_reshape(build, &op->results[0], &dims, &columns);
    tap_work work = clf_taps_of(RULE_COPY, &x);
    for (int i = 0; i < 2; i++)
        work.reach[FIRST_SPATIAL_AXIS + i] =
            reach_window(COLUMN_POSITION_AXIS + i, window->stride[i], COLUMN_TAP_AXIS + i,
                         window->dilation[i], window->pad_begin[i]);
    clf_build_taps(build, &work, &columns);
}

void clf_lower_col2im(builder *build, const lowering *op)
{
    const window_settings *window = &op->settings->window;
    const target image = clf_target_as_planes(build, &op->results[0]);
    const shape dims = columns_of(&op->results[0].shape, window);
    const view columns = clf_build_reshape(build, &op->inputs[0], &dims);
    tap_work work = clf_taps_of(RULE_COLUMN_SUM, &columns);
    /* Visiting only the windows that hold an element is less work, but then no reach can say which
     * rows of the columns are read. */
    work.visits_every_tap = clf_tile_count(&clf_build_store(build, &columns)->tiling) > 1;
    for (int i = 0; i < 2; i++)
        work.reach[COLUMN_TAP_AXIS + i] =
            work.visits_every_tap ? reach_axis(FIRST_TAP_AXIS + i) : (reach){0};
    clf_taps_visit_windows(&work, window);
    clf_build_taps(build, &work, &image);
}
