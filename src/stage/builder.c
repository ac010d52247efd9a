/* The stores of a schedule under construction. */
#include "stage/builder.h"

struct memo {
    hash128 key;
    struct memo *next;
    max_align_t answer[];
};

void *clf_build_memo(builder *build, hash128 key, size_t size)
{
    struct memo **link = &build->memos[key.low % MEMO_BUCKETS];
    while (*link && (!hash_equal((*link)->key, key) || build->options->no_memos))
        link = &(*link)->next;
    if (!*link)
        *link = clf_arena_alloc(&build->out->pool, 1, sizeof **link + size);
    (*link)->key = key;
    return (*link)->answer;
}

view clf_build_add_store(builder *build, const store *added, const view *layout)
{
    view placed = *layout;
    placed.store = build->out->store_count;
    BUILD_PUSH(build, stores, store_count, *added);
    return placed;
}

static view add_scratch(builder *build, const shape *dims, clf_dtype dtype, axis_order order,
                        bool constant)
{
    const view dense = clf_view_dense(dims, dtype, order);
    const store scratch = {.tiling =
                               clf_tiling_of_buffers(dtype, clf_shape_count(dims), build->limits),
                           .constant = constant};
    return clf_build_add_store(build, &scratch, &dense);
}

view clf_build_scratch(builder *build, const shape *dims, clf_dtype dtype, axis_order order)
{
    return add_scratch(build, dims, dtype, order, build->constant);
}

view clf_build_scratch_for(builder *build, const view *source, const shape *dims, clf_dtype dtype,
                           axis_order order)
{
    const bool may_last = build->constant || !dtype_is_quantised(source->dtype);
    return add_scratch(build, dims, decoded_type(dtype), order,
                       may_last && clf_build_store(build, source)->constant);
}

view clf_build_scratch_like(builder *build, const view *source, clf_dtype dtype)
{
    return clf_build_scratch_for(build, source, &source->shape, dtype,
                                 clf_order_of(&source->shape, source->strides));
}

view clf_build_indices(builder *build, const shape *dims, int axis)
{
    const store counting = {clf_tiling_of_buffers(CLF_I64, 1, build->limits), .is_scalar = true,
                            .constant = true};
    view layout = {.dtype = CLF_I64, .shape = *dims};
    layout.strides[axis] = 1;
    return clf_build_add_store(build, &counting, &layout);
}

view clf_build_constant_scratch(builder *build, const shape *dims, clf_dtype dtype)
{
    return add_scratch(build, dims, dtype, clf_order_row_major(), true);
}

const store *clf_build_store(const builder *build, const view *in)
{
    static const store none = {.tiling = {.storage = CLF_BUFFER, .tile_elements = 1}};
    return in->store >= 0 ? &build->out->stores[in->store] : &none;
}

bool clf_build_is_plain(const builder *build, const view *in)
{
    const store *held = clf_build_store(build, in);
    return !held->is_scalar && held->tiling.storage == CLF_BUFFER &&
           clf_tile_count(&held->tiling) == 1;
}

int clf_build_alignment(const builder *build, const view *in)
{
    const tiling *tiles = &clf_build_store(build, in)->tiling;
    if (tiles->misaligned && !dtype_is_quantised(tiles->dtype))
        return 1;
    int64_t bits = 16 | in->offset | (clf_tile_count(tiles) > 1 ? tiles->tile_elements : 0);
    const int unit = clf_view_unit_axis(in);
    for (int i = 0; i < in->shape.rank; i++)
        if (i != unit && in->shape.dims[i] > 1)
            bits |= in->strides[i];
    return (int)(bits & -bits);
}

build_mark clf_build_mark(const builder *build)
{
    const schedule *out = build->out;
    return (build_mark){out->program_count, out->store_count, out->launch_count, out->choice_count};
}

void clf_build_undo(builder *build, build_mark mark)
{
    build->out->program_count = mark.programs;
    build->out->store_count = mark.stores;
    build->out->launch_count = mark.launches;
    build->out->choice_count = mark.choices;
}
