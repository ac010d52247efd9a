#include "translate.h"

#include "failure.h"
#include "ops/op.h"

#include <ggml-impl.h>

/* By name, since the numbers of ops differ between hosts, and not all hosts have all. */
static const op_entry *find_entry(const ggml_tensor *node)
{
    static const op_entry *const tables[] = {product_ops, row_ops,    elementwise_ops,
                                             move_ops,    window_ops, NULL};
    const char *name = ggml_op_desc(node);
    for (int i = 0; tables[i]; i++)
        for (const op_entry *entry = tables[i]; entry->name; entry++)
            if (*entry->name == *name && strcmp(entry->name, name) == 0)
                return entry;
    return NULL;
}

/* A later ggml may give an op another operand or parameter, which must not go unread. */
static bool is_understood(const op_entry *entry, const ggml_tensor *node)
{
    bool understood = true;
    for (int i = entry->operands; i < GGML_MAX_SRC; i++)
        understood &= !node->src[i];
    for (size_t i = (size_t)entry->parameters; i < sizeof node->op_params / sizeof *node->op_params;
         i++)
        understood &= !node->op_params[i];
    return understood;
}

static bool computes_nothing(const ggml_tensor *node)
{
    return ggml_op_is_empty(node->op) || ggml_is_empty(node);
}

/* Leaves the segment as it was, unless the node is taken. */
static verdict add_node(translation *self, const ggml_tensor *node)
{
    const segment before = self->made;
    const op_entry *entry = computes_nothing(node) ? NULL : find_entry(node);
    op_job job = {self, node, entry ? entry->detail : NULL, shape_of(node), dtype_of(node->type)};
    self->verdict = computes_nothing(node) || (entry && is_understood(entry, node))
                        ? VERDICT_TAKEN
                        : VERDICT_UNSUPPORTED;
    const value result = entry && self->verdict == VERDICT_TAKEN ? entry->translate(&job) : 0;
    write_node(self, node, result, job.shape);
    if (self->verdict != VERDICT_TAKEN) {
        recipe_undo(&self->made.recipe, &before.recipe);
        self->made.bindings.count = before.bindings.count;
    }
    return self->verdict;
}

static bool is_accepted(const segment *alone)
{
    clf_value *values = malloc(((size_t)alone->recipe.calls.count + 1) * sizeof *values);
    clf_graph *graph = NULL;
    bool accepted = values && !alone->recipe.lacked_memory &&
                    recipe_build(&alone->recipe, NULL, values, &graph, NULL) == CLF_OK;
    for (int i = 0; accepted && i < alone->bindings.count; i++) {
        const binding *bound = &alone->bindings.items[i];
        clf_tensor_params made = {.size = sizeof made};
        accepted = !bound->view.root ||
                   (clf_graph_describe(graph, values[bound->call], &made, NULL) == CLF_OK &&
                    made.dtype == bound->view.dtype && made.rank == bound->view.shape.rank &&
                    memcmp(made.shape, bound->view.shape.dims,
                           (size_t)made.rank * sizeof *made.shape) == 0);
    }
    clf_graph_release(graph);
    free(values);
    return accepted;
}

bool can_translate(const ggml_tensor *node, size_t max_alloc)
{
    if (computes_nothing(node))
        return true;
    translation self;
    bool can = translation_start(&self, 1, max_alloc) && add_node(&self, node) == VERDICT_TAKEN;
    if (can) {
        segment alone;
        finish_segment(&self, NULL, &node, 1, &alone);
        can = is_accepted(&alone);
        segment_free(&alone);
    }
    translation_free(&self);
    return can;
}

static clf_status end_segment(translation *self, const struct ggml_cgraph *graph, int first,
                              int end, segment_list *segments, clf_error *error)
{
    segment finished;
    finish_segment(self, graph, (const ggml_tensor *const *)graph->nodes + first, end - first,
                   &finished);
    const bool lacked_memory = finished.recipe.lacked_memory;
    const int calls = finished.recipe.calls.count;
    const bool has_effect = calls && finished.recipe.calls.items[calls - 1].kind >= CALL_OUTPUT;
    if (has_effect && !lacked_memory && PUSH(*segments, finished))
        return CLF_OK;
    segment_free(&finished);
    return has_effect || lacked_memory ? out_of_memory(error) : CLF_OK;
}

static clf_status translate_nodes(translation *self, const struct ggml_cgraph *graph,
                                  segment_list *segments, clf_error *error)
{
    int first = 0;
    for (int i = 0; i < graph->n_nodes; i++) {
        const ggml_tensor *node = graph->nodes[i];
        if (!computes_nothing(node) && !(node->flags & GGML_TENSOR_FLAG_COMPUTE))
            continue;
        if (add_node(self, node) == VERDICT_CUT_BEFORE) {
            TRY(end_segment(self, graph, first, i, segments, error));
            add_node(self, graph->nodes[first = i]);
        }
        if (self->verdict != VERDICT_TAKEN)
            return FAIL(error, CLF_UNSUPPORTED, "'%s' is a form of %s that clfuse does not compute",
                        node->name, ggml_op_desc(node));
    }
    return end_segment(self, graph, first, graph->n_nodes, segments, error);
}

clf_status translate_graph(const struct ggml_cgraph *graph, size_t max_alloc,
                           segment_list *segments, clf_error *error)
{
    translation self;
    const clf_status status = translation_start(&self, graph->n_nodes, max_alloc)
                                  ? translate_nodes(&self, graph, segments, error)
                                  : out_of_memory(error);
    translation_free(&self);
    return status;
}
