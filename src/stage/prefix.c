/* What //PREFIX and //ARGS become. */
#include "stage/form.h"

static void define(text *out, const char *owner, const char *name, int64_t number)
{
    clf_text_format(out, "#define %s%s %" PRId64 "\n", owner, name, number);
}

static void define_axis(text *out, const char *owner, const char *name, int axis, int64_t number)
{
    clf_text_format(out, "#define %s%s%d %" PRId64 "\n", owner, name, axis, number);
}

static const char *number_type(bool is_integer)
{
    return is_integer ? "long" : "float";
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
    if (limits->dialect)
        clf_text_format(out, "#define DIALECT %s\n#define GENERATION %d\n", limits->dialect,
                        limits->generation);
    define(out, "", "FAST_MATH", !limits->is_cpu && stores_only_16_bits(&kernel->stage->target));
    define(out, "", "IN_PLACE", build->in_place);
}

static bool computes_integers(const expr *formula)
{
    for (int i = 0; i < formula->node_count; i++)
        if (formula->nodes[i].is_integer)
            return true;
    return false;
}

/* Of the operands, and of the values between maps. */
static void add_types(const form *kernel, text *out)
{
    const target *result = &kernel->stage->target;
    unsigned types = 0;
    for (int i = 0; i < kernel->port_count; i++)
        types |= 1U << kernel->ports[i].view.dtype;
    for (int i = 0; i < result->step_count; i++)
        types |= 1U << result->steps[i].rounding;
    bool has_integers = kernel->stage->integer_value || kernel->stage->user_source ||
                        (types & (AXIS(PLAIN_DTYPES) - 1)) >> CLF_I32;
    for (int i = 1; i < result->step_count; i++)
        has_integers |= computes_integers(&result->steps[i].formula);
    has_integers |= kernel->stage->prologue && computes_integers(kernel->stage->prologue);
    define(out, "", "HAS_INTEGERS", has_integers);
    define(out, "", "HAS_MAPS", result->step_count > 1 || kernel->stage->prologue);
    clf_text_format(out, "#define VALUE_TYPE %s\n#define CARRY_TYPE %s\n#define TYPES",
                    number_type(kernel->stage->integer_value),
                    number_type(kernel->stage->integer_carries));
    for (int type = 0; types >> type; type++) {
        if (type == PLAIN_DTYPES)
            clf_text_add(out, "\n#define QUANTISED_TYPES");
        if (types >> type & 1)
            clf_text_format(out, " %s", clf_dtype_name((clf_dtype)type));
    }
    clf_text_add(out, "\n");
}

/* The first, in the order of the blocks, that can have more than one. */
static int outermost_axis(const form *kernel)
{
    const stage *described = kernel->stage;
    for (int i = 0; i < described->space.rank; i++) {
        const int axis = described->order.axes[i];
        if (described->block[axis] &&
            (described->space.dims[axis] > 1 || kernel->varying & AXIS(axis)))
            return axis;
    }
    return -1;
}

static void add_space(const builder *build, const form *kernel, text *out)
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
    define(out, "", "OUTERMOST_AXIS", outermost_axis(kernel));
    define(out, "", "USES_RECIPROCALS",
           build->limits->is_cpu && !kernel->wide && kernel->varying != described->varying);
    for (int i = 0; i < space->rank; i++) {
        if (!(kernel->varying & AXIS(i)))
            define_axis(out, "", "SIZE_", i, space->dims[i]);
        if (!(kernel->cut & AXIS(i)))
            clf_text_format(out, "#define BEGIN_%d 0\n#define END_%d SIZE_%d\n", i, i, i);
        if (!(described->varying_blocks & AXIS(i)))
            define_axis(out, "", "BLOCK_", i, described->block[i]);
    }
    clf_text_add(out, "#define AXES_OUTWARD");
    for (int i = space->rank - 1; i >= 0; i--)
        clf_text_format(out, " %d", described->order.axes[i]);
    clf_text_add(out, "\n");
}

