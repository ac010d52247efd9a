#include "runtime/addressing.h"

#include "stage/templates.h"

/* The caller may map or move a buffer whose handle it has. */
static bool is_private(const device_memory *buffer)
{
    return !buffer->wrapped && !atomic_load(&buffer->shown);
}

static device_memory *buffer_of(const store *array, device_memory *objects, const binding *bindings)
{
    if (!array->value)
        return &objects[array->objects[0]];
    const clf_tensor *tensor = bindings[array->value].tensor;
    return tensor && is_private(tensor->tiles) ? tensor->tiles : NULL;
}

clf_status clf_addressing_start(addressing *self, device_session *session, const schedule *steps,
                                device_memory *objects, const binding *bindings, arena *pool,
                                clf_error *error)
{
    if (!session->passes_addresses)
        return CLF_OK;
    device_memory **buffers = ARENA_NEW(pool, device_memory *, steps->store_count);
    self->stores = ARENA_NEW(pool, located_store, steps->store_count);
    if (!buffers || !self->stores)
        return OUT_OF_MEMORY(error);
    for (int i = 0; i < steps->launch_count; i++)
        for (int j = 0; j < steps->launches[i].argument_count; j++) {
            const launch_argument *argument = &steps->launches[i].arguments[j];
            if (!argument->by_address)
                continue;
            const int index = argument->store;
            const clf_value value = steps->stores[index].value;
            buffers[index] = buffer_of(&steps->stores[index], objects, bindings);
            if (!buffers[index])
                continue;
            self->stores[index].asked = true;
            self->stores[index].serial = value ? bindings[value].tensor->serial : 0;
            self->store_count = steps->store_count;
        }
    if (!self->store_count)
        return CLF_OK;
    return clf_addresses_ask(session, clf_embedded_template("address.cl"), buffers,
                             self->store_count, &self->query, error);
}

bool clf_addressing_poll(addressing *self, device_session *session)
{
    const uint64_t *addresses = clf_addresses_answer(&self->query);
    if (!addresses)
        return false;
    for (int i = 0; i < self->store_count; i++)
        self->stores[i].address = self->stores[i].asked ? addresses[i] : 0;
    clf_addresses_close(session, &self->query);
    return true;
}

uint64_t clf_addressing_find(const addressing *self, int index, const clf_tensor *tensor)
{
    if (index >= self->store_count ||
        (tensor && (tensor->serial != self->stores[index].serial || !is_private(tensor->tiles))))
        return 0;
    return self->stores[index].address;
}
