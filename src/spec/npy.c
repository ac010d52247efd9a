/* A .npy file is a magic string, a version, a length, a Python dictionary, and the elements. */
#include "spec/array.h"

#include <stdlib.h>

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 20, HEADER_ALIGNMENT = 64 };
static const char magic[] = "\x93NUMPY";

static bool take_string(const char **at, char *string, size_t capacity)
{
    if (!clf_text_take(at, "'") && !clf_text_take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || (size_t)(end - *at) >= capacity)
        return false;
    memcpy(string, *at, (size_t)(end - *at));
    string[end - *at] = '\0';
    *at = end + 1;
    return true;
}

static clf_status malformed(const char *at, clf_error *error)
{
    return INVALID(error, "the header is malformed at `%.*s`",
                   (int)min64(30, (int64_t)strcspn(at, "\n")), at);
}

static clf_status parse_type(const char **at, stored_array *array, clf_error *error)
{
    char name[32] = "a record";
    (void)take_string(at, name, sizeof name);
    array->big_endian = name[0] == '>' || (name[0] != '<' && host_is_big_endian());
    if (clf_stored_set_type(array, FORMAT_NPY, name + strspn(name, "<>|=")))
        return CLF_OK;
    return INVALID(error, "the element type is %s, but must be f2, f4, f8, an integer or bool",
                   name);
}

static clf_status parse_shape(const char **at, shape *dims, clf_error *error)
{
    *dims = (shape){0};
    if (!clf_text_take(at, "("))
        return malformed(*at, error);
    while (!clf_text_take(at, ")")) {
        if (**at < '0' || **at > '9')
            return malformed(*at, error);
        if (dims->rank == CLF_MAX_RANK)
            return INVALID(error, "the rank is over the limit of %d", CLF_MAX_RANK);
        char *end;
        dims->dims[dims->rank++] = strtoll(*at, &end, 10);
        *at = end;
        (void)clf_text_take(at, "L"); /* Python 2 marks long integers. */
        if (!clf_text_take(at, ",") && **at != ')')
            return malformed(*at, error);
    }
    return clf_shape_check(dims, error);
}

static clf_status parse_entry(const char **at, stored_array *array, unsigned *seen,
                              clf_error *error)
{
    const char *start = *at;
    char key[32];
    if (!take_string(at, key, sizeof key) || !clf_text_take(at, ":"))
        return malformed(start, error);
    if (strcmp(key, "descr") == 0) {
        *seen |= 1;
        return parse_type(at, array, error);
    }
    if (strcmp(key, "shape") == 0) {
        *seen |= 2;
        return parse_shape(at, &array->shape, error);
    }
    *seen |= 4;
    array->fortran_order = clf_text_take(at, "True");
    if (strcmp(key, "fortran_order") != 0 || (!array->fortran_order && !clf_text_take(at, "False")))
        return malformed(start, error);
    return CLF_OK;
}

static clf_status parse_dictionary(const char *at, stored_array *array, clf_error *error)
{
    unsigned seen = 0;
    if (!clf_text_take(&at, "{"))
        return malformed(at, error);
    while (!clf_text_take(&at, "}")) {
        TRY(parse_entry(&at, array, &seen, error));
        if (!clf_text_take(&at, ",") && *at != '}')
            return malformed(at, error);
    }
    return seen == 7 ? CLF_OK
                     : INVALID(error, "the header must have descr, fortran_order and shape");
}

