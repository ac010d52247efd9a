#include "device/memory.h"

#include "device/address.h"
#include "device/queue.h"
#include "device/status.h"

#include <stdlib.h>

static const struct {
    cl_channel_type channel;
    size_t bytes;
} texels[] = {[TEXEL_FLOAT] = {CL_FLOAT, 16},
              [TEXEL_HALF] = {CL_HALF_FLOAT, 8},
              [TEXEL_UNORM8] = {CL_UNORM_INT8, 4}};

static void raise_to(uint64_t *record, uint64_t value)
{
    if (value > *record)
        *record = value;
}

/* Completes `memory` once the driver has made its object, or failed to with `code`. */
static clf_status account(device_session *session, device_memory *memory, cl_int code,
                          clf_error *error)
{
    TRY_AT(cl_check(code, memory->texel ? "allocate an image" : "allocate a buffer", error), error,
           "%" PRIu64 " bytes: ", memory->bytes);
    memory->root = memory->handle;
    memory->readable = memory->writable = true;
    clf_mutex_lock(&session->lock);
    clf_context_stats *stats = &session->stats;
    stats->images += memory->texel != TEXEL_NONE;
    stats->live_bytes += memory->bytes;
    raise_to(&stats->peak_bytes, stats->live_bytes);
    raise_to(&stats->largest_alloc, memory->bytes);
    raise_to(&stats->largest_image, memory->width);
    raise_to(&stats->largest_image, memory->height);
    clf_mutex_unlock(&session->lock);
    return CLF_OK;
}

/* Drivers allocate lazily, and one on a CPU would take the host down with it. */
static clf_status check_room(device_session *session, uint64_t bytes, clf_error *error)
{
    if (bytes > session->info.max_alloc)
        return FAIL(error, CLF_NO_MEMORY,
                    "one allocation of %" PRIu64 " bytes is over the limit of %" PRIu64, bytes,
                    session->info.max_alloc);
    const uint64_t live = clf_session_stats(session).live_bytes;
    if (live + bytes > session->info.memory_bytes)
        return FAIL(error, CLF_NO_MEMORY,
                    "out of device memory: %" PRIu64 " bytes are wanted, and %" PRIu64
                    " of the device's %" PRIu64 " are in use",
                    bytes, live, session->info.memory_bytes);
    return CLF_OK;
}

clf_status clf_memory_buffer_of(device_session *session, const void *data, uint64_t bytes,
                                device_memory *memory, clf_error *error)
{
    *memory = (device_memory){0};
    TRY(check_room(session, bytes, error));
    cl_int code;
    memory->bytes = bytes;
    memory->handle =
        clCreateBuffer(session->context, CL_MEM_READ_WRITE | (data ? CL_MEM_COPY_HOST_PTR : 0),
                       bytes ? (size_t)bytes : sizeof(cl_float4), (void *)data, &code);
    return account(session, memory, code, error);
}

clf_status clf_memory_buffer(device_session *session, uint64_t bytes, device_memory *memory,
                             clf_error *error)
{
    return clf_memory_buffer_of(session, NULL, bytes, memory, error);
}

clf_status clf_memory_image(device_session *session, texel_type texel, size_t width, size_t height,
                            device_memory *memory, clf_error *error)
{
    *memory = (device_memory){0};
    const clf_device_info *info = &session->info;
    if (!info->max_image_width)
        return FAIL(error, CLF_UNSUPPORTED, "%s has no images; use buffers", info->name);
    if (!width || !height || width > info->max_image_width || height > info->max_image_height)
        return INVALID(error, "an image of %zu x %zu is not within 1 x 1 and %zu x %zu", width,
                       height, info->max_image_width, info->max_image_height);
    const uint64_t bytes = (uint64_t)width * height * texels[texel].bytes;
    TRY(check_room(session, bytes, error));
    *memory = (device_memory){.bytes = bytes, .texel = texel, .width = width, .height = height};
    const cl_image_format format = {CL_RGBA, texels[texel].channel};
    const cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
    cl_int code;
    memory->handle =
        clCreateImage(session->context, CL_MEM_READ_WRITE, &format, &shape, NULL, &code);
    return account(session, memory, code, error);
}

static clf_status ask_memory(cl_mem handle, cl_mem_info what, void *answer, size_t bytes,
                             clf_error *error)
{
    const cl_int code = clGetMemObjectInfo(handle, what, bytes, answer, NULL);
    if (code == CL_INVALID_MEM_OBJECT)
        return INVALID(error, "the cl_mem is not a valid memory object");
    return cl_check(code, "describe a memory object", error);
}

