/* The spec's "ops". Their attributes are read by the kinds that each op's table gives. */
#include "spec/reader.h"

#include "ops/op.h"
#include "ops/template.h"

static const char *const common_keys[] = {"op",      "out",     "dtype", "layout",
                                          "storage", "comment", NULL};

typedef struct op_reader {
    spec_reader *in;
    const json *entry;
    const op_definition *definition;
    clf_op_params params;
    arena pool; /* For this op alone. */
} op_reader;

static bool is_common_key(const op_reader *op, const char *key)
{
    return strcmp(key, "in") == 0 ? op->definition != &clf_op_map
                                  : clf_index_among(common_keys, key) >= 0;
}

static clf_status unknown_key(const op_reader *op, const json *member)
{
    word_list known = {0};
    for (const attr_definition *attr = op->definition->attrs; attr->name; attr++)
        clf_list_word(&known, attr->name);
    return BAD_JSON(member, op->in->error,
                    "unknown key; %s takes %s, %sout, dtype, layout, storage and comment",
                    op->definition->name, known.text, is_common_key(op, "in") ? "in, " : "");
}

static clf_status read_numbers(const json *value, clf_attr *attr, clf_error *error)
{
    attr->count = 1;
    if (!cJSON_IsArray(value->item))
        return cJSON_IsNumber(value->item) ? clf_json_number(value, attr->numbers, error)
                                           : MUST_BE(value, "a number or a list of numbers", error);
    attr->count = (size_t)cJSON_GetArraySize(value->item);
    if (attr->count > CLF_MAX_ATTR_NUMBERS)
        return BAD_JSON(value, error, "has %zu numbers, over the limit of %d", attr->count,
                        CLF_MAX_ATTR_NUMBERS);
    for (EACH_JSON(number, value))
        TRY(clf_json_number(&number, &attr->numbers[number.index], error));
    return CLF_OK;
}

static clf_status read_attr(const op_reader *op, const json *value, clf_attr *attr)
{
    clf_error *error = op->in->error;
    const attr_definition *definition = clf_op_attr(op->definition, value->key);
    if (!definition)
        return unknown_key(op, value);
    const attr_kind kind = definition->kind;
    attr->name = value->key;
    if (kind == ATTR_PATH)
        return clf_read_path(op->in, value, &attr->text);
    if (kind == ATTR_TEXT || (kind == ATTR_BOOLEAN_OR_TEXT && cJSON_IsString(value->item)))
        return clf_json_string(value, &attr->text, error);
    if (kind == ATTR_LIST || kind == ATTR_NUMBER)
        TRY(clf_read_formulas(op->in, value, &attr->text));
    if (attr->text)
        return CLF_OK;
    if (kind == ATTR_LIST)
        return read_numbers(value, attr, error);
    attr->count = 1;
    if (kind == ATTR_NUMBER)
        return clf_json_number(value, attr->numbers, error);
    bool flag;
    TRY(clf_json_boolean(value, &flag, error));
    attr->numbers[0] = flag;
    return CLF_OK;
}

static clf_status read_attrs(op_reader *op)
{
    clf_attr *attrs = NULL;
    for (EACH_JSON(member, op->entry)) {
        if (is_common_key(op, member.key))
            continue;
        clf_attr attr = {0};
        TRY(read_attr(op, &member, &attr));
        TRY_ALLOC(ARENA_PUSH(&op->pool, attrs, op->params.attr_count, attr), op->in->error);
    }
    op->params.attrs = attrs;
    return CLF_OK;
}

static clf_value *make_inputs(op_reader *op, int count)
{
    clf_value *inputs = ARENA_NEW(&op->pool, clf_value, count);
    op->params.inputs = inputs;
    op->params.input_count = (size_t)count;
    return inputs;
}

static clf_status count_text(const json *place, const char *source, size_t *total, size_t limit,
                             clf_error *error)
{
    *total += strlen(source);
    if (*total <= limit)
        return CLF_OK;
    return BAD_JSON(
        place, error,
        "with this one, the spec's ops of its kind have %zu bytes of text, over the limit of %zu",
        *total, limit);
}

static clf_status read_map_inputs(op_reader *op)
{
    clf_error *error = op->in->error;
    const json member = clf_json_member(op->entry, "expr");
    const char *source;
    expr formula;
    TRY(clf_json_string(&member, &source, error));
    TRY(clf_json_at(&member, clf_expr_parse(source, &op->pool, &formula, error), error));
    if (!clf_names_find(&op->in->spec->names, "inf"))
        clf_expr_take_infinity(&formula);
    TRY(count_text(&member, source, &op->in->expr_bytes, MAX_SPEC_EXPR_BYTES, error));
    clf_value *inputs = make_inputs(op, formula.name_count);
    TRY_ALLOC(inputs, error);
    for (int i = 0; i < formula.name_count; i++)
        TRY(clf_find_name(op->in, &member, formula.names[i], &inputs[i]));
    return CLF_OK;
}

