/* The graph that adds one region to a statistic. */
#include "regions/regions.h"

#define RUNNING_MEAN "(1 - share) * before + share * part"

static clf_status add_input(clf_graph *graph, const shape *dims, clf_dtype dtype, clf_error *error)
{
    clf_value value;
    return clf_graph_add_values(
        graph, &(graph_value){NULL, VALUE_INPUT, *dims, .dtype = dtype, .producer = -1}, 1, &value,
        error);
}

/* `formula` names share and before, and then the others. The first region replaces what is there.
 */
static clf_status update(clf_graph *graph, const char *formula, const clf_value *operands,
                         size_t count, clf_error *error)
{
    clf_value next;
    TRY(clf_graph_op(graph,
                     CLF_OP("map", operands, count, CLF_ATTRS(CLF_TEXT("expr", formula)),
                            .dtype = graph->values[operands[1]].dtype),
                     &next, error));
    return clf_graph_update(graph, operands[1], next, error);
}

static clf_status append_reduce(clf_graph *graph, clf_value x, reduce_settings settings,
                                const shape *dims, int count, clf_value *results, clf_error *error)
{
    graph_node node = {OP_reduce, clf_arena_copy(&graph->pool, &x, 1, sizeof x), 1,
                       .result_count = count, .settings.reduce = settings};
    TRY_ALLOC(node.inputs, error);
    const graph_value part = {NULL, VALUE_RESULT, *dims,
                              .dtype = graph->values[GATHERED_RESULTS].dtype,
                              .producer = graph->node_count};
    TRY(clf_graph_add_values(graph, (graph_value[]){part, part, part}, count, node.results, error));
    TRY_ALLOC(ARENA_PUSH(&graph->pool, graph->nodes, graph->node_count, node), error);
    memcpy(results, node.results, (size_t)count * sizeof *results);
    return CLF_OK;
}

static clf_status gather_reduce(clf_graph *graph, const reduce_settings *settings, clf_error *error)
{
    static const char *const formulas[] = {
        [REDUCE_SUM] = "where(share < 1, before + part, part)",
        [REDUCE_MEAN] = "where(share < 1, " RUNNING_MEAN ", part)",
        [REDUCE_MAX] = "where(share < 1, max(before, part), part)",
        [REDUCE_MIN] = "where(share < 1, min(before, part), part)"};
    const shape dims = graph->values[GATHERED_RESULTS].shape;
    clf_value operands[] = {GATHERED_SHARE, GATHERED_RESULTS, 0};
    TRY(append_reduce(graph, GATHERED_BOX, *settings, &dims, 1, &operands[2], error));
    return update(graph, formulas[settings->kind], operands, 3, error);
}

/* The first region's mean stays, and the residue takes up the rest. */
static clf_status gather_moments(clf_graph *graph, const norm_settings *settings, clf_error *error)
{
    const shape box = graph->values[GATHERED_BOX].shape;
    shape groups = graph->values[GATHERED_RESULTS].shape;
    clf_attr grouped = {"shape", .count = (size_t)groups.rank};
    for (int axis = 0; axis < groups.rank; axis++)
        grouped.numbers[axis] = (double)(axis < 3 ? groups.dims[axis] : box.dims[axis - 1]);
    clf_value x, parts[MOMENT_COUNT], gap;
    TRY(clf_graph_op(
        graph, CLF_OP("reshape", CLF_INPUTS(GATHERED_BOX), .attrs = &grouped, .attr_count = 1), &x,
        error));
    graph->values[x].shape.changing = box.changing << 1;
    groups.dims[2] = 1;
    const reduce_settings moments = {REDUCE_MOMENTS, AXIS(groups.rank) - AXIS(2), true,
                                     settings->eps};
    TRY(append_reduce(graph, x, moments, &groups, MOMENT_COUNT, parts, error));
    const clf_value mean = GATHERED_RESULTS + MOMENT_MEAN,
                    residue = GATHERED_RESULTS + MOMENT_RESIDUE,
                    spread = GATHERED_RESULTS + MOMENT_SPREAD;
    TRY(clf_graph_op(graph,
                     CLF_OP("map",
                            CLF_INPUTS(parts[MOMENT_MEAN], mean, parts[MOMENT_RESIDUE], residue),
                            CLF_ATTRS(CLF_TEXT("expr", "part - mean + part_residue - residue"))),
                     &gap, error));
    TRY(update(graph, "where(share < 1, " RUNNING_MEAN " + share * (1 - share) * gap * gap, part)",
               (clf_value[]){GATHERED_SHARE, spread, parts[MOMENT_SPREAD], gap}, 4, error));
    TRY(update(graph, "where(share < 1, before + share * gap, part)",
               (clf_value[]){GATHERED_SHARE, residue, gap, parts[MOMENT_RESIDUE]}, 4, error));
    return update(graph, "where(share < 1, before, part)",
                  (clf_value[]){GATHERED_SHARE, mean, parts[MOMENT_MEAN]}, 3, error);
}

static clf_status fill(clf_graph *graph, const clf_graph *whole, const graph_node *statistic,
                       const shape *box, clf_error *error)
{
    TRY(add_input(graph, box, whole->values[statistic->inputs[0]].dtype, error));
    TRY(clf_graph_scalar(graph, "share", &(clf_value){0}, error));
    for (int i = 0; i < statistic->result_count; i++) {
        const graph_value *result = &whole->values[statistic->results[i]];
        TRY(add_input(graph, &result->shape, result->dtype, error));
    }
    return statistic->op == OP_reduce ? gather_reduce(graph, &statistic->settings.reduce, error)
                                      : gather_moments(graph, &statistic->settings.norm, error);
}

clf_status clf_gathering_graph(const clf_graph *whole, const graph_node *statistic,
                               const shape *box, clf_graph **out, clf_error *error)
{
    clf_graph *made;
    TRY(clf_graph_create(&made, error));
    RETURN_MADE(fill(made, whole, statistic, box, error), made, out, clf_graph_release);
}
