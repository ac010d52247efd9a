#include "lower/team.h"

void clf_lower_rope(builder *build, const lowering *op)
{
    const rope_settings *settings = &op->settings->rope;
    if (!settings->dims) {
        clf_build_copy(build, op->inputs, op->results);
        return;
    }
    stage kernel;
    clf_stage_start(build, &kernel, "rope.cl", op->results);
    const int last = kernel.space.rank - 1;
    clf_stage_vectorise(build, &kernel, works_in_teams(build) ? TEXEL_LANES : CPU_LANES);
    kernel.varying = AXIS(0) & ~AXIS(last);
    clf_stage_aligned_operand(&kernel, "x", op->inputs)->reach[last] = (reach){0};
    shape rows = kernel.space;
    rows.rank--;
    const view positions = clf_view_broadcast(&op->inputs[1], &rows);
    clf_stage_aligned_operand(&kernel, "positions", &positions);
    if (op->input_count == 3)
        clf_stage_operand(&kernel, "factors", &op->inputs[2]);
    clf_stage_define(&kernel, "PAIRS", settings->dims / 2);
    clf_stage_define(&kernel, "PAIR_GAP", settings->interleaved ? 1 : settings->dims / 2);
    clf_text_add(&kernel.defines, "#define FREQUENCIES");
    for (int64_t pair = 0; pair < settings->dims / 2; pair++) {
        uint32_t bits;
        memcpy(&bits, &(float){clf_rope_frequency(settings, pair)}, sizeof bits);
        clf_text_format(&kernel.defines, " 0x%08" PRIx32 "u,", bits);
    }
    clf_text_add(&kernel.defines, "\n");
    clf_stage_add(build, &kernel);
}
