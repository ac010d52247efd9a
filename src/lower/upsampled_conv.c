/* A conv of a nearest upsample that is never stored. The results whose places leave the same
 * remainders by the scales are a phase, and each phase is a smaller conv of the upsample's x. */
#include "base/integer.h"
#include "lower/backend.h"

/* One phase along one spatial axis. */
typedef struct phase {
    int64_t scale, remainder;
    int64_t positions, taps, pad; /* Of its conv. */
    int64_t shift;                /* How far into its first pixel the window starts. */
} phase;

static phase phase_of(const window_settings *window, int axis, int64_t scale, int64_t remainder)
{
    const int64_t start = remainder - window->pad_begin[axis], first = floor_div(start, scale),
                  shift = start - first * scale;
    return (phase){.scale = scale,
                   .remainder = remainder,
                   .positions = ceil_div(window->positions[axis] - remainder, scale),
                   .taps = ceil_div(shift + window->kernel[axis], scale),
                   .pad = -first,
                   .shift = shift};
}

/* All phases fill the same shape, so that they share a program, and then drop what is spare. */
static view sum_taps(builder *build, const view *weights, const window_settings *window,
                     const phase along[2])
{
    const int64_t *given = weights->shape.dims;
    shape dims = SHAPE(given[0], given[1], window->kernel[0], window->kernel[1]);
    const view taps = clf_view_as(weights, &dims);
    for (int i = 0; i < 2; i++)
        dims.dims[2 + i] = ceil_div(along[i].scale - 1 + window->kernel[i], along[i].scale);
    view sums = clf_build_scratch_for(build, weights, &dims, weights->dtype,
                                      clf_order_channels_last(dims.rank));

    stage kernel;
    clf_stage_start(build, &kernel, "sum_taps.cl", clf_into(build, &sums));
    clf_stage_reached_operand(&kernel, "w", &taps, (reach[4]){reach_axis(0), reach_axis(1)});
    clf_stage_define(&kernel, "ROW_SCALE", along[0].scale);
    clf_stage_define(&kernel, "COLUMN_SCALE", along[1].scale);
    clf_stage_parameter(&kernel, "row_shift", along[0].shift);
    clf_stage_parameter(&kernel, "column_shift", along[1].shift);
    kernel.label = "sum taps";
    clf_stage_add(build, &kernel);

    for (int i = 0; i < 2; i++)
        sums = clf_view_slice(&sums, 2 + i, 0, along[i].taps, 1);
    if (weights->shape.rank == 3)
        (void)clf_view_reshape(&sums, &SHAPE(given[0], given[1], along[1].taps), &sums);
    return sums;
}

static void lower_phase(builder *build, const lowering *op, const phase along[2])
{
    op_settings settings = *op->settings;
    window_settings *window = &settings.window;
    view inputs[3] = {op->inputs[0], sum_taps(build, &op->inputs[1], window, along)};
    if (op->input_count > 2)
        inputs[2] = op->inputs[2];
    target result = *op->results;
    const int rank = result.shape.rank;
    for (int i = rank == 3; i < 2; i++) {
        const phase *own = &along[i];
        window->image[i] /= own->scale;
        window->kernel[i] = own->taps;
        window->positions[i] = own->positions;
        window->pad_begin[i] = own->pad;
        window->pad_end[i] = max64(own->positions + own->taps - 1 - own->pad - window->image[i], 0);
        result = clf_target_slice(build, &result, rank - 2 + i, own->remainder, own->positions,
                                  own->scale);
    }
    lowering conv = {OP_conv, &settings, inputs, op->input_count, &result, NULL, NULL};
    view partials;
    if (op->partials) {
        const int64_t phases = along[0].scale * along[1].scale,
                      index = along[0].remainder * along[1].scale + along[1].remainder,
                      share = op->partials->shape.dims[PARTIALS_LAUNCH_AXIS] / phases;
        partials = clf_view_slice(op->partials, PARTIALS_LAUNCH_AXIS, index * share, share, 1);
        conv.partials = &partials;
    }
    clf_lower_conv(build, &conv);
}

void clf_lower_upsampled_conv(builder *build, const lowering *op)
{
    const window_settings *window = &op->settings->window;
    const shape *x = &op->inputs[0].shape;
    const int64_t rows = x->rank == 4 ? window->image[0] / x->dims[2] : 1,
                  columns = window->image[1] / x->dims[x->rank - 1];
    for (int64_t row = 0; row < min64(rows, window->positions[0]); row++)
        for (int64_t column = 0; column < min64(columns, window->positions[1]); column++)
            lower_phase(
                build, op,
                (phase[]){phase_of(window, 0, rows, row), phase_of(window, 1, columns, column)});
}