static clf_status read_header(const os_file *file, arena *pool, stored_array *array,
                              clf_error *error)
{
    TRY(clf_stored_check_kind(file, error));
    unsigned char start[MAGIC_BYTES + 6] = {0};
    TRY(clf_file_read_at(file, 0, start, (size_t)min64(sizeof start, (int64_t)file->bytes), error));
    if (memcmp(start, magic, MAGIC_BYTES) != 0)
        return INVALID(error, "not a .npy file (a .safetensors file needs a \"key\")");
    if (file->bytes < sizeof start)
        return INVALID(error, "the file is cut short, within its header");
    const int version = start[MAGIC_BYTES], length_bytes = version == 1 ? 2 : 4;
    if (version < 1 || version > 3)
        return INVALID(error, "the .npy version is %d, but must be 1, 2 or 3", version);
    const uint64_t length = clf_bytes_value(start + MAGIC_BYTES + 2, length_bytes, false);
    array->offset = (uint64_t)(MAGIC_BYTES + 2 + length_bytes) + length;
    if (length > MAX_HEADER_BYTES)
        return INVALID(error, "the header has %" PRIu64 " bytes, over the limit of %d", length,
                       MAX_HEADER_BYTES);
    if (array->offset > file->bytes)
        return INVALID(error, "the file is cut short, within its header");
    char *header;
    TRY(clf_file_load(file, array->offset - length, (size_t)length, pool, &header, error));
    TRY(parse_dictionary(header, array, error));
    return clf_stored_check_size(array, file, error);
}

clf_status clf_npy_find(const char *path, stored_array *array, clf_error *error)
{
    os_file file;
    TRY(clf_file_open(path, &file, error));
    *array = (stored_array){.path = path};
    arena pool = {0};
    const clf_status status = read_header(&file, &pool, array, error);
    clf_arena_free(&pool);
    if (status == CLF_INVALID)
        clf_error_prefix(error, "%s: ", path);
    clf_file_close(&file);
    return status;
}

static void add_header(text *out, const host_tensor *tensor)
{
    static const char *const types[PLAIN_DTYPES] = {"",   "f4", "f2", "f4", "i4",
                                                    "i8", "i1", "u1", "b1"};
    clf_text_add(out, magic);
    clf_text_append(out, "\1\0\0\0", 4); /* Version 1.0, and room for the length. */
    const size_t start = out->length;
    clf_text_format(out, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                    dtype_bytes(tensor->dtype) == 1 ? '|'
                    : host_is_big_endian()          ? '>'
                                                    : '<',
                    types[decoded_type(tensor->dtype)]);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        clf_text_format(out, "%s%" PRId64, axis ? ", " : "", tensor->shape.dims[axis]);
    clf_text_add(out, tensor->shape.rank == 1 ? ",), }" : "), }");
    clf_text_format(out, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - out->length % HEADER_ALIGNMENT), "");
    if (!out->failed) /* Six sizes never make it longer than 255 bytes. */
        out->data[start - 2] = (char)(out->length - start);
}

static void write_narrowed(os_writer *writer, const host_tensor *tensor)
{
    int32_t elements[4096];
    const int64_t total = clf_shape_count(&tensor->shape);
    for (int64_t first = 0; first < total; first += COUNT_OF(elements)) {
        const int64_t count = min64(COUNT_OF(elements), total - first);
        for (int64_t i = 0; i < count; i++)
            clf_element_write(elements, tensor->dtype, i, host_read(tensor, first + i));
        clf_writer_add(writer, elements, (size_t)(count * dtype_bytes(tensor->dtype)));
    }
}

clf_status clf_npy_write(const char *path, const host_tensor *tensor, clf_error *error)
{
    text header = {0};
    add_header(&header, tensor);
    os_writer *writer = NULL;
    const clf_status status =
        header.failed ? OUT_OF_MEMORY(error) : clf_writer_open(path, ACCESS_NORMAL, &writer, error);
    if (status == CLF_OK)
        clf_writer_add(writer, header.data, header.length);
    clf_text_free(&header);
    TRY(status);
    if (tensor->dtype == CLF_BF16 || decoded_type(tensor->dtype) == computed_type(tensor->dtype))
        clf_writer_add(writer, tensor->data, host_bytes(tensor));
    else
        write_narrowed(writer, tensor);
    return clf_writer_commit(writer, error);
}
