/* The one-call forms that take tensors. */
#include "call/call.h"

#include "base/params.h"

clf_status clf_matmul(clf_context *context, const clf_matmul_params *params, clf_error *error)
{
    REQUIRE(context, error);
    REQUIRE(params, error);
    READ_PARAMS(clf_matmul_params, own, params, error);
    const call request = {
        .name = "matmul",
        .op = "matmul",
        CLF_TENSORS(own.a, own.b),
        .input_names = (const char *const[]){"a", "b"},
        CLF_ATTRS(CLF_NUMBERS("trans_a", own.trans_a), CLF_NUMBERS("trans_b", own.trans_b)),
        .maps = {own.epilogue},
        .results = {own.y},
        .result_name = "y",
        .sync = own.sync};
    return clf_call_run(context, &request, error);
}

static double or_one(int64_t number)
{
    return number ? (double)number : 1;
}

clf_status clf_conv(clf_context *context, const clf_conv_params *params, clf_error *error)
{
    REQUIRE(context, error);
    REQUIRE(params, error);
    READ_PARAMS(clf_conv_params, own, params, error);
    const size_t axes = own.x && own.x->placement.view.shape.rank == 3 ? 1 : 2;
    clf_attr attrs[] = {
        {"pad", NULL, 2 * axes, {0}},
        {"stride", NULL, axes, {or_one(own.stride[0]), or_one(own.stride[1])}},
        {"dilation", NULL, axes, {or_one(own.dilation[0]), or_one(own.dilation[1])}},
        CLF_NUMBERS("groups", or_one(own.groups))};
    for (size_t i = 0; i < axes; i++) {
        attrs[0].numbers[i] = (double)own.pad_begin[i];
        attrs[0].numbers[axes + i] = (double)own.pad_end[i];
    }
    const call request = {.name = "conv",
                          .op = "conv",
                          .inputs = (clf_tensor *const[]){own.x, own.w, own.bias},
                          .input_names = (const char *const[]){"x", "w", "bias"},
                          .input_count = own.bias ? 3 : 2,
                          .attrs = attrs,
                          .attr_count = COUNT_OF(attrs),
                          .maps = {own.epilogue},
                          .results = {own.y},
                          .result_name = "y",
                          .sync = own.sync};
    return clf_call_run(context, &request, error);
}

clf_status clf_map(clf_context *context, const clf_map_params *params, clf_error *error)
{
    REQUIRE(context, error);
    REQUIRE(params, error);
    READ_PARAMS(clf_map_params, own, params, error);
    if (!own.expr)
        return INVALID(error, "map: expr is NULL");
    const call request = {.name = "map",
                          .maps = {own.expr},
                          .results = {own.y},
                          .result_name = "y",
                          .sync = own.sync};
    return clf_call_run(context, &request, error);
}

clf_status clf_call(clf_context *context, const clf_call_params *params, clf_error *error)
{
    REQUIRE(context, error);
    REQUIRE(params, error);
    READ_PARAMS(clf_call_params, own, params, error);
    if (!own.op)
        return INVALID(error, "clf_call: op is NULL");
    call request = {.name = own.op,
                    .op = own.op,
                    .inputs = own.inputs,
                    .input_count = own.input_count,
                    .attrs = own.attrs,
                    .attr_count = own.attr_count,
                    .maps = {own.epilogue},
                    .result_name = "result",
                    .sync = own.sync};
    memcpy(request.results, own.results, sizeof own.results);
    return clf_call_run(context, &request, error);
}
