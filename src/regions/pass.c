/* The graph that each region of a pass runs. */
#include "regions/cutting.h"

#include "ops/template.h"

typedef struct pass_maker {
    cutting *work;
    region_pass *out;
    clf_graph *graph;
    clf_value *inner; /* By the plan's value. */
    bool packs, shares_programs;
} pass_maker;

static track track_of(const pass_maker *self, clf_value value, int way)
{
    return self->out->spacings[way].count > 1 ? self->work->cone.directions[way].tracks[value]
                                              : (track){0};
}

static void add_port(pass_maker *self, port_kind kind, clf_value value)
{
    region_port port = {kind, value, self->inner[value],
                        .tracks = {track_of(self, value, 0), track_of(self, value, 1)}};
    port.is_direct = kind != PORT_GATHER && !port.tracks[0].scale && !port.tracks[1].scale &&
                     !self->work->out->holdings[value].place.on_host;
    graph_value *declared = &self->graph->values[port.inner];
    if (declared->kind == VALUE_CONSTANT && !(port.is_direct && self->packs))
        declared->kind = VALUE_INPUT;
    declared->is_output = declared->kind == VALUE_RESULT;
    CUTTING_NEED(self->work,
                 ARENA_PUSH(&self->graph->pool, self->out->ports, self->out->port_count, port));
}

static clf_value add_value(pass_maker *self, const graph_value *value)
{
    clf_graph *graph = self->graph;
    CUTTING_NEED(self->work, ARENA_PUSH(&graph->pool, graph->values, graph->value_count, *value));
    return graph->value_count - 1;
}

static void take_value(pass_maker *self, clf_value value)
{
    cutting *work = self->work;
    graph_value own = work->graph->values[value];
    const bool is_read = cone_reads(work, value);
    own.kind = is_read && own.kind == VALUE_RESULT ? VALUE_INPUT : own.kind;
    own.producer = -1;
    own.is_output = false;
    own.sizes = NULL;
    if (is_bound(work, value) && !work->out->holdings[value].place.on_host)
        own.storage = work->boundaries[value].placement.tiling.storage;
    own.storage = own.storage ? own.storage : work->options->storage;
    for (int i = 0; i < DIRECTIONS; i++) {
        const track along = track_of(self, value, i);
        own.shape.dims[along.axis] -= along.scale * self->out->spacings[i].last;
        own.shape.changing |= along.scale && self->shares_programs ? AXIS(along.axis) : 0;
        if (along.scale && self->out->rolls && i == 0) {
            own.shape.dims[along.axis] = along.scale * self->out->spacings[i].step;
            own.shape.changing &= ~AXIS(along.axis);
        }
    }
    self->inner[value] = add_value(self, &own);
    if (is_read || cone_writes(work, value))
        add_port(self, is_read ? PORT_READ : PORT_WRITE, value);
}

static clf_value origin_of(pass_maker *self, int way)
{
    clf_value *origin = &self->out->origins[way];
    if (!*origin)
        *origin = add_value(self, &(graph_value){"origin", VALUE_SCALAR, .dtype = CLF_F32,
                                                 .layout = CLF_NCHW, .producer = -1});
    return *origin;
}

/* `inputs` has room for the origins. */
static void place_template(pass_maker *self, const graph_node *whole, graph_node *node,
                           clf_value *inputs)
{
    const clf_graph *graph = self->work->graph;
    template_settings *user =
        clf_arena_copy(&self->graph->pool, node->settings.user, 1, sizeof *user);
    template_region *region = ARENA_NEW(&self->graph->pool, template_region, 1);
    CUTTING_NEED(self->work, user && region);
    region->result = *result_shape(graph, whole);
    for (region->input_count = 0; region->input_count < whole->input_count; region->input_count++)
        region->inputs[region->input_count] = *input_shape(graph, whole, region->input_count);
    for (int i = 0; i < DIRECTIONS; i++) {
        const track along = track_of(self, whole->results[0], i);
        if (!along.scale)
            continue;
        region->scales[along.axis] = along.scale;
        region->origins[along.axis] = node->input_count;
        inputs[node->input_count++] = origin_of(self, i);
    }
    user->region = region;
    node->settings.user = user;
}

static void take_node(pass_maker *self, const graph_node *whole)
{
    clf_graph *graph = self->graph;
    graph_node node = *whole;
    clf_value *inputs = ARENA_NEW(&graph->pool, clf_value, node.input_count + DIRECTIONS);
    CUTTING_NEED(self->work, inputs);
    node.inputs = inputs;
    for (int i = 0; i < node.input_count; i++)
        inputs[i] = self->inner[whole->inputs[i]];
    if (self->out->rolls)
        clf_keep_rows(self->work, whole, origin_of(self, 0), &node, inputs);
    for (int i = 0; i < node.result_count; i++) {
        node.results[i] = self->inner[whole->results[i]];
        graph->values[node.results[i]].producer = graph->node_count;
    }
    clf_node_shorten(graph, &node);
    if (node.op == OP_template)
        place_template(self, whole, &node, inputs);
    CUTTING_NEED(self->work, ARENA_PUSH(&graph->pool, graph->nodes, graph->node_count, node));
}

void clf_make_pass(cutting *work, const spacing *spacings, bool packs, bool shares_programs,
                   region_pass *out)
{
    const cone *of = &work->cone;
    clf_graph_release(work->trial);
    CUTTING_TRY(work, clf_graph_create(&work->trial, work->error));
    work->trial->source = work->graph;
    atomic_fetch_add(&work->graph->references, 1);
    *out = (region_pass){work->trial,
                         {spacings[0], spacings[1]},
                         of->directions[0].rolls && spacings->count > 1,
                         .statistic = of->statistic};
    pass_maker self = {
        work,        out,
        work->trial, ARENA_NEW(&work->trial->pool, clf_value, work->graph->value_count),
        packs,       shares_programs};
    CUTTING_NEED(work, self.inner);
    for (int i = of->value_count - 1; i >= 0; i--)
        take_value(&self, of->values[i]);
    if (of->statistic)
        add_port(&self, PORT_GATHER, of->statistic->inputs[0]);
    for (int i = 0; i < of->node_count; i++)
        take_node(&self, &work->graph->nodes[of->nodes[i]]);
}
