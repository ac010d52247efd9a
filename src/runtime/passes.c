#include "runtime/passes.h"

#include "device/queue.h"
#include "runtime/writes.h"

#include <stdlib.h>

/* The host runs this far ahead, so that neither the device nor its link is left idle. */
enum { QUEUED_REGIONS = 3 };

clf_status clf_passes_open_plan(const struct plan_passes *self, const ready_pass *pass,
                                clf_graph *graph, clf_plan **out, clf_error *error)
{
    clf_plan_params params = self->owner->params;
    params.max_memory = 0;
    params.quick_start = false;
    graph->follows_inputs = true; /* So that its kernels and sources outlive a schedule. */
    TRY(clf_plan_open(self->owner->context, graph, &params, out, error));
    (*out)->stays_whole = true;
    const region_pass *planned = pass->planned;
    (*out)->commons.area = clf_heap_area(self, planned->heap_offset + planned->tensor_bytes,
                                         planned->own_bytes - planned->tensor_bytes);
    return CLF_OK;
}

clf_status clf_passes_step(clf_plan *plan, clf_error *error)
{
    device_session *session = plan->context->session;
    if (session->out_of_order)
        TRY(clf_queue_barrier(session, NULL, error));
    return clf_plan_plain_step(plan, &(clf_sync){0}, error);
}

/* It is scheduled for the tensors that it will have. */
static clf_status open_pass(struct plan_passes *self, ready_pass *pass, clf_error *error)
{
    const region_pass *planned = pass->planned;
    clf_graph *graph;
    TRY_ALLOC(pass->ports = ARENA_NEW(&self->planned.pool, ready_port, planned->port_count), error);
    TRY(clf_graph_copy(planned->graph, &graph, error));
    TRY(clf_passes_open_plan(self, pass, graph, &pass->plan, error));
    TRY(clf_plan_settle(pass->plan, error));
    for (const region_port *port = planned->ports; port < planned->ports + planned->port_count;
         port++)
        if (port->is_direct && has_tensor(&graph->values[port->inner]))
            pass->plan->boundaries[port->inner] = self->planned.holdings[port->whole].place;
    return clf_plan_ensure_schedule(pass->plan, error);
}

static clf_status set_up(struct plan_passes *self, clf_error *error)
{
    region_plan *planned = &self->planned;
    self->passes = ARENA_NEW(&planned->pool, ready_pass, planned->pass_count);
    self->held = ARENA_NEW(&planned->pool, clf_tensor *, planned->graph->value_count);
    self->blocks = ARENA_NEW(&planned->pool, device_memory, planned->block_count);
    TRY_ALLOC(self->passes && self->held && self->blocks, error);
    for (int i = 0; i < planned->pass_count; i++) {
        self->passes[i].planned = &planned->passes[i];
        TRY(open_pass(self, &self->passes[i], error));
    }
    return CLF_OK;
}

clf_status clf_passes_open(clf_plan *owner, region_plan *planned, struct plan_passes **out,
                           clf_error *error)
{
    struct plan_passes *made = calloc(1, sizeof *made);
    if (!made) {
        clf_region_plan_free(planned);
        return OUT_OF_MEMORY(error);
    }
    *made = (struct plan_passes){owner, *planned, .passes = NULL};
    RETURN_MADE(set_up(made, error), made, out, clf_passes_close);
}

/* The caller's tensors are never kept. */
static void clear_pass(ready_pass *pass, bool keeps_own)
{
    for (int i = 0; pass->plan && i < pass->planned->port_count; i++) {
        const region_port *port = &pass->planned->ports[i];
        if (port->is_direct)
            clf_tensor_release(clf_plan_take(pass->plan, port->inner));
        if (!keeps_own)
            clf_port_clear(&pass->ports[i]);
    }
    if (!pass->plan || keeps_own)
        return;
    pass->has_tensors = false;
    for (int i = 0; i < pass->plan->tensor_value_count; i++)
        clf_tensor_release(clf_plan_take(pass->plan, pass->plan->tensor_values[i]));
    clf_plan_free_scratch(pass->plan);
}

void clf_passes_close(struct plan_passes *self)
{
    if (!self)
        return;
    for (int i = 0; self->passes && i < self->planned.pass_count; i++) {
        ready_pass *pass = &self->passes[i];
        clear_pass(pass, false);
        for (int j = 0; pass->plan && j < pass->planned->port_count * BOX_SIZES; j++)
            clf_plan_close(pass->ports[j / BOX_SIZES].plans[j % BOX_SIZES]);
        clf_plan_close(pass->plan);
    }
    clf_holdings_close(self);
    clf_stream_close(&self->stream);
    clf_region_plan_free(&self->planned);
    free(self);
}

clf_status clf_passes_compile(struct plan_passes *self, clf_error *error)
{
    TRY(clf_holdings_make_heap(self, error));
    for (int i = 0; i < self->planned.pass_count; i++) {
        const clf_status status = clf_plan_compile(self->passes[i].plan, error);
        clear_pass(&self->passes[i], self->planned.keeps_all);
        TRY(status);
    }
    return CLF_OK;
}

static clf_status make_tensors(struct plan_passes *self, ready_pass *pass, clf_error *error)
{
    clf_plan *plan = pass->plan;
    heap_area area = clf_heap_area(self, pass->planned->heap_offset, pass->planned->tensor_bytes);
    for (const clf_value *value = plan->tensor_values;
         value < plan->tensor_values + plan->tensor_value_count; value++) {
        if (plan->bindings[*value].tensor)
            continue;
        clf_tensor_params params = {.size = sizeof params};
        TRY(clf_graph_describe(plan->graph, *value, &params, error));
        TRY(clf_passes_new_tensor(self, params, &area, &plan->bindings[*value].tensor, error));
    }
    plan->settled = false;
    return CLF_OK;
}

