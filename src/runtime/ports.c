/* Moves boxes between a region's tensors and whole ones. */
#include "runtime/passes.h"

#include "device/queue.h"

enum { COPY_FROM = 1, COPY_TO };

static view box_view(const clf_tensor *tensor, const int64_t *start, const shape *dims)
{
    view part = tensor->placement.view;
    part.offset = tensor->offset;
    for (int axis = 0; axis < dims->rank; axis++)
        part = clf_view_slice(&part, axis, start[axis], dims->dims[axis], 1);
    return part;
}

/* Fills in a tensor that borrows the other's memory. In one buffer its offset is given at run time,
 * so that boxes of one size share a schedule. */
static void borrow(const clf_tensor *whole, const view *part, clf_tensor *out)
{
    memset(out, 0, sizeof *out);
    out->context = whole->context;
    out->serial = clf_context_serial(whole->context);
    out->tiles = whole->tiles;
    out->tile_count = whole->tile_count;
    out->placement = (placement){*part, whole->placement.tiling};
    if (whole->tile_count > 1 || whole->tiles->texel)
        return;
    out->placement = clf_place_in_buffer(part);
    out->placement.tiling.misaligned |= whole->tiles->misaligned;
    out->offset = part->offset;
}

/* The tensors are bound only for the step. */
static clf_status step_on(clf_plan *plan, clf_tensor *const *tensors, int count, clf_error *error)
{
    for (int i = 0; i < count; i++)
        plan->bindings[plan->tensor_values[i]].tensor = tensors[i];
    plan->settled = false;
    const clf_status status = clf_passes_step(plan, error);
    for (int i = 0; i < count; i++)
        plan->bindings[plan->tensor_values[i]].tensor = NULL;
    return status;
}

static clf_status fill_copy_graph(clf_graph *graph, const view *box, clf_error *error)
{
    clf_value value;
    TRY(clf_graph_add_values(
        graph,
        &(graph_value){"whole", VALUE_INPUT, box->shape, .dtype = box->dtype, .producer = -1}, 1,
        &value, error));
    TRY(clf_graph_op(graph,
                     CLF_OP("map", CLF_INPUTS(COPY_FROM), CLF_ATTRS(CLF_TEXT("expr", "x")),
                            .dtype = box->dtype, .names = {"region"}),
                     &value, error));
    return clf_graph_output(graph, value, error);
}

static clf_status copy_graph(const view *box, clf_graph **out, clf_error *error)
{
    clf_graph *graph;
    TRY(clf_graph_create(&graph, error));
    RETURN_MADE(fill_copy_graph(graph, box, error), graph, out, clf_graph_release);
}

static clf_status copy(const struct plan_passes *self, ready_port *port, const region_box *box,
                       clf_tensor *from, clf_tensor *to, clf_error *error)
{
    clf_graph *graph;
    if (!*port->plans) {
        TRY(copy_graph(&from->placement.view, &graph, error));
        TRY(clf_passes_open_plan(self, graph, port->plans, error));
    }
    graph = (*port->plans)->graph;
    graph->values[COPY_FROM].shape = graph->values[COPY_TO].shape = box->shape;
    return step_on(*port->plans, (clf_tensor *[]){from, to}, 2, error);
}

/* The innermost axes that run on make a row, and the next gives the rows of one copy. */
static clf_status stream_box(struct plan_passes *self, ready_port *port, bool to_device,
                             const clf_tensor *whole, const view *part, clf_tensor *buffer,
                             clf_error *error)
{
    const axis_order order = clf_order_of(&part->shape, part->strides);
    const view sorted = clf_view_permute(part, order.axes);
    const int64_t *dims = sorted.shape.dims, bytes = dtype_bytes(part->dtype);
    int64_t width = 1;
    int axis = sorted.shape.rank - 1;
    for (; axis >= 0 && (sorted.strides[axis] == width || dims[axis] == 1); axis--)
        width *= dims[axis];
    const memory_rows rows = {(size_t)(width * bytes), axis < 0 ? 1 : (size_t)dims[axis],
                              axis < 0 ? 0 : (size_t)(sorted.strides[axis] * bytes)};
    /* The driver must see each use, since another queue has it too. */
    (void)clf_tensor_tile(buffer, 0);
    const int64_t each = width * (int64_t)rows.height;
    for (int64_t i = 0; i < clf_shape_count(&part->shape) / each; i++) {
        int64_t first = sorted.offset;
        for (int64_t outer = axis - 1, left = i; outer >= 0; left /= dims[outer--])
            first += left % dims[outer] * sorted.strides[outer];
        TRY(clf_stream_copy(self->owner->context->session, &self->stream, to_device, buffer->tiles,
                            (uint64_t)(i * each * bytes), whole->tiles->host + first * bytes, &rows,
                            &port->staging_used, error));
    }
    return CLF_OK;
}

