/* A run of a graph's nodes as a graph of its own. */
#include "ops/graph.h"

typedef struct extraction {
    const clf_graph *whole;
    clf_graph *part;
    clf_value *inner, *outer;
} extraction;

/* A value that no node of the part computes becomes an input. Gives 0 for want of memory. */
static clf_value take_value(extraction *self, clf_value value, int producer, bool is_output)
{
    if (self->inner[value])
        return self->inner[value];
    clf_graph *part = self->part;
    graph_value copy = self->whole->values[value];
    copy.kind = producer < 0 && copy.kind == VALUE_RESULT ? VALUE_INPUT : copy.kind;
    copy.producer = producer;
    copy.is_output = is_output;
    copy.sizes = NULL;
    int count = part->value_count;
    if (!ARENA_PUSH(&part->pool, self->outer, count, value) ||
        !ARENA_PUSH(&part->pool, part->values, part->value_count, copy))
        return 0;
    return self->inner[value] = part->value_count - 1;
}

static bool take_node(extraction *self, graph_node node, const int *last_reader, int end)
{
    clf_graph *part = self->part;
    clf_value *inputs = ARENA_NEW(&part->pool, clf_value, node.input_count);
    bool taken = inputs != NULL;
    for (int i = 0; taken && i < node.input_count; i++)
        taken = (inputs[i] = take_value(self, node.inputs[i], -1, false)) != 0;
    for (int i = 0; taken && i < node.result_count; i++)
        taken = (node.results[i] = take_value(self, node.results[i], part->node_count,
                                              last_reader[node.results[i]] >= end)) != 0;
    node.inputs = inputs;
    return taken && ARENA_PUSH(&part->pool, part->nodes, part->node_count, node);
}

static bool uses_size(const clf_graph *part, const char *name)
{
    for (const graph_node *node = part->nodes; node < part->nodes + part->node_count; node++)
        for (int i = 0; node->sized_attrs && i < node->attr_count; i++)
            if (node->sized_attrs[i].text && clf_formula_mentions(node->sized_attrs[i].text, name))
                return true;
    return false;
}

static clf_status extract(extraction *self, int first, int end, const int *last_reader,
                          clf_error *error)
{
    clf_graph *part = self->part;
    const clf_graph *whole = self->whole;
    TRY_ALLOC(ARENA_PUSH(&part->pool, self->outer, (int){0}, 0), error);
    for (int i = first; i < end; i++)
        TRY_ALLOC(take_node(self, whole->nodes[i], last_reader, end), error);
    for (int i = 0; i < whole->size_count; i++)
        if (uses_size(part, whole->sizes[i].name))
            TRY_ALLOC(ARENA_PUSH(&part->pool, part->sizes, part->size_count, whole->sizes[i]),
                      error);
    part->follows_inputs = whole->size_count > 0;
    return CLF_OK;
}

clf_status clf_graph_part(const clf_graph *whole, int first, int end, const int *last_reader,
                          clf_value *inner, graph_part *out, clf_error *error)
{
    extraction self = {whole, .inner = inner};
    TRY(clf_graph_create(&self.part, error));
    self.part->source = (clf_graph *)whole;
    atomic_fetch_add(&self.part->source->references, 1);
    const clf_status status = extract(&self, first, end, last_reader, error);
    for (clf_value value = 1; value < self.part->value_count; value++)
        inner[self.outer[value]] = 0;
    if (status == CLF_OK)
        *out = (graph_part){self.part, self.outer};
    else
        clf_graph_release(self.part);
    return status;
}
