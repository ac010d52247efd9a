#include "runtime/transfer.h"
#include "tensor/blocks.h"

#include <math.h>
#include <stdlib.h>

enum {
    WINDOW_ELEMENTS = 1 << 22, /* The most that is staged on the host at once. */
    BLOCK_ELEMENTS = 1 << 12,  /* A block that fits the CPU's cache in both orders. */
};

/* Some of the elements, with their places on both sides. The rank is at least 1. */
typedef struct block {
    view device;
    int64_t host_strides[MAX_AXES], host_offset;
} block;

typedef struct transfer {
    device_session *session;
    const device_array *array;
    bool writing;
    clf_dtype host_type, staged_type;
    char *host;
    block all;
    /* The window: elements `begin` to `end` of the array, as they lie in one tile. */
    device_memory *tile;
    int64_t tile_begin, begin, end;
    char *staged;
    clf_error *error;
} transfer;

device_array clf_array_of(const clf_tensor *tensor)
{
    const tiling *tiles = &tensor->placement.tiling;
    device_array array = {tensor->placement.view, tiles->tile_elements, tensor->tiles,
                          tiles->picture, false};
    array.view.offset = tensor->offset;
    array.tile_elements += tensor->offset;
    return array;
}

/* Drops axes of size 1, and joins neighbours that run on in the device's memory. */
static block whole_block(const view *in)
{
    view joined = {.offset = in->offset, .shape.dims = {1}, .strides = {1}};
    int last = -1;
    for (int i = 0; i < in->shape.rank; i++) {
        const int64_t size = in->shape.dims[i];
        if (size == 1)
            continue;
        if (last >= 0 && joined.strides[last] == in->strides[i] * size)
            joined.shape.dims[last] *= size;
        else
            joined.shape.dims[++last] = size;
        joined.strides[last] = in->strides[i];
    }
    joined.shape.rank = last < 0 ? 1 : last + 1;
    block all = {.device = joined};
    const view dense = clf_view_dense(&joined.shape, CLF_F32, clf_order_row_major());
    memcpy(all.host_strides, dense.strides, sizeof dense.strides);
    return all;
}

static block cut(const block *in, int axis, int64_t start, int64_t count)
{
    block part = *in;
    part.device = clf_view_slice(&in->device, axis, start, count, 1);
    part.host_offset += start * in->host_strides[axis];
    return part;
}

/* Of the axes with a size over 1, that with the largest key; or else 0. */
static int largest_axis(const view *in, const int64_t *keys)
{
    int best = 0;
    for (int i = 1; i < in->shape.rank; i++)
        if (in->shape.dims[i] > 1 && (in->shape.dims[best] == 1 || keys[i] >= keys[best]))
            best = i;
    return best;
}

typedef clf_status block_visitor(const transfer *job, const block *part);

/* Visits blocks that make up the part of `in` that lies in the window. */
static clf_status clip(const transfer *job, const block *in, block_visitor *visit)
{
    const int64_t first = in->device.offset, end = first + clf_view_span(&in->device);
    if (end <= job->begin || first >= job->end)
        return CLF_OK;
    if (first >= job->begin && end <= job->end)
        return visit(job, in);
    const int axis = largest_axis(&in->device, in->device.strides);
    const int64_t size = in->device.shape.dims[axis];
    const block low = cut(in, axis, 0, size / 2), high = cut(in, axis, size / 2, size - size / 2);
    TRY(clip(job, &low, visit));
    return clip(job, &high, visit);
}

typedef struct element_run {
    char *first;
    clf_dtype dtype;
    int64_t stride;
} element_run;

#define COPY_RUN(bytes)                 \
    for (int64_t i = 0; i < count; i++) \
    memcpy(to.first + (bytes)*i * to.stride, from.first + (bytes)*i * from.stride, (bytes))

