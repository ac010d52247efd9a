/* The top level of an op-spec. */
#include "spec/reader.h"

#include <math.h>

/* An input that is also an output is copied, since outputs are taken before updates. */
static clf_status copy_input(const spec_reader *in, clf_value *value)
{
    const graph_value input = in->spec->graph->values[*value];
    clf_attr sizes = {.name = "shape", .count = (size_t)input.shape.rank};
    for (int axis = 0; axis < input.shape.rank; axis++)
        sizes.numbers[axis] = (double)input.shape.dims[axis];
    sizes.text = input.sizes;
    return clf_graph_op(in->spec->graph,
                        CLF_OP("reshape", CLF_INPUTS(*value), .attrs = &sizes, .attr_count = 1,
                               .storage = input.storage, .names = {input.name}),
                        value, in->error);
}

static clf_status read_output(spec_reader *in, const json *string, name_table *positions,
                              clf_value *value)
{
    clf_graph *graph = in->spec->graph;
    TRY(clf_read_name(in, string, value));
    const char *name = graph->values[*value].name;
    if (clf_names_find(positions, name))
        return BAD_JSON(string, in->error, "\"%.200s\" is already an output; each is listed once",
                        name);
    TRY_ALLOC(clf_names_add(positions, &in->scratch, name, string->index + 1), in->error);
    if (*value <= in->spec->input_count)
        TRY(copy_input(in, value));
    return clf_graph_output(graph, *value, in->error);
}

static clf_status read_outputs(spec_reader *in, const json *outputs, name_table *positions)
{
    clf_spec *spec = in->spec;
    TRY(clf_json_list(outputs, &spec->output_count, in->error));
    if (!spec->output_count)
        return MUST_BE(outputs, "a list of one name or more", in->error);
    spec->outputs = ARENA_NEW(&spec->pool, spec_output, spec->output_count);
    TRY_ALLOC(spec->outputs, in->error);
    for (EACH_JSON(name, outputs))
        TRY(read_output(in, &name, positions, &spec->outputs[name.index].value));
    return CLF_OK;
}

static clf_status settle_types(spec_reader *in, const json *root)
{
    clf_spec *spec = in->spec;
    const json key = clf_json_member(root, "mixed_precision");
    const clf_dtype narrow = (clf_dtype)max64(in->overrides[WORD_DTYPE], CLF_DTYPE_AUTO);
    bool is_mixed = false;
    if (key.item)
        TRY(clf_json_boolean(&key, &is_mixed, in->error));
    spec->narrowed = dtype_bytes(narrow) == 2;
    if (narrow ? spec->narrowed : is_mixed)
        TRY(clf_assign_precision(in, narrow));
    const tolerance of_floats = clf_default_tolerance(spec->graph, spec->math, CLF_F32);
    for (spec_output *output = spec->outputs; output < spec->outputs + spec->output_count; output++)
        output->limit = dtype_is_integer(spec->graph->values[output->value].dtype)
                            ? (tolerance){0, 0}
                            : of_floats;
    return CLF_OK;
}

static clf_status read_updates(const spec_reader *in, const json *updates)
{
    TRY(clf_json_object(updates, NULL, in->error));
    if (in->spec->flow.has_parts)
        return BAD_JSON(updates, in->error, "cannot be in a spec with count, if or loop");
    for (EACH_JSON(entry, updates)) {
        clf_value input, next;
        TRY(clf_find_name(in, &entry, entry.key, &input));
        TRY(clf_read_name(in, &entry, &next));
        TRY(clf_json_at(&entry, clf_graph_update(in->spec->graph, input, next, in->error),
                        in->error));
    }
    return CLF_OK;
}

static clf_status read_limit(const json *entry, const char *key, double *limit, clf_error *error)
{
    const json value = clf_json_member(entry, key);
    if (!value.item)
        return CLF_OK;
    TRY(clf_json_number(&value, limit, error));
    return *limit >= 0 ? CLF_OK : MUST_BE(&value, "at least 0", error);
}

static clf_status read_expectation(spec_reader *in, const json *entry, spec_output *output)
{
    static const char *const keys[] = {"data",    "fill",    "file",  "key", "nmse",
                                       "max_abs", "comment", "shape", NULL};
    const graph_value *value = &in->spec->graph->values[output->value];
    const json sizes = clf_json_member(entry, "shape");
    output->expected_shape = value->shape;
    TRY(clf_json_object(entry, keys, in->error));
    if (sizes.item && !in->spec->flow.has_parts)
        return BAD_JSON(&sizes, in->error, "is only for a spec with count, if or loop");
    if (sizes.item)
        TRY(clf_json_shape(&sizes, &output->expected_shape, in->error));
    output->has_own_limit =
        clf_json_member(entry, "nmse").item || clf_json_member(entry, "max_abs").item;
    /* Integers must be equal only where the spec sets no limit of its own. */
    if (dtype_is_integer(value->dtype) && output->has_own_limit)
        output->limit = (tolerance){INFINITY, INFINITY};
    TRY(read_limit(entry, "nmse", &output->limit.nmse, in->error));
    TRY(read_limit(entry, "max_abs", &output->limit.max_abs, in->error));
    return clf_read_data(in, entry, decoded_type(value->dtype), &output->expected_shape,
                         &output->expected);
}

