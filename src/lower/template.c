/* Users' templates. templates/lib/user.cl holds what their code may use. */
#include "ops/template.h"

#include "lower/team.h"

/* Defines in0(i0, i1, ...), which gives a float, or in0_integer(i0, i1, ...). */
static void define_reader(text *out, const char *name, const char *suffix, int rank)
{
    clf_text_format(out, "#define %s%s(", name, suffix);
    for (int i = 0; i < rank; i++)
        clf_text_format(out, i ? ", i%d" : "i%d", i);
    clf_text_format(out, ") clf_read_%s%s(PASS, at", name, suffix);
    for (int i = 0; i < CLF_MAX_RANK; i++)
        clf_text_format(out, i < rank ? ", i%d" : ", 0", i);
    clf_text_add(out, ")\n");
}

static void add_input(stage *kernel, const char *name, const view *in, const template_read *reads)
{
    stage_operand *operand = clf_stage_operand(kernel, name, in);
    for (int i = 0; i < in->shape.rank; i++) {
        clf_text_format(&kernel->defines,
                        "#define %s_FOLLOWS_%d %d\n#define %s_HALO_%d %" PRId64 "\n", name, i,
                        reads[i].axis, name, i, reads[i].halo);
        if (reads[i].axis == WHOLE_AXIS)
            continue;
        operand->reach[i] = reach_axis(reads[i].axis);
        operand->reach[i].first = -reads[i].halo;
        operand->reach[i].last = reads[i].halo;
    }
    define_reader(&kernel->defines, name, "", in->shape.rank);
    if (dtype_is_integer(in->dtype))
        define_reader(&kernel->defines, name, "_integer", in->shape.rank);
}

void clf_lower_template(builder *build, const lowering *op)
{
    const template_settings *user = op->settings->user;
    stage kernel;
    clf_stage_start(build, &kernel, user->name, &op->results[0]);
    kernel.fixed = ALL_AXES;
    kernel.user_source = user->source;
    kernel.integer_value = user->integer;
    for (int i = 0; i < op->input_count; i++)
        add_input(&kernel, BUILD_NAME(build, "in%d", i), &op->inputs[i], user->reads[i]);
    clf_text_add(&kernel.defines, "#define CLF_INPUTS");
    for (int i = 0; i < op->input_count; i++)
        clf_text_format(&kernel.defines, " in%d", i);
    clf_text_add(&kernel.defines, "\n");
    if (clf_target_has_images(build, &kernel.target))
        clf_stage_vectorise(build, &kernel, TEXEL_LANES);
    const int64_t team = floor_pow2(min64(user->team, largest_team(build, user->integer ? 8 : 4)));
    if (team > 1)
        kernel.block_items = kernel.group_size = team;
    clf_stage_add(build, &kernel);
}
