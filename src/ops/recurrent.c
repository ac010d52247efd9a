/* A recurrent layer, but for the product of its input, which is a matmul of all steps at once. */
#include "ops/op.h"

static clf_status check_operands(op_check *op, const recurrent_settings *settings)
{
    const shape *x = operand_shape(op, 0), *weights = operand_shape(op, 1);
    TRY(clf_check_rank(op, "x", x, 4, 4));
    TRY(clf_check_rank(op, "the weights", weights, 3, 3));
    const int64_t directions = settings->direction == DIRECTION_BOTH ? 2 : 1, batch = x->dims[2],
                  hidden = weights->dims[2], width = gate_count(settings->cell) * hidden;
    if (hidden > MAX_HIDDEN)
        return BAD_OP(op, "the state has %" PRId64 " elements, but the limit is %d", hidden,
                      MAX_HIDDEN);
    TRY(clf_check_shape(op, "the weights", weights, &SHAPE(directions, width, hidden)));
    TRY(clf_check_shape(op, "x", x, &SHAPE(x->dims[0], directions, batch, width)));
    op->results[0] = SHAPE(x->dims[0], directions, batch, hidden);
    op->results[1] = SHAPE(state_count(settings->cell), directions, batch, hidden);
    TRY(clf_check_shape(op, "the state", operand_shape(op, 2), &op->results[1]));
    return clf_check_shape(op, "the bias", operand_shape(op, 3), &SHAPE(directions, width));
}

static clf_status check_recurrent(op_check *op)
{
    static const char *const cells[] = {"tanh", "relu", "gru", "lstm", NULL};
    static const char *const directions[] = {"forward", "reverse", "both", NULL};
    recurrent_settings *settings = &op->node->settings.recurrent;
    int cell = 0, direction = 0;
    TRY(clf_attr_choice(op, "cell", cells, &cell));
    TRY(clf_attr_choice(op, "direction", directions, &direction));
    *settings = (recurrent_settings){(recurrent_cell)cell, (recurrent_direction)direction};
    TRY(check_operands(op, settings));
    if (dtype_is_integer(operand_type(op, 3)))
        return BAD_OP(op, "the bias is %s, but must be f32, f16 or bf16",
                      clf_dtype_name(operand_type(op, 3)));
    if (op->node->input_count < 5)
        return CLF_OK;
    TRY(clf_check_indices(op, "lengths", 4));
    return clf_check_shape(op, "lengths", operand_shape(op, 4), &SHAPE(op->results[0].dims[2]));
}

static double recurrent_flops(const clf_graph *graph, const graph_node *node)
{
    return 2 * (double)clf_shape_count(input_shape(graph, node, 0)) *
           (double)result_shape(graph, node)->dims[3];
}

DEFINE_OP(recurrent, 4, 5, 2, check_recurrent,
          ATTRS(REQUIRED_ATTR("cell", TEXT), OPTIONAL_ATTR("direction", TEXT)),
          .types = TYPES_MASKED, .flops = recurrent_flops);
