/* Describing a stage. */
#include "stage/builder.h"

#include <stdarg.h>
#include <stdio.h>

enum { CPU_GROUP_SIZE = 64, GPU_GROUP_SIZE = 256, NEIGHBOURS = 8 };
enum { CHAINED_GROUP_SIZE = 128 }; /* It divides the work-group of any chain. */

candidate clf_candidate_named(double cost, const char *name_format, ...)
{
    candidate made = {.cost = cost};
    va_list arguments;
    va_start(arguments, name_format);
    (void)vsnprintf(made.name.text, sizeof made.name.text, name_format, arguments);
    va_end(arguments);
    return made;
}

static int usual_group(const builder *build)
{
    if (build->limits->is_cpu)
        return CPU_GROUP_SIZE;
    return build->limits->large_groups ? CHAINED_GROUP_SIZE : GPU_GROUP_SIZE;
}

void clf_stage_start(builder *build, stage *kernel, const char *template_name, const target *result)
{
    const device_limits *limits = build->limits;
    *kernel = (stage){
        .template_name = template_name,
        .defines.pool = &build->pool,
        .target = *result,
        .lanes = 1,
        .block_items = 1,
        .group_size = min64(usual_group(build), limits->max_work_group),
    };
    if (result->shape.rank == 0)
        (void)clf_target_reshape(build, result, &SHAPE(1), &kernel->target);
    kernel->space = kernel->target.shape;
    kernel->order = clf_order_of(&kernel->space, kernel->target.views[0].strides);
    for (int i = 0; i < kernel->space.rank; i++)
        kernel->block[i] = 1;
}

int clf_stage_sum_axis(stage *kernel, int64_t size)
{
    kernel->space.dims[kernel->space.rank] = size;
    return kernel->space.rank++;
}

stage_operand *clf_stage_operand(stage *kernel, const char *name, const view *in)
{
    stage_operand *operand = &kernel->operands[kernel->operand_count++];
    *operand = (stage_operand){.name = name, .view = *in};
    return operand;
}

stage_operand *clf_stage_reached_operand(stage *kernel, const char *name, const view *in,
                                         const reach *reaches)
{
    stage_operand *operand = clf_stage_operand(kernel, name, in);
    memcpy(operand->reach, reaches, (size_t)in->shape.rank * sizeof *reaches);
    return operand;
}

stage_operand *clf_stage_aligned_operand(stage *kernel, const char *name, const view *in)
{
    stage_operand *operand = clf_stage_operand(kernel, name, in);
    for (int i = 0; i < in->shape.rank; i++)
        if (in->shape.dims[i] != 1 || kernel->space.dims[i] == 1)
            operand->reach[i] = reach_axis(i);
    return operand;
}

void clf_stage_vectorise(const builder *build, stage *kernel, int lanes)
{
    kernel->lanes = lanes;
    kernel->lane_axis = clf_target_lane_axis(build, &kernel->target);
    kernel->block[kernel->lane_axis] = lanes;
}

void clf_stage_sweep_lanes(const builder *build, stage *kernel)
{
    enum { MOST_VECTORS = 16 };
    const int axis = kernel->lane_axis;
    const int64_t vectors = ceil_div(kernel->space.dims[axis], kernel->lanes);
    bool sweeps = vectors > 1 && !axis_changes(&kernel->space, axis) &&
                  clf_target_is_plain(build, &kernel->target);
    for (int i = 0; i < kernel->operand_count; i++)
        sweeps &= clf_build_is_plain(build, &kernel->operands[i].view);
    kernel->wants_long_indices = sweeps;
    if (sweeps)
        kernel->block[axis] = ceil_div(vectors, ceil_div(vectors, MOST_VECTORS)) * kernel->lanes;
}

void clf_stage_define(stage *kernel, const char *name, int64_t number)
{
    clf_text_format(&kernel->defines, "#define %s %" PRId64 "\n", name, number);
}

void clf_stage_define_for(stage *kernel, const char *owner, const char *name, int64_t number)
{
    clf_text_format(&kernel->defines, "#define %s_%s %" PRId64 "\n", owner, name, number);
}

void clf_stage_define_at(stage *kernel, const char *name, int index, int64_t number)
{
    clf_text_format(&kernel->defines, "#define %s_%d %" PRId64 "\n", name, index, number);
}

void clf_stage_define_list(stage *kernel, const char *name, const int *numbers, int count)
{
    clf_text_format(&kernel->defines, "#define %s", name);
    for (int i = 0; i < count; i++)
        clf_text_format(&kernel->defines, " %d", numbers[i]);
    clf_text_add(&kernel->defines, "\n");
}

void clf_stage_define_float(stage *kernel, const char *name, double number)
{
    clf_text_format(&kernel->defines, "#define %s ", name);
    clf_text_add_float(&kernel->defines, (float)number);
    clf_text_add(&kernel->defines, "\n");
}

void clf_stage_define_long(stage *kernel, const char *name, int64_t number)
{
    clf_text_format(&kernel->defines, "#define %s ", name);
    clf_text_add_long(&kernel->defines, number);
    clf_text_add(&kernel->defines, "\n");
}

void clf_stage_parameter(stage *kernel, const char *name, int64_t number)
{
    kernel->parameters[kernel->parameter_count++] = (stage_parameter){name, number};
}

void clf_stage_number(stage *kernel, const char *name, int64_t number, bool changes)
{
    (changes ? clf_stage_parameter : clf_stage_define)(kernel, name, number);
}

void clf_stage_read_across(const builder *build, stage *kernel, int axis)
{
    int kept = 0;
    for (int i = 0; i < kernel->space.rank; i++)
        if (kernel->order.axes[i] != axis)
            kernel->order.axes[kept++] = kernel->order.axes[i];
    kernel->order.axes[kept] = axis;
    const int64_t vectors = kernel->space.dims[kernel->lane_axis] / kernel->lanes;
    if (!build->limits->is_cpu && kernel->group_size % NEIGHBOURS == 0 && vectors >= NEIGHBOURS) {
        kernel->block_items = NEIGHBOURS;
        kernel->block[kernel->lane_axis] *= NEIGHBOURS;
    }
}
