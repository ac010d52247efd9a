#include "base/params.h"
#include "runtime/context.h"
#include "runtime/transfer.h"
#include "runtime/writes.h"

#include <stdlib.h>

clf_status clf_tensor_init(clf_context *context, const clf_tensor_params *params,
                           clf_tensor *tensor, clf_error *error)
{
    memset(tensor, 0, sizeof *tensor);
    tensor->context = context;
    tensor->serial = clf_context_serial(context);
    atomic_init(&tensor->references, 1);
    TRY(clf_session_require_device(context->session, error));
    return clf_tensor_open(context->session, params, tensor, error);
}

typedef struct tensor_request {
    clf_context *context;
    clf_tensor_params params;
    clf_tensor *tensor;
} tensor_request;

static clf_status attempt_tensor(void *user, clf_error *error)
{
    const tensor_request *request = user;
    return clf_tensor_init(request->context, &request->params, request->tensor, error);
}

clf_status clf_tensor_create(clf_context *context, const clf_tensor_params *params,
                             clf_tensor **tensor, clf_error *error)
{
    REQUIRE(tensor, error);
    *tensor = NULL;
    REQUIRE(context, error);
    REQUIRE(params, error);
    READ_PARAMS(clf_tensor_params, own, params, error);
    clf_tensor *made = malloc(sizeof *made);
    TRY_ALLOC(made, error);
    const clf_status status = clf_context_with_room(context, attempt_tensor,
                                                    &(tensor_request){context, own, made}, error);
    if (status != CLF_OK)
        free(made);
    TRY_AT(status, error, "tensor: ");
    clf_context_retain(context);
    *tensor = made;
    return CLF_OK;
}

void clf_tensor_release(clf_tensor *tensor)
{
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) > 1)
        return;
    clf_context *context = tensor->context;
    if (atomic_load(&tensor->watched)) {
        clf_writes_forget(tensor);
        clf_packs_forget(tensor);
    }
    clf_tensor_close(context->session, tensor);
    free(tensor);
    clf_context_release(context);
}

clf_status clf_tensor_mark_written(clf_tensor *tensor, clf_error *error)
{
    REQUIRE(tensor, error);
    clf_writes_note(tensor);
    return CLF_OK;
}

clf_status clf_tensor_describe(const clf_tensor *tensor, clf_tensor_info *info, clf_error *error)
{
    REQUIRE(tensor, error);
    const view *strided = &tensor->placement.view;
    const tiling *tiles = &tensor->placement.tiling;
    clf_tensor_info own = {.rank = strided->shape.rank,
                           .offset = tensor->offset,
                           .count = clf_shape_count(&strided->shape),
                           .dtype = strided->dtype,
                           .storage = tiles->storage,
                           .tile_count = tensor->tiles->host ? 0 : (size_t)tensor->tile_count,
                           .tile_elements = clf_array_of(tensor).tile_elements,
                           .image_width = (size_t)tiles->image_width};
    memcpy(own.shape, strided->shape.dims, (size_t)own.rank * sizeof *own.shape);
    memcpy(own.strides, strided->strides, (size_t)own.rank * sizeof *own.strides);
    return clf_params_write(info, &own, sizeof own, "clf_tensor_info", error);
}

cl_mem clf_tensor_tile(const clf_tensor *tensor, size_t index)
{
    if (!tensor || index >= (size_t)tensor->tile_count)
        return NULL;
    atomic_store(&tensor->tiles[index].shown, true);
    return tensor->tiles[index].handle;
}
