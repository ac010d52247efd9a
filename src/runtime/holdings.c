/* The memory of a plan's passes: its heap, its slots, and the values that it holds whole. */
#include "runtime/passes.h"

heap_area clf_heap_area(const struct plan_passes *self, int64_t offset, int64_t bytes)
{
    return (heap_area){self->planned.heap_bytes ? &self->heap : NULL, offset, offset + bytes};
}

clf_status clf_passes_new_tensor(struct plan_passes *self, clf_tensor_params params,
                                 heap_area *area, clf_tensor **out, clf_error *error)
{
    shape dims = {.rank = params.rank};
    memcpy(dims.dims, params.shape, sizeof params.shape);
    const int64_t start = area_take(area, dtype_size(params.dtype, clf_shape_count(&dims)));
    if (start >= 0) {
        params.memory = self->heap.handle;
        params.offset = start / dtype_bytes(params.dtype);
    }
    return clf_tensor_create(self->owner->context, &params, out, error);
}

static clf_status new_bytes(struct plan_passes *self, int64_t bytes, heap_area area,
                            clf_tensor **out, clf_error *error)
{
    return clf_passes_new_tensor(
        self, *CLF_TENSOR(CLF_SHAPE(bytes), .dtype = CLF_U8, .storage = CLF_BUFFER), &area, out,
        error);
}

static clf_status make_slot(struct plan_passes *self, int slot, clf_error *error)
{
    const region_plan *planned = &self->planned;
    const int inner = slot - planned->outer_slots;
    return new_bytes(self, planned->slot_bytes,
                     clf_heap_area(self, planned->heap_bytes - (inner + 1) * planned->slot_bytes,
                                   inner < 0 ? 0 : planned->slot_bytes),
                     &self->slots[slot], error);
}

static clf_status hold_on_host(struct plan_passes *self, const holding *held, clf_error *error)
{
    for (const int *slot = held->slabs.slots; slot < held->slabs.slots + held->slabs.count; slot++)
        if (*slot != NO_SLOT && !self->slots[*slot])
            TRY(make_slot(self, *slot, error));
    if (!held->has_block || self->blocks[held->block].host)
        return CLF_OK;
    return clf_memory_on_host(self->owner->context->session,
                              (uint64_t)self->planned.block_bytes[held->block],
                              &self->blocks[held->block], error);
}

static clf_status hold_on_device(struct plan_passes *self, clf_value value, clf_error *error)
{
    const holding *held = &self->planned.holdings[value];
    clf_tensor_params params = {.size = sizeof params};
    TRY(clf_graph_describe(self->planned.graph, value, &params, error));
    params.storage = CLF_BUFFER;
    heap_area area = clf_heap_area(self, held->offset, self->planned.heap_bytes - held->offset);
    return clf_passes_new_tensor(self, params, &area, &self->held[value], error);
}

static clf_status attempt_heap(void *user, clf_error *error)
{
    struct plan_passes *self = user;
    return clf_memory_buffer(self->owner->context->session, (uint64_t)self->planned.heap_bytes,
                             &self->heap, error);
}

clf_status clf_holdings_make_heap(struct plan_passes *self, clf_error *error)
{
    return self->planned.heap_bytes && !self->heap.handle
               ? clf_context_with_room(self->owner->context, attempt_heap, self, error)
               : CLF_OK;
}

clf_status clf_holdings_begin(struct plan_passes *self, int pass, clf_error *error)
{
    TRY(clf_holdings_make_heap(self, error));
    for (clf_value value = 1; value < self->planned.graph->value_count; value++) {
        const holding *held = &self->planned.holdings[value];
        if (held->is_held && held->first == pass && !self->held[value])
            TRY(held->place.on_host ? hold_on_host(self, held, error)
                                    : hold_on_device(self, value, error));
    }
    return CLF_OK;
}

clf_status clf_passes_next_staging(struct plan_passes *self, bool reads, struct staging **out,
                                   clf_error *error)
{
    staging_ring *ring = &self->rings[reads];
    *out = &ring->items[ring->next];
    ring->next = (ring->next + 1) % STAGING_BUFFERS;
    if ((*out)->buffer)
        return CLF_OK;
    TRY(new_bytes(self, self->planned.staging_bytes[reads], (heap_area){0}, &(*out)->buffer,
                  error));
    /* The driver must see each use, since another queue has it too. */
    (void)clf_tensor_tile((*out)->buffer, 0);
    return CLF_OK;
}

void clf_holdings_end(struct plan_passes *self, int pass)
{
    for (clf_value value = 1; value < self->planned.graph->value_count; value++)
        if (pass == ALL_PASSES || self->planned.holdings[value].last == pass) {
            clf_tensor_release(self->held[value]);
            self->held[value] = NULL;
        }
}

void clf_holdings_close(struct plan_passes *self)
{
    device_session *session = self->owner->context->session;
    if (self->held)
        clf_holdings_end(self, ALL_PASSES);
    for (int i = 0; i < MOST_SLOTS; i++)
        clf_tensor_release(self->slots[i]);
    for (int i = 0; i < 2 * STAGING_BUFFERS; i++) {
        const struct staging *own = &self->rings[i % 2].items[i / 2];
        clf_tensor_release(own->buffer);
        clf_event_release(own->used);
    }
    for (int i = 0; self->blocks && i < self->planned.block_count; i++)
        clf_memory_release(session, &self->blocks[i]);
    clf_memory_release(session, &self->heap);
}

clf_tensor *clf_passes_tensor(const struct plan_passes *self, clf_value value)
{
    return self->planned.holdings[value].is_held ? self->held[value]
                                                 : self->owner->bindings[value].tensor;
}

char *clf_passes_host_array(const struct plan_passes *self, clf_value value)
{
    const holding *held = &self->planned.holdings[value];
    return held->is_held ? self->blocks[held->block].host + held->offset
                         : self->owner->bindings[value].tensor->tiles->host;
}