static clf_status copy_staged(struct plan_passes *self, ready_port *port, const region_box *box,
                              clf_tensor *from, clf_tensor *to, clf_error *error)
{
    device_session *session = self->owner->context->session;
    if (port->staging_used)
        TRY(clf_queue_barrier(session, &(clf_sync){1, &port->staging_used, NULL}, error));
    TRY(copy(self, port, box, from, to, error));
    clf_event_release(port->staging_used);
    port->staging_used = NULL;
    TRY(clf_queue_marker(session, &(clf_sync){.done = &port->staging_used}, error));
    return clf_queue_flush(session, error);
}

static clf_status move_staged(struct plan_passes *self, ready_port *port, const region_box *box,
                              bool is_read, const clf_tensor *whole, const clf_tensor *region,
                              clf_tensor *own, clf_error *error)
{
    const view part = box_view(whole, box->whole_start, &box->shape);
    if (!port->staging) {
        TRY(clf_tensor_create(self->owner->context,
                              CLF_TENSOR(CLF_SHAPE(clf_shape_count(&region->placement.view.shape)),
                                         .dtype = part.dtype, .storage = CLF_BUFFER),
                              &port->staging, error));
    }
    const view dense =
        clf_view_dense(&box->shape, part.dtype, clf_order_of(&part.shape, part.strides));
    clf_tensor staged;
    borrow(port->staging, &dense, &staged);
    if (!is_read)
        TRY(copy_staged(self, port, box, own, &staged, error));
    TRY(stream_box(self, port, is_read, whole, &part, port->staging, error));
    return is_read ? copy_staged(self, port, box, &staged, own, error) : CLF_OK;
}

static clf_status gather(const struct plan_passes *self, const ready_pass *pass, ready_port *port,
                         int64_t region, const region_box *box, clf_tensor *own, clf_error *error)
{
    const graph_node *statistic = pass->planned->statistic;
    int size = 0;
    for (int i = 0; i < DIRECTIONS; i++) {
        const int64_t place = clf_region_place(pass->planned, region, i);
        size =
            3 * size + (place > 0) + (place > 0 && place + 1 == pass->planned->spacings[i].count);
    }
    if (!port->plans[size]) {
        clf_graph *graph;
        TRY(clf_gathering_graph(self->planned.graph, statistic, &box->shape, &graph, error));
        TRY(clf_passes_open_plan(self, graph, &port->plans[size], error));
    }
    const double count = (double)clf_shape_count(&box->shape);
    port->gathered = count + (region ? port->gathered : 0);
    port->plans[size]->bindings[GATHERED_SHARE] =
        (binding){.scalar = (float)(count / port->gathered), .has_scalar = true};
    clf_tensor *tensors[1 + CLF_MAX_RESULTS] = {own};
    for (int i = 0; i < statistic->result_count; i++)
        tensors[1 + i] = clf_passes_tensor(self, statistic->results[i]);
    return step_on(port->plans[size], tensors, 1 + statistic->result_count, error);
}

clf_status clf_port_move(struct plan_passes *self, const ready_pass *pass, int index,
                         int64_t region, clf_error *error)
{
    const region_port *planned = &pass->planned->ports[index];
    ready_port *port = &pass->ports[index];
    region_box box;
    if (!clf_region_box(&self->planned, pass->planned, planned, region, &box) ||
        !clf_shape_count(&box.shape))
        return CLF_OK;
    clf_tensor *inner = pass->plan->bindings[planned->inner].tensor;
    clf_tensor own, part;
    view seen = box_view(inner, box.region_start, &box.shape);
    borrow(inner, &seen, &own);
    if (planned->kind == PORT_GATHER)
        return gather(self, pass, port, region, &box, &own, error);
    const clf_tensor *whole = clf_passes_tensor(self, planned->whole);
    const bool is_read = planned->kind == PORT_READ;
    if (planned->is_staged)
        return move_staged(self, port, &box, is_read, whole, inner, &own, error);
    seen = box_view(whole, box.whole_start, &box.shape);
    if (whole->tiles->host) {
        TRY(stream_box(self, port, true, whole, &seen, inner, error));
        return clf_queue_barrier(self->owner->context->session,
                                 &(clf_sync){1, &port->staging_used, NULL}, error);
    }
    borrow(whole, &seen, &part);
    return copy(self, port, &box, is_read ? &part : &own, is_read ? &own : &part, error);
}

void clf_port_clear(ready_port *port)
{
    for (int i = 0; i < BOX_SIZES; i++)
        if (port->plans[i])
            clf_plan_free_scratch(port->plans[i]);
    clf_tensor_release(port->staging);
    clf_event_release(port->staging_used);
    port->staging = NULL;
    port->staging_used = NULL;
}