static void copy_run(element_run to, element_run from, int64_t count)
{
    if (to.dtype != from.dtype)
        for (int64_t i = 0; i < count; i++)
            clf_element_write(to.first, to.dtype, i * to.stride,
                              clf_element_read(from.first, from.dtype, i * from.stride));
    else if (dtype_bytes(to.dtype) == 2)
        COPY_RUN(2);
    else if (dtype_bytes(to.dtype) == 4)
        COPY_RUN(4);
    else
        COPY_RUN(dtype_bytes(to.dtype));
}

/* The run's elements have these indices in logical order. */
static clf_status check_run(element_run from, int64_t count, clf_dtype to, int64_t first,
                            int64_t step, clf_error *error)
{
    for (int64_t i = 0; dtype_is_integer(to) && to != from.dtype && i < count; i++)
        TRY_AT(
            clf_dtype_check(to, clf_element_read(from.first, from.dtype, i * from.stride), error),
            error, "element %" PRId64 " ", first + i * step);
    return CLF_OK;
}

static char *staged_at(const transfer *job, int64_t element)
{
    return job->staged + (element - job->begin) * dtype_bytes(job->staged_type);
}

/* Copies a block between the host's array and the window, as runs along `axis`. */
static clf_status copy_runs(const transfer *job, const block *in, int axis)
{
    const shape *dims = &in->device.shape;
    int64_t at[MAX_AXES] = {0}, on_device = in->device.offset, on_host = in->host_offset;
    for (int64_t runs = clf_shape_count(dims) / dims->dims[axis]; runs > 0; runs--) {
        const element_run staged = {staged_at(job, on_device), job->staged_type,
                                    in->device.strides[axis]};
        const element_run host = {job->host + on_host * dtype_bytes(job->host_type), job->host_type,
                                  in->host_strides[axis]};
        if (!job->writing)
            TRY(check_run(staged, dims->dims[axis], job->host_type, on_host, host.stride,
                          job->error));
        copy_run(job->writing ? staged : host, job->writing ? host : staged, dims->dims[axis]);
        for (int i = dims->rank - 1; i >= 0; i--) {
            if (i == axis)
                continue;
            const int64_t step = at[i] + 1 < dims->dims[i] ? 1 : -at[i];
            at[i] += step;
            on_device += step * in->device.strides[i];
            on_host += step * in->host_strides[i];
            if (step > 0)
                break;
        }
    }
    return CLF_OK;
}

/* Halving the longest axis keeps both sides in the cache, whatever their orders. */
static clf_status copy_block(const transfer *job, const block *in)
{
    const shape *dims = &in->device.shape;
    const int axis = largest_axis(&in->device, dims->dims);
    const int64_t size = dims->dims[axis];
    if (clf_shape_count(dims) <= max64(BLOCK_ELEMENTS, size))
        return copy_runs(job, in, axis);
    const block low = cut(in, axis, 0, size / 2), high = cut(in, axis, size / 2, size - size / 2);
    TRY(copy_block(job, &low));
    return copy_block(job, &high);
}

/* Sends a staged block to a strided buffer as rectangles, which leave the gaps alone. */
static clf_status send_block(const transfer *job, const block *in)
{
    view rest = in->device;
    int64_t width = 1;
    for (int axis = 0; axis < rest.shape.rank; axis++)
        if (rest.strides[axis] == width && rest.shape.dims[axis] > 1) {
            width *= rest.shape.dims[axis];
            rest.shape.dims[axis] = 1;
            axis = -1; /* An earlier axis may now run on too. */
        }
    const int down = largest_axis(&rest, rest.shape.dims);
    const int64_t bytes = dtype_bytes(job->staged_type), height = rest.shape.dims[down];
    const memory_rows rows = {(size_t)(width * bytes), (size_t)height,
                              (size_t)((height > 1 ? rest.strides[down] : width) * bytes)};
    rest.shape.dims[down] = 1;
    for (int64_t index = clf_shape_count(&rest.shape) - 1; index >= 0; index--) {
        int64_t first = rest.offset;
        for (int64_t axis = 0, left = index; left; left /= rest.shape.dims[axis++])
            first += left % rest.shape.dims[axis] * rest.strides[axis];
        TRY(clf_memory_write_rows(job->session, job->tile,
                                  (uint64_t)((first - job->tile_begin) * bytes),
                                  staged_at(job, first), &rows, job->error));
    }
    return CLF_OK;
}

