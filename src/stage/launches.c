/* Turns a fitted stage into a program and its launches. */
#include "stage/form.h"

#include <math.h>

static int64_t count_items(const stage *described, const box *part)
{
    if (described->fixed_items)
        return described->fixed_items;
    if (described->count_items)
        return described->count_items(described, part);
    int64_t items = described->block_items;
    for (int i = 0; i < described->space.rank; i++)
        if (described->block[i])
            items *= ceil_div(part->end[i] - part->begin[i], described->block[i]);
    return items;
}

static int64_t number_in(const stage *described, const number_argument *number, const box *part)
{
    if (number->kind == NUMBER_FIXED)
        return number->value;
    if (number->kind == NUMBER_BEGIN || number->kind == NUMBER_END)
        return (number->kind == NUMBER_BEGIN ? part->begin : part->end)[number->value];
    for (int i = described->target.shape.rank; i < described->space.rank; i++)
        if (number->kind == NUMBER_FIRST ? part->begin[i] > 0
                                         : part->end[i] < described->space.dims[i])
            return 0;
    return 1;
}

/* In the order of the PARAMS macros in templates/access/. */
static launch_argument *add_port_arguments(const port *operand, const box *part, bool may_address,
                                           launch_argument *next)
{
    const int held = operand->view.store;
    if (operand->store.is_scalar) {
        *next++ = (launch_argument){ARGUMENT_SCALAR, held, .number = operand->view.offset};
        return next;
    }
    const tiling *tiles = &operand->store.tiling;
    /* Only for bound tensors does the executor watch for copies to the host. */
    const bool by_address = may_address && (!operand->written || operand->store.value) &&
                            tiles->storage == CLF_BUFFER && clf_tile_count(tiles) == 1;
    tile_list touched;
    (void)clf_port_tiles(operand, part, &touched);
    for (int slot = 0; slot < operand->slots; slot++) {
        const int64_t tile = touched.tiles[slot < touched.count ? slot : 0];
        *next++ = (launch_argument){
            ARGUMENT_TILE, held, 0, tile, by_address, operand->written, operand->is_read_early};
        if (tiles->storage == CLF_IMAGE || clf_tile_count(tiles) > 1)
            *next++ = (launch_argument){ARGUMENT_INTEGER, .number = tile, .bytes = 4};
    }
    *next++ =
        (launch_argument){ARGUMENT_OFFSET, held, 8, operand->view.offset, .by_address = by_address};
    return next;
}

static bool is_number(const launch_argument *argument)
{
    return argument->kind == ARGUMENT_OFFSET || argument->kind == ARGUMENT_INTEGER;
}

/* Moves the numbers to the end, and returns where they start. */
static int put_numbers_last(launch_argument *arguments, int count)
{
    launch_argument numbers[MOST_PACKED];
    int others = 0;
    for (int i = 0; i < count; i++)
        if (is_number(&arguments[i]))
            numbers[i - others] = arguments[i];
        else
            arguments[others++] = arguments[i];
    memcpy(arguments + others, numbers, (size_t)(count - others) * sizeof *numbers);
    return others;
}

static void add_arguments(arena *pool, const form *kernel, const box *part, launch *added)
{
    int most = kernel->number_count;
    for (int i = 0; i < kernel->port_count; i++)
        most += 2 * kernel->ports[i].slots + 1;
    launch_argument *const first = ARENA_NEW(pool, launch_argument, most), *next = first;
    added->arguments = next;
    const bool may_address = added->phase == PHASE_STEP && !kernel->stage->user_source;
    for (int i = 0; i < kernel->port_count; i++)
        next = add_port_arguments(&kernel->ports[i], part, may_address, next);
    for (int i = 0; i < kernel->number_count; i++)
        *next++ = (launch_argument){ARGUMENT_INTEGER, .bytes = kernel->wide ? 8 : 4,
                                    .number = number_in(kernel->stage, &kernel->numbers[i], part)};
    added->argument_count = (int)(next - first);
    added->packed = kernel->packed;
    if (kernel->packed)
        added->first_packed = put_numbers_last(first, added->argument_count);
}

/* Each operand once. */
static double bytes_moved(const form *kernel)
{
    double bytes = 0;
    for (int i = 0; i < kernel->port_count; i++) {
        const view *in = &kernel->ports[i].view;
        double count = 1;
        for (int axis = 0; axis < in->shape.rank; axis++)
            count *= in->strides[axis] ? (double)in->shape.dims[axis] : 1;
        bytes += fmin(count, (double)clf_view_span(in)) * block_bytes(in->dtype) /
                 block_length(in->dtype);
    }
    return bytes;
}

static launch_phase phase_of(const builder *build, const stage *described)
{
    if (described->uses_addresses_only)
        return PHASE_BINDINGS;
    return clf_build_store(build, &described->target.views[0])->constant ? PHASE_CONSTANTS
                                                                         : PHASE_STEP;
}

void clf_form_launch(builder *build, const form *kernel)
{
    const stage *described = kernel->stage;
    arena *pool = &build->out->pool;
    launch added = {.phase = phase_of(build, described),
                    .group_size = (size_t)described->group_size,
                    .label = clf_arena_format(pool, described->label ? "%s %s" : "%s",
                                              build->op_name, described->label),
                    .flops = described->flops / kernel->box_count,
                    .bytes = bytes_moved(kernel) / kernel->box_count,
                    .is_chosen_by_size = described->is_chosen_by_size};
    /* Only steps overwrite operands, and a pack's program must not depend on who asked for it. */
    const bool in_place = build->in_place;
    build->in_place &= added.phase == PHASE_STEP;
    added.program = clf_form_program(build, kernel);
    build->in_place = in_place;
    for (int i = 0; i < kernel->box_count; i++) {
        const int64_t items = max64(count_items(described, &kernel->boxes[i]), 1);
        added.global_size = (size_t)round_up(items, described->group_size);
        add_arguments(pool, kernel, &kernel->boxes[i], &added);
        BUILD_PUSH(build, launches, launch_count, added);
    }
}
