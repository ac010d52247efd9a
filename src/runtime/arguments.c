/* Before a step: brings the kernels' arguments up to date, and finds the launches that are due. */
#include "runtime/execution.h"

static clf_status set_integer(const launch *wanted, ready_launch *ready, int index, int64_t number,
                              clf_error *error)
{
    const cl_int narrow = (cl_int)number;
    const bool is_wide = wanted->arguments[index].bytes == sizeof number;
    if (!is_wide && narrow != number)
        return FAIL(error, CLF_UNSUPPORTED, "the offset %" PRId64 " is too large for this kernel",
                    number);
    if (wanted->packed) {
        ready->packed[index - wanted->first_packed] = number;
        return CLF_OK;
    }
    return is_wide ? clf_kernel_set(&ready->kernel, index, &number, sizeof number, error)
                   : clf_kernel_set(&ready->kernel, index, &narrow, sizeof narrow, error);
}

static clf_status set_argument(const executor *self, const binding *bindings, const launch *wanted,
                               ready_launch *ready, int index, clf_error *error)
{
    const launch_argument *argument = &wanted->arguments[index];
    device_kernel *kernel = &ready->kernel;
    if (argument->kind == ARGUMENT_INTEGER)
        return set_integer(wanted, ready, index, argument->number, error);
    const store *array = &self->steps->stores[argument->store];
    if (argument->kind == ARGUMENT_SCALAR && !array->value)
        return clf_kernel_set(kernel, index, &argument->number, sizeof argument->number, error);
    if (argument->kind == ARGUMENT_SCALAR)
        return clf_kernel_set(kernel, index, &bindings[array->value].scalar, sizeof(float), error);
    const uint64_t address = address_of(self, argument);
    if (argument->kind == ARGUMENT_OFFSET) {
        const clf_dtype dtype = array->tiling.dtype;
        const int64_t first = first_element_of(self, argument),
                      base = (int64_t)(address + start_of(self, argument));
        /* Kernels count quantised memory in bytes. */
        const int64_t offset = dtype_is_quantised(dtype) ? dtype_size(dtype, first) + base
                                                         : first + base / dtype_bytes(dtype);
        if (!wanted->library)
            return set_integer(wanted, ready, index, offset, error);
        ready->packed[index / 2] = offset;
        return CLF_OK;
    }
    const device_memory *tile = tile_of(self, argument);
    if (!wanted->library)
        return clf_kernel_set(kernel, index, address ? &(cl_mem){NULL} : &tile->handle,
                              sizeof(cl_mem), error);
    ready->memory[index / 2] = tile->handle;
    return CLF_OK;
}

static clf_status refresh_arguments(executor *self, const binding *bindings, int index,
                                    clf_error *error)
{
    const launch *wanted = &self->steps->launches[index];
    ready_launch *ready = &self->launches[index];
    bool changed = !ready->set_in, touched = false;
    const bool has_kernel = !is_chained(self, wanted) || self->can_run_apart;
    for (int i = 0; i < wanted->argument_count; i++) {
        const launch_argument *argument = &wanted->arguments[i];
        const bool rebound =
            !ready->set_in || (argument->kind != ARGUMENT_INTEGER &&
                               self->stores[argument->store].changed_in > ready->set_in);
        if (rebound || self->arguments_lost ||
            (argument->by_address &&
             self->stores[argument->store].readdressed_in > ready->set_in)) {
            if (has_kernel)
                TRY(set_argument(self, bindings, wanted, ready, i, error));
            touched = true;
        }
        changed |= rebound;
    }
    if (touched)
        clf_chains_note_change(self, wanted, changed);
    if (wanted->packed && touched && has_kernel)
        TRY(clf_kernel_set(&ready->kernel, wanted->first_packed, ready->packed,
                           (size_t)wanted->packed * sizeof *ready->packed, error));
    ready->set_in = self->step;
    ready->due |= changed && wanted->phase == PHASE_BINDINGS;
    self->any_due |= ready->due;
    return CLF_OK;
}

static void use_address(executor *self, int index, uint64_t address)
{
    store_state *seen = &self->stores[index];
    if (address == seen->address)
        return;
    seen->address = address;
    seen->readdressed_in = self->step;
    self->arguments_stale = true;
}

/* Asks where the buffers lie that launches could take by address; see device/address.h. */
static clf_status ask_addresses(executor *self, clf_error *error)
{
    const schedule *steps = self->steps;
    device_memory **buffers = ARENA_NEW(&self->pool, device_memory *, steps->store_count);
    TRY_ALLOC(buffers, error);
    bool any = false;
    for (const launch *one = steps->launches; one < steps->launches + steps->launch_count; one++)
        for (int i = 0; i < one->argument_count; i++) {
            const int index = one->arguments[i].store;
            const clf_tensor *tensor = self->tensors[index];
            if (!one->arguments[i].by_address || (tensor && !memory_is_private(tensor->tiles)))
                continue;
            buffers[index] = tensor ? tensor->tiles : self->objects[*steps->stores[index].objects];
            self->stores[index].located_identity = self->stores[index].identity;
            any = self->stores[index].asked = true;
        }
    const clf_status status =
        any ? clf_addresses_ask(self->session, buffers, steps->store_count, &self->query, error)
            : CLF_OK;
    for (int i = 0; status != CLF_OK && i < steps->store_count; i++)
        self->stores[i].asked = false;
    if (status != CLF_OK)
        clf_addresses_close(self->session, &self->query);
    return status;
}

