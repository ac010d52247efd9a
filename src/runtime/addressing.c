#include "runtime/addressing.h"

clf_status clf_addressing_start(addressing *self, device_session *session, const schedule *steps,
                                device_memory *objects, clf_tensor *const *tensors, arena *pool,
                                clf_error *error)
{
    if (!session->passes_addresses)
        return CLF_OK;
    device_memory **buffers = ARENA_NEW(pool, device_memory *, steps->store_count);
    self->stores = ARENA_NEW(pool, located_store, steps->store_count);
    TRY_ALLOC(buffers && self->stores, error);
    for (int i = 0; i < steps->launch_count; i++)
        for (int j = 0; j < steps->launches[i].argument_count; j++) {
            const launch_argument *argument = &steps->launches[i].arguments[j];
            if (!argument->by_address)
                continue;
            const int index = argument->store;
            const clf_tensor *tensor = tensors[index];
            if (tensor && !memory_is_private(tensor->tiles))
                continue;
            buffers[index] = tensor ? tensor->tiles : &objects[steps->stores[index].objects[0]];
            self->stores[index].asked = true;
            self->stores[index].serial = tensor ? tensor->serial : 0;
            self->store_count = steps->store_count;
        }
    if (!self->store_count)
        return CLF_OK;
    clf_addresses_close(session, &self->query); /* That of a step which failed. */
    return clf_addresses_ask(session, buffers, self->store_count, &self->query, error);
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
    if (index >= self->store_count || (tensor && (tensor->serial != self->stores[index].serial ||
                                                  !memory_is_private(tensor->tiles))))
        return 0;
    return self->stores[index].address;
}
