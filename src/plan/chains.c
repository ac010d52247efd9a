/* Finds the runs of small launches that can be one. */
#include "lower/team.h"
#include "plan/planning.h"
#include "stage/chain.h"

enum { LARGE_GROUP = 512, PORTABLE_GROUP = 256, WARP = 32 };
/* A chain costs a program, and a table whenever an argument changes. */
enum { FEWEST_LINKS_THAT_PAY = 6, MOST_PIECES_A_LINK = 1 << 12, MOST_LINKS = 1 << 12 };
enum { MOST_TURNS = 4 }; /* Of a piece. Beyond them, a launch of its own hides its waits better. */
enum { MOST_SIDE_BY_SIDE = 16 };
/* A larger product loses more in a chain than its launch costs. */
#define MOST_CHAINED_FLOPS 5e9
#define MOST_CHAINED_BYTES 13e6
/* A CPU's chain is a long program, which no other graph shares. */
enum { FEWEST_SERIAL_LINKS = 16, PIECES_A_THREAD = 4 };
/* A driver hands a thread several work-groups at once. With so many, each thread gets some. */
enum { SERIAL_GROUPS_A_THREAD = 4 };
/* A piece with this much work outlasts the patience of a thread that waits for it. */
#define LONG_PIECE_FLOPS 3e7
#define LONG_PIECE_BYTES 3e6

typedef struct chainer {
    builder *build;
    chain_form form;
    chain_link *links;
    int link_count;
    int *written_before; /* For each store, 1 plus the latest launch so far that writes it. */
} chainer;

static const program_source *program_of(const chainer *self, const launch *one)
{
    return &self->build->out->programs[one->program];
}

static int64_t groups_a_piece(const chainer *self, const launch *one)
{
    return self->form.is_serial || program_of(self, one)->has_local_memory
               ? 1
               : self->form.group_size / (int64_t)one->group_size;
}

static int64_t count_groups(const launch *one)
{
    return (int64_t)(one->global_size / one->group_size);
}

static int64_t count_turns(const chainer *self, const launch *one)
{
    return ceil_div(count_groups(one), groups_a_piece(self, one));
}

/* A body that awaits its operands can do so only once. */
static int64_t count_pieces(const chainer *self, const launch *one)
{
    const int64_t turns = count_turns(self, one);
    if (self->form.is_serial)
        return min64(turns, PIECES_A_THREAD * (int64_t)self->build->limits->compute_units);
    return program_of(self, one)->awaits ? turns : min64(turns, self->build->limits->compute_units);
}

static bool has_plain_operands(const builder *build, const launch *one)
{
    int buffers = 1;
    for (const launch_argument *in = one->arguments; in < one->arguments + one->argument_count;
         in++)
        if (in->kind == ARGUMENT_TILE &&
            (++buffers > CHAIN_BUFFERS || !clf_build_is_plain(build, &(view){.store = in->store})))
            return false;
    return true;
}

static bool can_link(const chainer *self, const launch *one)
{
    const builder *build = self->build;
    const int64_t size = (int64_t)one->group_size, whole = self->form.group_size;
    if (one->library || !size || clf_launch_row_longs(one) > CHAIN_WINDOW_LONGS / 4)
        return false;
    const program_source *program = program_of(self, one);
    if (self->form.is_serial)
        return program->may_chain && !program->has_local_memory && has_plain_operands(build, one) &&
               count_groups(one) <= INT32_MAX;
    if (!program->may_chain || size > whole ||
        (program->chain_group && program->chain_group != whole))
        return false;
    /* Each new mix of such kernels would be a new program. */
    if (one->is_chosen_by_size && build->options->chains != CHAINS_ALWAYS &&
        (build->sizes_change || one->flops > MOST_CHAINED_FLOPS || one->bytes > MOST_CHAINED_BYTES))
        return false;
    /* PoCL's compiler crashes on some bodies with barriers, and OpenCL has none for a part of a
     * work-group. */
    if (program->has_local_memory && (!build->limits->dialect || size % WARP))
        return false;
    /* A chain has one work-group a compute unit. That slows large work, unless it was made so. */
    const bool may_be_large = build->options->chains == CHAINS_ALWAYS || size == whole;
    return has_plain_operands(build, one) &&
           count_turns(self, one) <=
               (may_be_large ? MOST_PIECES_A_LINK : MOST_TURNS * build->limits->compute_units);
}

/* Returns -1 if the chain has no room for another. */
static int find_body(chainer *self, const launch *one)
{
    chain_body *bodies = self->form.bodies;
    int body = 0;
    while (body < self->form.body_count && bodies[body].example->program != one->program)
        body++;
    if (body == MOST_CHAIN_BODIES)
        return -1;
    if (body == self->form.body_count)
        bodies[self->form.body_count++] = (chain_body){one, groups_a_piece(self, one), false};
    bodies[body].loops |= !self->form.is_serial && count_pieces(self, one) < count_turns(self, one);
    return body;
}

static const launch *launch_of(const chainer *self, int link)
{
    return &self->build->out->launches[self->links[link].launch];
}

/* A caller's tensors may overlap, so they count as one. */
static int object_of(const chainer *self, const launch_argument *tile)
{
    const store *held = &self->build->out->stores[tile->store];
    return held->value ? -1 : *held->objects;
}