static clf_status ask_image(cl_mem handle, cl_image_info what, void *answer, size_t bytes,
                            clf_error *error)
{
    return cl_check(clGetImageInfo(handle, what, bytes, answer, NULL), "describe an image", error);
}

static clf_status describe_image(device_memory *memory, clf_error *error)
{
    cl_image_format format;
    TRY(ask_image(memory->handle, CL_IMAGE_FORMAT, &format, sizeof format, error));
    TRY(ask_image(memory->handle, CL_IMAGE_WIDTH, &memory->width, sizeof(size_t), error));
    TRY(ask_image(memory->handle, CL_IMAGE_HEIGHT, &memory->height, sizeof(size_t), error));
    TRY(ask_image(memory->handle, CL_IMAGE_ROW_PITCH, &memory->row_pitch, sizeof(size_t), error));
    for (texel_type texel = TEXEL_FLOAT; texel <= TEXEL_UNORM8; texel++)
        if (texels[texel].channel == format.image_channel_data_type)
            memory->texel = texel;
    if (format.image_channel_order != CL_RGBA || !memory->texel)
        return INVALID(error,
                       "the image has channel order 0x%X and type 0x%X, but must be CL_RGBA with "
                       "CL_FLOAT, CL_HALF_FLOAT or CL_UNORM_INT8",
                       (unsigned)format.image_channel_order,
                       (unsigned)format.image_channel_data_type);
    memory->bytes = (uint64_t)memory->width * memory->height * texels[memory->texel].bytes;
    return CLF_OK;
}

static clf_status find_root(device_memory *memory, clf_error *error)
{
    for (cl_mem next = memory->handle; next;) {
        size_t offset = 0;
        memory->root = next;
        TRY(ask_memory(memory->root, CL_MEM_ASSOCIATED_MEMOBJECT, &next, sizeof(cl_mem), error));
        if (next)
            TRY(ask_memory(memory->root, CL_MEM_OFFSET, &offset, sizeof offset, error));
        memory->root_offset += offset;
    }
    return CLF_OK;
}

clf_status clf_memory_wrap(device_session *session, cl_mem handle, device_memory *memory,
                           clf_error *error)
{
    *memory = (device_memory){0};
    cl_context context;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t bytes;
    void *host = NULL;
    TRY(ask_memory(handle, CL_MEM_CONTEXT, &context, sizeof(cl_context), error));
    TRY(ask_memory(handle, CL_MEM_TYPE, &type, sizeof type, error));
    TRY(ask_memory(handle, CL_MEM_FLAGS, &flags, sizeof flags, error));
    TRY(ask_memory(handle, CL_MEM_SIZE, &bytes, sizeof bytes, error));
    if (flags & CL_MEM_USE_HOST_PTR)
        TRY(ask_memory(handle, CL_MEM_HOST_PTR, &host, sizeof host, error));
    if (context != session->context)
        return INVALID(error, "the cl_mem belongs to another OpenCL context than the queue does");
    device_memory found = {.handle = handle,
                           .bytes = bytes,
                           .readable = !(flags & CL_MEM_WRITE_ONLY),
                           .writable = !(flags & CL_MEM_READ_ONLY),
                           .misaligned = (uintptr_t)host % sizeof(cl_float4) != 0,
                           .wrapped = true};
    if (type == CL_MEM_OBJECT_IMAGE2D)
        TRY(describe_image(&found, error));
    else if (type != CL_MEM_OBJECT_BUFFER)
        return INVALID(error, "the cl_mem has type 0x%X, but must be a buffer or an image2d",
                       (unsigned)type);
    TRY(find_root(&found, error));
    TRY(cl_check(clRetainMemObject(handle), "retain a memory object", error));
    *memory = found;
    return CLF_OK;
}

clf_status clf_memory_part(const device_memory *whole, uint64_t start, uint64_t bytes,
                           device_memory *memory, clf_error *error)
{
    TRY(cl_check(clRetainMemObject(whole->handle), "retain a memory object", error));
    *memory =
        (device_memory){whole->handle,    .bytes = bytes,   .start = start, .root = whole->handle,
                        .readable = true, .writable = true, .wrapped = true};
    return CLF_OK;
}

static void release_host(const device_session *session, device_memory *memory)
{
    if (memory->pinned) {
        (void)clEnqueueUnmapMemObject(session->queue, memory->pinned, memory->host, 0, NULL, NULL);
        (void)clReleaseMemObject(memory->pinned);
    } else if (!memory->wrapped) {
        free(memory->host);
    }
    *memory = (device_memory){0};
}

