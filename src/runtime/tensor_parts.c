/* Reading, writing and viewing a tensor, or a part of one. */
#include "base/params.h"
#include "runtime/context.h"
#include "runtime/transfer.h"
#include "runtime/writes.h"

static clf_status find_part(const clf_tensor *tensor, const clf_part *given, device_array *array,
                            clf_error *error)
{
    *array = clf_array_of(tensor);
    if (!given)
        return CLF_OK;
    READ_PARAMS(clf_part, part, given, error);
    view *in = &array->view;
    if (part.rank != in->shape.rank)
        return INVALID(error, "the part has rank %d, but the tensor has shape %s", part.rank,
                       clf_shape_name(&in->shape).text);
    for (int axis = 0; axis < part.rank; axis++) {
        const int64_t start = part.start[axis], count = part.shape[axis],
                      size = in->shape.dims[axis];
        if (start < 0 || count < 0 || start > size || count > size - start)
            return INVALID(error,
                           "the part has %" PRId64 " elements from %" PRId64
                           " on axis %d, but its size is %" PRId64,
                           count, start, axis, size);
        if (axis == part.rank - 1 && (start | count) % block_length(in->dtype))
            return INVALID(error, "the part must be whole blocks: %s has %d elements in each",
                           clf_dtype_name(in->dtype), block_length(in->dtype));
        array->is_part |= count < size;
        *in = clf_view_slice(in, axis, start, count, 1);
    }
    return CLF_OK;
}

static clf_status check_copy(const view *in, clf_dtype host_type, const void *data, size_t count,
                             clf_error *error)
{
    if (host_type < CLF_F32 || (int)host_type >= DTYPE_COUNT)
        return INVALID(error, "host_type is %d, but must be an element type, such as CLF_F32",
                       (int)host_type);
    if (dtype_is_quantised(host_type) && host_type != in->dtype)
        return INVALID(
            error,
            "host_type is %s, but the tensor is %s; blocks go only to and from their own type",
            clf_dtype_name(host_type), clf_dtype_name(in->dtype));
    const shape *dims = &in->shape;
    if (count != (uint64_t)clf_shape_count(dims))
        return INVALID(error, "count is %zu, but a tensor of shape %s has %" PRId64 " elements",
                       count, clf_shape_name(dims).text, clf_shape_count(dims));
    if (count && !data)
        return INVALID(error, "data is NULL, but count is %zu", count);
    return CLF_OK;
}

clf_status clf_tensor_write_part(clf_tensor *tensor, const clf_part *part, clf_dtype host_type,
                                 const void *data, size_t count, clf_error *error)
{
    REQUIRE(tensor, error);
    device_array array;
    TRY(find_part(tensor, part, &array, error));
    TRY(check_copy(&array.view, host_type, data, count, error));
    if (tensor->overlaps_itself)
        return INVALID(error, "the tensor cannot be written: it overlaps itself by its strides");
    const clf_status status =
        clf_array_write(tensor->context->session, &array, host_type, data, error);
    clf_writes_note(tensor);
    return status;
}

clf_status clf_tensor_read_part(clf_tensor *tensor, const clf_part *part, clf_dtype host_type,
                                void *data, size_t count, clf_error *error)
{
    REQUIRE(tensor, error);
    device_array array;
    TRY(find_part(tensor, part, &array, error));
    TRY(check_copy(&array.view, host_type, data, count, error));
    return clf_array_read(tensor->context->session, &array, host_type, data, error);
}

clf_status clf_tensor_write(clf_tensor *tensor, clf_dtype host_type, const void *data, size_t count,
                            clf_error *error)
{
    REQUIRE(tensor, error);
    return clf_tensor_write_part(tensor, NULL, host_type, data, count, error);
}

clf_status clf_tensor_read(clf_tensor *tensor, clf_dtype host_type, void *data, size_t count,
                           clf_error *error)
{
    REQUIRE(tensor, error);
    return clf_tensor_read_part(tensor, NULL, host_type, data, count, error);
}

clf_status clf_tensor_view(clf_tensor *tensor, const clf_part *part, clf_tensor **out,
                           clf_error *error)
{
    REQUIRE(out, error);
    *out = NULL;
    REQUIRE(tensor, error);
    device_array array;
    TRY(find_part(tensor, part, &array, error));
    if (tensor->tile_count > 1 || tensor->tiles->texel || tensor->tiles->host)
        return FAIL(error, CLF_UNSUPPORTED, "a view needs a tensor in one buffer, but this is %s",
                    tensor->tiles->host    ? "on the host"
                    : tensor->tiles->texel ? "in images"
                                           : "in several");
    clf_tensor_params params = {.size = sizeof params,
                                .rank = array.view.shape.rank,
                                .dtype = array.view.dtype,
                                .constant = tensor->constant,
                                .memory = clf_tensor_tile(tensor, 0),
                                .offset = array.view.offset,
                                .strides = array.view.strides};
    memcpy(params.shape, array.view.shape.dims, sizeof params.shape);
    return clf_tensor_create(tensor->context, &params, out, error);
}
