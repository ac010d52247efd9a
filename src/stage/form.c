/* Fits a stage to the device's limits on arguments. */
#include "stage/form.h"

#include <limits.h>
#include <math.h>

/* Each slot slows every access and the compiler, so few are tried first; but not at the price of
 * very many launches. */
static const struct attempt {
    int slots;
    bool carried;
    int most_launches;
} attempts[] = {{4, false, 256}, {4, true, 1024}, {16, true, INT_MAX}, {MAX_SLOTS, true, INT_MAX}};

static port *add_port(const builder *build, form *kernel, const char *name, const view *in,
                      bool written)
{
    port *added = &kernel->ports[kernel->port_count++];
    *added = (port){name, *in, .store = *clf_build_store(build, in), .written = written};
    for (int i = 0; i < in->shape.rank; i++)
        added->reach[i] = reach_axis(i);
    return added;
}

/* A size that follows a varying axis is an argument, and so is each stride that it multiplies. */
static void free_varying(port *operand, axis_set varying)
{
    const view *in = &operand->view;
    for (int i = 0; i < in->shape.rank; i++) {
        const reach *along = &operand->reach[i];
        if (!(along->scale[0] && varying & AXIS(along->axis[0])))
            continue;
        operand->varying |= AXIS(i);
        operand->free_dims |= operand->sized ? AXIS(i) : 0;
        /* Its own stride now counts even at a size of 1, and may follow another size. */
        if (in->steady_stride && in->strides[i] > in->steady_stride)
            operand->free_strides |= AXIS(i);
        for (int outer = 0; outer < in->shape.rank && in->strides[i]; outer++)
            if (outer != i && in->shape.dims[outer] > 1 && in->strides[outer] > 1 &&
                in->strides[outer] >= in->strides[i] * in->shape.dims[i])
                operand->free_strides |= AXIS(outer);
    }
}

/* Returns the axes of the space that the port's changing axes follow. */
static axis_set free_changing(port *operand, bool is_general)
{
    const view *in = &operand->view;
    const int64_t steady_stride = is_general ? 1 : in->steady_stride;
    axis_set followed = 0;
    for (int i = 0; i < in->shape.rank; i++) {
        const bool changes = axis_changes(&in->shape, i) || (is_general && in->shape.dims[i] > 1);
        if (changes && operand->reach[i].scale[0])
            followed |= AXIS(operand->reach[i].axis[0]);
        operand->varying |= changes ? AXIS(i) : 0;
        operand->free_dims |= changes && operand->sized ? AXIS(i) : 0;
        if (steady_stride && in->strides[i] > steady_stride && (changes || in->shape.dims[i] > 1))
            operand->free_strides |= AXIS(i);
    }
    return followed;
}

static void list_ports(builder *build, form *kernel)
{
    const stage *described = kernel->stage;
    const target *result = &described->target;
    kernel->port_count = 0;
    for (int i = 0; i < described->operand_count; i++) {
        const stage_operand *given = &described->operands[i];
        port *added = add_port(build, kernel, given->name, &given->view, given->written);
        added->sized = true;
        added->is_read_early = given->is_read_early;
        added->is_opaque = given->is_opaque;
        memcpy(added->reach, given->reach, sizeof given->reach);
    }
    for (int i = 0; i < result->view_count; i++) {
        const bool written = i < result->written_count;
        add_port(build, kernel, BUILD_NAME(build, written ? "out%d" : "fused%d", i),
                 &result->views[i], written);
    }
    for (int i = 0; kernel->carried && i < described->carries; i++) {
        const view carry = clf_build_scratch_like(build, &result->views[0],
                                                  described->integer_carries ? CLF_I64 : CLF_F32);
        add_port(build, kernel, BUILD_NAME(build, "carry%d", i), &carry, true);
    }
    kernel->varying = described->varying;
    for (int i = 0; kernel->follows_changes && i < kernel->port_count; i++)
        kernel->varying |=
            free_changing(&kernel->ports[i], described->is_general) & ~described->fixed;
    for (port *in = kernel->ports; in < kernel->ports + kernel->port_count; in++) {
        free_varying(in, kernel->varying);
        if (in->is_opaque)
            in->free_dims = in->free_strides = 0;
    }
}