static int64_t stored_bytes(const device_memory *tile, clf_dtype dtype)
{
    static const int lane_bytes[] = {[TEXEL_FLOAT] = 4, [TEXEL_HALF] = 2, [TEXEL_UNORM8] = 1};
    return tile->texel ? lane_bytes[tile->texel] : dtype_bytes(dtype);
}

/* Moves the whole window, as it is stored, between its tile and `data`. */
static clf_status move_window(const transfer *job, char *data)
{
    const int64_t bytes = stored_bytes(job->tile, job->staged_type);
    const uint64_t offset = (uint64_t)((job->begin - job->tile_begin) * bytes);
    const size_t length = (size_t)((job->end - job->begin) * bytes);
    return job->writing
               ? clf_memory_write(job->session, job->tile, offset, data, length, job->error)
               : clf_memory_read(job->session, job->tile, offset, data, length, job->error);
}

static clf_status stage_window(const transfer *job)
{
    TRY(move_window(job, job->staged));
    if (job->tile->texel == TEXEL_UNORM8)
        for (int64_t i = job->end - job->begin - 1; i >= 0; i--)
            clf_element_set(job->staged, CLF_F32, i, (unsigned char)job->staged[i] / 255.0);
    return CLF_OK;
}

static clf_status read_window(const transfer *job)
{
    TRY(stage_window(job));
    return clip(job, &job->all, copy_block);
}

static void clear_texels(const transfer *job)
{
    const int64_t count = job->end - job->begin;
    memset(job->staged, 0, (size_t)(count * dtype_bytes(job->staged_type)));
    for (int64_t alpha = TEXEL_LANES - 1; job->array->picture && alpha < count;
         alpha += TEXEL_LANES)
        clf_element_set(job->staged, job->staged_type, alpha, 1);
}

/* Turns staged floats into what the image stores. */
static void encode_texels(const transfer *job)
{
    const int64_t count = job->end - job->begin;
    const float *floats = (const float *)job->staged;
    if (job->tile->texel == TEXEL_UNORM8)
        for (int64_t i = 0; i < count; i++)
            ((unsigned char *)job->staged)[i] =
                (unsigned char)nearbyintf(fminf(fmaxf(floats[i], 0), 1) * 255);
    else if (job->array->view.dtype == CLF_BF16)
        for (int64_t i = 0; i < count; i++)
            clf_element_set(job->staged, CLF_F32, i, clf_dtype_round(CLF_BF16, floats[i]));
}

static clf_status write_window(const transfer *job)
{
    const view *all = &job->all.device;
    transfer reading = *job;
    reading.writing = false;
    if (job->tile->texel && job->array->is_part)
        TRY(stage_window(&reading));
    else if (job->tile->texel)
        clear_texels(job);
    TRY(clip(job, &job->all, copy_block));
    if (job->tile->texel)
        encode_texels(job);
    else if (clf_view_span(all) != clf_shape_count(&all->shape))
        return clip(job, &job->all, send_block);
    return move_window(job, job->staged);
}

/* Moves elements `begin` to `end` of the array, with no staging if there is no room for it. */
static clf_status move_range(transfer *job, int64_t begin, int64_t end)
{
    const int64_t tile_elements = job->array->tile_elements;
    for (job->begin = begin; job->begin < end; job->begin = job->end) {
        job->tile = &job->array->tiles[job->begin / tile_elements];
        job->tile_begin = job->begin / tile_elements * tile_elements;
        job->end = min64(end, job->tile_begin + tile_elements);
        if (!job->staged) {
            TRY(move_window(job, job->host + (job->begin - begin) * dtype_bytes(job->host_type)));
            continue;
        }
        job->end = min64(job->end, job->begin + WINDOW_ELEMENTS);
        TRY(job->writing ? write_window(job) : read_window(job));
    }
    return CLF_OK;
}