/* 0 where the axis has only the index 0. */
static int64_t stride_of(const port *operand, int axis)
{
    const bool single = operand->view.shape.dims[axis] == 1 && !(operand->varying & AXIS(axis));
    return single ? 0 : operand->view.strides[axis];
}

static void add_stride(const port *operand, int axis, text *out)
{
    if (operand->free_strides & AXIS(axis))
        clf_text_format(out, " * %s_STRIDE_%d", operand->name, axis);
    else if (stride_of(operand, axis) != 1)
        clf_text_format(out, " * %" PRId64, stride_of(operand, axis));
}

static void add_index(const reach *along, text *out)
{
    if (along->scale[0] == 1 && !along->scale[1] && !along->first) {
        clf_text_format(out, "(at)[%d]", along->axis[0]);
        return;
    }
    clf_text_format(out, "(%" PRId64, along->first);
    for (int term = 0; term < 2; term++)
        if (along->scale[term])
            clf_text_format(out, " + (at)[%d] * %" PRId64, along->axis[term], along->scale[term]);
    clf_text_add(out, ")");
}

/* What only a template that knows the operand by name can use. */
static void add_axes(const port *operand, text *out)
{
    const char *name = operand->name;
    const shape *dims = &operand->view.shape;
    define(out, name, "_RANK", dims->rank);
    for (int i = 0; i < dims->rank; i++) {
        if (!(operand->free_dims & AXIS(i)))
            define_axis(out, name, "_DIM_", i, dims->dims[i]);
        if (!(operand->free_strides & AXIS(i)))
            define_axis(out, name, "_STRIDE_", i, stride_of(operand, i));
        clf_text_format(out, "#define %s_INDEX_%d(at) ", name, i);
        add_index(&operand->reach[i], out);
        clf_text_add(out, "\n");
    }
    clf_text_format(out, "#define %s_OFFSET(index) (0", name);
    for (int i = 0; i < dims->rank; i++) {
        clf_text_format(out, " + (idx)(index)[%d]", i);
        add_stride(operand, i, out);
    }
    clf_text_add(out, ")\n");
}

/* Returns whether the step is known to be 1. */
static bool add_step(const port *operand, int axis, text *out)
{
    bool is_known = true;
    int64_t step = 0;
    clf_text_format(out, "#define %s_STEP_%d (0", operand->name, axis);
    for (int i = 0; i < operand->view.shape.rank; i++) {
        const int64_t scale = reach_scale(&operand->reach[i], axis);
        if (!scale)
            continue;
        clf_text_format(out, " + %" PRId64, scale);
        add_stride(operand, i, out);
        is_known &= scale == 1 && !(operand->free_strides & AXIS(i));
        step += stride_of(operand, i);
    }
    clf_text_add(out, ")\n");
    return is_known && step == 1;
}

static void add_reach(const stage *described, const port *operand, text *out)
{
    clf_text_format(out, "#define %s_REACHED(at) (0", operand->name);
    for (int i = 0; i < operand->view.shape.rank; i++) {
        clf_text_add(out, " + (idx)");
        add_index(&operand->reach[i], out);
        add_stride(operand, i, out);
    }
    clf_text_add(out, ")\n");
    define(out, operand->name, "_IS_CONTIGUOUS", add_step(operand, described->lane_axis, out));
    for (int axis = 0; operand->sized && axis < described->space.rank; axis++)
        if (axis != described->lane_axis)
            add_step(operand, axis, out);
}

/* No more than the accessors can use, so that sizes which differ beyond that share a source. */
static int64_t useful_alignment(const builder *build, const port *operand)
{
    const tiling *tiles = &operand->store.tiling;
    const int known = clf_build_alignment(build, &operand->view);
    if (tiles->storage == CLF_IMAGE)
        return known < TEXEL_LANES ? 1 : TEXEL_LANES;
    if (clf_tile_count(tiles) > 1 || dtype_is_quantised(tiles->dtype))
        return known;
    const int64_t full = VECTOR_BYTES / dtype_bytes(tiles->dtype);
    return build->limits->is_cpu || (operand->view.steady_stride && known < full)
               ? 1
               : min64(known, full);
}

