/* Convolution, its transpose and its gradients. */
#include "base/integer.h"
#include "ops/window.h"

static clf_status read_conv(op_check *op, const shape *x, const shape *w)
{
    TRY(clf_check_rank(op, "x", x, 3, 4));
    TRY(clf_check_rank(op, "w", w, x->rank, x->rank));
    return clf_window_read(op, x->rank, w, false);
}

static clf_status check_groups(op_check *op, int64_t channels, const char *side)
{
    const int64_t groups = op->node->settings.window.groups;
    if (channels % groups)
        return BAD_ATTR(op, "groups",
                        "groups is %" PRId64 ", but must divide the %" PRId64 " %s channels",
                        groups, channels, side);
    return CLF_OK;
}

static clf_status check_bias(op_check *op)
{
    if (op->node->input_count < 3)
        return CLF_OK;
    return clf_check_shape(op, "bias", operand_shape(op, 2), &SHAPE(op->results[0].dims[1]));
}

/* x [N, C, ...] and w [K, C / groups, ...] give y [N, K, ...]. */
static clf_status convolve(op_check *op, const shape *x, const shape *w, shape *y)
{
    const window_settings *window = &op->node->settings.window;
    TRY(read_conv(op, x, w));
    TRY(check_groups(op, x->dims[1], "input"));
    TRY(check_groups(op, w->dims[0], "output"));
    if (w->dims[1] != x->dims[1] / window->groups)
        return BAD_OP(
            op, "w has %" PRId64 " input channels, but x has %" PRId64 " and groups is %" PRId64,
            w->dims[1], x->dims[1], window->groups);
    TRY(clf_window_slide(op, x));
    *y = spatial_shape(x->rank, x->dims[0], w->dims[0], window->positions);
    return CLF_OK;
}

static clf_status check_conv(op_check *op)
{
    TRY(convolve(op, operand_shape(op, 0), operand_shape(op, 1), &op->results[0]));
    return check_bias(op);
}

static clf_status check_gradient(op_check *op)
{
    shape *result = &op->results[0], y;
    const shape *given = operand_shape(op, 1);
    TRY(clf_attr_shape(op, "shape", result));
    if (result->rank != given->rank)
        return BAD_ATTR(op, "shape", "shape is %s, but must have the operands' rank, %d",
                        clf_shape_name(result).text, given->rank);
    const bool of_input = op->node->op == OP_conv_grad_input;
    TRY(convolve(op, of_input ? result : given, of_input ? given : result, &y));
    return clf_check_shape(op, "dy", operand_shape(op, 0), &y);
}

/* Sets the size of the image whose windows take the given positions. */
static clf_status spread_axis(op_check *op, int axis, int64_t output_pad)
{
    window_settings *window = &op->node->settings.window;
    const int64_t stride = window->stride[axis], limit = max64(stride, window->dilation[axis]);
    if (output_pad >= limit)
        return BAD_ATTR(op, "output_pad",
                        "output_pad is %" PRId64
                        ", but must be under the larger of stride and dilation, %" PRId64,
                        output_pad, limit);
    if (window->positions[axis] == 0)
        return BAD_OP(op, "x has shape %s, but its spatial sizes must be at least 1",
                      clf_shape_name(operand_shape(op, 0)).text);
    int64_t last;
    if (!checked_mul(window->positions[axis] - 1, stride, &last) || last > MAX_ELEMENTS)
        return BAD_ATTR(op, "stride",
                        "stride is %" PRId64
                        ", which takes the result past the limit of 2^48 elements",
                        stride);
    const int64_t padded = last + clf_window_span(window, axis) + output_pad;
    const int64_t pads = window->pad_begin[axis] + window->pad_end[axis];
    if (pads >= padded)
        return BAD_ATTR(op, "pad",
                        "pad takes %" PRId64 " from a size of %" PRId64
                        ", but must leave at least 1",
                        pads, padded);
    window->image[axis] = padded - pads;
    return CLF_OK;
}

/* x [N, C, ...] and w [C, K / groups, ...] give y [N, K, ...]. */
static clf_status check_conv_transpose(op_check *op)
{
    window_settings *window = &op->node->settings.window;
    const shape *x = operand_shape(op, 0), *w = operand_shape(op, 1);
    TRY(read_conv(op, x, w));
    TRY(check_groups(op, x->dims[1], "input"));
    if (w->dims[0] != x->dims[1])
        return BAD_OP(op,
                      "w has %" PRId64 " input channels, but x has %" PRId64 "; they must be equal",
                      w->dims[0], x->dims[1]);
    int64_t output_pad[2] = {0}, channels;
    TRY(clf_attr_spatial(op, "output_pad", x->rank, 0, output_pad));
    spatial_sizes(x, window->positions);
    for (int axis = 0; axis < 2; axis++)
        TRY(spread_axis(op, axis, output_pad[axis]));
    if (!checked_mul(w->dims[1], window->groups, &channels))
        return BAD_ATTR(op, "groups",
                        "groups is %" PRId64
                        ", which takes the result past the limit of 2^48 elements",
                        window->groups);
    op->results[0] = spatial_shape(x->rank, x->dims[0], channels, window->image);
    return check_bias(op);
}

/* Each weight is used once for each image and position. */
static double conv_flops(const clf_graph *graph, const graph_node *node)
{
    const shape *w =
        node->op == OP_conv_grad_weight ? result_shape(graph, node) : input_shape(graph, node, 1);
    const int64_t *positions = node->settings.window.positions;
    return 2 * (double)clf_shape_count(w) * (double)input_shape(graph, node, 0)->dims[0] *
           (double)positions[0] * (double)positions[1];
}

static const attr_definition gradient_attrs[] = {
    WINDOW_ATTRS, OPTIONAL_ATTR("groups", NUMBER), REQUIRED_ATTR("shape", LIST), {0}};

DEFINE_OP(conv, 2, 3, 1, check_conv, ATTRS(WINDOW_ATTRS, OPTIONAL_ATTR("groups", NUMBER)),
          .types = TYPES_SUMMED, .flops = conv_flops);
DEFINE_OP(conv_transpose, 2, 3, 1, check_conv_transpose,
          ATTRS(WINDOW_ATTRS, OPTIONAL_ATTR("groups", NUMBER), OPTIONAL_ATTR("output_pad", LIST)),
          .types = TYPES_SUMMED, .flops = conv_flops);
DEFINE_OP(conv_grad_input, 2, 2, 1, check_gradient, .attrs = gradient_attrs, .flops = conv_flops);
DEFINE_OP(conv_grad_weight, 2, 2, 1, check_gradient, .attrs = gradient_attrs, .flops = conv_flops);
