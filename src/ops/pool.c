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
    {"kernel", ATTR_LIST, true},   {"stride", ATTR_LIST, false},   {"pad", ATTR_LIST, false},
    {"ceil", ATTR_BOOLEAN, false}, {"dilation", ATTR_LIST, false}, {0},
};

static const attr_definition avg_attrs[] = {
    {"kernel", ATTR_LIST, true},   {"stride", ATTR_LIST, false},       {"pad", ATTR_LIST, false},
    {"ceil", ATTR_BOOLEAN, false}, {"count_pad", ATTR_BOOLEAN, false}, {0},
};

const op_definition clf_op_max_pool = {
    .name = "max_pool",
    .min_inputs = 1,
    .max_inputs = 1,
    .result_count = 1,
    .attrs = max_attrs,
    .check = check_pool,
    .flops = pool_flops,
};

const op_definition clf_op_avg_pool = {
    .name = "avg_pool",
    .min_inputs = 1,
    .max_inputs = 1,
    .result_count = 1,
    .attrs = avg_attrs,
    .check = check_pool,
    .flops = pool_flops,
};

const op_definition clf_op_max_pool_grad = {
    .name = "max_pool_grad",
    .min_inputs = 2,
    .max_inputs = 2,
    .result_count = 1,
    .attrs = max_attrs,
    .check = check_gradient,
    .flops = pool_flops,
};

const op_definition clf_op_avg_pool_grad = {
    .name = "avg_pool_grad",
    .min_inputs = 2,
    .max_inputs = 2,
    .result_count = 1,
    .attrs = avg_attrs,
    .check = check_gradient,
    .flops = pool_flops,
};