static clf_status read_inputs(op_reader *op)
{
    const json list = clf_json_member(op->entry, "in");
    int count;
    TRY(clf_json_list(&list, &count, op->in->error));
    clf_value *inputs = make_inputs(op, count);
    TRY_ALLOC(inputs, op->in->error);
    for (EACH_JSON(name, &list))
        TRY(clf_read_name(op->in, &name, &inputs[name.index]));
    return CLF_OK;
}

static clf_status read_result_name(op_reader *op, const json *name, int index)
{
    const char **names = op->params.names;
    TRY(clf_json_string(name, &names[index], op->in->error));
    for (int i = 0; i < index; i++)
        if (strcmp(names[i], names[index]) == 0)
            return MUST_BE(name, "a new name; a name is defined once", op->in->error);
    return clf_check_new_name(op->in, name, names[index]);
}

/* A template says how many it has. Its check refuses a count that is out of range. */
static int count_results(const op_reader *op)
{
    const json given = clf_json_member(op->entry, "results");
    const double count = cJSON_IsNumber(given.item) ? given.item->valuedouble : 0;
    return count >= 1 && count <= CLF_MAX_RESULTS ? (int)count : op->definition->result_count;
}

static clf_status read_result_names(op_reader *op)
{
    const json out = clf_json_member(op->entry, "out");
    const int count = count_results(op);
    if (count == 1 && cJSON_IsString(out.item))
        return read_result_name(op, &out, 0);
    if (!cJSON_IsArray(out.item) || cJSON_GetArraySize(out.item) != count)
        return MUST_BE(&out,
                       count == 1   ? "a name"
                       : count == 2 ? "a list of two names"
                                    : "a list of three names",
                       op->in->error);
    for (EACH_JSON(name, &out))
        TRY(read_result_name(op, &name, name.index));
    return CLF_OK;
}

static clf_status add_op(op_reader *op)
{
    spec_reader *in = op->in;
    clf_value results[CLF_MAX_RESULTS];
    const char *fault = NULL;
    const clf_status status =
        clf_graph_add_op(in->spec->graph, &op->params, results, &fault, in->error);
    if (status != CLF_OK)
        return clf_json_at(fault ? &(json){NULL, op->entry, fault, 0} : op->entry, status,
                           in->error);
    if (in->spec->graph->nodes[in->spec->graph->node_count - 1].result_count != count_results(op))
        return BAD_JSON(op->entry, in->error, "results must be a plain number");
    for (int i = 0; i < count_results(op); i++) {
        /* Whether the override applies is known only now that the result has a type. */
        graph_value *result = &in->spec->graph->values[results[i]];
        if (in->overrides[WORD_STORAGE] >= 0 && dtype_is_float(result->dtype))
            result->storage = (clf_storage)in->overrides[WORD_STORAGE];
        TRY(clf_define_name(in, results[i]));
    }
    return CLF_OK;
}

static clf_status read_op(op_reader *op)
{
    clf_error *error = op->in->error;
    TRY(clf_json_object(op->entry, NULL, error));
    const json name = clf_json_member(op->entry, "op");
    op_id id;
    TRY(clf_json_string(&name, &op->params.op, error));
    TRY(clf_json_at(&name, clf_op_find(op->params.op, &id, error), error));
    op->definition = clf_op_definition(id);
    TRY(read_attrs(op));
    TRY(id == OP_map ? read_map_inputs(op) : read_inputs(op));
    TRY(read_result_names(op));
    clf_tensor_params format;
    TRY(clf_read_format(op->in, op->entry, &format));
    op->params.dtype = format.dtype;
    op->params.layout = format.layout;
    op->params.storage = format.storage;
    TRY(add_op(op));
    if (id != OP_template)
        return CLF_OK;
    const clf_graph *graph = op->in->spec->graph;
    const template_settings *user = graph->nodes[graph->node_count - 1].settings.user;
    return count_text(op->entry, user->source, &op->in->template_bytes, MAX_SPEC_TEMPLATE_BYTES,
                      error);
}

clf_status clf_read_ops(spec_reader *in, const json *ops)
{
    int count;
    TRY(clf_json_list(ops, &count, in->error));
    if ((in->entries += count) > MAX_SPEC_OPS)
        return BAD_JSON(ops, in->error, "has %d ops, over the limit of %d", in->entries,
                        MAX_SPEC_OPS);
    for (EACH_JSON(entry, ops)) {
        op_reader op = {.in = in, .entry = &entry, .params.size = sizeof op.params};
        flow_reader *read_flow = clf_flow_reader(&entry);
        const clf_status status = read_flow ? read_flow(in, &entry) : read_op(&op);
        clf_arena_free(&op.pool);
        TRY(status);
    }
    return CLF_OK;
}
