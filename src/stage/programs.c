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
    hasher_add_text(state, operand->name);
    clf_hash_view(state, build, &operand->view);
    HASHER_ADD_NUMBERS(state, operand->written, operand->sized, operand->slots);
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

/* Covers all that clf_form_source reads and that can differ within one schedule. */
static hash128 key_of(const builder *build, const form *kernel)
{
    const stage *described = kernel->stage;
    const target *result = &described->target;
    hasher state;
    hasher_start(&state);
    hasher_add_text(&state, described->template_name);
    hasher_add_text(&state, described->user_source);
    hasher_add_text(&state, described->defines.data);
    HASHER_ADD_NUMBERS(
        &state, build->in_place, described->space.rank, result->shape.rank, result->view_count,
        result->written_count, result->step_count, described->lanes, described->lane_axis,
        described->block_items, described->group_size, described->varying, kernel->varying,
        kernel->follows_changes, described->space.changing, described->varying_blocks,
        described->carries, kernel->port_count, kernel->carried, kernel->cut, kernel->wide,
        kernel->packed, described->integer_value, described->integer_carries);
    for (int i = 0; i < described->space.rank; i++)
        HASHER_ADD_NUMBERS(&state, described->space.dims[i], described->block[i],
                           described->order.axes[i]);
    for (int i = 0; i < kernel->port_count; i++)
        add_port(&state, build, &kernel->ports[i]);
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

int clf_form_program(builder *build, const form *kernel)
{
    const stage *described = kernel->stage;
    program_source *program = clf_build_memo(build, key_of(build, kernel), sizeof *program);
    if (!program->source) {
        const text source = clf_form_source(build, kernel);
        const hash128 hash = clf_hash(source.data, source.length);
        /* Forms that differ only in sizes which are arguments share their text. */
        const char **kept = clf_build_memo(build, hash, sizeof *kept);
        *kept = *kept ? *kept : clf_arena_string(&build->out->pool, clf_text_string(&source));
        *program = (program_source){*kept, hash, described->ignores_group_limit, described->rewrite,
                                    described->user_source != NULL};
    }
    return clf_build_add_program(build, program);
}
