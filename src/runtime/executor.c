#include "runtime/executor.h"

#include "base/integer.h"
#include "device/queue.h"
#include "lower/backend.h"
#include "runtime/addressing.h"
#include "runtime/prebuild.h"

#include <inttypes.h>
#include <stdlib.h>

/* A change to a binding is stamped with the number of its step, and so is the setting of a kernel's
 * arguments. Thus a step that fails midway leaves nothing to undo. */
typedef struct bound_store {
    uint64_t identity; /* The tensor's serial, or the scalar's bits. */
    uint64_t writes;
    unsigned copies;
    uint64_t changed_in;
    uint64_t address, readdressed_in; /* 0 while it is passed as a buffer. */
} bound_store;

typedef struct ready_launch {
    device_kernel kernel;
    cl_mem memory[MOST_LIBRARY_OPERANDS]; /* For a library, whose offsets are in `packed`. */
    int64_t packed[MOST_PACKED];
    uint64_t set_in; /* 0 until the arguments are first set. */
    bool rebound;    /* Since the last step that ended. */
} ready_launch;

struct executor {
    device_session *session;
    const schedule *steps;
    arena pool;
    device_memory *objects;
    ready_launch *launches;
    bound_store *stores; /* Indexed as the schedule's. */
    int *bound;          /* The stores that have a value. */
    int bound_count;
    addressing addresses;
    uint64_t step;
    bool arguments_stale, any_rebound, constants_due;
    cl_event *last;
};

void clf_executor_release(executor *self)
{
    if (!self)
        return;
    clf_addresses_close(self->session, &self->addresses.query);
    for (int i = 0; self->launches && i < self->steps->launch_count; i++)
        clf_kernel_release(&self->launches[i].kernel);
    for (int i = 0; self->objects && i < self->steps->object_count; i++)
        clf_memory_release(self->session, &self->objects[i]);
    clf_arena_free(&self->pool);
    free(self);
}

static clf_status create_kernel(executor *self, int index, device_program **programs,
                                int64_t *group_limit, clf_error *error)
{
    const launch *wanted = &self->steps->launches[index];
    if (wanted->library)
        return CLF_OK;
    const program_source *source = &self->steps->programs[wanted->program];
    device_program **program = &programs[wanted->program];
    if (!*program) {
        const program_request request = clf_request_of(self->steps, wanted->program);
        TRY(clf_program_get(self->session, &request, program, error));
    }
    const size_t limit = clf_program_max_group(*program);
    if (wanted->group_size > limit && !source->ignores_group_limit) {
        *group_limit = (int64_t)limit;
        return FAIL(error, CLF_UNSUPPORTED,
                    "%s needs work-groups of %zu, but the driver allows this kernel %zu",
                    wanted->label, wanted->group_size, limit);
    }
    return clf_kernel_create(*program, &self->launches[index].kernel, error);
}

static clf_status create_kernels(executor *self, int64_t *group_limit, clf_error *error)
{
    device_program **programs =
        ARENA_NEW(&self->pool, device_program *, self->steps->program_count);
    if (!programs)
        return OUT_OF_MEMORY(error);
    clf_prebuild(self->session, self->steps, programs);
    clf_status status = CLF_OK;
    for (int i = 0; status == CLF_OK && i < self->steps->launch_count; i++)
        status = create_kernel(self, i, programs, group_limit, error);
    for (int i = 0; i < self->steps->program_count; i++)
        clf_program_release(programs[i]);
    return status;
}

uint64_t clf_schedule_bytes(const schedule *steps)
{
    uint64_t bytes = 0;
    for (int i = 0; i < steps->object_count; i++)
        bytes += (uint64_t)steps->objects[i].bytes;
    return bytes;
}

static clf_status set_up(executor *self, int64_t *group_limit, clf_error *error)
{
    const schedule *steps = self->steps;
    if (clf_schedule_bytes(steps) > self->session->info.memory_bytes)
        return FAIL(error, CLF_NO_MEMORY,
                    "the plan needs %" PRIu64 " bytes of its own, but the device has %" PRIu64,
                    clf_schedule_bytes(steps), self->session->info.memory_bytes);
    self->objects = ARENA_NEW(&self->pool, device_memory, steps->object_count);
    self->launches = ARENA_NEW(&self->pool, ready_launch, steps->launch_count);
    self->stores = ARENA_NEW(&self->pool, bound_store, steps->store_count);
    self->bound = ARENA_NEW(&self->pool, int, steps->store_count);
    if (!self->objects || !self->launches || !self->stores || !self->bound)
        return OUT_OF_MEMORY(error);
    for (int i = 0; i < steps->store_count; i++)
        if (steps->stores[i].value)
            self->bound[self->bound_count++] = i;
    TRY(create_kernels(self, group_limit, error));
    for (int i = 0; i < steps->object_count; i++)
        TRY(clf_tile_allocate(self->session, &steps->objects[i], &self->objects[i], error));
    return CLF_OK;
}