static void take_addresses(executor *self)
{
    const uint64_t *addresses = clf_addresses_answer(&self->query);
    for (int i = 0; addresses && i < self->steps->store_count; i++) {
        self->stores[i].located_at = self->stores[i].asked ? addresses[i] : 0;
        if (!self->tensors[i])
            use_address(self, i, self->stores[i].located_at);
    }
    if (addresses)
        clf_addresses_close(self->session, &self->query);
}

static void note_identity(executor *self, int index, uint64_t identity)
{
    store_state *seen = &self->stores[index];
    if (identity == seen->identity)
        return;
    seen->identity = identity;
    seen->changed_in = self->step;
    self->arguments_stale = true;
}

static void note_tensor(executor *self, int index, clf_tensor *tensor)
{
    store_state *seen = &self->stores[index];
    self->tensors[index] = tensor;
    note_identity(self, index, tensor->serial);
    /* After a copy it goes as a buffer once, so that the driver makes the device's the true one. */
    const unsigned copies = atomic_load(&tensor->tiles->copies);
    const bool is_current = copies == seen->copies && seen->changed_in != self->step;
    const bool is_located =
        seen->located_identity == tensor->serial && memory_is_private(tensor->tiles);
    use_address(self, index, is_current && is_located ? seen->located_at : 0);
    seen->copies = copies;
}

static void note_bindings(executor *self, const binding *bindings, const pack_claim *claims)
{
    const schedule *steps = self->steps;
    for (int i = 0; i < self->bound_count; i++) {
        const binding *bound = &bindings[steps->stores[self->bound[i]].value];
        if (bound->tensor)
            note_tensor(self, self->bound[i], bound->tensor);
        else
            note_identity(self, self->bound[i], scalar_bits(bound->scalar));
    }
    for (int i = 0; i < steps->pack_count; i++) {
        note_tensor(self, steps->packs[i].store, claims[i].tensor);
        self->any_due |= self->stores[steps->packs[i].store].stale = claims[i].stale;
    }
}

/* Works back from the stale stores, through those that do not last. */
static void find_due_fills(executor *self, bool refill)
{
    for (int i = self->steps->launch_count - 1; i >= 0; i--) {
        const launch *fill = &self->steps->launches[i];
        const launch_argument *const end = fill->arguments + fill->argument_count;
        if (fill->phase != PHASE_CONSTANTS)
            continue;
        bool due = refill;
        for (const launch_argument *tile = fill->arguments; tile < end; tile++)
            due |= tile->written && self->stores[tile->store].stale;
        for (const launch_argument *tile = fill->arguments; due && tile < end; tile++)
            if (tile->kind == ARGUMENT_TILE && !self->steps->stores[tile->store].lasting)
                self->stores[tile->store].stale = true;
        self->launches[i].due = due;
    }
}

/* OpenCL lets a buffer move, so what a launch of PHASE_BINDINGS makes of its address is kept only
 * where the caller cannot cause that, and the self-check has seen none. */
static void find_stale_addresses(executor *self)
{
    const bool distrusted = atomic_load(&self->session->distrusts_addresses);
    for (int i = 0; i < self->address_launch_count; i++) {
        const launch *one = &self->steps->launches[self->address_launches[i]];
        bool due = distrusted;
        for (int j = 0; j < one->argument_count; j++) {
            const launch_argument *tile = &one->arguments[j];
            const clf_tensor *tensor =
                tile->kind == ARGUMENT_TILE ? self->tensors[tile->store] : NULL;
            due |= tensor && !memory_is_private(tensor->tiles);
        }
        self->launches[self->address_launches[i]].due |= due;
        self->any_due |= due;
    }
}

clf_status clf_executor_begin(executor *self, const binding *bindings, const pack_claim *claims,
                              step_kind kind, clf_error *error)
{
    const bool refill = kind == STEP_REFILLED;
    self->step++;
    self->refused = NULL;
    self->runs_apart = kind != STEP_WHOLE || clf_chains_keep_changing(self);
    if (self->runs_apart)
        TRY(clf_executor_prepare_apart(self, error));
    take_addresses(self);
    note_bindings(self, bindings, claims);
    self->any_due |= refill;
    if (self->any_due)
        find_due_fills(self, refill);
    find_stale_addresses(self);
    if (!self->located && uses_addresses(self))
        TRY(ask_addresses(self, error));
    self->located = true;
    for (int i = 0; self->arguments_stale && i < self->steps->launch_count; i++)
        TRY(refresh_arguments(self, bindings, i, error));
    self->arguments_stale = self->arguments_lost = false;
    return self->runs_apart ? CLF_OK : clf_chains_refresh(self, bindings, error);
}

void clf_executor_end(executor *self)
{
    for (int i = 0; self->any_due && i < self->steps->launch_count; i++)
        self->launches[i].due = false;
    for (int i = 0; self->any_due && i < self->steps->store_count; i++)
        self->stores[i].stale = false;
    self->any_due = false;
    clf_queue_throttle(self->session, self->steps->launch_count);
}
