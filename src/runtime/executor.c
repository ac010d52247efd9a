/* An executor's kernels and memory. */
#include "runtime/execution.h"

#include "device/build.h"
#include "plan/planner.h"
#include "stage/templates.h"

#include <stdlib.h>

void clf_executor_release(executor *self)
{
    if (!self)
        return;
    clf_addresses_close(self->session, &self->query);
    clf_chains_release(self);
    /* PoCL looks for each among the program's kernels, from the newest. */
    for (int i = self->steps->launch_count - 1; self->launches && i >= 0; i--)
        clf_kernel_release(&self->launches[i].kernel);
    for (int i = 0; self->programs && i < self->steps->program_count; i++)
        clf_program_release(self->programs[i]);
    for (int i = 0; self->own_objects && i < self->steps->object_count; i++)
        clf_memory_release(self->session, &self->own_objects[i]);
    clf_arena_free(&self->pool);
    free(self);
}

/* Compilers have no common words for it, so any refusal of the library's own text counts. */
static bool may_blame_group(const executor *self, const program_source *source,
                            const clf_error *error)
{
    return error && !self->session->limits.large_groups && clf_build_was_refused(error) &&
           (!source->from_user || strstr(error->message, "resources") ||
            strstr(error->message, "group size"));
}

static clf_status create_kernel(executor *self, int index, group_limit *refused, clf_error *error)
{
    const launch *wanted = &self->steps->launches[index];
    if (wanted->library || self->launches[index].kernel.handle ||
        (is_chained(self, wanted) && !self->can_run_apart))
        return CLF_OK;
    const program_source *source = &self->steps->programs[wanted->program];
    device_program **program = &self->programs[wanted->program];
    const clf_status status =
        *program ? CLF_OK : clf_program_get(self->session, source, program, error);
    if (status != CLF_OK && may_blame_group(self, source, error))
        *refused = (group_limit){source->hash, (int64_t)wanted->group_size / 2};
    TRY(status);
    const size_t limit = clf_program_max_group(*program);
    if (wanted->group_size > limit && !source->ignores_group_limit) {
        *refused = (group_limit){source->hash, (int64_t)limit};
        return FAIL(error, CLF_UNSUPPORTED,
                    "%s needs work-groups of %zu, but the driver allows this kernel %zu",
                    wanted->label, wanted->group_size, limit);
    }
    return clf_commons_kernel(self->shared, index, *program, &self->launches[index].kernel, error);
}

static clf_status create_kernels(executor *self, group_limit *refused, clf_error *error)
{
    TRY_ALLOC(self->programs = ARENA_NEW(&self->pool, device_program *, self->steps->program_count),
              error);
    clf_prebuild(self);
    TRY(clf_chains_create(self, error));
    for (int i = 0; i < self->steps->launch_count; i++)
        TRY(create_kernel(self, i, refused, error));
    return CLF_OK;
}

clf_status clf_executor_prepare_apart(executor *self, clf_error *error)
{
    if (!self->chains || self->can_run_apart)
        return CLF_OK;
    self->can_run_apart = self->arguments_lost = self->arguments_stale = true;
    clf_status status = CLF_OK;
    for (int i = 0; i < self->steps->launch_count && status == CLF_OK; i++)
        status = create_kernel(self, i, &(group_limit){0}, error);
    self->can_run_apart = status == CLF_OK;
    return status;
}

static void mark_objects(const store *held, char kind, char *kinds)
{
    for (int64_t tile = 0; tile < clf_tile_count(&held->tiling); tile++)
        kinds[held->objects[tile]] = kind;
}

static clf_status allocate_objects(executor *self, clf_error *error)
{
    enum { SCRATCH, LASTING, PACK };
    const schedule *steps = self->steps;
    char *kinds = ARENA_NEW(&self->pool, char, steps->object_count);
    TRY_ALLOC(kinds, error);
    for (int i = 0; i < steps->store_count; i++)
        if (steps->stores[i].lasting)
            mark_objects(&steps->stores[i], LASTING, kinds);
    for (int i = 0; i < steps->pack_count; i++)
        mark_objects(&steps->stores[steps->packs[i].store], PACK, kinds);
    for (int i = 0, borrowed = 0; i < steps->object_count; i++) {
        const tile_size *size = &steps->objects[i];
        self->objects[i] = &self->own_objects[i];
        if (self->shared && kinds[i] == SCRATCH && size->storage == CLF_BUFFER)
            TRY(clf_commons_lend(self->session, self->shared, borrowed++, *size, &self->objects[i],
                                 error));
        else if (kinds[i] != PACK)
            TRY(clf_tile_allocate(self->session, size, self->objects[i], error));
        self->own_bytes += self->own_objects[i].bytes;
    }
    self->replacements = self->shared ? self->shared->replacements : 0;
    return CLF_OK;
}

