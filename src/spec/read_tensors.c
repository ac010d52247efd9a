/* The spec's "tensors", and the sources of data that they share with "expect". */
#include "spec/reader.h"

#include <math.h>

static clf_status read_element(const json *value, clf_dtype dtype, exact_number *number,
                               clf_error *error)
{
    TRY(clf_json_exact(value, number, error));
    /* A number just below the lowest i64 rounds to it. */
    if (dtype == CLF_I64 && !number->is_integer && number->real == -0x1p63)
        return MUST_BE(value, "written in digits, and within the range of i64", error);
    return clf_json_at(value, clf_dtype_check(dtype, *number, error), error);
}

static clf_status read_list(spec_reader *in, const json *list, clf_dtype dtype, const shape *dims,
                            data_source *source)
{
    int count;
    TRY(clf_json_list(list, &count, in->error));
    exact_number *numbers = ARENA_NEW(&in->spec->pool, exact_number, count);
    TRY_ALLOC(numbers, in->error);
    if (count && cJSON_IsArray(list->item->child))
        return MUST_BE(list, "a flat list, in row-major order", in->error);
    if (count != clf_shape_count(dims))
        return BAD_JSON(list, in->error, "has %d numbers, but shape %s takes %" PRId64, count,
                        clf_shape_name(dims).text, clf_shape_count(dims));
    for (EACH_JSON(element, list))
        TRY(read_element(&element, dtype, &numbers[element.index], in->error));
    source->list = numbers;
    return CLF_OK;
}

static clf_status find_tensor(spec_reader *in, const json *file, const json *key, const char *path,
                              stored_array *array)
{
    const char *name;
    const array_table *table = NULL;
    TRY(clf_json_string(key, &name, in->error));
    TRY(clf_json_at(file, clf_table_open(&in->files, path, &table, in->error), in->error));
    TRY(clf_json_at(key, clf_table_find(&in->files, table, name, array, in->error), in->error));
    array->path =
        strcmp(array->path, path) == 0 ? path : clf_arena_string(&in->spec->pool, array->path);
    return array->path ? CLF_OK : OUT_OF_MEMORY(in->error);
}

static clf_status read_file(spec_reader *in, const json *file, shape *dims, stored_array *array)
{
    const json key = clf_json_member(file->parent, "key");
    const char *path;
    TRY(clf_read_path(in, file, &path));
    TRY(key.item ? find_tensor(in, file, &key, path, array)
                 : clf_json_at(file, clf_npy_find(path, array, in->error), in->error));
    if (dims->rank >= 0 && !clf_shape_equal(dims, &array->shape))
        return BAD_JSON(file, in->error, "%s has shape %s, but must have shape %s", path,
                        clf_shape_name(&array->shape).text, clf_shape_name(dims).text);
    *dims = array->shape;
    return CLF_OK;
}

static clf_status read_bound(const json *random, const char *key, clf_dtype dtype, double *bound,
                             clf_error *error)
{
    const json value = clf_json_member(random, key);
    if (!value.item)
        return CLF_OK;
    if (!cJSON_IsNumber(value.item) || !isfinite(value.item->valuedouble))
        return MUST_BE(&value, "a finite number", error);
    *bound = value.item->valuedouble;
    return clf_json_at(&value, clf_dtype_check(dtype, real_number(*bound), error), error);
}

/* A double holds a seed exactly only below 2^53. */
static clf_status read_seed(const json *random, uint64_t *seed, clf_error *error)
{
    const json value = clf_json_member(random, "seed");
    const double number = !value.item                  ? 0
                          : cJSON_IsNumber(value.item) ? value.item->valuedouble
                                                       : NAN;
    if (number != floor(number) || fabs(number) >= 0x1p53)
        return MUST_BE(&value, "a whole number, below 2^53 in size", error);
    *seed = (uint64_t)(int64_t)number;
    return CLF_OK;
}

/* `random` may be absent. */
static clf_status read_random(const json *random, clf_dtype dtype, data_source *source,
                              clf_error *error)
{
    static const char *const keys[] = {"low", "high", "seed", NULL};
    double low = dtype == CLF_U8 || dtype == CLF_BOOL ? 0 : -1, high = 1;
    uint64_t seed;
    if (random->item)
        TRY(clf_json_object(random, keys, error));
    TRY(read_bound(random, "low", dtype, &low, error));
    TRY(read_bound(random, "high", dtype, &high, error));
    TRY(read_seed(random, &seed, error));
    *source = (data_source){DATA_RANDOM,
                            .random = {low, high, clf_random_start(random->parent->key, seed)}};
    return CLF_OK;
}

