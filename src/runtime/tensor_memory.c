#include "runtime/tensor.h"

#include "device/stream.h"
#include "runtime/overlap.h"

#include <stdlib.h>

clf_status clf_tile_allocate(device_session *session, const tile_size *size, device_memory *memory,
                             clf_error *error)
{
    if (size->storage != CLF_IMAGE)
        return clf_memory_buffer(session, (uint64_t)size->bytes, memory, error);
    return clf_memory_image(session, size->half ? TEXEL_HALF : TEXEL_FLOAT, (size_t)size->width,
                            (size_t)size->height, memory, error);
}

static clf_status allocate(device_session *session, const clf_tensor_params *params,
                           const shape *dims, clf_tensor *tensor, clf_error *error)
{
    if (params->offset || params->strides)
        return INVALID(error, "offset and strides describe a wrapped buffer, but memory is NULL");
    const clf_dtype dtype = params->dtype ? params->dtype : CLF_F32;
    TRY(clf_place(dims, dtype, params->layout, params->storage, &session->limits,
                  &tensor->placement, error));
    const uint64_t bytes = (uint64_t)clf_tiling_bytes(&tensor->placement.tiling);
    if (bytes > session->info.memory_bytes)
        return FAIL(error, CLF_NO_MEMORY,
                    "%s %s takes %" PRIu64 " bytes, but the device has %" PRIu64 " in all",
                    clf_dtype_name(dtype), clf_shape_name(dims).text, bytes,
                    session->info.memory_bytes);
    return clf_tensor_allocate(session, tensor, error);
}

clf_status clf_tensor_allocate(device_session *session, clf_tensor *tensor, clf_error *error)
{
    const tiling *tiles = &tensor->placement.tiling;
    const int64_t count = clf_tile_count(tiles);
    tensor->tiles = &tensor->only_tile;
    tensor->tile_count = 1;
    if (count > 1) {
        device_memory *many = calloc((size_t)count, sizeof *many);
        TRY_ALLOC(many, error);
        tensor->tiles = many;
        tensor->tile_count = count;
    }
    for (int64_t i = 0; i < count; i++) {
        const tile_size size = clf_tile_size(tiles, i);
        TRY(clf_tile_allocate(session, &size, &tensor->tiles[i], error));
    }
    return CLF_OK;
}

static clf_status check_bounds(const view *strided, uint64_t bytes, clf_error *error)
{
    if (strided->offset < 0 || strided->offset > MAX_ELEMENTS)
        return INVALID(error, "offset is %" PRId64 ", but must be 0 to 2^48", strided->offset);
    int64_t end = strided->offset + 1;
    for (int i = 0; i < strided->shape.rank; i++) {
        int64_t reach;
        if (strided->strides[i] < 0)
            return INVALID(error, "strides[%d] is %" PRId64 ", but must not be negative", i,
                           strided->strides[i]);
        if (!checked_mul(max64(strided->shape.dims[i] - 1, 1), strided->strides[i], &reach) ||
            reach > MAX_ELEMENTS)
            return INVALID(error, "strides[%d] is %" PRId64 ", which reaches past 2^48 elements", i,
                           strided->strides[i]);
        end += strided->shape.dims[i] > 1 ? reach : 0;
    }
    const uint64_t needed = (uint64_t)dtype_size(strided->dtype, end);
    if (clf_shape_count(&strided->shape) && needed > bytes)
        return INVALID(error,
                       "%s %s at offset %" PRId64 " needs %" PRIu64
                       " bytes with its strides, but the buffer has %" PRIu64,
                       clf_dtype_name(strided->dtype), clf_shape_name(&strided->shape).text,
                       strided->offset, needed, bytes);
    return CLF_OK;
}

static clf_status check_blocks(const view *strided, const device_memory *buffer, clf_error *error)
{
    const int last = strided->shape.rank - 1, length = block_length(strided->dtype);
    bool is_whole = strided->offset % length == 0 && strided->strides[last] == 1;
    for (int i = 0; i < last; i++)
        is_whole &= strided->shape.dims[i] <= 1 || strided->strides[i] % length == 0;
    if (is_whole && !buffer->misaligned)
        return CLF_OK;
    return INVALID(error,
                   "%s needs memory aligned to 16 bytes, a last stride of 1, and an offset and "
                   "other strides that are multiples of %d",
                   clf_dtype_name(strided->dtype), length);
}

static clf_status wrap_buffer(const clf_tensor_params *params, const shape *dims,
                              clf_tensor *tensor, clf_error *error)
{
    if (params->storage == CLF_IMAGE)
        return INVALID(error, "storage is CLF_IMAGE, but memory is a buffer");
    const bool channels_last =
        dims->rank == 4 && params->layout == CLF_NHWC && !dtype_is_quantised(params->dtype);
    view strided =
        clf_view_dense(dims, params->dtype ? params->dtype : CLF_F32,
                       channels_last ? clf_order_channels_last(4) : clf_order_row_major());
    if (params->strides)
        memcpy(strided.strides, params->strides, (size_t)dims->rank * sizeof(int64_t));
    strided.offset = params->offset;
    TRY(check_bounds(&strided, tensor->only_tile.bytes, error));
    if (dtype_is_quantised(strided.dtype))
        TRY(check_blocks(&strided, &tensor->only_tile, error));
    tensor->placement = clf_place_in_buffer(&strided);
    tensor->placement.tiling.misaligned |= tensor->only_tile.misaligned;
    tensor->offset = params->offset;
    tensor->overlaps_itself = clf_view_overlaps_itself(&strided);
    return CLF_OK;
}

