/* A schedule's programs. Most stages repeat an earlier one's form, and then no source is written.
 */
#include "stage/form.h"

void clf_hash_view(hasher *state, const builder *build, const view *in)
{
    const store *held = clf_build_store(build, in);
    const tiling *tiles = &held->tiling;
    HASHER_ADD_NUMBERS(state, in->dtype, in->shape.rank, clf_build_alignment(build, in),
                       tiles->storage, tiles->dtype, tiles->elements, tiles->tile_elements,
                       tiles->image_width, tiles->picture, tiles->misaligned, held->is_scalar,
                       held->constant, held->lane_size, held->value != 0, in->shape.changing,
                       in->steady_stride);
    for (int i = 0; i < in->shape.rank; i++)
        HASHER_ADD_NUMBERS(state, in->shape.dims[i], in->strides[i]);
}

static void add_port(hasher *state, const builder *build, const port *operand)
{
    const view *in = &operand->view;
    const tiling *tiles = &operand->store.tiling;
    hasher_add_text(state, operand->name);
    HASHER_ADD_NUMBERS(state, in->dtype, in->shape.rank, clf_build_alignment(build, in),
                       in->steady_stride != 0, tiles->storage, tiles->dtype,
                       clf_tile_count(tiles) > 1 ? tiles->tile_elements : 0, tiles->image_width,
                       tiles->picture, operand->store.is_scalar, operand->store.value != 0,
                       operand->written, operand->sized, operand->slots, operand->varying,
                       operand->free_dims, operand->free_strides);
    for (int i = 0; i < in->shape.rank && !operand->is_opaque; i++) {
        const bool shows_size = operand->sized && !(operand->free_dims & AXIS(i));
        HASHER_ADD_NUMBERS(state, shows_size ? in->shape.dims[i] : in->shape.dims[i] == 1,
                           operand->free_strides & AXIS(i) ? 0 : in->strides[i]);
    }
    for (const reach *along = operand->reach; along < operand->reach + operand->view.shape.rank;
         along++)
        HASHER_ADD_NUMBERS(state, along->axis[0], along->axis[1], along->scale[0], along->scale[1],
                           along->first, along->last, along->divisor, along->mirrored);
}

void clf_hash_step(hasher *state, const epilogue_step *step)
{
    const expr *formula = &step->formula;
    HASHER_ADD_NUMBERS(state, step->rounding, step->stored_in, step->is_mirror, formula->name_count,
                       formula->node_count);
    for (int i = 0; i < formula->name_count; i++)
        HASHER_ADD_NUMBERS(state, step->sources[i]);
    for (const expr_node *node = formula->nodes; node < formula->nodes + formula->node_count;
         node++) {
        HASHER_ADD_NUMBERS(state, node->kind, node->operand, (intptr_t)node->function, node->arity,
                           node->arguments[0], node->arguments[1], node->arguments[2],
                           node->integer, node->is_integer);
        hasher_add(state, &node->number, sizeof node->number);
    }
}

/* Covers all that clf_form_source reads and that can differ within one plan, but no number that is
 * an argument. */
static hash128 key_of(const builder *build, const form *kernel)
{
    const stage *described = kernel->stage;
    const target *result = &described->target;
    hasher state;
    hasher_start(&state);
    hasher_add_text(&state, described->template_name);
    hasher_add_text(&state, described->user_source);
    hasher_add_text(&state, described->defines.data);
    HASHER_ADD_NUMBERS(&state, build->in_place, described->space.rank, result->shape.rank,
                       result->view_count, result->written_count, result->step_count,
                       described->lanes, described->lane_axis, described->block_items,
                       described->group_size, described->varying, kernel->varying,
                       described->space.dims[described->lane_axis] % described->lanes == 0,
                       described->varying_blocks, described->carries, kernel->port_count,
                       kernel->carried, kernel->cut, kernel->wide, kernel->packed,
                       described->integer_value, described->integer_carries);
    for (int i = 0; i < described->space.rank; i++)
        HASHER_ADD_NUMBERS(&state, kernel->varying & AXIS(i) ? 0 : described->space.dims[i],
                           described->varying_blocks & AXIS(i) ? described->block[i] != 0
                                                               : described->block[i],
                           described->order.axes[i]);
    for (int i = 0; i < kernel->port_count; i++)
        add_port(&state, build, &kernel->ports[i]);
    for (int i = result->written_count; i < result->view_count; i++)
        HASHER_ADD_NUMBERS(&state, clf_is_plain_constant(build, &result->views[i]));
    for (int i = 0; i < result->step_count; i++)
        clf_hash_step(&state, &result->steps[i]);
    for (int i = 0; i < described->parameter_count; i++)
        hasher_add_text(&state, described->parameters[i].name);
    return hasher_end(&state);
}

int clf_build_add_program(builder *build, const program_source *added)
{
    for (int i = 0; i < build->out->program_count; i++)
        if (hash_equal(build->out->programs[i].hash, added->hash))
            return i;
    BUILD_PUSH(build, programs, program_count, *added);
    return build->out->program_count - 1;
}

struct known_source {
    hash128 key;
    program_source program;
};

static source_table *known_sources(const plan_options *options)
{
    return options->templates_dir || options->no_memos ? NULL : options->sources;
}

static void remember(source_table *known, hash128 key, program_source program)
{
    enum { MOST_KNOWN = 256 };
    if (known->count == MOST_KNOWN) {
        clf_arena_free(&known->pool);
        *known = (source_table){0};
    }
    program.source = clf_arena_string(&known->pool, program.source);
    if (program.source)
        (void)ARENA_PUSH(&known->pool, known->items, known->count,
                         (struct known_source){key, program});
}

/* Its source is NULL if there is none. */
static program_source recall(const source_table *known, hash128 key)
{
    for (int i = 0; known && i < known->count; i++)
        if (hash_equal(known->items[i].key, key))
            return known->items[i].program;
    return (program_source){0};
}

int clf_find_program(builder *build, hash128 key, program_source (*write)(builder *, const void *),
                     const void *what)
{
    program_source *program = clf_build_memo(build, key, sizeof *program);
    if (!program->source) {
        source_table *known = known_sources(build->options);
        *program = recall(known, key);
        if (!program->source) {
            *program = write(build, what);
            if (known)
                remember(known, key, *program);
        }
        /* Forms that differ only in what their kernel does not use share their text. */
        const char **kept = clf_build_memo(build, program->hash, sizeof *kept);
        *kept = *kept ? *kept : clf_arena_string(&build->out->pool, program->source);
        program->source = *kept;
    }
    return clf_build_add_program(build, program);
}

static program_source write_form(builder *build, const void *kernel)
{
    return clf_form_source(build, kernel);
}

int clf_form_program(builder *build, const form *kernel)
{
    return clf_find_program(build, key_of(build, kernel), write_form, kernel);
}
