#include "model/upload.h"

#include "runtime/tensor.h"

#include <stdlib.h>

enum { PART_ELEMENTS = 1 << 22 };

static clf_status upload_part(clf_tensor *tensor, const clf_part *part, const data_source *source,
                              const shape *dims, clf_error *error)
{
    const clf_dtype dtype = tensor->placement.view.dtype;
    void *elements;
    TRY(clf_data_make(source, dims, dtype, &elements, error));
    const clf_status status =
        clf_tensor_write_part(tensor, part, dtype, elements, (size_t)clf_shape_count(dims), error);
    free(elements);
    return status;
}

/* The part has one index on each axis before `axis`, and its first element is `first` in the file.
 */
static clf_status upload_along(clf_tensor *tensor, const stored_array *array, clf_part part,
                               int axis, int64_t first, clf_error *error)
{
    const int64_t size = part.shape[axis];
    int64_t inner = 1;
    for (int i = axis + 1; i < part.rank; i++)
        inner *= part.shape[i];
    for (part.start[axis] = 0; part.start[axis] < size; part.start[axis] += part.shape[axis]) {
        part.shape[axis] = clamp64(PART_ELEMENTS / inner, 1, size - part.start[axis]);
        const int64_t begin = first + part.start[axis] * inner;
        data_source rows = {DATA_FILE, .file = *array};
        rows.file.offset += (uint64_t)clf_stored_size(array, begin);
        memcpy(rows.file.shape.dims, part.shape, sizeof part.shape);
        TRY(inner > PART_ELEMENTS ? upload_along(tensor, array, part, axis + 1, begin, error)
                                  : upload_part(tensor, &part, &rows, &rows.file.shape, error));
    }
    return CLF_OK;
}

clf_status clf_upload(clf_tensor *tensor, const data_source *source, clf_error *error)
{
    const view *in = &tensor->placement.view;
    /* An integer that does not fit must be found before any is written, and named by its index. */
    if (source->kind != DATA_FILE || clf_shape_count(&in->shape) <= PART_ELEMENTS ||
        source->file.fortran_order || tensor->tiles->texel ||
        (dtype_is_integer(in->dtype) && !clf_stored_is_native(&source->file, in->dtype)))
        return upload_part(tensor, NULL, source, &in->shape, error);
    clf_part whole = {.size = sizeof whole, .rank = in->shape.rank};
    memcpy(whole.shape, in->shape.dims, sizeof whole.shape);
    return upload_along(tensor, &source->file, whole, 0, 0, error);
}
