#include "spec/data.h"

#include <stdlib.h>

enum { CHUNK = 2048 };

typedef struct destination {
    void *elements;
    int64_t count;
    clf_dtype dtype;   /* That values are rounded to. */
    clf_dtype held_as; /* The same type, or f32. */
} destination;

static void store(const destination *to, int64_t first, const double *numbers, int count)
{
    if (to->dtype == CLF_F32)
        for (int i = 0; i < count; i++)
            ((float *)to->elements)[first + i] = (float)numbers[i];
    else if (to->dtype == to->held_as)
        for (int i = 0; i < count; i++)
            clf_element_set(to->elements, to->dtype, first + i, numbers[i]);
    else
        for (int i = 0; i < count; i++)
            ((float *)to->elements)[first + i] = (float)clf_dtype_round(to->dtype, numbers[i]);
}

uint64_t clf_random_start(const char *name, uint64_t seed)
{
    uint64_t hash = 0xCBF29CE484222325U; /* FNV-1a */
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001B3U;
    return hash + seed;
}

/* Uniform in [0, 1), by SplitMix64. */
static double random_fraction(uint64_t start, int64_t index)
{
    uint64_t z = start + ((uint64_t)index + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return (int32_t)((z ^ z >> 31) >> 40) * 0x1p-24;
}

static void make_random(const data_source *source, const destination *to)
{
    const double low = source->random.low, span = source->random.high - low;
    double numbers[CHUNK];
    for (int64_t first = 0; first < to->count; first += CHUNK) {
        const int count = (int)min64(CHUNK, to->count - first);
        for (int i = 0; i < count; i++) {
            /* Volatile, since a fused multiply-add would give other bits. */
            const volatile double above = span * random_fraction(source->random.start, first + i);
            numbers[i] = (float)(low + above);
        }
        store(to, first, numbers, count);
    }
}

static void make_fill(double value, const destination *to)
{
    const int64_t bytes = dtype_bytes(to->held_as);
    store(to, 0, &value, to->count > 0);
    for (int64_t done = 1; done < to->count; done *= 2)
        memcpy((char *)to->elements + done * bytes, to->elements,
               (size_t)(min64(done, to->count - done) * bytes));
}

/* The row-major index of the element that is at `index` when the first axis runs fastest. */
static int64_t from_fortran(const shape *dims, int64_t index)
{
    int64_t row_major = 0;
    for (int axis = 0; axis < dims->rank; axis++) {
        row_major = row_major * dims->dims[axis] + index % dims->dims[axis];
        index /= dims->dims[axis];
    }
    return row_major;
}

static clf_status read_elements(const stored_array *array, const os_file *file,
                                const destination *to, clf_error *error)
{
    const bool is_native = array->kind == NUMBER_FLOAT && array->element_bytes == 4 &&
                           array->big_endian == host_is_big_endian() && !array->fortran_order;
    if (is_native && to->dtype == CLF_F32)
        return clf_file_read_at(file, array->offset, to->elements, (size_t)to->count * 4, error);
    double numbers[CHUNK];
    for (int64_t first = 0; first < to->count; first += CHUNK) {
        const int count = (int)min64(CHUNK, to->count - first);
        TRY(clf_stored_read(array, file, first, count, numbers, error));
        if (!array->fortran_order)
            store(to, first, numbers, count);
        for (int i = 0; array->fortran_order && i < count; i++)
            store(to, from_fortran(&array->shape, first + i), &numbers[i], 1);
    }
    return CLF_OK;
}

static clf_status make_from_file(const stored_array *array, const destination *to, clf_error *error)
{
    os_file file;
    TRY(clf_file_open(array->path, &file, error));
    const clf_status status = read_elements(array, &file, to, error);
    clf_file_close(&file);
    return status;
}

static clf_status make(const data_source *source, const destination *to, clf_error *error)
{
    if (source->kind == DATA_FILE)
        return make_from_file(&source->file, to, error);
    if (source->kind == DATA_LIST)
        store(to, 0, source->list, (int)to->count);
    else if (source->kind == DATA_FILL)
        make_fill(source->fill, to);
    else
        make_random(source, to);
    return CLF_OK;
}

clf_status clf_data_make(const data_source *source, const shape *dims, clf_dtype dtype,
                         void **elements, clf_error *error)
{
    const int64_t count = clf_shape_count(dims);
    const uint64_t bytes = (uint64_t)(count + 1) * (uint64_t)dtype_bytes(dtype);
    *elements = bytes == (size_t)bytes ? malloc((size_t)bytes) : NULL;
    TRY_ALLOC(*elements, error);
    const clf_status status = make(source, &(destination){*elements, count, dtype, dtype}, error);
    if (status != CLF_OK) {
        free(*elements);
        *elements = NULL;
    }
    return status;
}

clf_status clf_data_host(const data_source *source, const shape *dims, clf_dtype dtype,
                         host_tensor *tensor, clf_error *error)
{
    TRY(clf_host_create(dims, dtype, tensor, error));
    const destination to = {tensor->data, clf_shape_count(dims), dtype, host_type(dtype)};
    const clf_status status = make(source, &to, error);
    if (status != CLF_OK)
        clf_host_free(tensor);
    return status;
}