void clf_memory_release(device_session *session, device_memory *memory)
{
    if (memory->host)
        release_host(session, memory);
    if (!memory->handle)
        return;
    if (atomic_load(&memory->addressed))
        clf_address_hold(session, memory);
    (void)clReleaseMemObject(memory->handle);
    if (!memory->wrapped) {
        clf_mutex_lock(&session->lock);
        session->stats.live_bytes -= memory->bytes;
        clf_mutex_unlock(&session->lock);
    }
    *memory = (device_memory){0};
}

/* A run of texels is at most three rectangles: the end of a row, whole rows, the start of a row. */
static cl_int copy_texels(cl_command_queue queue, const device_memory *image, bool write,
                          uint64_t offset, char *data, size_t bytes)
{
    const size_t unit = texels[image->texel].bytes, width = image->width;
    cl_int code = CL_SUCCESS;
    for (size_t done = 0; done < bytes / unit && code == CL_SUCCESS;) {
        const uint64_t at = offset / unit + done;
        const size_t left = bytes / unit - done, x = (size_t)(at % width);
        const size_t origin[3] = {x, (size_t)(at / width), 0};
        const size_t region[3] = {left < width - x ? left : width - x,
                                  x || left < width ? 1 : left / width, 1};
        code = write ? clEnqueueWriteImage(queue, image->handle, CL_TRUE, origin, region, 0, 0,
                                           data + done * unit, 0, NULL, NULL)
                     : clEnqueueReadImage(queue, image->handle, CL_TRUE, origin, region, 0, 0,
                                          data + done * unit, 0, NULL, NULL);
        done += region[0] * region[1];
    }
    return code;
}

static clf_status copy(device_session *session, device_memory *memory, bool write, uint64_t offset,
                       void *data, size_t bytes, clf_error *error)
{
    const size_t unit = memory->texel ? texels[memory->texel].bytes : 1;
    if (offset > memory->bytes || bytes > memory->bytes - offset || offset % unit || bytes % unit)
        return INVALID(error,
                       "%zu bytes at %" PRIu64 " are not whole units of %zu within an object of "
                       "%" PRIu64 " bytes",
                       bytes, offset, unit, memory->bytes);
    if (memory->host && bytes)
        memmove(write ? memory->host + offset : data, write ? data : memory->host + offset, bytes);
    if (memory->host || !bytes)
        return CLF_OK;
    if (session->out_of_order)
        TRY(clf_queue_barrier(session, NULL, error));
    cl_command_queue queue = session->queue;
    cl_int code;
    if (memory->texel)
        code = copy_texels(queue, memory, write, offset, data, bytes);
    else if (write)
        code = clEnqueueWriteBuffer(queue, memory->handle, CL_TRUE, (size_t)offset, bytes, data, 0,
                                    NULL, NULL);
    else
        code = clEnqueueReadBuffer(queue, memory->handle, CL_TRUE, (size_t)offset, bytes, data, 0,
                                   NULL, NULL);
    atomic_fetch_add(&memory->copies, 1);
    TRY(cl_check(code, write ? "copy to the device" : "copy from the device", error));
    /* A blocking write may return as soon as the driver has its own copy of the data. */
    if (write && session->out_of_order)
        TRY(clf_queue_barrier(session, NULL, error));
    clf_programs_store_launched(session);
    return CLF_OK;
}

clf_status clf_memory_write(device_session *session, device_memory *memory, uint64_t offset,
                            const void *data, size_t bytes, clf_error *error)
{
    return copy(session, memory, true, offset, (void *)data, bytes, error);
}

clf_status clf_memory_read(device_session *session, device_memory *memory, uint64_t offset,
                           void *data, size_t bytes, clf_error *error)
{
    return copy(session, memory, false, offset, data, bytes, error);
}

clf_status clf_memory_write_rows(device_session *session, device_memory *memory, uint64_t offset,
                                 const void *data, const memory_rows *rows, clf_error *error)
{
    /* Some drivers want a whole pitch after the start of each row, so the last goes apart. */
    const size_t region[3] = {rows->width, rows->height - 1, 1}, last = region[1] * rows->pitch;
    for (size_t row = 0; memory->host && row < last; row += rows->pitch)
        memcpy(memory->host + offset + row, (const char *)data + row, rows->width);
    if (region[1] && !memory->host) {
        const size_t origin[3] = {(size_t)offset, 0, 0}, host_origin[3] = {0, 0, 0};
        if (session->out_of_order)
            TRY(clf_queue_barrier(session, NULL, error));
        TRY(cl_check(clEnqueueWriteBufferRect(session->queue, memory->handle, CL_TRUE, origin,
                                              host_origin, region, rows->pitch, 0, rows->pitch, 0,
                                              data, 0, NULL, NULL),
                     "copy rows to the device", error));
    }
    return clf_memory_write(session, memory, offset + last, (const char *)data + last, rows->width,
                            error);
}
