/* The graph of a call. */
#include "call/call.h"

typedef struct call_builder {
    const call *request;
    clf_graph *graph;
    arena pool;
    clf_value *operands; /* The value of each operand that no node has taken yet. */
    clf_value *results;
    clf_error *error;
} call_builder;

static clf_status declare(const call_builder *build, const clf_operand *operand, clf_value *value)
{
    if (!operand->tensor)
        return clf_graph_scalar(build->graph, operand->name, value, build->error);
    const placement *place = &operand->tensor->placement;
    const view *strided = &place->view;
    const bool channels_last = strided->shape.rank == 4 && clf_view_unit_axis(strided) == 1;
    clf_tensor_params params = {.size = sizeof params,
                                .rank = strided->shape.rank,
                                .dtype = strided->dtype,
                                .layout = channels_last ? CLF_NHWC : CLF_LAYOUT_AUTO,
                                .storage = place->tiling.storage,
                                .constant = clf_packs_wanted(operand->tensor)};
    memcpy(params.shape, strided->shape.dims, sizeof params.shape);
    return clf_graph_input(build->graph, operand->name, &params, value, build->error);
}

static clf_status declare_operands(call_builder *build)
{
    const size_t count = clf_call_operand_count(build->request);
    build->operands = ARENA_NEW(&build->pool, clf_value, count);
    TRY_ALLOC(build->operands, build->error);
    clf_value overwritten = 0;
    for (size_t i = 0; i < count; i++) {
        const clf_operand operand = clf_call_operand(build->request, i);
        const bool overwrites = clf_call_overwrites(build->request, &operand);
        if (overwrites && overwritten)
            build->operands[i] = overwritten;
        else
            TRY(declare(build, &operand, &build->operands[i]));
        overwritten = overwrites ? build->operands[i] : overwritten;
    }
    return CLF_OK;
}

/* The last node gives the type of the caller's tensor. Floats before it are not rounded. */
static clf_status add_node(const call_builder *build, clf_op_params *params, int next_map)
{
    const call *request = build->request;
    bool last = true;
    for (int i = next_map; i < MAX_CALL_MAPS; i++)
        last &= !request->maps[i];
    if (last) {
        params->dtype = request->results[0]->placement.view.dtype;
        params->names[0] = request->result_name;
    }
    TRY(clf_graph_op(build->graph, params, build->results, build->error));
    graph_value *result = &build->graph->values[build->results[0]];
    if (!last && !dtype_is_integer(result->dtype))
        result->dtype = CLF_F32;
    return CLF_OK;
}

static clf_status add_op(call_builder *build)
{
    const call *request = build->request;
    clf_op_params params = {.size = sizeof params,
                            .op = request->op,
                            .inputs = build->operands,
                            .input_count = request->input_count,
                            .attrs = request->attrs,
                            .attr_count = request->attr_count};
    build->operands += request->input_count;
    return add_node(build, &params, 0);
}

/* Gives each name of the formula its value. */
static clf_status match_names(call_builder *build, const clf_expr *map, const expr *formula,
                              clf_value *inputs)
{
    const bool is_epilogue = build->results[0] != 0;
    if (is_epilogue) {
        const int place = clf_expr_find(formula, "acc");
        if (place < 0)
            return INVALID(build->error, "the epilogue \"%s\" does not use acc, the op's result",
                           map->text);
        inputs[place] = build->results[0];
    }
    for (size_t i = 0; i < map->operand_count; i++) {
        const char *name = map->operands[i].name;
        const int place = clf_expr_find(formula, name);
        if (is_epilogue && strcmp(name, "acc") == 0)
            return INVALID(build->error, "an operand is named acc, which names the op's result");
        if (place < 0)
            return INVALID(build->error, "the operand '%s' is not used in \"%s\"", name, map->text);
        if (inputs[place])
            return INVALID(build->error, "the operand '%s' is given twice", name);
        inputs[place] = *build->operands++;
    }
    for (int i = 0; i < formula->name_count; i++)
        if (!inputs[i])
            return INVALID(build->error, "'%s' in \"%s\" is not among the operands",
                           formula->names[i], map->text);
    return CLF_OK;
}

static clf_status add_map(call_builder *build, int index)
{
    const clf_expr *map = build->request->maps[index];
    expr formula;
    TRY(clf_expr_parse(map->text, &build->pool, &formula, build->error));
    bool names_inf = false;
    for (size_t i = 0; i < map->operand_count; i++)
        names_inf |= strcmp(map->operands[i].name, "inf") == 0;
    if (!names_inf)
        clf_expr_take_infinity(&formula);
    clf_value *inputs = ARENA_NEW(&build->pool, clf_value, formula.name_count);
    TRY_ALLOC(inputs, build->error);
    TRY(match_names(build, map, &formula, inputs));
    /* An index counts along the caller's tensor, whether or not an operand spans it. */
    const shape *dims = &build->request->results[0]->placement.view.shape;
    clf_attr attrs[] = {CLF_TEXT("expr", map->text), {"shape", .count = (size_t)dims->rank}};
    for (int axis = 0; axis < dims->rank; axis++)
        attrs[1].numbers[axis] = (double)dims->dims[axis];
    clf_op_params params = {.size = sizeof params,
                            .op = "map",
                            .inputs = inputs,
                            .input_count = (size_t)formula.name_count,
                            .attrs = attrs,
                            .attr_count = formula.index_count ? 2 : 1};
    return add_node(build, &params, index + 1);
}

static clf_status add_output(const call_builder *build, int index)
{
    const placement *place = &build->request->results[index]->placement;
    if (!build->results[index])
        return INVALID(build->error, "results[%d] is given, but the op has no such result", index);
    graph_value *result = &build->graph->values[build->results[index]];
    if (!clf_shape_equal(&result->shape, &place->view.shape)) {
        const shape_name wanted = clf_shape_name(&result->shape);
        const shape_name given = clf_shape_name(&place->view.shape);
        return index ? INVALID(build->error, "results[%d] has shape %s, but the result has %s",
                               index, given.text, wanted.text)
                     : INVALID(build->error, "%s has shape %s, but the result has %s",
                               build->request->result_name, given.text, wanted.text);
    }
    const bool is_integer = dtype_is_integer(result->dtype);
    if (index &&
        (is_integer ? place->view.dtype != result->dtype : dtype_is_integer(place->view.dtype)))
        return INVALID(build->error, "results[%d] is %s, but the result is %s", index,
                       clf_dtype_name(place->view.dtype),
                       is_integer ? clf_dtype_name(result->dtype) : "a float");
    result->dtype = place->view.dtype;
    result->storage = place->tiling.storage;
    return clf_graph_output(build->graph, build->results[index], build->error);
}

static clf_status build_graph(call_builder *build)
{
    const call *request = build->request;
    TRY(clf_graph_create(&build->graph, build->error));
    TRY(declare_operands(build));
    if (request->op)
        TRY(add_op(build));
    for (int i = 0; i < MAX_CALL_MAPS; i++)
        if (request->maps[i])
            TRY(add_map(build, i));
    for (int i = 0; i < CLF_MAX_RESULTS; i++)
        if (request->results[i])
            TRY(add_output(build, i));
    return CLF_OK;
}

clf_status clf_call_graph(const call *request, clf_graph **graph, clf_value *results,
                          clf_error *error)
{
    call_builder build = {.request = request, .results = results, .error = error};
    const clf_status status = build_graph(&build);
    clf_arena_free(&build.pool);
    RETURN_MADE(status, build.graph, graph, clf_graph_release);
}