/* Unless `formula` is NULL, integers may be filled with one. */
static clf_status read_fill(spec_reader *in, const json *fill, clf_dtype dtype, data_source *source,
                            const char **formula)
{
    if (!formula || !dtype_is_integer(dtype) || !cJSON_IsString(fill->item) ||
        !in->spec->graph->size_count)
        return read_element(fill, dtype, &source->fill, in->error);
    double number;
    TRY(clf_read_formula(in, fill, formula, &number));
    source->fill = real_number(number);
    return clf_json_at(fill, clf_dtype_check(dtype, source->fill, in->error), in->error);
}

static clf_status read_source(spec_reader *in, const json *entry, clf_dtype dtype, shape *dims,
                              data_source *source, const char **formula)
{
    static const char *const keys[] = {
        [DATA_LIST] = "data", [DATA_FILL] = "fill", [DATA_FILE] = "file", [DATA_RANDOM] = "random"};
    json given = {0};
    *source = (data_source){.kind = DATA_NONE};
    for (int kind = DATA_LIST; kind <= DATA_RANDOM; kind++) {
        const json member = clf_json_member(entry, keys[kind]);
        if (member.item && given.item)
            return BAD_JSON(entry, in->error,
                            "has both \"%s\" and \"%s\", but may have one source of data",
                            given.key, member.key);
        if (member.item) {
            given = member;
            source->kind = (data_kind)kind;
        }
    }
    if (source->kind == DATA_FILE)
        return read_file(in, &given, dims, &source->file);
    const json key = clf_json_member(entry, "key"), absent_shape = {NULL, entry, "shape", 0};
    if (key.item)
        return BAD_JSON(&key, in->error, "is allowed only with a .safetensors or .gguf \"file\"");
    if (dims->rank < 0)
        return MUST_BE(&absent_shape, "given where there is no \"file\"", in->error);
    if (source->kind == DATA_LIST)
        return read_list(in, &given, dtype, dims, source);
    if (source->kind == DATA_FILL)
        return read_fill(in, &given, dtype, source, formula);
    return source->kind == DATA_RANDOM ? read_random(&given, dtype, source, in->error) : CLF_OK;
}

clf_status clf_read_data(spec_reader *in, const json *entry, clf_dtype dtype, shape *dims,
                         data_source *source)
{
    return read_source(in, entry, dtype, dims, source, NULL);
}

static clf_status read_tensor(spec_reader *in, const json *entry, spec_input *input)
{
    static const char *const keys[] = {"shape",  "dtype", "data",   "fill",    "file",    "key",
                                       "random", "const", "layout", "storage", "comment", NULL};
    TRY(clf_check_new_name(in, entry, entry->key));
    TRY(clf_json_object(entry, keys, in->error));
    const json sizes = clf_json_member(entry, "shape"), constant = clf_json_member(entry, "const");
    clf_tensor_params params;
    shape dims = {.rank = -1};
    TRY(clf_read_format(in, entry, &params));
    if (constant.item)
        TRY(clf_json_boolean(&constant, &params.constant, in->error));
    if (sizes.item)
        TRY(clf_read_shape(in, &sizes, &params.sizes, &dims));
    TRY(read_source(in, entry, params.dtype, &dims, &input->data, &input->formula));
    if (input->data.kind == DATA_NONE)
        TRY(read_random(&(json){NULL, entry, "random", 0}, params.dtype, &input->data, in->error));

    if (!params.dtype && input->data.kind == DATA_FILE)
        params.dtype = input->data.file.quantised;
    params.rank = dims.rank;
    memcpy(params.shape, dims.dims, sizeof params.shape);
    if (in->overrides[WORD_DTYPE] >= 0 && dtype_is_float(params.dtype))
        params.dtype = (clf_dtype)in->overrides[WORD_DTYPE];
    if (in->overrides[WORD_LAYOUT] >= 0 && dims.rank == 4)
        params.layout = (clf_layout)in->overrides[WORD_LAYOUT];
    if (in->overrides[WORD_STORAGE] >= 0 && dtype_is_float(params.dtype))
        params.storage = (clf_storage)in->overrides[WORD_STORAGE];
    TRY(clf_json_at(entry,
                    clf_graph_input(in->spec->graph, entry->key, &params, &input->value, in->error),
                    in->error));
    return clf_define_name(in, input->value);
}

clf_status clf_read_tensors(spec_reader *in, const json *tensors)
{
    clf_spec *spec = in->spec;
    spec->input_count = cJSON_GetArraySize(tensors->item);
    if (spec->input_count > MAX_SPEC_TENSORS)
        return BAD_JSON(tensors, in->error, "has %d entries, over the limit of %d",
                        spec->input_count, MAX_SPEC_TENSORS);
    TRY(clf_json_object(tensors, NULL, in->error));
    spec->inputs = ARENA_NEW(&spec->pool, spec_input, spec->input_count);
    TRY_ALLOC(spec->inputs, in->error);
    for (EACH_JSON(entry, tensors))
        TRY(read_tensor(in, &entry, &spec->inputs[entry.index]));
    return CLF_OK;
}
