/* Which tiles of an operand a box of the index space touches. */
#include "stage/form.h"

/* The elements that are touched: a first one, and axes by falling stride. */
typedef struct footprint {
    int64_t first;
    int rank;
    int64_t counts[MAX_AXES], strides[MAX_AXES];
    int64_t spans[MAX_AXES + 1]; /* From the first to the last element of axes i and later. */
} footprint;

static void reached_indices(const reach *along, const box *part, int64_t size, int64_t *low,
                            int64_t *high)
{
    *low = 0;
    *high = size - 1;
    if (!along->divisor)
        return;
    int64_t from = along->first, to = along->last;
    for (int term = 0; term < 2; term++) {
        const int64_t at_begin = along->scale[term] * part->begin[along->axis[term]];
        const int64_t at_end = along->scale[term] * (part->end[along->axis[term]] - 1);
        from += min64(at_begin, at_end);
        to += max64(at_begin, at_end);
    }
    from = floor_div(from, along->divisor);
    to = floor_div(to, along->divisor);
    *low = from;
    *high = to;
    if (along->mirrored) {
        const int64_t last = size - 1;
        *low = min64(to < 0 ? -to : from, 2 * last - to);
        *high = max64(from > last ? 2 * last - from : to, -from);
    }
    *low = clamp64(*low, 0, size - 1);
    *high = clamp64(*high, *low, size - 1);
}

static footprint footprint_of(const port *operand, const box *part)
{
    const view *in = &operand->view;
    footprint touched = {.first = in->offset};
    if (clf_shape_count(&in->shape) == 0)
        return (footprint){0};
    const axis_order order = clf_order_of(&in->shape, in->strides);
    for (int i = 0; i < in->shape.rank; i++) {
        const int axis = order.axes[i];
        int64_t low, high;
        reached_indices(&operand->reach[axis], part, in->shape.dims[axis], &low, &high);
        touched.first += low * in->strides[axis];
        if (high > low && in->strides[axis]) {
            touched.counts[touched.rank] = high - low + 1;
            touched.strides[touched.rank++] = in->strides[axis];
        }
    }
    for (int i = touched.rank - 1; i >= 0; i--)
        touched.spans[i] = touched.spans[i + 1] + (touched.counts[i] - 1) * touched.strides[i];
    return touched;
}

static bool add_tile(tile_list *list, int64_t tile, int most)
{
    for (int i = list->count - 1; i >= 0; i--)
        if (list->tiles[i] == tile)
            return true;
    if (list->count == most)
        return false;
    list->tiles[list->count++] = tile;
    return true;
}

static bool add_tiles(const port *operand, const footprint *touched, int axis, int64_t first,
                      tile_list *out)
{
    const int64_t size = operand->store.tiling.tile_elements;
    if (axis < touched->rank && touched->strides[axis] > size) {
        for (int64_t i = 0; i < touched->counts[axis]; i++)
            if (!add_tiles(operand, touched, axis + 1, first + i * touched->strides[axis], out))
                return false;
        return true;
    }
    /* No step is longer than a tile, so none between the ends is skipped. */
    for (int64_t tile = first / size; tile <= (first + touched->spans[axis]) / size; tile++)
        if (!add_tile(out, tile, operand->slots))
            return false;
    return true;
}

bool clf_port_tiles(const port *operand, const box *part, tile_list *out)
{
    out->count = 0;
    if (clf_tile_count(&operand->store.tiling) == 1)
        return add_tile(out, 0, 1);
    const footprint touched = footprint_of(operand, part);
    return add_tiles(operand, &touched, 0, touched.first, out);
}

double clf_port_spread(const port *operand, const box *part)
{
    const footprint touched = footprint_of(operand, part);
    const int64_t size = operand->store.tiling.tile_elements;
    double runs = 1;
    int axis = 0;
    for (; axis < touched.rank && touched.strides[axis] > size; axis++)
        runs *= (double)touched.counts[axis];
    return runs * (1 + (double)touched.spans[axis] / (double)size);
}
