#include "lower/reduction.h"
#include "lower/row.h"

void clf_build_softmax(builder *build, row_kind kind, const view *in, int axis,
                       const target *result)
{
    if (clf_try_rows(build, kind, in, axis, 0, result))
        return;
    const reduction job = {STATISTIC_EXPONENTIALS, {*in}, 1, .axes = AXIS(axis)};
    view operands[1 + MAX_SLOTS] = {*in};
    clf_build_statistics(build, &job, &operands[1]);
    /* The sum is at least 1, except that it is 0 in a row of -inf. */
    clf_build_map(build, kind == ROW_SOFTMAX ? "exp(x - top) / max(sum, 1)" : "x - top - log(sum)",
                  operands, result);
}

void clf_lower_softmax(builder *build, const lowering *op)
{
    clf_build_softmax(build, op->id == OP_softmax ? ROW_SOFTMAX : ROW_LOG_SOFTMAX, op->inputs,
                      op->settings->axis, op->results);
}

void clf_lower_softmax_grad(builder *build, const lowering *op)
{
    const int axis = op->settings->axis;
    if (clf_try_rows(build, ROW_SOFTMAX_GRAD, op->inputs, axis, 0, &op->results[0]))
        return;
    const view dy = op->inputs[0], y = op->inputs[1];
    view dot;
    clf_build_statistics(build, &(reduction){STATISTIC_SUM, {dy, y}, 2, .axes = AXIS(axis)}, &dot);
    clf_build_map(build, "(dy - dot) * y", (view[]){dy, dot, y}, &op->results[0]);
}