clf_status clf_executor_create(device_session *session, const schedule *steps, cl_event *last,
                               executor **out, int64_t *group_limit, clf_error *error)
{
    executor *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (executor){.session = session, .steps = steps, .last = last, .arguments_stale = true};
    const clf_status status = set_up(self, group_limit, error);
    if (status == CLF_OK)
        *out = self;
    else
        clf_executor_release(self);
    return status;
}

clf_status clf_executor_locate(executor *self, const binding *bindings, clf_error *error)
{
    return clf_addressing_start(&self->addresses, self->session, self->steps, self->objects,
                                bindings, &self->pool, error);
}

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
    const binding *bound = &bindings[array->value];
    if (argument->kind == ARGUMENT_SCALAR)
        return clf_kernel_set(kernel, index, &bound->scalar, sizeof bound->scalar, error);
    const uint64_t address = argument->by_address ? self->stores[argument->store].address : 0;
    if (argument->kind == ARGUMENT_OFFSET) {
        const int64_t offset = argument->number + (array->value ? bound->tensor->offset : 0) +
                               (int64_t)address / dtype_bytes(array->tiling.dtype);
        if (!wanted->library)
            return set_integer(wanted, ready, index, offset, error);
        ready->packed[index / 2] = offset;
        return CLF_OK;
    }
    const device_memory *tile = array->value ? &bound->tensor->tiles[argument->number]
                                             : &self->objects[array->objects[argument->number]];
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
    for (int i = 0; i < wanted->argument_count; i++) {
        const launch_argument *argument = &wanted->arguments[i];
        const bool rebound =
            !ready->set_in || (argument->kind != ARGUMENT_INTEGER &&
                               self->stores[argument->store].changed_in > ready->set_in);
        if (rebound || (argument->by_address &&
                        self->stores[argument->store].readdressed_in > ready->set_in)) {
            TRY(set_argument(self, bindings, wanted, ready, i, error));
            touched = true;
        }
        changed |= rebound;
    }
    if (wanted->packed && touched)
        TRY(clf_kernel_set(&ready->kernel, wanted->first_packed, ready->packed,
                           (size_t)wanted->packed * sizeof *ready->packed, error));
    ready->set_in = self->step;
    ready->rebound |= changed;
    self->any_rebound |= changed;
    self->constants_due |= changed && wanted->phase == PHASE_CONSTANTS;
    return CLF_OK;
}

static void use_address(executor *self, int index, uint64_t address)
{
    bound_store *seen = &self->stores[index];
    if (address == seen->address)
        return;
    seen->address = address;
    seen->readdressed_in = self->step;
    self->arguments_stale = true;
}

static void note_changes(executor *self, int index, const binding *bindings)
{
    const store *array = &self->steps->stores[index];
    const binding *bound = &bindings[array->value];
    bound_store *seen = &self->stores[index];
    const union {
        float number;
        uint32_t bits;
    } scalar = {bound->scalar};
    const uint64_t identity = array->is_scalar ? scalar.bits : bound->tensor->serial;
    if (identity != seen->identity) {
        seen->identity = identity;
        seen->changed_in = self->step;
        self->arguments_stale = true;
    }
    if (array->is_scalar)
        return;
    const uint64_t writes = atomic_load(&bound->tensor->writes);
    self->constants_due |= array->constant && writes != seen->writes;
    seen->writes = writes;
    /* After a copy it goes as a buffer once, so that the driver makes the device's the true one. */
    const unsigned copies = atomic_load(&bound->tensor->tiles->copies);
    const bool is_current = copies == seen->copies && seen->changed_in != self->step;
    use_address(self, index,
                is_current ? clf_addressing_find(&self->addresses, index, bound->tensor) : 0);
    seen->copies = copies;
}

clf_status clf_executor_begin(executor *self, const binding *bindings, clf_error *error)
{
    self->step++;
    if (clf_addressing_poll(&self->addresses, self->session))
        for (int i = 0; i < self->steps->store_count; i++)
            if (!self->steps->stores[i].value)
                use_address(self, i, clf_addressing_find(&self->addresses, i, NULL));
    for (int i = 0; i < self->bound_count; i++)
        note_changes(self, self->bound[i], bindings);
    for (int i = 0; self->arguments_stale && i < self->steps->launch_count; i++)
        TRY(refresh_arguments(self, bindings, i, error));
    self->arguments_stale = false;
    return CLF_OK;
}

void clf_executor_end(executor *self)
{
    for (int i = 0; self->any_rebound && i < self->steps->launch_count; i++)
        self->launches[i].rebound = false;
    self->any_rebound = self->constants_due = false;
}