static clf_status read_expect(spec_reader *in, const json *expect, const name_table *positions)
{
    TRY(clf_json_object(expect, NULL, in->error));
    for (EACH_JSON(entry, expect)) {
        const int position = clf_names_find(positions, entry.key);
        if (!position)
            return BAD_JSON(&entry, in->error, "\"%.200s\" must be listed in \"outputs\"",
                            entry.key);
        TRY(read_expectation(in, &entry, &in->spec->outputs[position - 1]));
    }
    return CLF_OK;
}

static clf_status read_heading(const spec_reader *in, const json *root)
{
    static const char *const keys[] = {
        "version", "name",    "comment",   "tensors",         "ops",   "outputs", "expect",
        "math",    "updates", "recording", "mixed_precision", "sizes", "counts",  NULL};
    clf_spec *spec = in->spec;
    const json version = clf_json_member(root, "version"), name = clf_json_member(root, "name");
    /* The version comes first, since a later one may have other keys. */
    if (!version.item)
        TRY(clf_json_object(root, keys, in->error));
    if (cJSON_GetNumberValue(version.item) != SPEC_VERSION)
        return MUST_BE(&version, "1", in->error);
    TRY(clf_json_object(root, keys, in->error));
    const char *title = "";
    if (name.item)
        TRY(clf_json_string(&name, &title, in->error));
    int math;
    TRY(clf_read_word(in, root, WORD_MATH, &math));
    math = in->overrides[WORD_MATH] >= 0 ? in->overrides[WORD_MATH] : math;
    spec->math = math ? (clf_math)math : CLF_MATH_EXACT;
    if (in->overrides[WORD_STORAGE] >= 0)
        spec->storage = (clf_storage)in->overrides[WORD_STORAGE];
    spec->name = clf_arena_string(&spec->pool, title);
    return spec->name ? CLF_OK : OUT_OF_MEMORY(in->error);
}

static clf_status read_root(spec_reader *in, const json *root, const char *size_overrides)
{
    const json tensors = clf_json_member(root, "tensors"), ops = clf_json_member(root, "ops"),
               outputs = clf_json_member(root, "outputs"), expect = clf_json_member(root, "expect"),
               updates = clf_json_member(root, "updates");
    name_table positions = {0}; /* Of the outputs, from 1. */
    TRY(read_heading(in, root));
    TRY(clf_graph_create(&in->spec->graph, in->error));
    TRY(clf_read_sizes(in, root, size_overrides));
    TRY(clf_read_tensors(in, &tensors));
    TRY(clf_read_ops(in, &ops));
    TRY(read_outputs(in, &outputs, &positions));
    if (in->spec->flow.has_parts)
        TRY(clf_end_part(in));
    TRY(clf_flow_require_first(&in->spec->flow, in->spec->graph, in->error));
    if (updates.item)
        TRY(read_updates(in, &updates));
    TRY(settle_types(in, root));
    return expect.item ? read_expect(in, &expect, &positions) : CLF_OK;
}

static clf_status read_overrides(spec_reader *in, const clf_spec_params *params)
{
    const char *const words[WORD_KINDS] = {[WORD_DTYPE] = params->dtype,
                                           [WORD_LAYOUT] = params->layout,
                                           [WORD_STORAGE] = params->storage,
                                           [WORD_MATH] = params->math};
    for (word_kind kind = 0; kind < WORD_KINDS; kind++) {
        const int value = in->overrides[kind] = words[kind] ? clf_word_find(kind, words[kind]) : -1;
        if (words[kind] && (value < 0 || (kind == WORD_DTYPE && !dtype_is_float((clf_dtype)value))))
            return INVALID(in->error, "the %s override is \"%s\", but must be %s",
                           clf_word_keys[kind], words[kind],
                           kind == WORD_DTYPE ? "f32, f16 or bf16" : clf_word_choices[kind]);
    }
    return CLF_OK;
}

static clf_status read_document(spec_reader *in, const clf_spec_params *params, cJSON **document)
{
    char *bytes = (char *)params->text;
    size_t length = bytes ? strlen(bytes) : 0;
    if (!bytes)
        TRY(clf_file_read(params->path, MAX_JSON_BYTES, &in->scratch, &bytes, &length, in->error));
    in->spec->text_hash = clf_hash(bytes, length);
    clf_status status = clf_json_parse(bytes, length, document, in->error);
    if (status == CLF_OK)
        status = read_root(in, &(json){.item = *document}, params->sizes);
    if (status != CLF_OK && params->path)
        clf_error_prefix(in->error, "%s: ", params->path);
    return status;
}

clf_status clf_spec_read(const clf_spec_params *params, clf_spec *spec, clf_error *error)
{
    spec_reader in = {.spec = spec, .error = error};
    TRY(read_overrides(&in, params));
    if (params->path && !(spec->path = clf_arena_string(&spec->pool, params->path)))
        return OUT_OF_MEMORY(error);
    cJSON *document = NULL;
    const clf_status status = read_document(&in, params, &document);
    cJSON_Delete(document);
    clf_arena_free(&in.scratch);
    clf_arena_free(&in.files.pool);
    return status;
}

double clf_spec_flops(const clf_spec *spec)
{
    double flops = 0;
    for (int i = 0; i < spec->graph->node_count; i++)
        flops += clf_node_flops(spec->graph, &spec->graph->nodes[i]);
    return flops;
}

clf_status clf_spec_check_index(const char *what, size_t index, int count, clf_error *error)
{
    if (index < (size_t)count)
        return CLF_OK;
    return INVALID(error, "the %s index is %zu, but the spec has %d", what, index, count);
}
