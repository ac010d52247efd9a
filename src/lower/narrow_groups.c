#include "lower/lower.h"

/* Past these, a product core gains more than the copy from its buffer costs. */
enum { WIDEST_GROUP = 15, MOST_TERMS = 512 };

bool clf_try_narrow_groups(builder *build, const lowering *op, const target *result)
{
    const window_settings *window = &op->settings->window;
    const int64_t *in = op->inputs[0].shape.dims, *filter = op->inputs[1].shape.dims;
    const int64_t width = filter[0] / window->groups, terms = filter[1] * filter[2] * filter[3];
    if (result->shape.rank != 4 || !clf_target_has_images(build, result) || window->groups == 1 ||
        width == 1 || width % TEXEL_LANES == 0 || width > WIDEST_GROUP || terms > MOST_TERMS ||
        !clf_shape_count(&op->inputs[0].shape))
        return false;

    stage kernel;
    clf_stage_start(build, &kernel, "narrow_groups.cl", result);
    clf_stage_vectorise(build, &kernel, TEXEL_LANES);
    const view grouped =
        clf_view_as(&op->inputs[0], &SHAPE(in[0], window->groups, filter[1], in[2], in[3]));
    stage_operand *x = clf_stage_operand(&kernel, "x", &grouped);
    stage_operand *w = clf_stage_operand(&kernel, "w", &op->inputs[1]);
    x->reach[0] = reach_axis(0);
    x->reach[1] = w->reach[0] = reach_axis(1);
    x->reach[1].divisor = width;
    x->reach[2] = w->reach[1] = reach_axis(clf_stage_sum_axis(&kernel, filter[1]));
    for (int i = 0; i < 2; i++) {
        const int tap = clf_stage_sum_axis(&kernel, filter[2 + i]);
        x->reach[3 + i] =
            reach_window(2 + i, window->stride[i], tap, window->dilation[i], window->pad_begin[i]);
        w->reach[2 + i] = reach_axis(tap);
    }
    kernel.carries = 1;
    kernel.label = "narrow groups";
    kernel.flops = 2.0 * (double)terms * (double)clf_shape_count(&result->shape);
    clf_stage_define(&kernel, "GROUP_WIDTH", width);
    return clf_stage_try(build, &kernel);
}
