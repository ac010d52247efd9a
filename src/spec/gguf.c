/* A .gguf file is a header, typed metadata, a list of tensors, and then their aligned data. Its
 * sizes come innermost first. */
#include "spec/table.h"

#include "base/text.h"
#include "tensor/blocks.h"

#include <stdlib.h>

enum { WINDOW_BYTES = 1 << 14, USUAL_ALIGNMENT = 32, MOST_ENTRIES = 1 << 20, MOST_NESTING = 8 };
enum { MAX_HEADER_BYTES = 256 << 20, VALUE_STRING = 8, VALUE_ARRAY = 9 };

/* By their numbers in the file. A plain type has its name in .safetensors. */
static const struct tensor_type {
    const char *plain;
    clf_dtype quantised;
} tensor_types[] = {[0] = {.plain = "F32"},    [1] = {.plain = "F16"},    [2] = {NULL, CLF_Q4_0},
                    [3] = {NULL, CLF_Q4_1},    [6] = {NULL, CLF_Q5_0},    [7] = {NULL, CLF_Q5_1},
                    [8] = {NULL, CLF_Q8_0},    [10] = {NULL, CLF_Q2_K},   [11] = {NULL, CLF_Q3_K},
                    [12] = {NULL, CLF_Q4_K},   [13] = {NULL, CLF_Q5_K},   [14] = {NULL, CLF_Q6_K},
                    [20] = {NULL, CLF_IQ4_NL}, [23] = {NULL, CLF_IQ4_XS}, [24] = {.plain = "I8"},
                    [25] = {.plain = "I16"},   [26] = {.plain = "I32"},   [27] = {.plain = "I64"},
                    [28] = {.plain = "F64"},   [30] = {.plain = "BF16"},  [39] = {NULL, CLF_MXFP4}};
static const char *const value_types[] = {"U8",   "I8", "U16", "I16", "U32", "I32", "F32",
                                          "BOOL", NULL, NULL,  "U64", "I64", "F64"};

typedef struct gguf_reader {
    const os_file *file;
    arena *pool;
    clf_error *error;
    uint64_t at, window_begin, window_end;
    unsigned char window[WINDOW_BYTES];
} gguf_reader;

/* Refuses more items than the rest of the header could hold, before any room is made for them. */
static clf_status check_room(const gguf_reader *in, uint64_t count, uint64_t bytes_each)
{
    if (count > (in->file->bytes - in->at) / bytes_each)
        return INVALID(in->error, "the file is cut short, within its header");
    if (count > (MAX_HEADER_BYTES - in->at) / bytes_each)
        return INVALID(in->error, "the header is over the limit of %d bytes", MAX_HEADER_BYTES);
    return CLF_OK;
}

static clf_status take(gguf_reader *in, void *bytes, uint64_t length)
{
    TRY(check_room(in, length, 1));
    const uint64_t first = in->at;
    in->at += length;
    if (length > WINDOW_BYTES)
        return clf_file_read_at(in->file, first, bytes, (size_t)length, in->error);
    if (in->at > in->window_end) {
        const size_t filled = (size_t)min64(WINDOW_BYTES, (int64_t)(in->file->bytes - first));
        TRY(clf_file_read_at(in->file, first, in->window, filled, in->error));
        in->window_begin = first;
        in->window_end = first + filled;
    }
    memcpy(bytes, in->window + (first - in->window_begin), (size_t)length);
    return CLF_OK;
}

static clf_status take_integer(gguf_reader *in, int bytes, uint64_t *value)
{
    unsigned char raw[8];
    TRY(take(in, raw, (uint64_t)bytes));
    *value = clf_bytes_value(raw, bytes, false);
    return CLF_OK;
}

static clf_status take_text(gguf_reader *in, struct table_text *out)
{
    uint64_t length;
    TRY(take_integer(in, 8, &length));
    TRY(check_room(in, length, 1));
    char *bytes = ARENA_NEW(in->pool, char, length + 1);
    TRY_ALLOC(bytes, in->error);
    *out = (struct table_text){bytes, (size_t)length};
    return take(in, bytes, length);
}

static clf_status take_values(gguf_reader *in, uint64_t type, uint64_t count, int depth,
                              table_metadata *out);

static clf_status take_array(gguf_reader *in, int depth, table_metadata *out)
{
    uint64_t type, count;
    if (depth > MOST_NESTING)
        return INVALID(in->error, "arrays are nested more than %d deep", MOST_NESTING);
    TRY(take_integer(in, 4, &type));
    TRY(take_integer(in, 8, &count));
    return take_values(in, type, count, depth + 1, out);
}