static void add_storage(const builder *build, const port *operand, text *out)
{
    const char *name = operand->name;
    const tiling *tiles = &operand->store.tiling;
    const bool is_image = tiles->storage == CLF_IMAGE, tiled = clf_tile_count(tiles) > 1;
    const char *storage = !operand->store.is_scalar ? is_image ? "image" : "buffer"
                          : operand->store.value    ? "scalar"
                                                    : "indices";
    clf_text_format(out, "#define %s_STORAGE %s\n", name, storage);
    clf_text_format(out, "#define %s_TYPE %s\n", name, clf_dtype_name(operand->view.dtype));
    clf_text_format(out, "#define %s_NUMBER %s\n", name,
                    number_type(dtype_is_integer(operand->view.dtype)));
    define(out, name, "_IS_INTEGER", dtype_is_integer(operand->view.dtype));
    define(out, name, "_BYTES", dtype_bytes(operand->view.dtype));
    define(out, name, "_ALIGN", useful_alignment(build, operand));
    define(out, name, "_IS_WRITTEN", operand->written);
    define(out, name, "_IS_TILED", tiled);
    const bool is_quantised = dtype_is_quantised(tiles->dtype);
    define(out, name, "_TILE_ELEMENTS",
           !tiled         ? TEXEL_LANES
           : is_quantised ? dtype_size(tiles->dtype, tiles->tile_elements)
                          : tiles->tile_elements);
    if (is_quantised) {
        define(out, name, "_BLOCK_LENGTH", block_length(tiles->dtype));
        define(out, name, "_BLOCK_BYTES", block_bytes(tiles->dtype));
    }
    define(out, name, "_SLOTS", operand->slots);
    if (is_image) {
        define(out, name, "_WIDTH", tiles->image_width);
        define(out, name, "_SPARE_ALPHA", tiles->picture);
    }
}

static void add_list(const form *kernel, const char *suffix, const char *declared_as, text *out)
{
    for (int i = 0; i < kernel->port_count; i++)
        clf_text_format(out, "%s%s_%s", i ? ", " : "", kernel->ports[i].name, suffix);
    for (int i = 0; i < kernel->number_count; i++)
        clf_text_format(out, ", %s%s", declared_as, kernel->numbers[i].name);
    clf_text_add(out, "\n");
}

void clf_form_prefix(const builder *build, const form *kernel, text *out)
{
    add_device(build, kernel, out);
    add_types(kernel, out);
    add_space(build, kernel, out);
    clf_text_add(out, "#include \"lib/prelude.cl\"\n");
    for (int i = 0; i < kernel->port_count; i++) {
        const port *operand = &kernel->ports[i];
        if (operand->sized)
            add_axes(operand, out);
        add_reach(kernel->stage, operand, out);
        add_storage(build, operand, out);
        clf_text_format(out, "#include \"access/operand.cl\" %s\n", operand->name);
    }
    clf_form_fused_constants(build, kernel, out);
    clf_form_store(kernel, out);
    clf_text_add(out, "#define PARAMS ");
    add_list(kernel, "PARAMS", "const idx ", out);
    clf_text_add(out, "#define PASS ");
    add_list(kernel, "PASS", "", out);
    if (kernel->stage->user_source)
        clf_text_format(out, "%s#include \"lib/user.cl\"\n",
                        clf_text_string(&kernel->stage->defines));
}

void clf_form_args(const form *kernel, text *out)
{
    clf_text_add(out, "    ");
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
            clf_text_format(out, "    const long %s_start = clf_numbers.s%x;\n",
                            kernel->ports[i].name, lane++);
    for (int i = 0; i < kernel->number_count && kernel->packed; i++)
        clf_text_format(out, "    const idx %s = clf_numbers.s%x;\n", kernel->numbers[i].name,
                        lane++);
}
