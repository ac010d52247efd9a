#include "spec/write.h"

#include "ops/op.h"
#include "ops/template.h"
#include "spec/json.h"
#include "spec/spec.h"
#include "spec/table.h"
#include "spec/words.h"

typedef struct spec_writer {
    const spec_draft *draft;
    const clf_graph *graph;
    text *out;
    const char **names;    /* Indexed by clf_value. */
    const char *separator; /* What comes before the next entry of the open section. */
} spec_writer;

static bool choose_names(spec_writer *self)
{
    name_table taken = {0};
    self->names = ARENA_NEW(self->out->pool, const char *, self->graph->value_count);
    for (clf_value value = 1; self->names && value < self->graph->value_count; value++) {
        const char *given = self->graph->values[value].name;
        /* In an expression, `inf` is a number only while no value has that name. */
        const char *name = clf_name_is_valid(given) && strcmp(given, "inf") != 0 ? given : "v";
        while (name && clf_names_find(&taken, name))
            name = clf_arena_format(self->out->pool, "%s_%d", name, (int)value);
        if (!name || !clf_names_add(&taken, self->out->pool, name, value))
            return false;
        self->names[value] = name;
    }
    return self->names != NULL;
}

static void open_section(spec_writer *self, const char *key, char bracket)
{
    clf_text_format(self->out, ",\n  \"%s\": %c", key, bracket);
    self->separator = "\n    ";
}

/* `key` is the value that names the entry, or 0 in a list. */
static void open_entry(spec_writer *self, clf_value key)
{
    clf_text_add(self->out, self->separator);
    if (key)
        clf_text_format(self->out, "\"%s\": ", self->names[key]);
    self->separator = ",\n    ";
}

static void add_text_member(text *out, const char *key, const char *string)
{
    clf_text_format(out, ", \"%s\": ", key);
    clf_json_add_string(out, string);
}

static void add_format(const spec_writer *self, clf_value value)
{
    const written_value *more = &self->draft->values[value];
    add_text_member(self->out, "dtype",
                    clf_word_name(WORD_DTYPE, self->graph->values[value].dtype));
    if (more->layout)
        add_text_member(self->out, "layout", clf_word_name(WORD_LAYOUT, more->layout));
    if (more->storage)
        add_text_member(self->out, "storage", clf_word_name(WORD_STORAGE, more->storage));
}

static void add_tensor(spec_writer *self, clf_value id)
{
    const graph_value *value = &self->graph->values[id];
    open_entry(self, id);
    clf_text_format(self->out, "{\"shape\": %s", clf_shape_name(&value->shape).text);
    add_format(self, id);
    if (value->kind == VALUE_CONSTANT)
        clf_text_add(self->out, ", \"const\": true");
    if (value->kind == VALUE_SCALAR) {
        clf_text_add(self->out, ", \"fill\": ");
        clf_json_add_element(self->out, real_number(self->draft->values[id].scalar));
    } else {
        add_text_member(self->out, "file", self->draft->values[id].file);
        if (dtype_is_quantised(value->dtype))
            add_text_member(self->out, "key", GGUF_ONLY_TENSOR);
    }
    clf_text_add(self->out, "}");
}

/* A map's operands go by the order of the names in its expression; in a spec they go by name. */
static void add_expression(const spec_writer *self, const graph_node *node, const char *source)
{
    const expr *formula = &node->settings.formula;
    text renamed = {.pool = self->out->pool};
    for (size_t length; *source; source += length) {
        double number;
        const bool is_number = strchr("0123456789.", *source) != NULL;
        length = is_number ? clf_number_parse(source, &number) : clf_name_length(source);
        length += !length;
        const bool is_call = source[length + strspn(source + length, " \t\r\n")] == '(';
        int operand = is_call ? formula->name_count : 0;
        while (operand < formula->name_count &&
               (strncmp(formula->names[operand], source, length) != 0 ||
                formula->names[operand][length]))
            operand++;
        if (operand < formula->name_count)
            clf_text_add(&renamed, self->names[node->inputs[operand]]);
        else
            clf_text_append(&renamed, source, length);
    }
    add_text_member(self->out, "expr", clf_text_string(&renamed));
    self->out->failed |= renamed.failed;
}