static bool conflicts(const chainer *self, const launch_argument *tile, const launch *other)
{
    for (const launch_argument *in = other->arguments;
         in < other->arguments + other->argument_count; in++)
        if (in->kind == ARGUMENT_TILE && (in->written || tile->written) &&
            object_of(self, in) == object_of(self, tile))
            return true;
    return false;
}

/* Whether it can run beside the last link, and all that that one runs beside. */
static bool is_independent(const chainer *self, const launch *one)
{
    for (int link = self->link_count - 1; link >= max64(self->link_count - MOST_SIDE_BY_SIDE, 0);
         link--) {
        for (int i = 0; i < one->argument_count; i++)
            if (one->arguments[i].kind == ARGUMENT_TILE &&
                conflicts(self, &one->arguments[i], launch_of(self, link)))
                return false;
        if (!self->links[link].is_independent)
            return true;
    }
    return false;
}

static bool reads_too_early(const chainer *self, const launch *one, int first_launch)
{
    for (const launch_argument *in = one->arguments; in < one->arguments + one->argument_count;
         in++)
        if (in->is_read_early && self->written_before[in->store] > first_launch)
            return true;
    return false;
}

static bool follows_long_pieces(const chainer *self)
{
    if (!self->form.is_serial || !self->link_count)
        return false;
    const launch *last = launch_of(self, self->link_count - 1);
    const double pieces = self->links[self->link_count - 1].pieces;
    return last->flops > pieces * LONG_PIECE_FLOPS || last->bytes > pieces * LONG_PIECE_BYTES;
}

/* Links as many of the step's launches as it can. */
static void link_from(chainer *self, int first)
{
    const schedule *out = self->build->out;
    self->link_count = self->form.body_count = 0;
    for (int index = first; index < out->launch_count && self->link_count < MOST_LINKS; index++) {
        const launch *one = &out->launches[index];
        if (one->phase != PHASE_STEP)
            continue;
        const int body =
            can_link(self, one) && !reads_too_early(self, one, first) ? find_body(self, one) : -1;
        if (body < 0)
            break;
        self->links[self->link_count] = (chain_link){index,
                                                     body,
                                                     (uint32_t)count_groups(one),
                                                     (uint32_t)count_pieces(self, one),
                                                     is_independent(self, one),
                                                     follows_long_pieces(self)};
        self->link_count++;
        for (int i = 0; i < one->argument_count; i++)
            if (one->arguments[i].written)
                self->written_before[one->arguments[i].store] = index + 1;
    }
}

static void add_chain(const chainer *self)
{
    builder *build = self->build;
    const launch_chain made = {
        self->link_count,
        clf_chain_program(build, &self->form),
        clf_chain_row_longs(&self->form),
        (size_t)self->form.group_size,
        (size_t)(build->limits->compute_units *
                 (self->form.is_serial ? SERIAL_GROUPS_A_THREAD : self->form.group_size)),
        clf_arena_copy(&build->out->pool, self->links, (size_t)self->link_count,
                       sizeof *self->links)};
    BUILD_PUSH(build, chains, chain_count, made);
    for (int i = 0; i < self->link_count; i++)
        build->out->launches[self->links[i].launch].chain = build->out->chain_count;
}

/* The work-group that some program asks of its chain, or 0. */
static int wanted_group(const schedule *out)
{
    for (int i = 0; i < out->program_count; i++)
        if (out->programs[i].chain_group)
            return out->programs[i].chain_group;
    return 0;
}

void clf_planning_find_chains(planning *work)
{
    builder *build = &work->build;
    const schedule *out = build->out;
    const device_limits *limits = build->limits;
    const chain_use use = build->options->chains;
    /* The portable form is only for testing on a CPU. */
    if (use == CHAINS_NEVER || (limits->is_cpu && works_in_teams(build) && use != CHAINS_ALWAYS) ||
        build->options->no_fuse || 8 * (CHAIN_BUFFERS + 4) > limits->max_argument_bytes)
        return;
    const int64_t sizes[] = {floor_pow2(min64(limits->max_work_group,
                                              limits->large_groups ? LARGE_GROUP : PORTABLE_GROUP)),
                             wanted_group(out)};
    const bool is_serial = !works_in_teams(build);
    const int fewest = use == CHAINS_ALWAYS ? 2
                       : is_serial          ? FEWEST_SERIAL_LINKS
                                            : FEWEST_LINKS_THAT_PAY;
    chainer ways[COUNT_OF(sizes)];
    for (int i = 0; i < COUNT_OF(sizes); i++)
        ways[i] = (chainer){build,
                            {is_serial, .group_size = is_serial ? 1 : sizes[i]},
                            .links = BUILD_NEW(build, chain_link, out->launch_count),
                            .written_before = BUILD_NEW(build, int, out->store_count)};
    for (int first = 0; first < out->launch_count; first++) {
        if (out->launches[first].phase != PHASE_STEP)
            continue;
        for (int i = 0; i < COUNT_OF(sizes); i++)
            link_from(&ways[i], first);
        const chainer *longer = &ways[ways[1].link_count > ways[0].link_count];
        if (longer->link_count >= fewest)
            add_chain(longer);
        first = longer->link_count ? longer->links[longer->link_count - 1].launch : first;
    }
}
