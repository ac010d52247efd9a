/* Finds the runs of small launches that can be one. */
#include "plan/planning.h"
#include "stage/chain.h"

enum { LARGE_GROUP = 512, PORTABLE_GROUP = 256, WARP = 32 };
/* A chain costs a program, and a table whenever an argument changes. */
enum { FEWEST_LINKS_THAT_PAY = 6, MOST_PIECES_A_LINK = 1 << 12, MOST_LINKS = 1 << 12 };

typedef struct chainer {
    builder *build;
    chain_form form;
    int *written_before; /* For each store, 1 plus the latest launch so far that writes it. */
} chainer;

static const program_source *program_of(const chainer *self, const launch *one)
{
    return &self->build->out->programs[one->program];
}

static int64_t groups_a_piece(const chainer *self, const launch *one)
{
    return program_of(self, one)->has_local_memory
               ? 1
               : self->form.group_size / (int64_t)one->group_size;
}

static int64_t count_groups(const launch *one)
{
    return (int64_t)(one->global_size / one->group_size);
}

static int64_t count_pieces(const chainer *self, const launch *one)
{
    return ceil_div(count_groups(one), groups_a_piece(self, one));
}

static bool can_link(const chainer *self, const launch *one)
{
    const builder *build = self->build;
    const int64_t size = (int64_t)one->group_size;
    if (one->library || one->phase != PHASE_STEP || !program_of(self, one)->may_chain ||
        self->form.group_size % size || clf_launch_row_longs(one) > CHAIN_WINDOW_LONGS / 4)
        return false;
    /* PoCL's compiler crashes on some bodies with barriers, and OpenCL has none for a part of a
     * work-group. */
    if (program_of(self, one)->has_local_memory && (!build->limits->dialect || size % WARP))
        return false;
    int buffers = 1;
    for (const launch_argument *in = one->arguments; in < one->arguments + one->argument_count;
         in++)
        if (in->kind == ARGUMENT_TILE &&
            (++buffers > CHAIN_BUFFERS || !clf_build_is_plain(build, &(view){.store = in->store})))
            return false;
    /* A chain has one work-group a compute unit. That slows large work, unless it was made so. */
    const bool may_be_large =
        build->options->chains == CHAINS_ALWAYS || size == self->form.group_size;
    return count_pieces(self, one) <=
           (may_be_large ? MOST_PIECES_A_LINK : build->limits->compute_units);
}

/* Returns -1 if the chain has no room for another. */
static int find_body(chainer *self, const launch *one)
{
    int body = 0;
    while (body < self->form.body_count && self->form.bodies[body].example->program != one->program)
        body++;
    if (body == MOST_CHAIN_BODIES)
        return -1;
    self->form.bodies[body] = (chain_body){one, groups_a_piece(self, one)};
    self->form.body_count += body == self->form.body_count;
    return body;
}

static bool reads_too_early(const chainer *self, const launch *one, int first_launch)
{
    for (const launch_argument *in = one->arguments; in < one->arguments + one->argument_count;
         in++)
        if (in->is_read_early && self->written_before[in->store] > first_launch)
            return true;
    return false;
}

/* Returns the count of launches from `first` that can be linked. */
static int link_from(chainer *self, int first, chain_link *links)
{
    const schedule *out = self->build->out;
    int count = self->form.body_count = 0;
    for (; first + count < out->launch_count && count < MOST_LINKS; count++) {
        const launch *one = &out->launches[first + count];
        const int body =
            can_link(self, one) && !reads_too_early(self, one, first) ? find_body(self, one) : -1;
        if (body < 0)
            break;
        links[count] =
            (chain_link){body, (uint32_t)count_groups(one), (uint32_t)count_pieces(self, one)};
        for (int i = 0; i < one->argument_count; i++)
            if (one->arguments[i].written)
                self->written_before[one->arguments[i].store] = first + count + 1;
    }
    return count;
}

static void add_chain(const chainer *self, int first, const chain_link *links, int count)
{
    builder *build = self->build;
    const launch_chain made = {
        first,
        count,
        clf_chain_program(build, &self->form),
        clf_chain_row_longs(&self->form),
        (size_t)self->form.group_size,
        clf_arena_copy(&build->out->pool, links, (size_t)count, sizeof *links)};
    BUILD_PUSH(build, chains, chain_count, made);
    for (int i = 0; i < count; i++)
        build->out->launches[first + i].chain = build->out->chain_count;
}

void clf_planning_find_chains(planning *work)
{
    builder *build = &work->build;
    const device_limits *limits = build->limits;
    const chain_use use = build->options->chains;
    if (use == CHAINS_NEVER || build->options->no_fuse ||
        8 * (CHAIN_BUFFERS + 4) > limits->max_argument_bytes)
        return;
    chainer self = {
        build,
        {.group_size = floor_pow2(
             min64(limits->max_work_group, limits->large_groups ? LARGE_GROUP : PORTABLE_GROUP))},
        .written_before = BUILD_NEW(build, int, build->out->store_count)};
    chain_link *links = BUILD_NEW(build, chain_link, build->out->launch_count);
    for (int first = 0, count; first < build->out->launch_count; first += count ? count : 1) {
        count = link_from(&self, first, links);
        if (count >= (use == CHAINS_ALWAYS ? 2 : FEWEST_LINKS_THAT_PAY))
            add_chain(&self, first, links, count);
    }
}
