#include "spec/array.h"
#include "tensor/blocks.h"

uint64_t clf_bytes_value(const unsigned char *bytes, int count, bool big_endian)
{
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[big_endian ? i : count - 1 - i];
    return value;
}

bool clf_stored_set_type(stored_array *array, array_format format, const char *name)
{
    static const struct {
        const char *names[2]; /* By array_format. */
        number_kind kind;
        int bytes;
    } types[] = {
        {{"f8", "F64"}, NUMBER_FLOAT, 8},    {{"f4", "F32"}, NUMBER_FLOAT, 4},
        {{"f2", "F16"}, NUMBER_FLOAT, 2},    {{NULL, "BF16"}, NUMBER_BFLOAT, 2},
        {{"i8", "I64"}, NUMBER_SIGNED, 8},   {{"i4", "I32"}, NUMBER_SIGNED, 4},
        {{"i2", "I16"}, NUMBER_SIGNED, 2},   {{"i1", "I8"}, NUMBER_SIGNED, 1},
        {{"u8", "U64"}, NUMBER_UNSIGNED, 8}, {{"u4", "U32"}, NUMBER_UNSIGNED, 4},
        {{"u2", "U16"}, NUMBER_UNSIGNED, 2}, {{"u1", "U8"}, NUMBER_UNSIGNED, 1},
        {{"b1", "BOOL"}, NUMBER_BOOLEAN, 1},
    };
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (types[i].names[format] && strcmp(name, types[i].names[format]) == 0) {
            array->kind = types[i].kind;
            array->element_bytes = types[i].bytes;
            return true;
        }
    }
    return false;
}

clf_dtype clf_stored_type(const stored_array *array)
{
    const int bytes = array->element_bytes;
    if (array->quantised)
        return array->quantised;
    if (array->kind == NUMBER_FLOAT || array->kind == NUMBER_BFLOAT)
        return array->kind == NUMBER_BFLOAT ? CLF_BF16 : bytes == 2 ? CLF_F16 : CLF_F32;
    if (bytes == 1)
        return array->kind == NUMBER_BOOLEAN  ? CLF_BOOL
               : array->kind == NUMBER_SIGNED ? CLF_I8
                                              : CLF_U8;
    return bytes == 2 || (bytes == 4 && array->kind == NUMBER_SIGNED) ? CLF_I32 : CLF_I64;
}

int64_t clf_stored_size(const stored_array *array, int64_t count)
{
    return array->quantised ? dtype_size(array->quantised, count) : count * array->element_bytes;
}

clf_status clf_stored_check_size(const stored_array *array, const os_file *file, clf_error *error)
{
    const uint64_t end =
        array->offset + (uint64_t)clf_stored_size(array, clf_shape_count(&array->shape));
    if (end <= file->bytes)
        return CLF_OK;
    return INVALID(error,
                   "the file is cut short: shape %s needs %" PRIu64 " bytes, but it has %" PRIu64,
                   clf_shape_name(&array->shape).text, end, file->bytes);
}

clf_status clf_stored_check_kind(const os_file *file, clf_error *error)
{
    char start[32] = "";
    TRY(clf_file_read_at(file, 0, start, (size_t)min64(sizeof start - 1, (int64_t)file->bytes),
                         error));
    if (strstr(start, "version https://git-lfs") == start)
        return INVALID(error,
                       "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
    /* A .safetensors file could start so only with a header far over the limit. */
    if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0)
        return INVALID(error, "it is a zip archive, such as an .npz or a PyTorch checkpoint; "
                              "save its arrays as .npy or .safetensors");
    return CLF_OK;
}

bool clf_stored_is_native(const stored_array *array, clf_dtype dtype)
{
    if (array->quantised || dtype_is_quantised(dtype))
        return array->quantised == dtype;
    const number_kind kind = dtype == CLF_BF16         ? NUMBER_BFLOAT
                             : dtype == CLF_U8         ? NUMBER_UNSIGNED
                             : dtype_is_integer(dtype) ? NUMBER_SIGNED
                                                       : NUMBER_FLOAT;
    return dtype != CLF_BOOL && array->kind == kind && array->element_bytes == dtype_bytes(dtype) &&
           array->big_endian == host_is_big_endian() && !array->fortran_order;
}

static double float_from_bits(uint64_t bits, int bytes, clf_dtype narrow_type)
{
    const union {
        uint64_t bits;
        double number;
    } wide = {bits};
    const union {
        uint32_t bits;
        float number;
    } single = {(uint32_t)bits};
    const uint16_t narrow = (uint16_t)bits;
    if (bytes == 2)
        return clf_element_get(&narrow, narrow_type, 0);
    return bytes == 4 ? single.number : wide.number;
}

static exact_number decode(const stored_array *array, const unsigned char *element)
{
    const uint64_t bits = clf_bytes_value(element, array->element_bytes, array->big_endian);
    const uint64_t sign = (uint64_t)1 << (8 * array->element_bytes - 1);
    switch (array->kind) {
    case NUMBER_BOOLEAN:
        return integer_number(bits != 0);
    case NUMBER_UNSIGNED:
        return bits > INT64_MAX ? real_number((double)bits) : integer_number((int64_t)bits);
    case NUMBER_SIGNED:
        return integer_number((int64_t)((bits ^ sign) - sign));
    default:
        return real_number(float_from_bits(bits, array->element_bytes,
                                           array->kind == NUMBER_BFLOAT ? CLF_BF16 : CLF_F16));
    }
}

/* In place, from the last block to the first. */
static void decode_blocks(clf_dtype dtype, int count, exact_number *numbers)
{
    float values[LONGEST_BLOCK];
    const int length = block_length(dtype);
    for (int first = count - length; first >= 0; first -= length) {
        clf_blocks_decode(dtype, (char *)numbers + dtype_size(dtype, first), length, values);
        for (int i = 0; i < length; i++)
            numbers[first + i] = real_number(values[i]);
    }
}

clf_status clf_stored_read(const stored_array *array, const os_file *file, int64_t first, int count,
                           exact_number *numbers, clf_error *error)
{
    const size_t bytes = (size_t)array->element_bytes;
    TRY(clf_file_read_at(file, array->offset + (uint64_t)clf_stored_size(array, first), numbers,
                         (size_t)clf_stored_size(array, count), error));
    if (array->quantised) {
        decode_blocks(array->quantised, count, numbers);
        return CLF_OK;
    }
    /* No element is wider than its number, so going backwards overwrites none before it is read. */
    for (int i = count - 1; i >= 0; i--)
        numbers[i] = decode(array, (const unsigned char *)numbers + (size_t)i * bytes);
    return CLF_OK;
}
