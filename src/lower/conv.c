/* The four convolutions, as products. Each tensor gets five axes: activations are
 * [batch, group, channel, height, width], and weights [group, out, in, height, width]. */
#include "lower/lower.h"

#include "lower/product/product.h"

enum { GROUPED_RANK = 5, HEIGHT = 3, WIDTH = 4, SUM = 5, SUM_HEIGHT = 6, SUM_WIDTH = 7 };

/* Splits axis `channels` into groups, and gives a 1-D tensor a height of 1. */
static shape grouped_shape(const shape *dims, int channels, int64_t groups)
{
    shape grouped = {.rank = GROUPED_RANK,
                     .dims = {dims->dims[0], 0, dims->dims[1], dims->rank == 4 ? dims->dims[2] : 1,
                              dims->dims[dims->rank - 1]}};
    grouped.dims[channels] = groups;
    grouped.dims[channels + 1] = dims->dims[channels] / groups;
    const axis_set spatial = dims->changing >> 2 << (GROUPED_RANK + 2 - dims->rank);
    grouped.changing =
        spatial | (axis_changes(dims, 0) ? AXIS(!channels) : 0) | (dims->changing & AXIS(1)) << 1;
    return grouped;
}

/* The first three axes follow the given axes of the space; the last two follow `height` and the
 * next. */
static factor grouped_factor(const view *in, int channels, int64_t groups, const int follows[3],
                             int height)
{
    const shape grouped = grouped_shape(&in->shape, channels, groups);
    return (factor){clf_view_as(in, &grouped),
                    {reach_axis(follows[0]), reach_axis(follows[1]), reach_axis(follows[2]),
                     reach_axis(height), reach_axis(height + 1)},
                    NULL};
}

static target with_bias(builder *build, const lowering *op)
{
    if (op->input_count < 3)
        return *op->results;
    const shape *dims = &op->results->shape;
    const view bias = clf_view_as(&op->inputs[2],
                                  &(shape){.rank = dims->rank - 1, .dims = {dims->dims[1], 1, 1}});
    return clf_target_prepend(build, op->results,
                              dtype_is_integer(bias.dtype) ? "integer_acc + bias" : "acc + bias",
                              &bias);
}

static product start(builder *build, const lowering *op, int channels)
{
    product work = {.result = with_bias(build, op)};
    work.space = grouped_shape(&work.result.shape, channels, op->settings->window.groups);
    (void)clf_target_reshape(build, &work.result, &work.space, &work.result);
    return work;
}

/* The sum runs over axis `own_axis` of one factor, and over its height and width. */
static void finish(builder *build, product *work, int side, int own_axis)
{
    const shape *summed = &work->factors[side].view.shape;
    work->space.rank = SUM_WIDTH + 1;
    work->space.dims[SUM] = summed->dims[own_axis];
    work->space.dims[SUM_HEIGHT] = summed->dims[HEIGHT];
    work->space.dims[SUM_WIDTH] = summed->dims[WIDTH];
    work->space.changing |=
        (axis_changes(summed, own_axis) ? AXIS(SUM) : 0) | summed->changing >> HEIGHT << SUM_HEIGHT;
    clf_build_product(build, work);
}

/* A single tap is no window, which opens the plain matrix paths to it. */
static int64_t tap_distance(const window_settings *window, int axis)
{
    return window->kernel[axis] > 1 ? window->dilation[axis] : 0;
}

static void slide(factor *image, const window_settings *window, int position, int tap)
{
    for (int i = 0; i < 2; i++)
        image->reach[HEIGHT + i] = reach_window(position + i, window->stride[i], tap + i,
                                                tap_distance(window, i), window->pad_begin[i]);
}

static const prologue *grouped_prologue(builder *build, const op_extras *extras, const shape *dims)
{
    prologue *made = BUILD_NEW(build, prologue, 1);
    made->formula = extras->prologue;
    for (int i = 0; i < extras->prologue->name_count; i++)
        made->operands[i] = clf_view_as(&extras->mapped[i], dims);
    return made;
}

void clf_lower_conv(builder *build, const lowering *op)
{
    const target result = with_bias(build, op);
    if (!op->extras && !dtype_is_integer(op->inputs->dtype) &&
        clf_try_narrow_groups(build, op, &result))
        return;
    const window_settings *window = &op->settings->window;
    product work = start(build, op, 1);
    const view *image = op->extras ? op->extras->mapped : op->inputs;
    work.factors[0] = grouped_factor(image, 1, window->groups, (int[]){0, 1, SUM}, HEIGHT);
    if (op->extras)
        work.factors[0].prologue = grouped_prologue(build, op->extras, &work.factors[0].view.shape);
    work.factors[1] =
        grouped_factor(&op->inputs[1], 0, window->groups, (int[]){1, 2, SUM}, SUM_HEIGHT);
    slide(&work.factors[0], window, HEIGHT, SUM_HEIGHT);
    work.partials = op->partials;
    finish(build, &work, 1, 2);
}

void clf_lower_conv_transpose(builder *build, const lowering *op)
{
    const window_settings *window = &op->settings->window;
    product work = start(build, op, 1);
    work.factors[0] = grouped_factor(&op->inputs[0], 1, window->groups, (int[]){0, 1, SUM}, HEIGHT);
    work.factors[1] =
        grouped_factor(&op->inputs[1], 0, window->groups, (int[]){1, SUM, 2}, SUM_HEIGHT);
    for (int i = 0; i < 2; i++) {
        reach *back = &work.factors[0].reach[HEIGHT + i];
        *back = reach_window(HEIGHT + i, 1, SUM_HEIGHT + i, -tap_distance(window, i),
                             -window->pad_begin[i]);
        back->divisor = window->stride[i];
    }
    finish(build, &work, 1, 1);
}

void clf_lower_conv_grad_weight(builder *build, const lowering *op)
{
    const window_settings *window = &op->settings->window;
    product work = start(build, op, 0);
    work.factors[0] =
        grouped_factor(&op->inputs[0], 1, window->groups, (int[]){SUM, 0, 1}, SUM_HEIGHT);
    work.factors[1] = grouped_factor(&op->inputs[1], 1, window->groups, (int[]){SUM, 0, 2}, HEIGHT);
    slide(&work.factors[1], window, SUM_HEIGHT, HEIGHT);
    finish(build, &work, 0, 0);
}