static clf_status move(transfer job)
{
    const view *in = &job.array->view;
    device_memory *tiles = job.array->tiles;
    if (!clf_shape_count(&in->shape))
        return clf_session_finish(job.session, job.error);
    job.all = whole_block(in);
    job.staged_type = !tiles->texel ? in->dtype : tiles->texel == TEXEL_HALF ? CLF_F16 : CLF_F32;
    int64_t begin = in->offset, end = begin + clf_view_span(in);
    if (tiles->texel) {
        /* Whole texels, and for a write whole rows, so that no texel is left undefined. */
        begin -= begin % TEXEL_LANES;
        end = round_up(end, TEXEL_LANES * (job.writing ? (int64_t)tiles->width : 1));
    } else if (job.host_type == in->dtype && job.all.device.shape.rank == 1 &&
               job.all.device.strides[0] == 1) {
        return move_range(&job, begin, end);
    }
    char *staged =
        malloc((size_t)(min64(end - begin, WINDOW_ELEMENTS) * dtype_bytes(job.staged_type)));
    TRY_ALLOC(staged, job.error);
    job.staged = staged;
    const clf_status status = move_range(&job, begin, end);
    free(staged);
    return status;
}

static clf_status move_blocks(transfer job, void *blocks)
{
    device_array bytes = *job.array;
    bytes.view = clf_view_of_bytes(&job.array->view);
    bytes.tile_elements = dtype_size(job.array->view.dtype, job.array->tile_elements);
    job.array = &bytes;
    job.host_type = CLF_U8;
    job.host = blocks;
    return move(job);
}

static clf_status convert_blocks(const transfer *job, char *blocks)
{
    const clf_dtype dtype = job->array->view.dtype;
    const int64_t count = clf_shape_count(&job->array->view.shape);
    float values[BLOCK_ELEMENTS];
    if (!job->writing)
        TRY(move_blocks(*job, blocks));
    for (int64_t first = 0; first < count; first += BLOCK_ELEMENTS) {
        const int64_t length = min64(BLOCK_ELEMENTS, count - first);
        const element_run floats = {(char *)values, CLF_F32, 1},
                          host = {job->host + dtype_size(job->host_type, first), job->host_type, 1};
        if (job->writing) {
            copy_run(floats, host, length);
            clf_blocks_encode(dtype, values, length, blocks + dtype_size(dtype, first));
        } else {
            clf_blocks_decode(dtype, blocks + dtype_size(dtype, first), length, values);
            TRY(check_run(floats, length, job->host_type, first, 1, job->error));
            copy_run(host, floats, length);
        }
    }
    return job->writing ? move_blocks(*job, blocks) : CLF_OK;
}

static clf_status move_any(transfer job)
{
    const view *in = &job.array->view;
    if (!dtype_is_quantised(in->dtype))
        return move(job);
    if (job.host_type == in->dtype)
        return move_blocks(job, job.host);
    char *blocks = malloc((size_t)dtype_size(in->dtype, clf_shape_count(&in->shape)) + 1);
    TRY_ALLOC(blocks, job.error);
    const clf_status status = convert_blocks(&job, blocks);
    free(blocks);
    return status;
}

clf_status clf_array_read(device_session *session, const device_array *array, clf_dtype host_type,
                          void *data, clf_error *error)
{
    return move_any((transfer){session, array, false, host_type, .host = data, .error = error});
}

clf_status clf_array_write(device_session *session, const device_array *array, clf_dtype host_type,
                           const void *data, clf_error *error)
{
    TRY(check_run((element_run){(char *)data, host_type, 1}, clf_shape_count(&array->view.shape),
                  array->view.dtype, 0, 1, error));
    return move_any(
        (transfer){session, array, true, host_type, .host = (char *)data, .error = error});
}
