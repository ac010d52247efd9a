/* After a mismatch: finds the templates that read what their `reads` does not declare. */
#include "model/check.h"

#include "ops/template.h"

typedef struct stray_search {
    clf_graph *graph;
    clf_plan *plan;
    host_tensor strays;
    template_settings settings;
} stray_search;

/* Runs the graph up to that node, whose result becomes the only output. */
static clf_status find_strays(const clf_plan *whole, int index, stray_search *self,
                              clf_error *error)
{
    TRY(clf_graph_copy(whole->graph, &self->graph, error));
    graph_node *node = &self->graph->nodes[index];
    self->settings = *node->settings.user;
    self->settings.finds_strays = true;
    node->settings.user = &self->settings;
    for (clf_value value = 1; value < self->graph->value_count; value++) {
        self->graph->values[value].is_output = value == node->results[0];
        self->graph->values[value].update = 0;
    }
    self->graph->values[node->results[0]].dtype = CLF_U8;
    TRY(clf_plan_create(whole->context, self->graph, &whole->params, &self->plan, error));
    for (clf_value value = 1; value < self->graph->value_count; value++)
        if (self->graph->values[value].kind != VALUE_RESULT)
            TRY(clf_plan_bind(self->plan, value, whole->bindings[value].tensor, error));
    TRY(clf_plan_plain_step(self->plan, &(clf_sync){0}, error));
    return clf_plan_download(self->plan, node->results[0], &self->strays, error);
}

static void report_first(const graph_node *node, const host_tensor *strays, text *out)
{
    const int64_t *found = strays->data, count = clf_shape_count(&strays->shape);
    int64_t first = 0;
    while (first < count && !found[first])
        first++;
    if (first == count)
        return;
    const int stray = (int)found[first] - template_stray(0, 0);
    shape at = strays->shape;
    for (int axis = at.rank - 1; axis >= 0; first /= strays->shape.dims[axis--])
        at.dims[axis] = first % strays->shape.dims[axis];
    clf_text_format(out,
                    "%s reads outside its declared halo, and gets NaN: first for element %s, along "
                    "axis %d of in%d; widen that entry of \"reads\"\n",
                    node->settings.user->name, clf_shape_name(&at).text, stray % CLF_MAX_RANK,
                    stray / CLF_MAX_RANK);
}

/* It only adds to a verdict, so a search that fails says nothing. */
void clf_report_strays(clf_model *model)
{
    const clf_graph *graph = model->plan->graph;
    for (int i = 0; i < graph->node_count; i++) {
        stray_search search = {0};
        clf_error failure;
        if (graph->nodes[i].op == OP_template && graph->nodes[i].input_count &&
            find_strays(model->plan, i, &search, &failure) == CLF_OK)
            report_first(&graph->nodes[i], &search.strays, &model->mismatch);
        clf_host_free(&search.strays);
        clf_plan_release(search.plan);
        clf_graph_release(search.graph);
    }
}
