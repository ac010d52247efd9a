/* An executor's chains: their kernels, and the tables that stage/chain.h describes. */
#include "runtime/execution.h"
#include "stage/chain.h"

/* The rows that one launch runs: all, unless they have too many buffers. */
typedef struct chain_part {
    cl_uint first_row, tickets;
    cl_mem buffers[CHAIN_BUFFERS];
    int buffer_count;
} chain_part;

struct ready_chain {
    device_kernel kernel;
    device_memory table;
    uint64_t *written, *next; /* What the table was made from, and room to make it again. */
    chain_part *parts;
    int part_count;
    cl_uint turn;
    bool is_stale;
};

static clf_status create_chain(executor *self, const launch_chain *wanted,
                               struct ready_chain *ready, clf_error *error)
{
    const program_source *source = &self->steps->programs[wanted->program];
    device_program **program = &self->programs[wanted->program];
    if (!*program)
        TRY(clf_program_get(self->session, source, program, error));
    if (wanted->group_size > clf_program_max_group(*program) && !source->ignores_group_limit)
        return FAIL(error, CLF_UNSUPPORTED,
                    "a chain needs work-groups of %zu, but the driver allows it %zu",
                    wanted->group_size, clf_program_max_group(*program));
    ready->written = ARENA_NEW(&self->pool, uint64_t, chain_table_longs(wanted));
    ready->next = ARENA_NEW(&self->pool, uint64_t, chain_table_longs(wanted));
    ready->parts = ARENA_NEW(&self->pool, chain_part, wanted->link_count);
    TRY_ALLOC(ready->written && ready->next && ready->parts, error);
    return clf_kernel_create(*program, &ready->kernel, error);
}

void clf_chains_release(executor *self)
{
    for (int i = 0; self->chains && i < self->steps->chain_count; i++) {
        clf_kernel_release(&self->chains[i].kernel);
        clf_memory_release(self->session, &self->chains[i].table);
    }
    self->chains = NULL;
}

clf_status clf_chains_create(executor *self, clf_error *error)
{
    const chain_use use = atomic_load(&self->session->chains);
    if (!self->steps->chain_count || use == CHAINS_NEVER)
        return CLF_OK;
    self->chains = ARENA_NEW(&self->pool, struct ready_chain, self->steps->chain_count);
    TRY_ALLOC(self->chains, error);
    clf_error failure;
    clf_status status = CLF_OK;
    for (int i = 0; i < self->steps->chain_count && status == CLF_OK; i++)
        status = create_chain(self, &self->steps->chains[i], &self->chains[i], &failure);
    if (status == CLF_OK)
        return CLF_OK;
    if (status == CLF_NO_MEMORY || use == CHAINS_ALWAYS)
        return FAIL(error, status, "%s", failure.message);
    /* The launches can still run apart. */
    atomic_store(&self->session->chains, CHAINS_NEVER);
    clf_chains_release(self);
    return CLF_OK;
}

void clf_chains_note_change(executor *self, const launch *changed, bool is_rebound)
{
    if (!is_chained(self, changed))
        return;
    self->chains[changed->chain - 1].is_stale = true;
    if (is_rebound && self->rebound_in + 1 < self->step)
        self->rebound_since = self->step - 1;
    self->rebound_in = is_rebound ? self->step : self->rebound_in;
}

bool clf_chains_keep_changing(const executor *self)
{
    enum { PATIENCE = 4, LAUNCHES_WORTH_A_TABLE = 64 };
    int saved = 0;
    for (int i = 0; self->chains && i < self->steps->chain_count; i++)
        saved += self->steps->chains[i].link_count - LAUNCHES_WORTH_A_TABLE;
    return saved < 0 && self->rebound_in + 1 == self->step &&
           self->rebound_in - self->rebound_since >= PATIENCE;
}

/* Returns CHAIN_BUFFERS if there is no room. */
static int find_buffer(chain_part *part, cl_mem buffer)
{
    int slot = 0;
    while (slot < part->buffer_count && part->buffers[slot] != buffer)
        slot++;
    if (slot == part->buffer_count && slot < CHAIN_BUFFERS)
        part->buffers[part->buffer_count++] = buffer;
    return slot;
}