static void add_attr(text *out, const graph_node *node, const clf_attr *attr)
{
    if (attr->text) {
        add_text_member(out, attr->name, attr->text);
        return;
    }
    const attr_kind kind = clf_op_attr(clf_op_definition(node->op), attr->name)->kind;
    clf_text_format(out, ", \"%s\": ", attr->name);
    if (kind == ATTR_BOOLEAN || kind == ATTR_BOOLEAN_OR_TEXT) {
        clf_text_add(out, attr->numbers[0] != 0 ? "true" : "false");
        return;
    }
    clf_text_add(out, kind == ATTR_NUMBER ? "" : "[");
    for (size_t i = 0; i < attr->count; i++) {
        clf_text_add(out, i ? ", " : "");
        clf_json_add_number(out, attr->numbers[i]);
    }
    clf_text_add(out, kind == ATTR_NUMBER ? "" : "]");
}

static void add_attrs(const spec_writer *self, const graph_node *node)
{
    for (int i = 0; i < node->attr_count; i++) {
        const clf_attr *attr = &node->attrs[i];
        const bool gives_source =
            strcmp(attr->name, "file") == 0 || strcmp(attr->name, "source") == 0;
        if (node->op == OP_map && attr->text) {
            add_expression(self, node, attr->text);
        } else if (node->op == OP_template && gives_source) {
            add_text_member(self->out, "name", node->settings.user->name);
            add_text_member(self->out, "source", node->settings.user->source);
        } else if (node->op != OP_template || strcmp(attr->name, "name") != 0) {
            add_attr(self->out, node, attr);
        }
    }
}

static void add_names(const spec_writer *self, const char *key, const clf_value *values, int count,
                      bool as_list)
{
    clf_text_format(self->out, ", \"%s\": %s", key, as_list ? "[" : "");
    for (int i = 0; i < count; i++)
        clf_text_format(self->out, "%s\"%s\"", i ? ", " : "", self->names[values[i]]);
    clf_text_add(self->out, as_list ? "]" : "");
}

static void add_op(spec_writer *self, const graph_node *node)
{
    open_entry(self, 0);
    clf_text_format(self->out, "{\"op\": \"%s\"", clf_op_name(node->op));
    if (node->op != OP_map)
        add_names(self, "in", node->inputs, node->input_count, true);
    add_names(self, "out", node->results, node->result_count, node->result_count > 1);
    add_format(self, node->results[0]);
    add_attrs(self, node);
    clf_text_add(self->out, "}");
}

static void add_ending(spec_writer *self)
{
    const int count = self->graph->value_count;
    const written_value *values = self->draft->values;
    open_section(self, "outputs", '[');
    for (clf_value id = 1; id < count; id++) {
        if (!values[id].is_output)
            continue;
        open_entry(self, 0);
        clf_json_add_string(self->out, self->names[id]);
    }
    clf_text_add(self->out, "\n  ]");
    open_section(self, "updates", '{');
    for (clf_value id = 1; id < count; id++) {
        if (!self->graph->values[id].update)
            continue;
        open_entry(self, id);
        clf_json_add_string(self->out, self->names[self->graph->values[id].update]);
    }
    clf_text_add(self->out, "\n  }");
    open_section(self, "expect", '{');
    for (clf_value id = 1; id < count; id++) {
        if (!values[id].expected)
            continue;
        open_entry(self, id);
        clf_text_add(self->out, "{\"file\": ");
        clf_json_add_string(self->out, values[id].expected);
        clf_text_add(self->out, "}");
    }
    clf_text_add(self->out, "\n  }\n}\n");
}

static void add_spec(spec_writer *self)
{
    clf_text_format(self->out, "{\n  \"version\": %d,\n  \"recording\": %s,\n  \"math\": \"%s\"",
                    SPEC_VERSION, self->draft->recording,
                    clf_word_name(WORD_MATH, self->draft->math));
    open_section(self, "tensors", '{');
    for (clf_value id = 1; id < self->graph->value_count; id++)
        if (self->graph->values[id].kind != VALUE_RESULT)
            add_tensor(self, id);
    clf_text_add(self->out, "\n  }");
    open_section(self, "ops", '[');
    for (int i = 0; i < self->graph->node_count; i++)
        add_op(self, &self->graph->nodes[i]);
    clf_text_add(self->out, "\n  ]");
    add_ending(self);
}

void clf_spec_write(const spec_draft *draft, text *out)
{
    spec_writer self = {.draft = draft, .graph = draft->graph, .out = out};
    if (choose_names(&self))
        add_spec(&self);
    else
        out->failed = true;
}
