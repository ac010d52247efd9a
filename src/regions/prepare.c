/* Rewrites what cannot be cut as it stands. A statistic is a reduction over the picture, which a
 * pass gathers region by region. */
#include "regions/cutting.h"

#include "plan/fusion.h"

enum { FEWEST_GATHERED = 256 }; /* Elements for each result of a statistic. */

typedef struct rewriter {
    cutting *work;
    clf_graph *graph;
    int *statistics, statistic_count;
} rewriter;

static clf_value add_value(rewriter *self, clf_value named_as, const shape *dims, clf_dtype dtype)
{
    const graph_value made = {self->graph->values[named_as].name, VALUE_RESULT, *dims,
                              .dtype = dtype};
    clf_value value;
    CUTTING_TRY(self->work, clf_graph_add_values(self->graph, &made, 1, &value, self->work->error));
    return value;
}

static void append(rewriter *self, const graph_node *node)
{
    clf_graph *graph = self->graph;
    for (int i = 0; i < node->result_count; i++)
        graph->values[node->results[i]].producer = graph->node_count;
    CUTTING_NEED(self->work, ARENA_PUSH(&graph->pool, graph->nodes, graph->node_count, *node));
}

static void append_statistic(rewriter *self, const graph_node *node)
{
    (void)ARENA_PUSH(&self->work->pool, self->statistics, self->statistic_count,
                     self->graph->node_count);
    append(self, node);
}

static clf_value add_op(rewriter *self, const clf_op_params *params)
{
    clf_value results[CLF_MAX_RESULTS];
    CUTTING_TRY(self->work, clf_graph_op(self->graph, params, results, self->work->error));
    return results[0];
}

static clf_attr shape_attr(const shape *dims)
{
    clf_attr attr = {"shape", .count = (size_t)dims->rank};
    for (int axis = 0; axis < dims->rank; axis++)
        attr.numbers[axis] = (double)dims->dims[axis];
    return attr;
}

static clf_value reshaped(rewriter *self, clf_value value, const shape *dims)
{
    const clf_attr attr = shape_attr(dims);
    return add_op(self, CLF_OP("reshape", CLF_INPUTS(value), .attrs = &attr, .attr_count = 1));
}

/* A map that gives an existing value. */
static void map_into(rewriter *self, clf_value result, const char *formula, const clf_value *inputs,
                     int count)
{
    clf_graph *graph = self->graph;
    add_op(self, CLF_OP("map", inputs, (size_t)count, CLF_ATTRS(CLF_TEXT("expr", formula)),
                        .dtype = graph->values[result].dtype));
    graph->value_count--;
    graph->nodes[graph->node_count - 1].results[0] = result;
    graph->values[result].producer = graph->node_count - 1;
}

/* A picture's height and width, or else the longest axis. */
static bool covers_picture(const shape *dims, axis_set axes)
{
    int longest = 0;
    int64_t gathered = 1;
    for (int axis = 0; axis < dims->rank; axis++) {
        longest = dims->dims[axis] >= dims->dims[longest] ? axis : longest;
        gathered *= axes & AXIS(axis) ? dims->dims[axis] : 1;
    }
    const bool is_picture = dims->rank == 4 && axes & AXIS(2) && axes & AXIS(3);
    return clf_shape_count(dims) && gathered >= FEWEST_GATHERED &&
           (is_picture || (axes & AXIS(longest) && (dims->rank != 4 || axes != AXIS(1))));
}

static bool rewrite_reduce(rewriter *self, graph_node node)
{
    const graph_value x = self->graph->values[node.inputs[0]];
    const reduce_settings *settings = &node.settings.reduce;
    if (settings->kind == REDUCE_ARGMAX || !covers_picture(&x.shape, settings->axes) ||
        (settings->kind == REDUCE_MEAN && dtype_is_integer(x.dtype)))
        return false;
    const clf_value result = node.results[0];
    const shape dims = self->graph->values[result].shape;
    node.results[0] = add_value(self, result, &dims, computed_type(x.dtype));
    append_statistic(self, &node);
    map_into(self, result, "x", node.results, 1);
    return true;
}

/* Its statistic gives each channel its group's mean, in two floats, and that variance plus eps. */
static bool rewrite_group_norm(rewriter *self, const graph_node *node)
{
    static const char *const formulas[] = {"(x - mean - residue) * rsqrt(spread)",
                                           "(x - mean - residue) * (rsqrt(spread) * gamma)",
                                           "(x - mean - residue) * (rsqrt(spread) * gamma) + beta"};
    const shape x = *input_shape(self->graph, node, 0);
    if (x.rank == CLF_MAX_RANK || !covers_picture(&x, AXIS(x.rank) - AXIS(2)))
        return false;
    const int64_t groups = node->settings.norm.groups;
    shape grouped = {x.rank + 1, .dims = {x.dims[0], groups, x.dims[1] / groups, 1, 1, 1}},
          channels = {x.rank, .dims = {x.dims[0], x.dims[1], 1, 1, 1}};
    graph_node moments = *node;
    moments.input_count = 1;
    moments.result_count = MOMENT_COUNT;
    for (int i = 0; i < MOMENT_COUNT; i++)
        moments.results[i] = add_value(self, node->results[0], &grouped, CLF_F32);
    append_statistic(self, &moments);
    clf_value operands[MOMENT_COUNT + 3] = {node->inputs[0]};
    for (int i = 0; i < MOMENT_COUNT; i++)
        operands[1 + i] = reshaped(self, moments.results[i], &channels);
    channels.dims[0] = 1;
    for (int i = 1; i < node->input_count; i++)
        operands[MOMENT_COUNT + i] = reshaped(self, node->inputs[i], &channels);
    map_into(self, node->results[0], formulas[(node->input_count > 1) + (node->input_count > 2)],
             operands, MOMENT_COUNT + node->input_count);
    return true;
}