bool clf_executor_took(const executor *self, uint64_t serial)
{
    for (int i = 0; i < self->bound_count; i++)
        if (!self->steps->stores[self->bound[i]].is_scalar &&
            self->stores[self->bound[i]].identity == serial)
            return true;
    return false;
}

static bool is_due(const executor *self, int index)
{
    const launch_phase phase = self->steps->launches[index].phase;
    return phase == PHASE_STEP ||
           (phase == PHASE_CONSTANTS ? self->constants_due : self->launches[index].rebound);
}

/* Enqueues launch `index`, or a marker if that is -1. */
static clf_status enqueue_one(executor *self, int index, const clf_sync *sync, clf_error *error)
{
    if (index < 0)
        return clf_queue_marker(self->session, sync, error);
    const launch *wanted = &self->steps->launches[index];
    ready_launch *ready = &self->launches[index];
    const clf_status status =
        wanted->library ? wanted->library->enqueue(self->session, wanted->call, ready->memory,
                                                   ready->packed, sync, error)
                        : clf_kernel_launch(self->session, &ready->kernel, wanted->global_size,
                                            wanted->group_size, sync, error);
    if (status != CLF_OK)
        clf_error_prefix(error, "%s: ", wanted->label);
    return status;
}

/* As enqueue_one, after the executor's last command and `also`, which may be NULL. */
static clf_status chain(executor *self, int index, cl_event also, clf_error *error)
{
    cl_event wait[2], done = NULL;
    cl_uint count = 0;
    if (*self->last)
        wait[count++] = *self->last;
    if (also)
        wait[count++] = also;
    TRY(enqueue_one(self, index, &(clf_sync){count, count ? wait : NULL, &done}, error));
    clf_event_release(*self->last);
    *self->last = done;
    return CLF_OK;
}

static clf_status enqueue_chained(executor *self, int first, int end, const clf_sync *sync,
                                  clf_error *error)
{
    if (sync->wait_count) {
        /* One event for the whole list, since a longer list would have to be allocated. */
        cl_event gate = NULL;
        TRY(enqueue_one(self, -1, &(clf_sync){sync->wait_count, sync->wait, &gate}, error));
        const clf_status status = chain(self, -1, gate, error);
        clf_event_release(gate);
        TRY(status);
    }
    for (int i = first; i < end; i++)
        if (is_due(self, i))
            TRY(chain(self, i, NULL, error));
    if (!sync->done)
        return CLF_OK;
    if (!*self->last)
        TRY(chain(self, -1, NULL, error));
    TRY(clf_event_retain(*self->last, error));
    *sync->done = *self->last;
    return CLF_OK;
}

static clf_status enqueue_in_order(executor *self, int first, int end, const clf_sync *sync,
                                   clf_error *error)
{
    int last = end - 1;
    while (last >= first && !is_due(self, last))
        last--;
    clf_sync next = {sync->wait_count, sync->wait_count ? sync->wait : NULL, NULL};
    for (int i = first; i < last; i++)
        if (is_due(self, i)) {
            TRY(enqueue_one(self, i, &next, error));
            next = (clf_sync){0};
        }
    next.done = sync->done;
    if (last >= first)
        return enqueue_one(self, last, &next, error);
    return next.wait_count || next.done ? enqueue_one(self, -1, &next, error) : CLF_OK;
}

clf_status clf_executor_enqueue(executor *self, int first, int count, const clf_sync *sync,
                                clf_error *error)
{
    const clf_sync none = {0};
    return (self->session->out_of_order ? enqueue_chained : enqueue_in_order)(
        self, first, first + count, sync ? sync : &none, error);
}

clf_status clf_executor_read(const executor *self, const binding *bindings, const view *stored,
                             void *data, clf_error *error)
{
    const store *array = &self->steps->stores[stored->store];
    if (array->value) {
        device_array bound = clf_array_of(bindings[array->value].tensor);
        const int64_t offset = bound.view.offset;
        bound.view = *stored;
        bound.view.offset += offset;
        return clf_array_read(self->session, &bound, stored->dtype, data, error);
    }
    if (!clf_shape_count(&stored->shape))
        return CLF_OK;
    const int64_t count = clf_tile_count(&array->tiling);
    device_memory *tiles = calloc((size_t)count, sizeof *tiles);
    if (!tiles)
        return OUT_OF_MEMORY(error);
    for (int64_t i = 0; i < count; i++)
        tiles[i] = self->objects[array->objects[i]];
    const device_array own = {*stored, array->tiling.tile_elements, tiles, false};
    const clf_status status = clf_array_read(self->session, &own, stored->dtype, data, error);
    free(tiles);
    return status;
}