/* An array of arrays is passed over, and has no values. */
static clf_status take_values(gguf_reader *in, uint64_t type, uint64_t count, int depth,
                              table_metadata *out)
{
    if (type >= COUNT_OF(value_types))
        return INVALID(in->error, "there is no value type %" PRIu64, type);
    stored_array *numbers = &out->numbers;
    *numbers = (stored_array){.path = in->file->path, .offset = in->at, .element_bytes = 8};
    if (value_types[type])
        (void)clf_stored_set_type(numbers, FORMAT_SAFETENSORS, value_types[type]);
    TRY(check_room(in, count, (uint64_t)numbers->element_bytes));
    out->count = type == VALUE_ARRAY ? 0 : (int64_t)count;
    if (value_types[type]) {
        in->at += count * (uint64_t)numbers->element_bytes;
        return CLF_OK;
    }
    struct table_text *texts = ARENA_NEW(in->pool, struct table_text, out->count);
    TRY_ALLOC(out->texts = texts, in->error);
    for (uint64_t i = 0; i < count; i++)
        TRY(type == VALUE_STRING ? take_text(in, &texts[i])
                                 : take_array(in, depth, &(table_metadata){0}));
    return CLF_OK;
}

static clf_status take_metadata(gguf_reader *in, const char *key, array_table *out,
                                uint64_t *alignment)
{
    table_metadata added = {.key = key};
    uint64_t type;
    TRY(take_integer(in, 4, &type));
    TRY(type == VALUE_ARRAY ? take_array(in, 0, &added) : take_values(in, type, 1, 0, &added));
    if (strcmp(key, "general.alignment") == 0) {
        exact_number given = {0};
        if (added.count == 1 && !added.texts)
            TRY(clf_stored_read(&added.numbers, in->file, 0, 1, &given, in->error));
        if (!given.is_integer || given.integer < 1 || given.integer > UINT32_MAX)
            return INVALID(in->error, "it must be a whole number from 1 to 2^32 - 1");
        *alignment = (uint64_t)given.integer;
    }
    return clf_table_add_metadata(out, in->pool, &added, in->error);
}

/* A type that clfuse lacks is a fault only for those who read that tensor. */
static clf_status take_tensor(gguf_reader *in, uint64_t alignment, table_entry *out)
{
    stored_array *array = &out->array;
    uint64_t rank, size, type;
    TRY(take_integer(in, 4, &rank));
    if (rank > CLF_MAX_RANK)
        return INVALID(in->error, "its rank is %" PRIu64 ", but the limit is %d", rank,
                       CLF_MAX_RANK);
    array->shape.rank = (int)rank;
    while (rank--) {
        TRY(take_integer(in, 8, &size));
        array->shape.dims[rank] = size > INT64_MAX ? INT64_MAX : (int64_t)size;
    }
    TRY(clf_shape_check(&array->shape, in->error));
    TRY(take_integer(in, 4, &type));
    TRY(take_integer(in, 8, &array->offset));
    if (array->offset % alignment || array->offset > INT64_MAX / 2)
        return INVALID(in->error,
                       "its offset is %" PRIu64 ", but must be a multiple of %" PRIu64
                       " within the file",
                       array->offset, alignment);
    const struct tensor_type known =
        type < COUNT_OF(tensor_types) ? tensor_types[type] : (struct tensor_type){0};
    array->quantised = known.quantised;
    if (known.plain)
        (void)clf_stored_set_type(array, FORMAT_SAFETENSORS, known.plain);
    else if (!known.quantised)
        TRY_ALLOC(out->fault = clf_arena_format(
                      in->pool, "has GGUF type %" PRIu64 ", which is not supported", type),
                  in->error);
    return clf_check_rows(&array->shape, array->quantised, in->error);
}

static int by_offset(const void *a, const void *b)
{
    const uint64_t first = ((const table_entry *)a)->array.offset,
                   second = ((const table_entry *)b)->array.offset;
    return (first > second) - (first < second);
}