/* Returns false if the part has no room for its buffers. */
static bool write_arguments(const executor *self, const binding *bindings, const launch *one,
                            chain_part *part, uint64_t *next)
{
    const launch_argument *offset = one->arguments, *const end = offset + one->argument_count;
    for (const launch_argument *given = one->arguments; given < end; given++) {
        if (given->kind == ARGUMENT_OFFSET)
            continue;
        const clf_value scalar =
            given->kind == ARGUMENT_SCALAR ? self->steps->stores[given->store].value : 0;
        *next++ = scalar ? scalar_bits(bindings[scalar].scalar) : (uint64_t)given->number;
        if (given->kind != ARGUMENT_TILE)
            continue;
        while (offset->kind != ARGUMENT_OFFSET)
            offset++;
        /* Parts of one buffer take one argument. */
        const device_memory *tile = tile_of(self, given);
        const uint64_t address = address_of(self, given);
        const int slot = find_buffer(part, address ? NULL : tile->root);
        if (slot == CHAIN_BUFFERS)
            return false;
        next[-1] = (uint64_t)slot << CHAIN_BUFFER_SHIFT |
                   ((address ? address : tile->root_offset) + tile->start +
                    (uint64_t)dtype_size(self->steps->stores[given->store].tiling.dtype,
                                         first_element_of(self, offset++)));
    }
    return true;
}

static void write_rows(const executor *self, const binding *bindings, const launch_chain *wanted,
                       struct ready_chain *ready)
{
    chain_part *part = NULL;
    uint64_t awaited = 0;
    ready->part_count = 0;
    for (int i = 0; i < wanted->link_count; i++) {
        const chain_link *link = &wanted->links[i];
        uint64_t *row = ready->next + CHAIN_HEADER_LONGS + (size_t)i * (size_t)wanted->row_longs;
        part = link->starts_launch ? NULL : part;
        while (!part || !write_arguments(self, bindings, &self->steps->launches[link->launch], part,
                                         row + CHAIN_ROW_HEAD))
            *(part = &ready->parts[ready->part_count++]) =
                (chain_part){.first_row = (cl_uint)i, .buffer_count = 1};
        row[0] = part->tickets | (uint64_t)(part->tickets + link->pieces) << 32;
        awaited = link->is_independent && part->tickets ? awaited : part->tickets;
        row[1] = link->groups | (uint64_t)link->body << 32 | awaited << 40;
        part->tickets += link->pieces;
    }
}

/* A new buffer, since earlier steps may not have run, and a write would have to wait for them. */
static clf_status refresh_table(executor *self, const binding *bindings, const launch_chain *wanted,
                                struct ready_chain *ready, clf_error *error)
{
    const size_t bytes = chain_table_longs(wanted) * sizeof *ready->next;
    write_rows(self, bindings, wanted, ready);
    if (ready->table.handle && memcmp(ready->next, ready->written, bytes) == 0)
        return CLF_OK;
    clf_memory_release(self->session, &ready->table);
    TRY(clf_memory_buffer_of(self->session, ready->next, bytes, &ready->table, error));
    memcpy(ready->written, ready->next, bytes);
    return CLF_OK;
}

clf_status clf_chains_refresh(executor *self, const binding *bindings, clf_error *error)
{
    for (int i = 0; self->chains && i < self->steps->chain_count; i++) {
        if (self->chains[i].is_stale)
            TRY(refresh_table(self, bindings, &self->steps->chains[i], &self->chains[i], error));
        self->chains[i].is_stale = false;
    }
    return CLF_OK;
}

clf_status clf_chains_enqueue(executor *self, int index, const clf_sync *sync, clf_error *error)
{
    const size_t group_size = self->steps->chains[index].group_size;
    struct ready_chain *ready = &self->chains[index];
    device_kernel *kernel = &ready->kernel;
    TRY(clf_kernel_set(kernel, 0, &ready->table.handle, sizeof(cl_mem), error));
    for (int i = 0; i < ready->part_count; i++) {
        const chain_part *part = &ready->parts[i];
        const cl_uint numbers[4] = {part->first_row, part->tickets, ready->turn};
        TRY(clf_kernel_set(kernel, 1 + CHAIN_BUFFERS, numbers, sizeof numbers, error));
        for (int slot = 0; slot < CHAIN_BUFFERS; slot++)
            TRY(clf_kernel_set(kernel, 1 + slot, &part->buffers[slot], sizeof(cl_mem), error));
        if (i && self->session->out_of_order)
            TRY(clf_queue_barrier(self->session, NULL, error));
        const clf_sync own = {i ? 0 : sync->wait_count, sync->wait,
                              i == ready->part_count - 1 ? sync->done : NULL};
        TRY(clf_kernel_launch(self->session, kernel, self->steps->chains[index].global_size,
                              group_size, &own, error));
        ready->turn ^= 1;
    }
    return CLF_OK;
}