static int count_axes(axis_set axes)
{
    int count = 0;
    for (; axes; axes &= axes - 1)
        count++;
    return count;
}

/* Half the range of an int is kept spare, for blocks and windows that overhang the ends. */
static bool needs_wide_indices(const form *kernel)
{
    const stage *described = kernel->stage;
    double largest = 0, points[2] = {1, 1};
    for (int i = 0; i < described->space.rank; i++)
        points[i >= described->target.shape.rank] *= (double)max64(described->space.dims[i], 1);
    for (int i = 0; i < described->parameter_count; i++)
        largest = fmax(largest, fabs((double)described->parameters[i].number));
    for (int i = 0; i < kernel->port_count; i++) {
        const port *operand = &kernel->ports[i];
        double offset = 0;
        for (int axis = 0; axis < operand->view.shape.rank; axis++) {
            const reach *along = &operand->reach[axis];
            double index = fmax(fabs((double)along->first), fabs((double)along->last));
            for (int term = 0; term < 2; term++)
                index += fabs((double)along->scale[term]) *
                         (double)(described->space.dims[along->axis[term]] - 1);
            largest = fmax(largest, index);
            offset += index * (double)operand->view.strides[axis];
        }
        largest = fmax(largest, fmax(offset, (double)operand->store.tiling.elements));
    }
    return fmax(largest, fmax(points[0], points[1])) > INT32_MAX / 2;
}

/* The most that list_numbers can give, however the stage is cut. */
static int count_numbers(const form *kernel)
{
    const stage *described = kernel->stage;
    int count = described->parameter_count + count_axes(kernel->varying) +
                count_axes(described->varying_blocks) + 2 * kernel->carried;
    bool tiled = false;
    for (int i = 0; i < kernel->port_count; i++) {
        const port *operand = &kernel->ports[i];
        count += count_axes(operand->free_dims) + count_axes(operand->free_strides);
        tiled |= clf_tile_count(&operand->store.tiling) > 1;
    }
    for (int axis = 0; tiled && axis < described->space.rank; axis++)
        count += described->space.dims[axis] > 1 ? 2 : 0;
    return count;
}

/* Each of a port's arguments counts as 8 bytes, which also covers padding. */
static bool take_slots(const device_limits *limits, form *kernel, int slots)
{
    int bytes = count_numbers(kernel) * (kernel->wide ? 8 : 4);
    int images[2] = {0, 0};
    for (int i = 0; i < kernel->port_count; i++) {
        port *operand = &kernel->ports[i];
        const tiling *tiles = &operand->store.tiling;
        const bool is_image = tiles->storage == CLF_IMAGE, has_many = clf_tile_count(tiles) > 1;
        const int most = is_image && operand->written ? limits->max_write_images : MAX_SLOTS;
        operand->slots = (int)min64(clf_tile_count(tiles), min64(slots, most));
        images[operand->written] += is_image ? operand->slots : 0;
        bytes += 8;
        if (!operand->store.is_scalar)
            bytes += 8 * (is_image || has_many ? 2 * operand->slots : 1);
    }
    return bytes <= limits->max_argument_bytes && images[0] <= limits->max_read_images &&
           images[1] <= limits->max_write_images;
}

static void drop_spare_slots(form *kernel)
{
    for (int i = 0; i < kernel->port_count; i++) {
        int most = 1;
        for (int j = 0; j < kernel->box_count && most < kernel->ports[i].slots; j++) {
            tile_list tiles;
            (void)clf_port_tiles(&kernel->ports[i], &kernel->boxes[j], &tiles);
            most = (int)max64(most, tiles.count);
        }
        kernel->ports[i].slots = most;
    }
}

static void add_number(form *kernel, const char *name, number_kind kind, int64_t value)
{
    kernel->numbers[kernel->number_count++] = (number_argument){name, kind, value};
}

