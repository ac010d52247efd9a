#include "runner.h"

#include "failure.h"
#include "graph.h"

#include <ggml-backend-impl.h>

static void forget(kept_graph *kept)
{
    for (int i = 0; i < kept->segments.count; i++)
        segment_free(&kept->segments.items[i]);
    free(kept->segments.items);
    *kept = (kept_graph){0};
}

void runner_clear(runner *self)
{
    for (int i = 0; i < MOST_GRAPHS; i++)
        forget(&self->graphs[i]);
    plans_clear(&self->plans);
}

static call_kind kind_of(const segment *one, const binding *bound)
{
    return one->recipe.calls.items[bound->call - 1].kind;
}

static clf_status wrap(const segment *one, binding *bound, clf_error *error)
{
    const ggml_tensor *root = bound->view.root;
    if (!root || !count_of(bound->view.shape))
        return CLF_OK;
    if (!root->buffer)
        return FAIL(error, CLF_INVALID, "'%s' is in no buffer", root->name);
    const memory *held = root->buffer->context;
    const view elements =
        kind_of(one, bound) == CALL_STAGED_OUTPUT ? view_without_blocks(bound->view) : bound->view;
    TRY(memory_wrap(held, &elements, &bound->tensor, error));
    bound->borrowed = bound->tensor ? NULL : held->tensor;
    return CLF_OK;
}

static clf_status prepare(runner *self, const struct ggml_cgraph *graph, kept_graph *kept,
                          clf_error *error)
{
    forget(kept);
    TRY(translate_graph(graph, self->max_alloc, &kept->segments, error));
    for (int i = 0; i < kept->segments.count; i++) {
        segment *one = &kept->segments.items[i];
        one->serial = ++self->segment_count;
        for (int j = 0; j < one->bindings.count; j++)
            TRY(wrap(one, &one->bindings.items[j], error));
    }
    return CLF_OK;
}

static clf_status bind_all(const segment *one, const kept_plan *kept, clf_error *error)
{
    for (int i = 0; i < one->bindings.count; i++) {
        const binding *bound = &one->bindings.items[i];
        const clf_value target = kept->values[bound->call];
        clf_tensor *tensor = bound->tensor ? bound->tensor : bound->borrowed;
        if (kind_of(one, bound) == CALL_SCALAR)
            TRY(clf_plan_set_scalar(kept->plan, target, bound->scalar, error));
        else if (tensor && kind_of(one, bound) != CALL_STAGED_OUTPUT)
            TRY(clf_plan_bind(kept->plan, target, tensor, error));
        else
            TRY(clf_plan_tensor(kept->plan, target, &tensor, error));
    }
    return CLF_OK;
}

static clf_status run_segment(runner *self, const segment *one, clf_error *error)
{
    kept_plan *kept;
    TRY(plans_get(&self->plans, self->context, &one->recipe, one->serial, &kept, error));
    if (kept->user != one->serial)
        TRY(bind_all(one, kept, error));
    kept->user = one->serial;
    TRY(clf_plan_run(kept->plan, NULL, error));
    for (int i = 0; i < one->bindings.count; i++) {
        const binding *bound = &one->bindings.items[i];
        clf_tensor *staged;
        if (kind_of(one, bound) != CALL_STAGED_OUTPUT)
            continue;
        TRY(clf_plan_tensor(kept->plan, kept->values[bound->call], &staged, error));
        TRY(memory_copy(self->context, staged, bound->tensor, error));
    }
    return CLF_OK;
}

clf_status runner_run(runner *self, const struct ggml_cgraph *graph, clf_error *error)
{
    const uint64_t uid = uid_of(graph);
    kept_graph *kept = self->graphs, passing = {0};
    while (kept < self->graphs + MOST_GRAPHS && kept->uid != uid)
        kept++;
    clf_status status = CLF_OK;
    if (!uid || kept == self->graphs + MOST_GRAPHS) {
        kept = uid ? &self->graphs[self->graph_count++ % MOST_GRAPHS] : &passing;
        status = prepare(self, graph, kept, error);
        kept->uid = status == CLF_OK ? uid : 0;
    }
    for (int i = 0; i < kept->segments.count && status == CLF_OK; i++)
        status = run_segment(self, &kept->segments.items[i], error);
    forget(&passing);
    TRY(status);
    return check_opencl(clFlush(clf_context_queue(self->context)), "flush the queue", error);
}
