/* Maps that have no launch to join, such as a batch norm of a concat or a gate for each channel,
 * are done by the conv that reads them, as it loads its operand. */
#include "plan/planning.h"

enum { MOST_NODES = 24, MOST_MAPS = 4, FEWEST_CHANNELS = 8 };
/* A conv repeats the work for each tap, and each tile of its filters. */
enum { MOST_CPU_TAPS = 9, MOST_CHEAP_NODES = 8, MOST_FILTERS = 320 };

static bool suits_conv(const clf_graph *graph, const graph_node *conv, const device_limits *limits,
                       int nodes)
{
    const window_settings *window = &conv->settings.window;
    const int64_t taps = window->kernel[0] * window->kernel[1];
    return window->groups == 1 && input_shape(graph, conv, 0)->dims[1] >= FEWEST_CHANNELS &&
           result_shape(graph, conv)->dims[1] <= MOST_FILTERS &&
           taps <= (limits->is_cpu && nodes <= MOST_CHEAP_NODES ? MOST_CPU_TAPS : 1);
}

static bool is_same_everywhere(const shape *operand, const shape *whole)
{
    for (int axis = 2; axis < whole->rank; axis++) {
        const int own = axis - whole->rank + operand->rank;
        if (own >= 0 && (operand->dims[own] != 1 || axis_changes(operand, own)))
            return false;
    }
    return true;
}

/* The place of the one operand that is not a number for each sample or channel; or else -1. */
static int find_image(const clf_graph *graph, const graph_node *map)
{
    const graph_value *result = &graph->values[map->results[0]];
    int image = -1;
    for (int i = 0; i < map->input_count; i++) {
        const graph_value *in = &graph->values[map->inputs[i]];
        if (!dtype_is_float(in->dtype) || in->kind == VALUE_SCALAR)
            return -1;
        if (is_same_everywhere(&in->shape, &result->shape))
            continue;
        if (image >= 0 || in->dtype != result->dtype ||
            !clf_shape_equal(&in->shape, &result->shape))
            return -1;
        image = i;
    }
    return map->settings.formula.index_count ? -1 : image;
}

static int count_uses(const expr *formula, int operand)
{
    int uses = 0;
    for (int i = 0; i < formula->node_count; i++)
        uses += formula->nodes[i].kind == EXPR_OPERAND && formula->nodes[i].operand == operand;
    return uses;
}

int clf_count_prologue_maps(const clf_graph *graph, const value_use *uses,
                            const device_limits *limits, const graph_node *first)
{
    int maps = 0, nodes = 1, operands = 1;
    const graph_node *node = first;
    for (; node->op == OP_map; node = &graph->nodes[uses[node->results[0]].last_reader]) {
        const clf_value result = node->results[0];
        const int image = find_image(graph, node);
        if (image < 0 || uses[result].reader_count != 1 || uses[result].last_reader < 0 ||
            uses[result].constant || graph->values[result].is_output)
            return 0;
        const graph_node *reader = &graph->nodes[uses[result].last_reader];
        const int place = reader->op == OP_map ? find_image(graph, reader) : 0;
        nodes = node->settings.formula.node_count +
                count_uses(&node->settings.formula, image) * (nodes - 1);
        operands += node->input_count - 1;
        if (place < 0 || reader->inputs[place] != result || ++maps > MOST_MAPS ||
            nodes > MOST_NODES)
            return 0;
    }
    return node->op == OP_conv && operands <= MOST_PROLOGUE_OPERANDS &&
                   suits_conv(graph, node, limits, nodes)
               ? maps
               : 0;
}

void clf_planning_find_prologues(planning *work)
{
    const fusion *fused = &work->fused;
    for (const fused_group *group = fused->groups;
         group < fused->groups + fused->group_count && !work->build.options->no_fuse; group++)
        if (clf_count_prologue_maps(work->graph, fused->uses, work->build.limits,
                                    head_of(work, group)) == group->node_count)
            for (int i = 0; i < group->node_count; i++)
                work->families[work->graph->nodes[group->nodes[i]].results[0]].is_late = true;
}

typedef struct composer {
    const planning *work;
    expr *formula;
    view *operands;
    clf_value values[MOST_PROLOGUE_OPERANDS];
} composer;

static int add_operand(composer *self, clf_value value, const shape *dims)
{
    int place = 0;
    while (place < self->formula->name_count && self->values[place] != value)
        place++;
    self->formula->name_count += place == self->formula->name_count;
    self->values[place] = value;
    self->operands[place] = clf_view_broadcast(&self->work->build.out->values[value], dims);
    return place;
}

/* Appends the map's formula, with those of the late maps that it reads in their places. */
static void add_map(composer *self, const graph_node *map)
{
    const expr *own = &map->settings.formula;
    expr *whole = self->formula;
    int roots[MOST_NODES];
    for (int i = 0; i < own->node_count; i++) {
        expr_node node = own->nodes[i];
        const clf_value read = node.kind == EXPR_OPERAND ? map->inputs[node.operand] : 0;
        const graph_node *before = clf_planning_late_op(self->work, read);
        for (int j = 0; j < node.arity; j++)
            node.arguments[j] = roots[node.arguments[j]];
        if (read && !before)
            node.operand = add_operand(self, read, result_shape(self->work->graph, map));
        if (before)
            add_map(self, before);
        else
            whole->nodes[whole->node_count++] = node;
        roots[i] = whole->node_count - 1;
    }
}

const op_extras *clf_planning_conv_extras(planning *work, const graph_node *conv)
{
    const graph_node *last = clf_planning_late_op(work, conv->inputs[0]), *first = last;
    if (!last)
        return NULL;
    op_extras *extras = BUILD_NEW(&work->build, op_extras, 1);
    composer self = {work, BUILD_NEW(&work->build, expr, 1), .operands = extras->mapped};
    self.formula->nodes = BUILD_NEW(&work->build, expr_node, MOST_NODES);
    clf_value image;
    do
        image = first->inputs[find_image(work->graph, first)];
    while ((first = clf_planning_late_op(work, image)));
    (void)add_operand(&self, image, input_shape(work->graph, conv, 0));
    add_map(&self, last);
    extras->prologue = self.formula;
    return extras;
}