static void list_numbers(builder *build, form *kernel)
{
    const stage *described = kernel->stage;
    kernel->numbers = BUILD_NEW(build, number_argument, count_numbers(kernel));
    for (int i = 0; i < described->parameter_count; i++)
        add_number(kernel, described->parameters[i].name, NUMBER_FIXED,
                   described->parameters[i].number);
    for (int i = 0; i < described->space.rank; i++) {
        if (kernel->varying & AXIS(i))
            add_number(kernel, BUILD_NAME(build, "SIZE_%d", i), NUMBER_FIXED,
                       described->space.dims[i]);
        if (described->varying_blocks & AXIS(i))
            add_number(kernel, BUILD_NAME(build, "BLOCK_%d", i), NUMBER_FIXED, described->block[i]);
        if (kernel->cut & AXIS(i)) {
            add_number(kernel, BUILD_NAME(build, "BEGIN_%d", i), NUMBER_BEGIN, i);
            add_number(kernel, BUILD_NAME(build, "END_%d", i), NUMBER_END, i);
        }
    }
    if (kernel->carried) {
        add_number(kernel, "IS_FIRST_CUT", NUMBER_FIRST, 0);
        add_number(kernel, "IS_LAST_CUT", NUMBER_LAST, 0);
    }
    for (const port *in = kernel->ports; in < kernel->ports + kernel->port_count; in++)
        for (int i = 0; i < in->view.shape.rank; i++) {
            if (in->free_dims & AXIS(i))
                add_number(kernel, BUILD_NAME(build, "%s_DIM_%d", in->name, i), NUMBER_FIXED,
                           in->view.shape.dims[i]);
            if (in->free_strides & AXIS(i))
                add_number(kernel, BUILD_NAME(build, "%s_STRIDE_%d", in->name, i), NUMBER_FIXED,
                           in->view.strides[i]);
        }
}

static bool try_attempt(builder *build, form *kernel, const struct attempt *tried)
{
    kernel->carried = tried->carried && kernel->stage->carries > 0;
    kernel->follows_changes = kernel->stage->fixed != ALL_AXES;
    const build_mark mark = clf_build_mark(build);
    list_ports(build, kernel);
    kernel->wide = kernel->stage->wants_long_indices || needs_wide_indices(kernel);
    int slots = tried->slots;
    /* A program for each size is better than more launches, or none. */
    if (kernel->follows_changes && !take_slots(build->limits, kernel, slots)) {
        kernel->follows_changes = false;
        clf_build_undo(build, mark);
        list_ports(build, kernel);
    }
    while (slots > 0 && !take_slots(build->limits, kernel, slots))
        slots--;
    return slots > 0 && clf_form_cut(build, kernel, tried->most_launches);
}

static int packed_length(const builder *build, const form *kernel)
{
    int count = kernel->number_count;
    for (int i = 0; i < kernel->port_count; i++) {
        const port *operand = &kernel->ports[i];
        if (!operand->store.is_scalar && !clf_build_is_plain(build, &operand->view))
            return 0;
        count += !operand->store.is_scalar;
    }
    /* With its padding, the vector may take twice its size. */
    const bool fits =
        8 * (kernel->port_count + 2 * MOST_PACKED) <= build->limits->max_argument_bytes;
    return build->limits->packs_numbers && !kernel->stage->user_source && count > 1 &&
                   count <= MOST_PACKED && fits
               ? (int)ceil_pow2(count)
               : 0;
}

bool clf_form_fit(builder *build, const stage *described, form *kernel)
{
    const int ports = described->operand_count + described->target.view_count + MAX_CARRIES;
    *kernel = (form){.stage = described, .ports = BUILD_NEW(build, port, ports)};
    const build_mark mark = clf_build_mark(build);
    for (int i = 0; i < COUNT_OF(attempts); i++) {
        if (!try_attempt(build, kernel, &attempts[i])) {
            clf_build_undo(build, mark);
            continue;
        }
        drop_spare_slots(kernel);
        list_numbers(build, kernel);
        kernel->packed = packed_length(build, kernel);
        return true;
    }
    return false;
}
