/* Tensors on the host. */
#include "reference/job.h"

#include <stdlib.h>

enum { PARTIAL_SUMS = 8 };

void clf_host_write(host_tensor *tensor, int64_t index, exact_number value)
{
    value = clf_dtype_convert(tensor->dtype, value);
    if (value.is_integer)
        ((int64_t *)tensor->data)[index] = value.integer;
    else
        ((float *)tensor->data)[index] = (float)value.real;
}

void clf_host_set(host_tensor *tensor, int64_t index, double value)
{
    clf_host_write(tensor, index, real_number(value));
}

clf_status clf_host_create(const shape *dims, clf_dtype dtype, host_tensor *tensor,
                           clf_error *error)
{
    const uint64_t count = (uint64_t)clf_shape_count(dims);
    *tensor = (host_tensor){.shape = *dims, .dtype = dtype};
    if (count <= SIZE_MAX / sizeof(int64_t))
        tensor->data = calloc(1, host_bytes(tensor) + !count);
    if (!tensor->data)
        return FAIL(error, CLF_NO_MEMORY, "out of host memory for a tensor of shape %s",
                    clf_shape_name(dims).text);
    return CLF_OK;
}

void clf_host_free(host_tensor *tensor)
{
    free(tensor->data);
    tensor->data = NULL;
}

double clf_host_dot(const float *a, const float *b, int64_t count)
{
    /* Several sums, so that no addition waits for the one before. */
    double partial[PARTIAL_SUMS] = {0}, sum = 0;
    int64_t i = 0;
    for (; i + PARTIAL_SUMS <= count; i += PARTIAL_SUMS)
        for (int j = 0; j < PARTIAL_SUMS; j++)
            partial[j] += (double)a[i + j] * b[i + j];
    for (int j = 0; i && j < PARTIAL_SUMS; j++)
        sum += partial[j];
    for (; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

const float *clf_host_transpose(reference_job *job, const float *data, int64_t count, int64_t rows,
                                int64_t columns)
{
    if (rows <= 1 || columns <= 1)
        return data;
    float *copy = ARENA_NEW(&job->pool, float, count *rows *columns);
    for (int64_t matrix = 0; copy && matrix < count; matrix++)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                copy[(matrix * columns + column) * rows + row] = *data++;
    return copy;
}
