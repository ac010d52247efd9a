#include "support/planning.h"

#include <string.h>

plan_options options_of_h100(void)
{
    return (plan_options){.core = CLF_CORE_WGMMA,
                          .math = CLF_MATH_EXACT,
                          .limits = {.nvidia_sm = 90,
                                     .compute_units = 132,
                                     .float_vector_width = 1,
                                     .max_work_group = 1024,
                                     .local_bytes = 49152,
                                     .max_alloc = INT64_C(20) << 30,
                                     .max_image_width = 32768,
                                     .max_image_height = 32768,
                                     .max_read_images = 256,
                                     .max_write_images = 32,
                                     .max_argument_bytes = 4352}};
}

plan_options options_of_phone(void)
{
    return (plan_options){.core = CLF_CORE_PORTABLE,
                          .math = CLF_MATH_EXACT,
                          .limits = {.prefers_images = true,
                                     .compute_units = 2,
                                     .float_vector_width = 1,
                                     .max_work_group = 64,
                                     .local_bytes = 16384,
                                     .max_alloc = 128 << 20,
                                     .max_image_width = 2048,
                                     .max_image_height = 2048,
                                     .max_read_images = 8,
                                     .max_write_images = 8,
                                     .max_argument_bytes = 256}};
}

schedule plan_for(clf_graph *graph, const plan_options *options)
{
    bool has_outputs = false;
    for (clf_value value = 1; value < graph->value_count; value++)
        has_outputs |= graph->values[value].is_output;
    if (!has_outputs)
        add_output(graph, graph->value_count - 1);
    arena pool = {0};
    boundary *boundaries = ARENA_NEW(&pool, boundary, graph->value_count);
    assert_non_null(boundaries);
    for (clf_value value = 1; value < graph->value_count; value++) {
        const graph_value *declared = &graph->values[value];
        ASSERT_OK(clf_place(&declared->shape, declared->dtype, declared->layout, declared->storage,
                            &options->limits, &boundaries[value].placement, &error));
    }
    schedule planned;
    ASSERT_OK(clf_plan_schedule(graph, boundaries, options, &planned, &error));
    clf_arena_free(&pool);
    return planned;
}

int count_labelled(const schedule *planned, const char *part)
{
    int count = 0;
    for (int i = 0; i < planned->launch_count; i++)
        count += planned->launches[i].phase == PHASE_STEP && strstr(planned->launches[i].label, part);
    return count;
}

int count_step_launches(const schedule *planned)
{
    return count_labelled(planned, "");
}
