/* Pooling and its gradients. */
#include "ops/window.h"

/* A pool takes x, and a gradient takes dy and x. */
static clf_status check_pool(op_check *op)
{
    const bool is_gradient = op->node->input_count == 2;
    const shape *x = operand_shape(op, is_gradient);
    TRY(clf_check_rank(op, "x", x, 3, 4));
    TRY(clf_window_read(op, x->rank, NULL, true));
    TRY(clf_window_slide(op, x));
    const shape y =
        spatial_shape(x->rank, x->dims[0], x->dims[1], op->node->settings.window.positions);
    op->results[0] = is_gradient ? *x : y;
    return is_gradient ? clf_check_shape(op, "dy", operand_shape(op, 0), &y) : CLF_OK;
}

static double pool_flops(const clf_graph *graph, const graph_node *node)
{
    const window_settings *window = &node->settings.window;
    const int64_t *sizes = result_shape(graph, node)->dims;
    return (double)(sizes[0] * sizes[1]) * (double)(window->positions[0] * window->positions[1]) *
           (double)(window->kernel[0] * window->kernel[1]);
}

static const attr_definition max_attrs[] = {
    REQUIRED_ATTR("kernel", LIST),  OPTIONAL_ATTR("stride", LIST),   OPTIONAL_ATTR("pad", LIST),
    OPTIONAL_ATTR("ceil", BOOLEAN), OPTIONAL_ATTR("dilation", LIST), {0}};
static const attr_definition avg_attrs[] = {
    REQUIRED_ATTR("kernel", LIST),  OPTIONAL_ATTR("stride", LIST),       OPTIONAL_ATTR("pad", LIST),
    OPTIONAL_ATTR("ceil", BOOLEAN), OPTIONAL_ATTR("count_pad", BOOLEAN), {0}};

DEFINE_OP(max_pool, 1, 1, 1, check_pool, .attrs = max_attrs, .flops = pool_flops);
DEFINE_OP(avg_pool, 1, 1, 1, check_pool, .attrs = avg_attrs, .flops = pool_flops);
DEFINE_OP(max_pool_grad, 2, 2, 1, check_pool, .attrs = max_attrs, .flops = pool_flops);
DEFINE_OP(avg_pool_grad, 2, 2, 1, check_pool, .attrs = avg_attrs, .flops = pool_flops);
