#include "tensor/placement.h"
#include "tensor/blocks.h"

enum { USUAL_WIDTH = 512 };

static int64_t texel_bytes(clf_dtype dtype)
{
    return dtype == CLF_F16 ? 8 : 16;
}

static view texel_view(const shape *dims, clf_dtype dtype, int64_t *elements)
{
    const int lane_axis = texel_lane_axis(dims);
    shape padded = *dims;
    if (lane_axis >= 0)
        padded.dims[lane_axis] = round_up(dims->dims[lane_axis], TEXEL_LANES);
    view texels = clf_view_dense(
        &padded, dtype, dims->rank == 4 ? clf_order_channels_last(4) : clf_order_row_major());
    texels.shape = *dims;
    *elements = round_up(clf_shape_count(&padded), TEXEL_LANES);
    return texels;
}

static placement place_in_images(const shape *dims, clf_dtype dtype, const device_limits *limits)
{
    placement out = {.tiling = {.storage = CLF_IMAGE, .dtype = dtype}};
    out.view = texel_view(dims, dtype, &out.tiling.elements);
    const int64_t texels = out.tiling.elements / TEXEL_LANES;
    const int64_t most_texels = max64(limits->max_alloc / texel_bytes(dtype), 1);
    /* A width is part of a kernel's source, so there are only two. */
    const int64_t widest = min64(limits->max_image_width, most_texels);
    const bool is_small = texels <= min64(USUAL_WIDTH * limits->max_image_height, most_texels);
    const int64_t width = is_small ? min64(USUAL_WIDTH, widest) : widest;
    const int64_t tallest = min64(limits->max_image_height, most_texels / width);
    out.tiling.image_width = width;
    out.tiling.tile_elements = width * min64(ceil_div(texels, width), tallest) * TEXEL_LANES;
    return out;
}

tiling clf_tiling_of_buffers(clf_dtype dtype, int64_t elements, const device_limits *limits)
{
    const int64_t most = max64(limits->max_alloc / block_bytes(dtype), 1) * block_length(dtype);
    return (tiling){.storage = CLF_BUFFER,
                    .dtype = dtype,
                    .elements = elements,
                    .tile_elements = elements <= most ? max64(elements, 1) : floor_pow2(most)};
}

clf_status clf_place(const shape *dims, clf_dtype dtype, clf_layout layout, clf_storage storage,
                     const device_limits *limits, placement *out, clf_error *error)
{
    const bool has_images = limits->max_image_width > 0;
    if (storage == CLF_IMAGE && !has_images)
        return FAIL(error, CLF_UNSUPPORTED,
                    "image storage is demanded, but the device has no images");
    const int64_t count = clf_shape_count(dims);
    const bool images = storage == CLF_IMAGE || (!storage && has_images && limits->prefers_images);
    if (images && dtype_is_float(dtype) && count > 0) {
        *out = place_in_images(dims, dtype, limits);
        return CLF_OK;
    }
    const bool channels_last = dims->rank == 4 && layout == CLF_NHWC && !dtype_is_quantised(dtype);
    out->view = clf_view_dense(dims, dtype,
                               channels_last ? clf_order_channels_last(4) : clf_order_row_major());
    out->tiling = clf_tiling_of_buffers(dtype, count, limits);
    return CLF_OK;
}

placement clf_place_in_buffer(const view *strided)
{
    const int64_t span = clf_view_span(strided);
    placement out = {
        *strided,
        {.storage = CLF_BUFFER,
         .dtype = strided->dtype,
         .elements = span,
         .tile_elements = max64(span, 1),
         .misaligned = dtype_size(strided->dtype, strided->offset) % VECTOR_BYTES != 0}};
    out.view.offset = 0;
    return out;
}

placement clf_place_on_host(const view *like)
{
    const view dense =
        clf_view_dense(&like->shape, like->dtype, clf_order_of(&like->shape, like->strides));
    return clf_place_in_buffer(&dense);
}

placement clf_place_in_picture(const shape *dims, clf_dtype dtype)
{
    placement out = {
        .tiling = {
            .storage = CLF_IMAGE, .dtype = dtype, .image_width = dims->dims[3], .picture = true}};
    out.view = texel_view(dims, dtype, &out.tiling.elements);
    out.tiling.tile_elements = out.tiling.elements;
    return out;
}

bool clf_placement_equal(const placement *a, const placement *b)
{
    const tiling *s = &a->tiling, *t = &b->tiling;
    bool equal = clf_shape_equal(&a->view.shape, &b->view.shape) &&
                 a->view.offset == b->view.offset && s->storage == t->storage &&
                 s->dtype == t->dtype && s->elements == t->elements &&
                 s->tile_elements == t->tile_elements && s->image_width == t->image_width &&
                 s->picture == t->picture && s->misaligned == t->misaligned;
    for (int i = 0; equal && i < a->view.shape.rank; i++)
        equal = a->view.shape.dims[i] == 1 || a->view.strides[i] == b->view.strides[i];
    return equal;
}

int64_t clf_tile_count(const tiling *tiles)
{
    return max64(ceil_div(tiles->elements, tiles->tile_elements), 1);
}

tile_size clf_tile_size(const tiling *tiles, int64_t index)
{
    const int64_t held =
        clamp64(tiles->elements - index * tiles->tile_elements, 1, tiles->tile_elements);
    if (tiles->storage != CLF_IMAGE)
        return (tile_size){.storage = CLF_BUFFER, .bytes = dtype_size(tiles->dtype, held)};
    const int64_t height = ceil_div(held / TEXEL_LANES, tiles->image_width);
    return (tile_size){CLF_IMAGE, tiles->image_width * height * texel_bytes(tiles->dtype),
                       tiles->image_width, height, tiles->dtype == CLF_F16};
}

int64_t clf_tiling_bytes(const tiling *tiles)
{
    const int64_t last = clf_tile_count(tiles) - 1;
    return last * clf_tile_size(tiles, 0).bytes + clf_tile_size(tiles, last).bytes;
}

clf_status clf_check_format(const shape *dims, clf_dtype dtype, clf_layout layout,
                            clf_storage storage, clf_error *error)
{
    if ((unsigned)dtype >= DTYPE_COUNT)
        return INVALID(error, "dtype is %d, which is no clf_dtype", (int)dtype);
    if ((unsigned)layout > CLF_NHWC)
        return INVALID(error, "layout is %d, which is no clf_layout", (int)layout);
    if ((unsigned)storage > CLF_IMAGE)
        return INVALID(error, "storage is %d, which is no clf_storage", (int)storage);
    TRY(clf_shape_check(dims, error));
    return clf_check_rows(dims, dtype, error);
}