/* A wrong type or size shows as a tensor that runs into the next. */
static clf_status place_tensors(const gguf_reader *in, uint64_t data_start, array_table *out)
{
    /* An empty tensor may lie past the end of the file. */
    for (int i = 0; i < out->entry_count; i++) {
        stored_array *array = &out->entries[i].array;
        array->offset = clf_shape_count(&array->shape) ? array->offset + data_start : 0;
    }
    table_entry *sorted =
        clf_arena_copy(in->pool, out->entries, (size_t)out->entry_count, sizeof *sorted);
    TRY_ALLOC(sorted, in->error);
    qsort(sorted, (size_t)out->entry_count, sizeof *sorted, by_offset);
    const char *before = "";
    uint64_t end = 0;
    for (const table_entry *next = sorted; next < sorted + out->entry_count; next++) {
        if (!clf_shape_count(&next->array.shape))
            continue;
        if (next->array.offset < end)
            return INVALID(in->error, "the tensor \"%.200s\" overlaps \"%.200s\"", before,
                           next->name);
        TRY_AT(clf_stored_check_size(&next->array, in->file, in->error), in->error,
               "the tensor \"%.200s\": ", next->name);
        end = next->array.offset +
              (uint64_t)clf_stored_size(&next->array, clf_shape_count(&next->array.shape));
        before = next->name;
    }
    return CLF_OK;
}

static clf_status take_counts(gguf_reader *in, uint64_t *tensors, uint64_t *keys)
{
    uint64_t version;
    TRY(take_integer(in, 4, &version));
    if (version && version % 0x10000 == 0)
        return INVALID(in->error, "it is big-endian GGUF, which is not supported");
    if (version != 2 && version != 3)
        return INVALID(in->error, "it is GGUF version %" PRIu64 ", but must be 2 or 3", version);
    TRY(take_integer(in, 8, tensors));
    TRY(take_integer(in, 8, keys));
    if (*tensors > MOST_ENTRIES || *keys > MOST_ENTRIES)
        return INVALID(in->error,
                       "it lists %" PRIu64 " tensors and %" PRIu64
                       " keys, but the limit is %d of each",
                       *tensors, *keys, MOST_ENTRIES);
    return CLF_OK;
}

clf_status clf_gguf_read(const os_file *file, arena *pool, array_table *out, clf_error *error)
{
    gguf_reader in = {.file = file, .pool = pool, .error = error, .at = 4};
    uint64_t tensors, keys, alignment = USUAL_ALIGNMENT;
    struct table_text name;
    TRY(take_counts(&in, &tensors, &keys));
    for (uint64_t i = 0; i < keys; i++) {
        TRY(take_text(&in, &name));
        TRY_AT(take_metadata(&in, name.bytes, out, &alignment), error,
               "the key \"%.200s\": ", name.bytes);
    }
    for (uint64_t i = 0; i < tensors; i++) {
        TRY(take_text(&in, &name));
        table_entry entry = {name.bytes, .array.path = file->path};
        TRY_AT(take_tensor(&in, alignment, &entry), error, "the tensor \"%.200s\": ", name.bytes);
        TRY(clf_table_add_entry(out, pool, &entry, error));
    }
    return place_tensors(&in, (uint64_t)round_up((int64_t)in.at, (int64_t)alignment), out);
}

static size_t add_integer(os_writer *writer, size_t bytes, int64_t value)
{
    for (size_t i = 0; i < bytes; i++)
        clf_writer_add(writer, &(unsigned char){(unsigned char)(value >> 8 * i)}, 1);
    return bytes;
}

clf_status clf_gguf_write(const char *path, const shape *dims, clf_dtype dtype, const void *blocks,
                          clf_error *error)
{
    static const char start[] = "GGUF\3\0\0\0"
                                "\1\0\0\0\0\0\0\0"
                                "\0\0\0\0\0\0\0\0"
                                "\4\0\0\0\0\0\0\0" GGUF_ONLY_TENSOR;
    static const char zeros[USUAL_ALIGNMENT];
    int type = 0;
    while (tensor_types[type].quantised != dtype)
        type++;
    os_writer *writer;
    TRY(clf_writer_open(path, ACCESS_NORMAL, &writer, error));
    size_t length = sizeof start - 1;
    clf_writer_add(writer, start, length);
    length += add_integer(writer, 4, dims->rank);
    for (int axis = dims->rank - 1; axis >= 0; axis--)
        length += add_integer(writer, 8, dims->dims[axis]);
    length += add_integer(writer, 4, type);
    length += add_integer(writer, 8, 0);
    clf_writer_add(writer, zeros, (USUAL_ALIGNMENT - length % USUAL_ALIGNMENT) % USUAL_ALIGNMENT);
    clf_writer_add(writer, blocks, (size_t)dtype_size(dtype, clf_shape_count(dims)));
    return clf_writer_commit(writer, error);
}
