#include "spec/data.h"
#include "base/hash.h"
#include "tensor/blocks.h"

#include <math.h>
#include <stdlib.h>

enum { CHUNK = 1024 };

typedef struct destination {
    void *elements;
    int64_t count;
    clf_dtype dtype;   /* That values are rounded to. */
    clf_dtype held_as; /* The same type, or its computed_type. */
    double *largest;   /* If not NULL, the elements are only measured. */
} destination;

static clf_status store(const destination *to, int64_t first, const exact_number *numbers,
                        int count, clf_error *error)
{
    for (int i = 0; i < count; i++) {
        const exact_number number = numbers[i];
        if (to->largest) {
            if (fabs(number.real) > *to->largest && isfinite(number.real))
                *to->largest = fabs(number.real);
        } else if (to->dtype == CLF_F32 && !number.is_integer) {
            ((float *)to->elements)[first + i] = (float)number.real;
        } else {
            TRY_AT(clf_dtype_check(to->dtype, number, error), error, "element %" PRId64 " ",
                   first + i);
            clf_element_write(to->elements, to->held_as, first + i,
                              to->dtype == to->held_as ? number
                                                       : clf_dtype_convert(to->dtype, number));
        }
    }
    return CLF_OK;
}

data_source clf_data_poison(clf_dtype dtype)
{
    const exact_number unlikely = integer_number(dtype == CLF_U8   ? 199
                                                 : dtype == CLF_I8 ? -99
                                                                   : -1000000000);
    return (data_source){DATA_FILL, .fill = dtype_is_integer(dtype)
                                                ? clf_dtype_convert(dtype, unlikely)
                                                : real_number(NAN)};
}

uint64_t clf_random_start(const char *name, uint64_t seed)
{
    uint64_t hash = 0xCBF29CE484222325U; /* FNV-1a */
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001B3U;
    return hash + seed;
}

/* Uniform in [0, 1). */
static double random_fraction(uint64_t start, int64_t index)
{
    return (int32_t)(split_mix(start, index) >> 40) * 0x1p-24;
}

static clf_status make_random(const data_source *source, const destination *to, clf_error *error)
{
    const double low = source->random.low, span = source->random.high - low;
    exact_number numbers[CHUNK];
    for (int64_t first = 0; first < to->count; first += CHUNK) {
        const int count = (int)min64(CHUNK, to->count - first);
        for (int i = 0; i < count; i++) {
            /* Volatile, since a fused multiply-add would give other bits. */
            const volatile double above = span * random_fraction(source->random.start, first + i);
            numbers[i] = real_number((float)(low + above));
            /* Rounding to f32 may pass the end of an integer type. */
            if (dtype_is_integer(to->dtype))
                numbers[i] =
                    clf_dtype_convert(to->dtype == CLF_BOOL ? CLF_U8 : to->dtype, numbers[i]);
        }
        TRY(store(to, first, numbers, count, error));
    }
    return CLF_OK;
}

static clf_status make_fill(exact_number value, const destination *to, clf_error *error)
{
    const int64_t bytes = dtype_bytes(to->held_as);
    TRY(store(to, 0, &value, to->count > 0, error));
    for (int64_t done = 1; done < to->count; done *= 2)
        memcpy((char *)to->elements + done * bytes, to->elements,
               (size_t)(min64(done, to->count - done) * bytes));
    return CLF_OK;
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
    if (!to->largest && to->dtype == to->held_as && clf_stored_is_native(array, to->dtype))
        return clf_file_read_at(file, array->offset, to->elements,
                                (size_t)dtype_size(to->dtype, to->count), error);
    exact_number numbers[CHUNK];
    for (int64_t first = 0; first < to->count; first += CHUNK) {
        const int count = (int)min64(CHUNK, to->count - first);
        TRY(clf_stored_read(array, file, first, count, numbers, error));
        if (!array->fortran_order)
            TRY_AT(store(to, first, numbers, count, error), error, "%s: ", array->path);
        for (int i = 0; array->fortran_order && i < count; i++)
            TRY_AT(store(to, from_fortran(&array->shape, first + i), &numbers[i], 1, error), error,
                   "%s: ", array->path);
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

static clf_status make(const data_source *source, const destination *to, clf_error *error);

/* Blocks that no file has as they are, are made of floats. */
static clf_status make_quantised(const data_source *source, const destination *to, clf_error *error)
{
    const bool keeps_floats = to->held_as == CLF_F32;
    void *other = malloc((size_t)dtype_size(keeps_floats ? to->dtype : CLF_F32, to->count) + 1);
    TRY_ALLOC(other, error);
    float *floats = keeps_floats ? to->elements : other;
    void *blocks = keeps_floats ? other : to->elements;
    const clf_status status =
        make(source, &(destination){floats, to->count, CLF_F32, CLF_F32, NULL}, error);
    if (status == CLF_OK)
        clf_blocks_encode(to->dtype, floats, to->count, blocks);
    if (status == CLF_OK && keeps_floats)
        clf_blocks_decode(to->dtype, blocks, to->count, floats);
    free(other);
    return status;
}

static clf_status make(const data_source *source, const destination *to, clf_error *error)
{
    if (dtype_is_quantised(to->dtype) &&
        (source->kind != DATA_FILE || source->file.quantised != to->dtype))
        return make_quantised(source, to, error);
    if (source->kind == DATA_FILE)
        return make_from_file(&source->file, to, error);
    if (source->kind == DATA_LIST)
        return store(to, 0, source->list, (int)to->count, error);
    return source->kind == DATA_FILL ? make_fill(source->fill, to, error)
                                     : make_random(source, to, error);
}

clf_status clf_data_fill(const data_source *source, int64_t count, clf_dtype dtype, void *elements,
                         clf_error *error)
{
    return make(source, &(destination){elements, count, dtype, dtype, NULL}, error);
}

clf_status clf_data_make(const data_source *source, const shape *dims, clf_dtype dtype,
                         void **elements, clf_error *error)
{
    const int64_t count = clf_shape_count(dims);
    const uint64_t bytes = (uint64_t)dtype_size(dtype, count + 1);
    *elements = bytes == (size_t)bytes ? malloc((size_t)bytes) : NULL;
    TRY_ALLOC(*elements, error);
    const clf_status status = clf_data_fill(source, count, dtype, *elements, error);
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
    const destination to = {tensor->data, clf_shape_count(dims), dtype, computed_type(dtype), NULL};
    const clf_status status = make(source, &to, error);
    if (status != CLF_OK)
        clf_host_free(tensor);
    return status;
}

clf_status clf_data_largest(const data_source *source, const shape *dims, double *largest,
                            clf_error *error)
{
    const destination to = {.count = source->kind == DATA_FILL ? 1 : clf_shape_count(dims),
                            .largest = largest};
    *largest =
        source->kind == DATA_RANDOM ? fmax(fabs(source->random.low), fabs(source->random.high)) : 0;
    return source->kind == DATA_RANDOM ? CLF_OK : make(source, &to, error);
}
