#include "ops/window.h"

static const char *const axis_names[] = {"height", "width"};

/* `count` is 1 or the number of spatial axes. */
static void spread(const int64_t *values, int count, int rank, int64_t pair[2])
{
    if (rank == 4)
        pair[0] = values[0];
    pair[1] = values[count - 1];
}

clf_status clf_attr_spatial(op_check *op, const char *name, int rank, int64_t low, int64_t pair[2])
{
    int64_t values[CLF_MAX_ATTR_NUMBERS];
    int count = -1;
    TRY(clf_attr_integers(op, name, low, MAX_ATTR_INTEGER, values, &count));
    if (count == 1 || count == rank - 2)
        spread(values, count, rank, pair);
    else if (count >= 0)
        return BAD_ATTR(op, name, "%s has %d numbers, but must have %s for a tensor of rank %d",
                        name, count, rank == 4 ? "1 or 2" : "1", rank);
    return CLF_OK;
}

static clf_status read_pads(op_check *op, int rank, window_settings *window)
{
    int64_t pads[CLF_MAX_ATTR_NUMBERS] = {0};
    int count = 1;
    TRY(clf_attr_integers(op, "pad", 0, MAX_ATTR_INTEGER, pads, &count));
    const bool both_ends = count == 2 * (rank - 2);
    if (count != 1 && count != rank - 2 && !both_ends)
        return BAD_ATTR(op, "pad", "pad has %d numbers, but must have %s for a tensor of rank %d",
                        count, rank == 4 ? "1, 2 or 4" : "1 or 2", rank);
    const int each = both_ends ? count / 2 : count;
    spread(pads, each, rank, window->pad_begin);
    spread(pads + count - each, each, rank, window->pad_end);
    return CLF_OK;
}

static clf_status check_taps(op_check *op, const window_settings *window)
{
    int64_t size;
    if (!checked_mul(window->kernel[0], window->kernel[1], &size) || size > MAX_ELEMENTS)
        return BAD_ATTR(op, "kernel",
                        "kernel is %" PRId64 " by %" PRId64 ", but the limit is 2^48 elements",
                        window->kernel[0], window->kernel[1]);
    for (int axis = 0; axis < 2; axis++) {
        if (window->kernel[axis] == 0)
            return BAD_OP(op, "w has a %s of 0, but a kernel needs at least 1", axis_names[axis]);
        if (!checked_mul(window->kernel[axis] - 1, window->dilation[axis], &size) ||
            size >= MAX_ELEMENTS)
            return BAD_ATTR(op, "dilation",
                            "dilation is %" PRId64 ", which spreads a kernel of %" PRId64
                            " past the limit of 2^48",
                            window->dilation[axis], window->kernel[axis]);
    }
    return CLF_OK;
}

clf_status clf_window_read(op_check *op, int rank, const shape *weights, bool stride_is_kernel)
{
    window_settings *window = &op->node->settings.window;
    *window = (window_settings){.kernel = {1, 1}, .dilation = {1, 1}, .groups = 1};
    window->count_pad = clf_attr_number(op, "count_pad", 1) != 0;
    if (weights)
        spatial_sizes(weights, window->kernel);
    TRY(clf_attr_spatial(op, "kernel", rank, 1, window->kernel));
    for (int axis = 0; axis < 2; axis++)
        window->stride[axis] = stride_is_kernel ? window->kernel[axis] : 1;
    TRY(clf_attr_spatial(op, "stride", rank, 1, window->stride));
    TRY(clf_attr_spatial(op, "dilation", rank, 1, window->dilation));
    TRY(clf_attr_integer(op, "groups", 1, MAX_ATTR_INTEGER, &window->groups));
    TRY(read_pads(op, rank, window));
    return check_taps(op, window);
}

int64_t clf_window_span(const window_settings *window, int axis)
{
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

clf_status clf_window_slide(op_check *op, const shape *image)
{
    window_settings *window = &op->node->settings.window;
    const bool rounds_up = clf_attr_number(op, "ceil", 0) != 0;
    spatial_sizes(image, window->image);
    for (int axis = 0; axis < 2; axis++) {
        const int64_t stride = window->stride[axis], span = clf_window_span(window, axis);
        const int64_t image_end = window->pad_begin[axis] + window->image[axis];
        const int64_t padded = image_end + window->pad_end[axis];
        int64_t last =
            rounds_up ? ceil_div(padded - span, stride) : floor_div(padded - span, stride);
        /* Rounding up adds no window that starts after the image. */
        if (rounds_up && last > 0 && last * stride >= image_end)
            last--;
        if (last < 0)
            return BAD_ATTR(op, clf_attr_find(op, "kernel") ? "kernel" : NULL,
                            "the kernel spans a %s of %" PRId64
                            ", but must fit in the padded input's %" PRId64,
                            axis_names[axis], span, padded);
        window->positions[axis] = last + 1;
    }
    return CLF_OK;
}
