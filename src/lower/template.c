/* Users' templates. templates/lib/user.cl holds what their code may use. */
#include "ops/template.h"

#include "lower/team.h"

/* Defines in0(i0, i1, ...), which gives a float, or in0_integer(i0, i1, ...). */
static void define_reader(text *out, const char *name, const char *suffix, int rank)
{
    clf_text_format(out, "#define %s%s(", name, suffix);
    for (int i = 0; i < rank; i++)
        clf_text_format(out, i ? ", i%d" : "i%d", i);
    clf_text_format(out, ") clf_read_%s%s(PASS, at, &clf_stray", name, suffix);
    for (int i = 0; i < CLF_MAX_RANK; i++)
        clf_text_format(out, i < rank ? ", i%d" : ", 0", i);
    clf_text_add(out, ")\n");
}

static void add_input(builder *build, stage *kernel, const lowering *op, int index)
{
    const template_settings *user = op->settings->user;
    const template_read *reads = user->reads[index];
    const view *in = &op->inputs[index];
    const shape *whole = user->region ? &user->region->inputs[index] : &in->shape;
    const char *name = BUILD_NAME(build, "in%d", index);
    stage_operand *operand = clf_stage_operand(kernel, name, in);
    for (int i = 0; i < in->shape.rank; i++) {
        clf_stage_define_at(kernel, BUILD_NAME(build, "%s_FOLLOWS", name), i, reads[i].axis);
        clf_stage_define_at(kernel, BUILD_NAME(build, "%s_HALO", name), i, reads[i].halo);
        clf_stage_define_at(kernel, BUILD_NAME(build, "%s_WHOLE", name), i, whole->dims[i]);
        clf_stage_define_at(kernel, BUILD_NAME(build, "%s_STRAY", name), i,
                            template_stray(index, i));
        if (reads[i].axis == WHOLE_AXIS)
            continue;
        operand->reach[i] = reach_axis(reads[i].axis);
        operand->reach[i].first = -reads[i].halo;
        operand->reach[i].last = reads[i].halo;
    }
    clf_stage_define_for(kernel, name, "IS_EMPTY", !clf_shape_count(&in->shape));
    define_reader(&kernel->defines, name, "", in->shape.rank);
    if (dtype_is_integer(in->dtype))
        define_reader(&kernel->defines, name, "_integer", in->shape.rank);
}

static void define_space(builder *build, stage *kernel, const lowering *op)
{
    const template_region *region = op->settings->user->region;
    for (int axis = 0; axis < kernel->space.rank; axis++) {
        const bool is_cut = region && region->scales[axis];
        clf_stage_define_at(kernel, "CLF_WHOLE", axis,
                            (is_cut ? &region->result : &kernel->space)->dims[axis]);
        clf_stage_define_at(kernel, "CLF_SCALE", axis, is_cut ? region->scales[axis] : 0);
        if (is_cut)
            clf_stage_operand(kernel, BUILD_NAME(build, "clf_origin%d", axis),
                              &op->inputs[region->origins[axis]]);
    }
}

static void choose_lanes(const builder *build, stage *kernel, int channel_axis)
{
    const bool has_images = clf_target_has_images(build, &kernel->target);
    if (channel_axis < 0 && has_images)
        clf_stage_vectorise(build, kernel, TEXEL_LANES);
    if (channel_axis < 0)
        return;
    const int64_t channels = kernel->space.dims[channel_axis];
    kernel->lanes = channels > 1 || has_images ? (int)max64(ceil_pow2(channels), TEXEL_LANES) : 1;
    kernel->lane_axis = channel_axis;
    kernel->block[channel_axis] = kernel->lanes;
    kernel->whole = AXIS(channel_axis);
}

void clf_lower_template(builder *build, const lowering *op)
{
    const template_settings *user = op->settings->user;
    const int input_count = user->region ? user->region->input_count : op->input_count;
    stage kernel;
    clf_stage_start(build, &kernel, user->name, &op->results[0]);
    kernel.fixed = ALL_AXES;
    kernel.user_source = user->source;
    kernel.integer_value = user->integer;
    for (int i = 0; i < input_count; i++)
        add_input(build, &kernel, op, i);
    clf_text_add(&kernel.defines, "#define CLF_INPUTS");
    for (int i = 0; i < input_count; i++)
        clf_text_format(&kernel.defines, " in%d", i);
    clf_text_add(&kernel.defines, "\n");
    define_space(build, &kernel, op);
    if (user->result_count > 1)
        clf_text_format(&kernel.defines, "#define CLF_CONVERTED(value) %s(value)\n",
                        clf_conversion(user->integer, op->results[1].views->dtype));
    for (int i = 1; i < user->result_count; i++) {
        build->target_refused |= clf_target_has_images(build, &op->results[i]);
        const view result = clf_view_as(op->results[i].views, &kernel.space);
        clf_stage_aligned_operand(&kernel, BUILD_NAME(build, "clf_result%d", i), &result)->written =
            true;
    }
    clf_stage_define(&kernel, "CLF_LATER_RESULTS", user->result_count - 1);
    clf_stage_define(&kernel, "CLF_HAS_PIXELS", user->channel_axis >= 0);
    clf_stage_define(&kernel, "CLF_FINDS_STRAYS", user->finds_strays);
    choose_lanes(build, &kernel, user->channel_axis);
    const int64_t team = floor_pow2(min64(user->team, largest_team(build, user->integer ? 8 : 4)));
    if (team > 1 && !user->finds_strays)
        kernel.block_items = kernel.group_size = team;
    clf_stage_add(build, &kernel);
}
