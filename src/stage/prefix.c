#include "stage/prefix.h"

#include "base/integer.h"
#include "stage/templates.h"

#include <inttypes.h>

static void define(text *out, const char *owner, const char *name, int64_t number)
{
    clf_text_format(out, "#define %s%s %" PRId64 "\n", owner, name, number);
}

static void define_axis(text *out, const char *owner, const char *name, int axis, int64_t number)
{
    clf_text_format(out, "#define %s%s%d %" PRId64 "\n", owner, name, axis, number);
}

static bool stores_only_16_bits(const target *result)
{
    for (int i = 0; i < result->written_count; i++)
        if (dtype_bytes(result->views[i].dtype) != 2)
            return false;
    return true;
}

static void add_device(const builder *build, const form *kernel, text *out)
{
    const device_limits *limits = build->limits;
    clf_text_format(out, "#define INDEX_TYPE %s\n", kernel->wide ? "long" : "int");
    define(out, "", "IS_CPU", limits->is_cpu);
    define(out, "", "NVIDIA_SM", limits->generation);
    define(out, "", "LOCAL_BYTES", limits->local_bytes);
    define(out, "", "FAST_MATH", !limits->is_cpu && stores_only_16_bits(&kernel->stage->target));
    define(out, "", "IN_PLACE", build->in_place);
}

/* The first, in the order of the blocks, that can have more than one. */
static int outermost_axis(const stage *described)
{
    for (int i = 0; i < described->space.rank; i++) {
        const int axis = described->order.axes[i];
        if (described->block[axis] &&
            (described->space.dims[axis] > 1 || described->varying & AXIS(axis)))
            return axis;
    }
    return -1;
}

static void add_space(const form *kernel, text *out)
{
    const stage *described = kernel->stage;
    const shape *space = &described->space;
    define(out, "", "RANK", space->rank);
    define(out, "", "RESULT_RANK", described->target.shape.rank);
    define(out, "", "LANES", described->lanes);
    define(out, "", "LANE_AXIS", described->lane_axis);
    define(out, "", "LANES_ARE_WHOLE", space->dims[described->lane_axis] % described->lanes == 0);
    define(out, "", "BLOCK_ITEMS", described->block_items);
    define(out, "", "GROUP_SIZE", described->group_size);
    define(out, "", "CARRIED", kernel->carried);
    define(out, "", "OUTERMOST_AXIS", outermost_axis(described));
    for (int i = 0; i < space->rank; i++) {
        if (!(described->varying & AXIS(i)))
            define_axis(out, "", "SIZE_", i, space->dims[i]);
        if (!(kernel->cut & AXIS(i)))
            clf_text_format(out, "#define BEGIN_%d 0\n#define END_%d SIZE_%d\n", i, i, i);
        if (!(described->varying_blocks & AXIS(i)))
            define_axis(out, "", "BLOCK_", i, described->block[i]);
    }
    clf_text_add(out, "#define EACH_AXIS_OUTWARD(DO)");
    for (int i = space->rank - 1; i >= 0; i--)
        clf_text_format(out, " DO(%d)", described->order.axes[i]);
    clf_text_add(out, "\n");
}

static void add_offsets(const port *operand, text *out)
{
    const char *name = operand->name;
    const view *in = &operand->view;
    define(out, name, "_RANK", in->shape.rank);
    for (int i = 0; i < in->shape.rank; i++) {
        if (operand->sized && !(operand->free_dims & AXIS(i)))
            define_axis(out, name, "_DIM_", i, in->shape.dims[i]);
        if (!(operand->free_strides & AXIS(i)))
            define_axis(out, name, "_STRIDE_", i,
                        in->shape.dims[i] == 1 && !(operand->varying & AXIS(i)) ? 0
                                                                                : in->strides[i]);
    }
    clf_text_format(out, "#define %s_OFFSET(", name);
    for (int i = 0; i < in->shape.rank; i++)
        clf_text_format(out, "%si%d", i ? ", " : "", i);
    clf_text_add(out, ") (0");
    for (int i = 0; i < in->shape.rank; i++)
        clf_text_format(out, " + (idx)(i%d) * %s_STRIDE_%d", i, name, i);
    clf_text_format(out, ")\n#define %s_OFFSET_AT(i) %s_OFFSET(", name, name);
    for (int i = 0; i < in->shape.rank; i++)
        clf_text_format(out, "%s(i)[%d]", i ? ", " : "", i);
    clf_text_add(out, ")\n");
}

