/* With channels innermost, the taps along one row of a conv's window lie side by side. Taken as one
 * long axis they fill the tensor cores' depth, which 3 or 8 channels alone would leave almost
 * empty. */
#include "backend/nvidia/wgmma.h"

/* The axes of both factors of a forward conv. */
enum { CHANNEL = 2, WIDTH = 4, CONV_RANK = 5, FEWEST_CHANNEL_BYTES = 32 };

static view padded_copy(builder *build, const view *in, clf_dtype dtype, const pad_settings *pads)
{
    shape dims = in->shape;
    for (int i = 0; i < dims.rank; i++)
        dims.dims[i] += pads->begin[i] + pads->end[i];
    view out =
        clf_build_scratch_for(build, in, &dims, dtype, (axis_order){{0, 1, 3, WIDTH, CHANNEL}});
    clf_build_pad(build, in, pads, clf_into(build, &out));
    return out;
}

static bool has_runs(const view *in, int64_t channels)
{
    return in->shape.dims[CHANNEL] == channels && (channels == 1 || in->strides[CHANNEL] == 1) &&
           in->strides[WIDTH] == channels;
}

void clf_join_channels_and_taps(builder *build, geometry *form, clf_dtype dtype)
{
    factor *image = &form->work.factors[0], *weights = &form->work.factors[1];
    shape *space = &form->work.space;
    const reach window = image->reach[WIDTH];
    const int position = window.axis[0], tap = window.axis[1],
              channel = image->reach[CHANNEL].axis[0];
    const int bytes = dtype_bytes(dtype);
    if (image->view.shape.rank != CONV_RANK || window.scale[1] != 1 ||
        clf_geometry_set_of(form, tap) != SET_SUM || space->dims[channel] * bytes >= SWIZZLE_BYTES)
        return;
    /* Each position must start on a whole vector. */
    const int64_t stride = window.scale[0], taps = space->dims[tap], given = space->dims[channel];
    const int64_t channels = round_up(given, max64(VECTOR_BYTES / bytes / (stride & -stride), 1));
    if (!has_runs(&image->view, channels) || clf_factor_is_checked(image, WIDTH, space) ||
        image->view.dtype != dtype) {
        if (given * bytes >= FEWEST_CHANNEL_BYTES)
            return;
        const int64_t width = image->view.shape.dims[WIDTH] - window.first;
        const int64_t reached = max64((space->dims[position] - 1) * stride + taps, width);
        pad_settings pads = {.begin[WIDTH] = -window.first, .end[CHANNEL] = channels - given};
        pads.end[WIDTH] = round_up(reached, VECTOR_BYTES / bytes) - width;
        image->view = padded_copy(build, &image->view, dtype, &pads);
    }
    if (!has_runs(&weights->view, channels))
        weights->view = padded_copy(build, &weights->view, dtype,
                                    &(pad_settings){.end[CHANNEL] = channels - given});

    for (int side = 0; side < 2; side++) {
        view *in = &form->work.factors[side].view;
        in->shape.dims[CHANNEL] = taps * channels;
        in->strides[CHANNEL] = 1;
        in->shape.dims[WIDTH] = side ? 1 : space->dims[position];
    }
    image->view.strides[WIDTH] = stride * channels;
    image->reach[WIDTH] = reach_axis(position);
    space->dims[channel] = taps * channels;
    space->dims[tap] = 1;
    const axis_list before = form->sets[SET_SUM];
    axis_list *sums = &form->sets[SET_SUM];
    *sums = (axis_list){1, {channel}, 1};
    for (int i = 0; i < before.count; i++)
        if (before.axes[i] != channel && before.axes[i] != tap)
            sums->axes[sums->count++] = before.axes[i];
}
