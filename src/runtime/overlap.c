#include "runtime/overlap.h"
#include "tensor/blocks.h"

enum { MAX_TERMS = 2 * MAX_AXES + 2, SEARCH_STEPS = 1 << 20 };

/* Overlap is a question of whether sum(stride[i] * x[i]) can take a given value, with each x[i] a
 * whole number from 0 to most[i]. Strides are distinct, and the largest comes first. */
typedef struct linear_sum {
    struct term {
        int64_t stride, most;
    } terms[MAX_TERMS];
    int count;
} linear_sum;

static void add_term(linear_sum *sum, int64_t stride, int64_t most)
{
    if (!stride || !most)
        return;
    int place = 0;
    while (place < sum->count && sum->terms[place].stride > stride)
        place++;
    if (place < sum->count && sum->terms[place].stride == stride) {
        sum->terms[place].most += most;
        return;
    }
    for (int i = sum->count++; i > place; i--)
        sum->terms[i] = sum->terms[i - 1];
    sum->terms[place] = (struct term){stride, most};
}

/* Whether the remainder rules the value out: the terms before some place sum to a multiple of their
 * common divisor, and those from there on cannot make up the difference. */
static bool falls_between(const struct term *terms, int count, int64_t value, int64_t total)
{
    int64_t divisor = 0;
    for (int i = 0; i < count; i++) {
        divisor = gcd(terms[i].stride, divisor);
        total -= terms[i].stride * terms[i].most;
        if (value % divisor > total)
            return true;
    }
    return false;
}

static bool search(const struct term *terms, int count, int64_t value, int *steps_left)
{
    if (!count)
        return value == 0;
    int64_t rest = 0;
    for (int i = 1; i < count; i++)
        rest += terms[i].stride * terms[i].most;
    if (falls_between(terms, count, value, rest + terms->stride * terms->most))
        return false;
    const int64_t last = min64(terms->most, floor_div(value, terms->stride));
    for (int64_t x = max64(ceil_div(value - rest, terms->stride), 0); x <= last; x++)
        if (--*steps_left < 0 ||
            search(terms + 1, count - 1, value - x * terms->stride, steps_left))
            return true;
    return false;
}

static bool can_equal(const linear_sum *sum, int64_t value)
{
    int steps_left = SEARCH_STEPS;
    return search(sum->terms, sum->count, value, &steps_left);
}

bool clf_view_overlaps_itself(const view *in)
{
    const int64_t *dims = in->shape.dims;
    if (!clf_shape_count(&in->shape))
        return false;
    /* Two indices first differ on `axis`, by 1 or more, and on later axes by any amount. */
    for (int axis = 0; axis < in->shape.rank; axis++) {
        if (dims[axis] == 1)
            continue;
        linear_sum sum = {.count = 0};
        int64_t value = -in->strides[axis];
        add_term(&sum, in->strides[axis], dims[axis] - 2);
        for (int later = axis + 1; later < in->shape.rank; later++) {
            add_term(&sum, in->strides[later], 2 * (dims[later] - 1));
            value += in->strides[later] * (dims[later] - 1);
        }
        if (can_equal(&sum, value))
            return true;
    }
    return false;
}

/* Adds the terms that reach each byte of the view. */
static void add_bytes(linear_sum *sum, const view *in)
{
    const view bytes = clf_view_of_bytes(in);
    for (int i = 0; i < bytes.shape.rank; i++)
        add_term(sum, bytes.strides[i], bytes.shape.dims[i] - 1);
}

bool clf_views_overlap(const view *a, int64_t a_start, const view *b, int64_t b_start)
{
    if (!clf_shape_count(&a->shape) || !clf_shape_count(&b->shape))
        return false;
    /* Going forward from the first byte of `a` must meet going back from the last of `b`. */
    linear_sum sum = {.count = 0};
    add_bytes(&sum, a);
    add_bytes(&sum, b);
    return can_equal(&sum, b_start + dtype_size(b->dtype, clf_view_span(b)) - 1 - a_start);
}

static int64_t first_byte(const clf_tensor *tensor)
{
    return (int64_t)tensor->tiles->root_offset +
           dtype_size(tensor->placement.view.dtype, tensor->offset);
}

/* For memory whose inner layout is of no help, all its bytes: for an image, by rows. */
static view footprint(const clf_tensor *tensor, int64_t tile)
{
    if (tensor->tile_count == 1 && !tensor->tiles->texel)
        return tensor->placement.view;
    const device_memory *held = &tensor->tiles[tile];
    const int64_t rows = held->texel ? (int64_t)held->height : 1,
                  width = (int64_t)held->bytes / rows;
    return (view){.dtype = CLF_U8,
                  .shape = SHAPE(rows, width),
                  .strides = {max64((int64_t)held->row_pitch, width), 1}};
}

bool clf_tensors_overlap(const clf_tensor *a, const clf_tensor *b)
{
    if (a != b && !a->tiles->wrapped && !b->tiles->wrapped)
        return false;
    if (a == b)
        return a->placement.tiling.elements > 0;
    for (int64_t i = 0; i < a->tile_count; i++)
        for (int64_t j = 0; j < b->tile_count; j++)
            if (a->tiles[i].root == b->tiles[j].root) {
                const view in_a = footprint(a, i), in_b = footprint(b, j);
                return clf_views_overlap(&in_a, first_byte(a), &in_b, first_byte(b));
            }
    return false;
}

bool clf_tensors_coincide(const clf_tensor *a, const clf_tensor *b)
{
    return a->tiles->root == b->tiles->root && a->placement.tiling.elements &&
           a->tiles->texel == b->tiles->texel &&
           (!a->tiles->wrapped || !b->tiles->wrapped ||
            a->tiles->row_pitch == b->tiles->row_pitch) &&
           first_byte(a) == first_byte(b) && clf_placement_equal(&a->placement, &b->placement);
}
