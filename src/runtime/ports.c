/* Moves boxes between a region's tensors and whole ones. */
#include "runtime/passes.h"

#include "device/queue.h"

enum { COPY_FROM = 1, COPY_TO };

static view part_of(view all, const int64_t *start, const shape *dims)
{
    for (int axis = 0; axis < dims->rank; axis++)
        all = clf_view_slice(&all, axis, start[axis], dims->dims[axis], 1);
    return all;
}

static view box_view(const clf_tensor *tensor, const int64_t *start, const shape *dims)
{
    view all = tensor->placement.view;
    all.offset = tensor->offset;
    return part_of(all, start, dims);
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

/* One box on its way through a port. */
typedef struct box_move {
    struct plan_passes *passes;
    const ready_pass *pass;
    const region_port *planned;
    ready_port *port;
    const holding *held;
    region_box box;
    const clf_tensor *inner;
} box_move;

/* It takes over `graph`. */
static clf_status open_plan(const box_move *self, clf_graph *graph, clf_plan **out,
                            clf_error *error)
{
    TRY(clf_passes_open_plan(self->passes, self->pass, graph, out, error));
    (*out)->is_rebound = true;
    return CLF_OK;
}

/* Between a piece in the region's tensor, and where it is `seen` in the other. */
static clf_status copy(const box_move *self, const box_piece *piece, const clf_tensor *other,
                       const view *seen, clf_error *error)
{
    clf_plan **plan = self->port->plans;
    clf_graph *graph;
    if (!*plan) {
        TRY(copy_graph(seen, &graph, error));
        TRY(open_plan(self, graph, plan, error));
    }
    graph = (*plan)->graph;
    graph->values[COPY_FROM].shape = graph->values[COPY_TO].shape = piece->shape;
    const view own = part_of(box_view(self->inner, self->box.region_start, &self->box.shape),
                             piece->start, &piece->shape);
    clf_tensor region, part;
    borrow(self->inner, &own, &region);
    borrow(other, seen, &part);
    const bool reads = self->planned->kind == PORT_READ;
    return step_on(*plan, (clf_tensor *[]){reads ? &part : &region, reads ? &region : &part}, 2,
                   error);
}

static view in_whole(const box_move *self, const box_piece *piece)
{
    return part_of(
        part_of(self->held->place.placement.view, self->box.whole_start, &self->box.shape),
        piece->start, &piece->shape);
}

static clf_status move_in_slot(const box_move *self, const box_piece *piece, clf_error *error)
{
    const slab_list *slabs = &self->held->slabs;
    const clf_tensor *slot = self->passes->slots[piece->slot];
    view seen = in_whole(self, piece);
    seen.offset +=
        slot->offset / dtype_bytes(seen.dtype) -
        piece->slab * slabs->rows * self->held->place.placement.view.strides[slabs->axis];
    return copy(self, piece, slot, &seen, error);
}

/* The innermost axes that run on make a row, and the next gives the rows of one copy. */
static clf_status stream(const box_move *self, const view *sorted, struct staging *through,
                         clf_error *error)
{
    const int64_t *dims = sorted->shape.dims, bytes = dtype_bytes(sorted->dtype);
    int64_t width = 1;
    int axis = sorted->shape.rank - 1;
    for (; axis >= 0 && (sorted->strides[axis] == width || dims[axis] == 1); axis--)
        width *= dims[axis];
    const memory_rows rows = {(size_t)(width * bytes), axis < 0 ? 1 : (size_t)dims[axis],
                              axis < 0 ? 0 : (size_t)(sorted->strides[axis] * bytes)};
    char *array = clf_passes_host_array(self->passes, self->planned->whole);
    const int64_t each = width * (int64_t)rows.height;
    for (int64_t i = 0; i < clf_shape_count(&sorted->shape) / each; i++) {
        int64_t first = sorted->offset;
        for (int64_t outer = axis - 1, left = i; outer >= 0; left /= dims[outer--])
            first += left % dims[outer] * sorted->strides[outer];
        TRY(clf_stream_copy(self->passes->owner->context->session, &self->passes->stream,
                            self->planned->kind == PORT_READ, through->buffer->tiles,
                            (uint64_t)(i * each * bytes), array + first * bytes, &rows,
                            &through->used, error));
    }
    return CLF_OK;
}

/* The piece fits a staging buffer. */
static clf_status move_staged(const box_move *self, const box_piece *piece, axis_order order,
                              clf_error *error)
{
    device_session *session = self->passes->owner->context->session;
    const bool reads = self->planned->kind == PORT_READ;
    const view part = in_whole(self, piece), sorted = clf_view_permute(&part, order.axes),
               dense = clf_view_dense(&piece->shape, part.dtype, order);
    struct staging *through;
    TRY(clf_passes_next_staging(self->passes, reads, &through, error));
    if (reads)
        TRY(stream(self, &sorted, through, error));
    if (through->used)
        TRY(clf_queue_barrier(session, &(clf_sync){1, &through->used, NULL}, error));
    TRY(copy(self, piece, through->buffer, &dense, error));
    clf_event_release(through->used);
    through->used = NULL;
    TRY(clf_queue_marker(session, &(clf_sync){.done = &through->used}, error));
    TRY(clf_queue_flush(session, error));
    return reads ? CLF_OK : stream(self, &sorted, through, error);
}

/* In equal parts that fit a staging buffer, by its axes from the `depth`th outermost on. */
static clf_status move_on_host(const box_move *self, const box_piece *piece, int depth,
                               clf_error *error)
{
    const view *whole = &self->held->place.placement.view;
    const axis_order order = clf_order_of(&whole->shape, whole->strides);
    const int64_t bytes = dtype_size(whole->dtype, clf_shape_count(&piece->shape)),
                  room = self->passes->planned.staging_bytes[self->planned->kind == PORT_READ];
    if (bytes <= room)
        return move_staged(self, piece, order, error);
    const int axis = order.axes[depth];
    /* Texels are written whole. */
    const bool is_in_texels = self->inner->tiles->texel && axis == texel_lane_axis(&whole->shape);
    const int64_t length = piece->shape.dims[axis], grain = is_in_texels ? TEXEL_LANES : 1,
                  most = max64(room / (bytes / length) / grain, 1) * grain,
                  step = round_up(ceil_div(length, ceil_div(length, most)), grain);
    box_piece part = *piece;
    part.shape.changing |= length > step && !is_in_texels ? AXIS(axis) : 0;
    for (int64_t done = 0; done < length; done += step) {
        part.start[axis] = piece->start[axis] + done;
        part.shape.dims[axis] = min64(step, length - done);
        TRY(move_on_host(self, &part, depth + 1, error));
    }
    return CLF_OK;
}

static clf_status move_pieces(const box_move *self, clf_error *error)
{
    for (box_piece piece = {0}; clf_next_piece(self->held, &self->box, &piece);)
        TRY(piece.slot == NO_SLOT ? move_on_host(self, &piece, 0, error)
                                  : move_in_slot(self, &piece, error));
    return CLF_OK;
}

static clf_status gather(const box_move *self, int64_t region, clf_error *error)
{
    const ready_pass *pass = self->pass;
    ready_port *port = self->port;
    const region_box *box = &self->box;
    const graph_node *statistic = pass->planned->statistic;
    int size = 0;
    for (int i = 0; i < DIRECTIONS; i++) {
        const int64_t place = clf_region_place(pass->planned, region, i);
        size =
            3 * size + (place > 0) + (place > 0 && place + 1 == pass->planned->spacings[i].count);
    }
    if (!port->plans[size]) {
        clf_graph *graph;
        TRY(clf_gathering_graph(self->passes->planned.graph, statistic, &box->shape, &graph,
                                error));
        TRY(open_plan(self, graph, &port->plans[size], error));
    }
    const double count = (double)clf_shape_count(&box->shape);
    port->gathered = count + (region ? port->gathered : 0);
    port->plans[size]->bindings[GATHERED_SHARE] =
        (binding){.scalar = (float)(count / port->gathered), .has_scalar = true};
    const view seen = box_view(self->inner, box->region_start, &box->shape);
    clf_tensor own, *tensors[1 + CLF_MAX_RESULTS] = {&own};
    borrow(self->inner, &seen, &own);
    for (int i = 0; i < statistic->result_count; i++)
        tensors[1 + i] = clf_passes_tensor(self->passes, statistic->results[i]);
    return step_on(port->plans[size], tensors, 1 + statistic->result_count, error);
}

clf_status clf_port_move(struct plan_passes *self, const ready_pass *pass, int index,
                         int64_t region, clf_error *error)
{
    const region_port *planned = &pass->planned->ports[index];
    box_move move = {self,
                     pass,
                     planned,
                     &pass->ports[index],
                     &self->planned.holdings[planned->whole],
                     .inner = pass->plan->bindings[planned->inner].tensor};
    if (!clf_region_box(&self->planned, pass->planned, planned, region, &move.box) ||
        !clf_shape_count(&move.box.shape))
        return CLF_OK;
    if (planned->kind == PORT_GATHER)
        return gather(&move, region, error);
    if (move.held->place.on_host)
        return move_pieces(&move, error);
    const clf_tensor *whole = clf_passes_tensor(self, planned->whole);
    const view seen = box_view(whole, move.box.whole_start, &move.box.shape);
    return copy(&move, &(box_piece){.shape = move.box.shape}, whole, &seen, error);
}

void clf_port_clear(ready_port *port)
{
    for (int i = 0; i < BOX_SIZES; i++)
        if (port->plans[i])
            clf_plan_free_scratch(port->plans[i]);
}