static clf_value *copy_inputs(rewriter *self, graph_node *node, int more)
{
    clf_value *inputs = ARENA_NEW(&self->graph->pool, clf_value, node->input_count + more);
    CUTTING_NEED(self->work, inputs);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i];
    node->inputs = inputs;
    return inputs;
}

/* Each index becomes an operand: a line of integers, of which a region takes its part. */
static void take_indices_apart(rewriter *self, graph_node *node)
{
    expr *formula = &node->settings.formula;
    const shape result = *result_shape(self->graph, node);
    clf_value *inputs = copy_inputs(self, node, formula->index_count);
    for (int i = 0; i < formula->index_count; i++) {
        const int axis = (formula->index_axes[i] + result.rank) % result.rank;
        const shape line = {result.rank - axis, .dims = {result.dims[axis], 1, 1, 1, 1, 1}};
        const clf_attr attrs[] = {CLF_TEXT("expr", "index(0)"), shape_attr(&line)};
        inputs[node->input_count++] =
            add_op(self, CLF_OP("map", .attrs = attrs, .attr_count = 2, .dtype = CLF_I64));
    }
    formula->name_count += formula->index_count;
    formula->index_count = 0;
}

static void rewrite(rewriter *self, graph_node node)
{
    if ((node.op == OP_reduce && rewrite_reduce(self, node)) ||
        (node.op == OP_group_norm && rewrite_group_norm(self, &node)))
        return;
    if (node.op == OP_map && node.settings.formula.index_count)
        take_indices_apart(self, &node);
    /* Queries are cut, and keys and values are not. */
    if (node.op == OP_attention &&
        (node.inputs[0] == node.inputs[1] || node.inputs[0] == node.inputs[2])) {
        const clf_value q = node.inputs[0];
        *copy_inputs(self, &node, 0) =
            add_op(self, CLF_OP("map", CLF_INPUTS(q), CLF_ATTRS(CLF_TEXT("expr", "x"))));
    }
    append(self, &node);
}

/* Results that are held between passes lie as they would in one plan. */
static void choose_layouts(clf_graph *graph)
{
    graph_value *values = graph->values;
    for (const graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const result_order order = clf_result_order(node->op);
        bool channels_last = order == ORDER_CHANNELS_LAST;
        for (int i = 0; i < node->input_count; i++)
            channels_last |= (order == ORDER_OF_OPERAND || node->op == OP_slice) &&
                             values[node->inputs[i]].layout == CLF_NHWC;
        graph_value *result = &values[node->results[0]];
        if (!result->is_output)
            result->layout = channels_last && result->shape.rank == 4 ? CLF_NHWC : CLF_NCHW;
    }
}

/* A phase has a tap for each row of the small picture that the conv's taps reach. */
static double folded_share(const clf_graph *graph, const graph_node *conv, const shape *small)
{
    double share = 1;
    for (int axis = 2; axis < small->rank; axis++) {
        const int64_t taps = input_shape(graph, conv, 1)->dims[axis],
                      scale = input_shape(graph, conv, 0)->dims[axis] / small->dims[axis];
        share *= (double)(taps + scale - 1) / (double)(taps * scale);
    }
    return share;
}

static void find_facts(cutting *work)
{
    const clf_graph *graph = work->graph;
    value_facts *facts = work->facts = ARENA_NEW(&work->pool, value_facts, graph->value_count);
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        facts[value] =
            (value_facts){(double)dtype_size(declared->dtype, clf_shape_count(&declared->shape)),
                          .last_reader = -1};
    }
    work->links = ARENA_NEW(&work->pool, link_list, graph->node_count);
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const graph_node *node = &graph->nodes[i];
        bool is_needed = false;
        for (int j = 0; j < node->result_count; j++)
            is_needed |= facts[node->results[j]].last_reader >= 0 ||
                         graph->values[node->results[j]].is_output;
        work->is_statistic[i] &= is_needed;
        work->links[i] = clf_node_links(graph, node, &work->pool);
        const shape *small =
            node->op == OP_conv ? clf_foldable_operand(graph, node, work->options) : NULL;
        facts[node->results[0]].flops =
            clf_node_flops(graph, node) * (small ? folded_share(graph, node, small) : 1);
        for (int j = 0; j < node->input_count && is_needed; j++) {
            const bool takes_it =
                (node->op == OP_map || clf_result_order(node->op) == ORDER_VIEW) &&
                clf_shape_count(input_shape(graph, node, j)) ==
                    clf_shape_count(result_shape(graph, node));
            value_facts *input = &facts[node->inputs[j]];
            input->is_fused = input->last_reader < 0 && !graph->values[node->inputs[j]].is_output &&
                              (takes_it || (small && !j));
            input->last_reader = (int)max64(input->last_reader, i);
        }
    }
}

void clf_prepare_graph(cutting *work)
{
    clf_graph *graph = work->graph;
    const graph_node *nodes = graph->nodes, *end = nodes + graph->node_count;
    rewriter self = {work, graph, NULL, 0};
    graph->nodes = NULL;
    graph->node_count = 0;
    for (const graph_node *node = nodes; node < end; node++)
        rewrite(&self, *node);
    work->is_statistic = ARENA_NEW(&work->pool, bool, graph->node_count);
    for (int i = 0; i < self.statistic_count; i++)
        work->is_statistic[self.statistics[i]] = true;
    choose_layouts(graph);
    find_facts(work);
}
