#include "lower/team.h"

rotation clf_rotation_of(const rope_settings *settings, const view *inputs, int input_count)
{
    shape rows = inputs->shape;
    rows.changing &= ~AXIS(--rows.rank);
    rotation turn = {settings, .positions = clf_view_broadcast(&inputs[1], &rows)};
    turn.positions.shape.dims[turn.positions.shape.rank++] = 1;
    if (input_count == 3)
        turn.factors = inputs[2];
    return turn;
}

stage_operand *clf_stage_rotation(stage *kernel, const rotation *turn)
{
    const rope_settings *settings = turn->settings;
    if (turn->factors.shape.rank)
        clf_stage_operand(kernel, "factors", &turn->factors);
    clf_stage_define(kernel, "PAIRS", settings->dims / 2);
    clf_stage_define(kernel, "PAIR_GAP", settings->interleaved ? 1 : settings->dims / 2);
    clf_text_add(&kernel->defines, "#define FREQUENCIES");
    for (int64_t pair = 0; pair < settings->dims / 2; pair++) {
        uint32_t bits;
        memcpy(&bits, &(float){clf_rope_frequency(settings, pair)}, sizeof bits);
        clf_text_format(&kernel->defines, " 0x%08" PRIx32 "u,", bits);
    }
    clf_text_add(&kernel->defines, "\n");
    return clf_stage_aligned_operand(kernel, "positions", &turn->positions);
}

static void build_rope(builder *build, const view *x, const rotation *turn, const target *result)
{
    stage kernel;
    clf_stage_start(build, &kernel, "rope.cl", result);
    const int last = kernel.space.rank - 1;
    clf_stage_vectorise(build, &kernel, works_in_teams(build) ? TEXEL_LANES : CPU_LANES);
    kernel.varying = AXIS(0) & ~AXIS(last);
    clf_stage_aligned_operand(&kernel, "x", x)->reach[last] = (reach){0};
    clf_stage_rotation(&kernel, turn);
    clf_stage_add(build, &kernel);
}

view clf_build_rotated(builder *build, const view *x, const rotation *turn)
{
    if (!turn->settings)
        return *x;
    const view rotated = clf_build_scratch(build, &x->shape, x->dtype, clf_order_row_major());
    build_rope(build, x, turn, clf_into(build, &rotated));
    return rotated;
}

void clf_lower_rope(builder *build, const lowering *op)
{
    const rotation turn = clf_rotation_of(&op->settings->rope, op->inputs, op->input_count);
    if (turn.settings->dims)
        build_rope(build, op->inputs, &turn, op->results);
    else
        clf_build_copy(build, op->inputs, op->results);
}
