/* im2col and col2im. */
#include "base/integer.h"
#include "ops/window.h"

/* An image [N, C, ...] gives the columns [N, C * taps, positions]. The window has been read. */
static clf_status unfold(op_check *op, const shape *image, shape *columns)
{
    const window_settings *window = &op->node->settings.window;
    TRY(clf_window_slide(op, image));
    *columns = (shape){.rank = 3, .dims = {image->dims[0]}};
    if (!checked_mul(image->dims[1], window->kernel[0] * window->kernel[1], &columns->dims[1]) ||
        !checked_mul(window->positions[0], window->positions[1], &columns->dims[2]))
        return BAD_OP(op, "the columns of an image of shape %s are past the limit of 2^48 elements",
                      clf_shape_name(image).text);
    return CLF_OK;
}

static clf_status check_im2col(op_check *op)
{
    const shape *x = operand_shape(op, 0);
    TRY(clf_check_rank(op, "x", x, 3, 4));
    TRY(clf_window_read(op, x->rank, NULL, false));
    return unfold(op, x, &op->results[0]);
}

static clf_status check_col2im(op_check *op)
{
    const shape *x = operand_shape(op, 0);
    shape size = {0}, columns;
    TRY(clf_check_rank(op, "x", x, 3, 3));
    TRY(clf_attr_shape(op, "size", &size));
    if (size.rank != 1 && size.rank != 2)
        return BAD_ATTR(op, "size", "size has %d numbers, but must have 1 or 2", size.rank);
    TRY(clf_window_read(op, 2 + size.rank, NULL, false));
    const int64_t *kernel = op->node->settings.window.kernel, taps = kernel[0] * kernel[1];
    if (x->dims[1] % taps)
        return BAD_ATTR(op, "kernel",
                        "kernel has %" PRId64 " elements, but must divide the %" PRId64
                        " rows of x",
                        taps, x->dims[1]);
    op->results[0] = (shape){.rank = 2 + size.rank,
                             .dims = {x->dims[0], x->dims[1] / taps, size.dims[0], size.dims[1]}};
    TRY(unfold(op, &op->results[0], &columns));
    if (columns.dims[2] != x->dims[2])
        return BAD_ATTR(op, "size",
                        "size is %s, where the window takes %" PRId64
                        " positions, but x has %" PRId64,
                        clf_shape_name(&size).text, columns.dims[2], x->dims[2]);
    return CLF_OK;
}

DEFINE_OP(im2col, 1, 1, 1, check_im2col, ATTRS(REQUIRED_ATTR("kernel", LIST), WINDOW_ATTRS));
DEFINE_OP(col2im, 1, 1, 1, check_col2im,
          ATTRS(REQUIRED_ATTR("kernel", LIST), WINDOW_ATTRS, REQUIRED_ATTR("size", LIST)));
