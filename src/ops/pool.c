/* Pooling and its gradients. */
#include "ops/window.h"

static clf_status pool(op_check *op, const shape *x, shape *y)
{
    TRY(clf_check_rank(op, "x", x, 3, 4));
    TRY(clf_window_read(op, x->rank, NULL, true));
    TRY(clf_window_slide(op, x));
    *y = spatial_shape(x->rank, x->dims[0], x->dims[1], op->node->settings.window.positions);
    return CLF_OK;
}

static clf_status check_pool(op_check *op)
{
    return pool(op, operand_shape(op, 0), &op->results[0]);
}

static clf_status check_gradient(op_check *op)
{
    shape y;
    op->results[0] = *operand_shape(op, 1);
    TRY(pool(op, &op->results[0], &y));
    return clf_check_shape(op, "dy", operand_shape(op, 0), &y);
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
DEFINE_OP(max_pool_grad, 2, 2, 1, check_gradient, .attrs = max_attrs, .flops = pool_flops);
DEFINE_OP(avg_pool_grad, 2, 2, 1, check_gradient, .attrs = avg_attrs, .flops = pool_flops);