static clf_status bind_pass(struct plan_passes *self, int index, clf_error *error)
{
    ready_pass *pass = &self->passes[index];
    TRY(clf_holdings_begin(self, index, error));
    for (int i = 0; i < pass->planned->port_count; i++) {
        const region_port *port = &pass->planned->ports[i];
        if (pass->plan->graph->values[port->inner].kind == VALUE_SCALAR)
            pass->plan->bindings[port->inner] = self->owner->bindings[port->whole];
        else if (port->is_direct)
            TRY(clf_plan_bind(pass->plan, port->inner, clf_passes_tensor(self, port->whole),
                              error));
    }
    if (!pass->has_tensors)
        TRY(make_tensors(self, pass, error));
    pass->has_tensors = true;
    return CLF_OK;
}

static clf_status move_ports(struct plan_passes *self, const ready_pass *pass, int64_t region,
                             bool reads, clf_error *error)
{
    const region_port *ports = pass->planned->ports;
    for (int i = 0; i < pass->planned->port_count; i++)
        if (!ports[i].is_direct && (ports[i].kind == PORT_READ) == reads)
            TRY(clf_port_move(self, pass, i, region, error));
    return CLF_OK;
}

typedef struct pass_runner {
    struct plan_passes *passes;
    bool waits;
    int64_t done, total;
    cl_event ends[QUEUED_REGIONS];
} pass_runner;

static clf_status run_region(pass_runner *self, const ready_pass *pass, int64_t region,
                             clf_error *error)
{
    clf_plan *owner = self->passes->owner;
    device_session *session = owner->context->session;
    cl_event *end = &self->ends[self->done % QUEUED_REGIONS];
    TRY(clf_event_wait(*end, error));
    clf_event_release(*end);
    *end = NULL;
    if (session->progress && self->waits)
        session->progress(session->user, "regions", self->done, self->total);
    if (atomic_load(&owner->is_cancelled))
        return FAIL(error, CLF_CANCELLED,
                    "the run was cancelled after %" PRId64 " of %" PRId64 " regions", self->done,
                    self->total);
    self->done++;
    for (int i = 0; i < DIRECTIONS; i++)
        if (pass->planned->origins[i])
            pass->plan->bindings[pass->planned->origins[i]] = (binding){
                .scalar = (float)clf_region_origin(pass->planned, region, i), .has_scalar = true};
    TRY(move_ports(self->passes, pass, region, true, error));
    TRY(clf_passes_step(pass->plan, error));
    TRY(move_ports(self->passes, pass, region, false, error));
    if (self->waits)
        TRY(clf_queue_marker(session, &(clf_sync){.done = end}, error));
    return clf_queue_flush(session, error);
}

/* Memory is given back only once the device has finished with it. */
static clf_status run_pass(pass_runner *self, int index, clf_error *error)
{
    struct plan_passes *passes = self->passes;
    ready_pass *pass = &passes->passes[index];
    clf_status status = bind_pass(passes, index, error);
    for (int64_t region = 0; region < clf_count_regions(pass->planned) && status == CLF_OK;
         region++)
        status = run_region(self, pass, region, error);
    clf_error *first = status == CLF_OK ? error : NULL;
    if (self->waits) {
        const clf_status finished = clf_session_finish(passes->owner->context->session, first),
                         copied = clf_stream_finish(&passes->stream, first);
        status = status != CLF_OK ? status : copied != CLF_OK ? copied : finished;
    }
    clear_pass(pass, passes->planned.keeps_all && pass->has_tensors);
    if (!passes->planned.keeps_all)
        clf_holdings_end(passes, status == CLF_OK ? index : ALL_PASSES);
    return status;
}

static bool must_wait(const struct plan_passes *self)
{
    bool waits = self->owner->params.max_memory || !self->planned.keeps_all;
    for (clf_value value = 1; value < self->planned.graph->value_count; value++)
        waits |= self->planned.holdings[value].place.on_host;
    return waits;
}

clf_status clf_passes_run(struct plan_passes *self, const clf_sync *sync, clf_error *error)
{
    clf_plan *owner = self->owner;
    device_session *session = owner->context->session;
    pass_runner runner = {self, must_wait(self), .done = 0};
    for (int i = 0; i < self->planned.pass_count; i++)
        runner.total += clf_count_regions(&self->planned.passes[i]);
    TRY(clf_queue_barrier(session, &(clf_sync){sync->wait_count, sync->wait, NULL}, error));
    /* The wait list may stand for writes to tensors on the host. */
    if (runner.waits && sync->wait_count)
        TRY(clf_session_finish(session, error));
    clf_status status = CLF_OK;
    for (int i = 0; i < self->planned.pass_count && status == CLF_OK; i++)
        status = run_pass(&runner, i, error);
    for (int i = 0; i < QUEUED_REGIONS; i++)
        clf_event_release(runner.ends[i]);
    for (int i = 0; i < owner->tensor_value_count; i++)
        if (is_written(&owner->graph->values[owner->tensor_values[i]]))
            clf_writes_note(owner->bindings[owner->tensor_values[i]].tensor);
    TRY(status);
    return clf_queue_barrier(session, &(clf_sync){.done = sync->done}, error);
}