static void add_reaches(const port *operand, int space_rank, text *out)
{
    const char *name = operand->name;
    const int rank = operand->view.shape.rank;
    for (int i = 0; i < rank; i++) {
        const reach *along = &operand->reach[i];
        clf_text_format(out, "#define %s_INDEX_%d(at) (%" PRId64, name, i, along->first);
        for (int term = 0; term < 2; term++)
            if (along->scale[term])
                clf_text_format(out, " + (at)[%d] * %" PRId64, along->axis[term],
                                along->scale[term]);
        clf_text_add(out, ")\n");
    }
    clf_text_format(out, "#define %s_REACHED(at) %s_OFFSET(", name, name);
    for (int i = 0; i < rank; i++)
        clf_text_format(out, "%s%s_INDEX_%d(at)", i ? ", " : "", name, i);
    clf_text_add(out, ")\n");
    for (int axis = 0; axis < space_rank; axis++) {
        clf_text_format(out, "#define %s_STEP_%d (0", name, axis);
        for (int i = 0; i < rank; i++)
            for (int term = 0; term < 2; term++)
                if (operand->reach[i].scale[term] && operand->reach[i].axis[term] == axis)
                    clf_text_format(out, " + %" PRId64 " * %s_STRIDE_%d",
                                    operand->reach[i].scale[term], name, i);
        clf_text_add(out, ")\n");
    }
}

/* No more than the accessors can use, so that sizes which differ beyond that share a source. */
static int64_t useful_alignment(const builder *build, const port *operand)
{
    const tiling *tiles = &operand->store.tiling;
    const int known = clf_build_alignment(build, &operand->view);
    if (tiles->storage == CLF_IMAGE)
        return known < TEXEL_LANES ? 1 : TEXEL_LANES;
    if (clf_tile_count(tiles) > 1)
        return known;
    return build->limits->is_cpu ? 1 : min64(known, VECTOR_BYTES / dtype_bytes(tiles->dtype));
}

static void add_accessors(builder *build, const port *operand, text *out)
{
    const char *name = operand->name;
    const tiling *tiles = &operand->store.tiling;
    const bool is_image = tiles->storage == CLF_IMAGE, tiled = clf_tile_count(tiles) > 1;
    clf_text_format(out, "#define %s_TYPE %s\n", name, clf_dtype_name(operand->view.dtype));
    define(out, name, "_ALIGN", useful_alignment(build, operand));
    define(out, name, "_IS_WRITTEN", operand->written);
    define(out, name, "_IS_TILED", tiled);
    define(out, name, "_TILE_ELEMENTS", tiled ? tiles->tile_elements : TEXEL_LANES);
    define(out, name, "_SLOTS", operand->slots);
    clf_text_format(out, "#define %s_EACH_SLOT(DO)", name);
    for (int slot = 0; slot < operand->slots; slot++)
        clf_text_format(out, " DO(%d)", slot);
    clf_text_add(out, "\n");
    if (is_image) {
        define(out, name, "_WIDTH", tiles->image_width);
        define(out, name, "_SPARE_ALPHA", tiles->picture);
    }
    const char *storage = is_image ? "access/image.cl" : "access/buffer.cl";
    clf_template_include(build, operand->store.is_scalar ? "access/scalar.cl" : storage, name, out);
    if (!(is_image && operand->written))
        clf_template_include(build, "access/lanes.cl", name, out);
}

static void add_list(const form *kernel, const char *suffix, const char *number_type, text *out)
{
    for (int i = 0; i < kernel->port_count; i++)
        clf_text_format(out, "%s%s_%s", i ? ", " : "", kernel->ports[i].name, suffix);
    for (int i = 0; i < kernel->number_count; i++)
        clf_text_format(out, ", %s%s", number_type, kernel->numbers[i].name);
    clf_text_add(out, "\n");
}

void clf_form_prefix(builder *build, const form *kernel, text *out)
{
    add_device(build, kernel, out);
    add_space(kernel, out);
    clf_text_add(out, clf_text_string(&kernel->stage->defines));
    clf_template_include(build, "lib/prelude.cl", NULL, out);
    clf_template_include(build, "lib/functions.cl", NULL, out);
    clf_template_include(build, "lib/memory.cl", NULL, out);
    for (int i = 0; i < kernel->port_count; i++) {
        add_offsets(&kernel->ports[i], out);
        add_reaches(&kernel->ports[i], kernel->stage->space.rank, out);
        add_accessors(build, &kernel->ports[i], out);
    }
    clf_text_add(out, "#define PARAMS ");
    add_list(kernel, "PARAMS", "const idx ", out);
    clf_text_add(out, "#define PASS ");
    add_list(kernel, "PASS", "", out);
    if (kernel->stage->user_source)
        clf_template_include(build, "lib/user.cl", NULL, out);
}

void clf_form_args(const form *kernel, text *out)
{
    if (!kernel->packed) {
        add_list(kernel, "ARGS", "const idx ", out);
        return;
    }
    for (int i = 0; i < kernel->port_count; i++)
        clf_text_format(out, "%s_%s, ", kernel->ports[i].name,
                        kernel->ports[i].store.is_scalar ? "ARGS" : "POINTER_ARG");
    clf_text_format(out, "const long%d clf_numbers\n", kernel->packed);
}

void clf_form_unpack(const form *kernel, text *out)
{
    int lane = 0;
    for (int i = 0; i < kernel->port_count && kernel->packed; i++)
        if (!kernel->ports[i].store.is_scalar)
            clf_text_format(out, "const long %s_start = clf_numbers.s%x;\n", kernel->ports[i].name,
                            lane++);
    for (int i = 0; i < kernel->number_count && kernel->packed; i++)
        clf_text_format(out, "const idx %s = clf_numbers.s%x;\n", kernel->numbers[i].name, lane++);
}