static clf_status wrap_picture(const clf_tensor_params *params, const shape *given,
                               clf_tensor *tensor, clf_error *error)
{
    const device_memory *image = &tensor->only_tile;
    if (params->storage == CLF_BUFFER)
        return INVALID(error, "storage is CLF_BUFFER, but memory is an image");
    if (params->offset || params->strides)
        return INVALID(error, "offset and strides describe a buffer, but memory is an image");
    shape whole = SHAPE(1, TEXEL_LANES, (int64_t)image->height, (int64_t)image->width);
    if (given->rank == 4)
        whole.dims[1] = clamp64(given->dims[1], 1, TEXEL_LANES);
    if (given->rank && !clf_shape_equal(given, &whole))
        return INVALID(error, "shape is %s, but this image holds [1, 1 to 4, %zu, %zu]",
                       clf_shape_name(given).text, image->height, image->width);
    const clf_dtype native = image->texel == TEXEL_HALF ? CLF_F16 : CLF_F32;
    const clf_dtype dtype = params->dtype ? params->dtype : native;
    const bool unorm = image->texel == TEXEL_UNORM8;
    if (dtype != native && !(unorm && dtype == CLF_F16))
        return INVALID(error, "dtype is %s, but this image's texels need %s", clf_dtype_name(dtype),
                       unorm ? "f32 or f16" : clf_dtype_name(native));
    tensor->placement = clf_place_in_picture(&whole, dtype);
    return CLF_OK;
}

static clf_status wrap(device_session *session, const clf_tensor_params *params, const shape *dims,
                       clf_tensor *tensor, clf_error *error)
{
    TRY(clf_memory_wrap(session, params->memory, &tensor->only_tile, error));
    return tensor->only_tile.texel ? wrap_picture(params, dims, tensor, error)
                                   : wrap_buffer(params, dims, tensor, error);
}

static clf_status keep_on_host(device_session *session, const clf_tensor_params *params,
                               const shape *dims, clf_tensor *tensor, clf_error *error)
{
    if (params->memory || params->offset || params->strides || params->storage == CLF_IMAGE ||
        dtype_is_quantised(params->dtype))
        return INVALID(error,
                       "a tensor on the host is a dense array of plain elements, so it takes "
                       "no memory, offset, strides, image storage or quantised type");
    TRY(clf_place(dims, params->dtype ? params->dtype : CLF_F32, params->layout, CLF_BUFFER,
                  &session->limits, &tensor->placement, error));
    tensor->placement = clf_place_on_host(&tensor->placement.view);
    const uint64_t bytes =
        (uint64_t)dtype_size(tensor->placement.view.dtype, clf_shape_count(dims));
    if (!params->host)
        return clf_memory_on_host(session, bytes, tensor->tiles, error);
    *tensor->tiles = clf_memory_wrap_host(params->host, bytes);
    return CLF_OK;
}

static hash128 hash_of(const clf_tensor *tensor)
{
    const view *strided = &tensor->placement.view;
    const tiling *tiles = &tensor->placement.tiling;
    enum { FIXED = 9 };
    int64_t facts[FIXED + 2 * CLF_MAX_RANK] = {
        tensor->constant, tiles->storage,       tiles->dtype,
        tiles->elements,  tiles->tile_elements, tiles->image_width,
        tiles->picture,   tiles->misaligned,    tensor->tiles->host != NULL};
    size_t count = FIXED;
    for (int i = 0; i < strided->shape.rank; i++) {
        facts[count++] = strided->shape.dims[i];
        facts[count++] = strided->shape.dims[i] == 1 ? 0 : strided->strides[i];
    }
    return clf_hash(facts, count * sizeof *facts);
}

clf_status clf_tensor_open(device_session *session, const clf_tensor_params *params,
                           clf_tensor *tensor, clf_error *error)
{
    shape dims = {.rank = params->rank};
    memcpy(dims.dims, params->shape, sizeof params->shape);
    TRY(clf_check_format(&dims, params->dtype, params->layout, params->storage, error));
    tensor->constant = params->constant;
    tensor->tiles = &tensor->only_tile;
    tensor->tile_count = 1;
    const clf_status status = params->host || params->on_host
                                  ? keep_on_host(session, params, &dims, tensor, error)
                              : params->memory ? wrap(session, params, &dims, tensor, error)
                                               : allocate(session, params, &dims, tensor, error);
    if (status == CLF_OK)
        tensor->hash = hash_of(tensor);
    else
        clf_tensor_close(session, tensor);
    return status;
}

void clf_tensor_close(device_session *session, clf_tensor *tensor)
{
    for (int64_t i = 0; i < tensor->tile_count; i++)
        clf_memory_release(session, &tensor->tiles[i]);
    if (tensor->tiles != &tensor->only_tile)
        free(tensor->tiles);
}