void clf_executor_park(executor *self)
{
    for (int i = 0; i < self->steps->launch_count; i++)
        clf_commons_keep(self->shared, i, &self->launches[i].kernel);
    self->arguments_lost = self->arguments_stale = true;
}

bool clf_executor_resume(executor *self)
{
    bool is_ready = self->replacements == self->shared->replacements;
    for (int i = 0; is_ready && i < self->steps->launch_count; i++)
        is_ready = create_kernel(self, i, &(group_limit){0}, NULL) == CLF_OK;
    return is_ready;
}

uint64_t clf_executor_own_bytes(const executor *self)
{
    return self->own_bytes;
}

static clf_status set_up(executor *self, group_limit *refused, clf_error *error)
{
    const schedule *steps = self->steps;
    if (clf_schedule_bytes(steps) > self->session->info.memory_bytes)
        return FAIL(error, CLF_NO_MEMORY,
                    "the plan needs %" PRIu64 " bytes of its own, but the device has %" PRIu64,
                    clf_schedule_bytes(steps), self->session->info.memory_bytes);
    self->objects = ARENA_NEW(&self->pool, device_memory *, steps->object_count);
    self->own_objects = ARENA_NEW(&self->pool, device_memory, steps->object_count);
    self->launches = ARENA_NEW(&self->pool, ready_launch, steps->launch_count);
    self->stores = ARENA_NEW(&self->pool, store_state, steps->store_count);
    self->bound = ARENA_NEW(&self->pool, int, steps->store_count);
    self->tensors = ARENA_NEW(&self->pool, clf_tensor *, steps->store_count);
    TRY_ALLOC(self->objects && self->own_objects && self->launches && self->stores && self->bound &&
                  self->tensors,
              error);
    for (int i = 0; i < steps->store_count; i++) {
        self->stores[i].stale = steps->stores[i].lasting;
        if (steps->stores[i].value)
            self->bound[self->bound_count++] = i;
    }
    for (int i = 0; i < steps->launch_count; i++)
        if (steps->launches[i].phase == PHASE_BINDINGS)
            TRY_ALLOC(
                ARENA_PUSH(&self->pool, self->address_launches, self->address_launch_count, i),
                error);
    if (uses_addresses(self))
        TRY(clf_addresses_prepare(self->session, clf_embedded_template("address.cl"), error));
    TRY(create_kernels(self, refused, error));
    return allocate_objects(self, error);
}

clf_status clf_executor_create(device_session *session, const schedule *steps, cl_event *last,
                               plan_commons *shared, executor **out, group_limit *refused,
                               clf_error *error)
{
    executor *self = calloc(1, sizeof *self);
    TRY_ALLOC(self, error);
    *self = (executor){.session = session,
                       .steps = steps,
                       .last = last,
                       .shared = shared,
                       .arguments_stale = true,
                       .any_due = true};
    RETURN_MADE(set_up(self, refused, error), self, out, clf_executor_release);
}

clf_status clf_executor_read(const executor *self, const view *stored, clf_dtype host_type,
                             void *data, clf_error *error)
{
    const store *array = &self->steps->stores[stored->store];
    if (self->tensors[stored->store]) {
        device_array bound = clf_array_of(self->tensors[stored->store]);
        const int64_t offset = bound.view.offset;
        bound.view = *stored;
        bound.view.offset += offset;
        return clf_array_read(self->session, &bound, host_type, data, error);
    }
    if (!clf_shape_count(&stored->shape))
        return CLF_OK;
    const int64_t count = clf_tile_count(&array->tiling);
    device_memory *tiles = calloc((size_t)count, sizeof *tiles);
    TRY_ALLOC(tiles, error);
    for (int64_t i = 0; i < count; i++)
        tiles[i] = *self->objects[array->objects[i]];
    const device_array own = {*stored, array->tiling.tile_elements, tiles, false, false};
    const clf_status status = clf_array_read(self->session, &own, host_type, data, error);
    free(tiles);
    return status;
}
