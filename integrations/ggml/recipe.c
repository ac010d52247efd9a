#include "recipe.h"

#include <stdio.h>

enum { MOST_ATTRS = 8, LONGEST_SIZES = 24 * CLF_MAX_RANK };

static bool holds_sizes(const char *attr)
{
    return !strcmp(attr, "shape") || !strcmp(attr, "size") || !strcmp(attr, "start") ||
           !strcmp(attr, "stop");
}

static const double *numbers_of(const recipe *self, const recipe_attr *attr)
{
    return !attr->count ? NULL
                        : (holds_sizes(attr->name) ? self->sizes.items : self->constants.items) +
                              attr->first;
}

static bool same_bytes(const void *a, const void *b, int count, size_t size)
{
    return !count || memcmp(a, b, (size_t)count * size) == 0;
}

static bool repeats(const recipe *self, const recipe_call *old, const recipe_call *fresh,
                    const clf_attr *attrs)
{
    if (old->op != fresh->op || old->dtype != fresh->dtype ||
        old->attr_count != fresh->attr_count ||
        memcmp(old->operands, fresh->operands, sizeof old->operands) != 0)
        return false;
    for (int i = 0; i < old->attr_count; i++) {
        const recipe_attr *attr = &self->attrs.items[old->first_attr + i];
        if (attr->name != attrs[i].name || attr->text != attrs[i].text ||
            attr->count != (int)attrs[i].count ||
            !same_bytes(numbers_of(self, attr), attrs[i].numbers, attr->count, sizeof(double)))
            return false;
    }
    return true;
}

static bool add_attr(recipe *self, const clf_attr *given)
{
    const bool is_sizes = holds_sizes(given->name);
    const recipe_attr attr = {given->name, given->text,
                              is_sizes ? self->sizes.count : self->constants.count,
                              (int)given->count};
    for (size_t i = 0; i < given->count; i++)
        if (!(is_sizes ? PUSH(self->sizes, given->numbers[i])
                       : PUSH(self->constants, given->numbers[i])))
            return false;
    return PUSH(self->attrs, attr);
}

value recipe_append(recipe *self, recipe_call call)
{
    self->lacked_memory |= !PUSH(self->calls, call);
    return self->lacked_memory ? 0 : self->calls.count;
}

value recipe_add(recipe *self, call_kind kind, const clf_op_params *params)
{
    recipe_call call = {params->op, kind, params->dtype, .first_attr = self->attrs.count,
                        .attr_count = (int)params->attr_count};
    value latest = 0;
    for (size_t i = 0; i < params->input_count; i++) {
        call.operands[i] = params->inputs[i];
        latest = call.operands[i] > latest ? call.operands[i] : latest;
    }
    for (int i = latest; kind == CALL_OP && i < self->calls.count; i++)
        if (repeats(self, &self->calls.items[i], &call, params->attrs))
            return i + 1;
    for (size_t i = 0; i < params->attr_count; i++)
        self->lacked_memory |= !add_attr(self, &params->attrs[i]);
    return recipe_append(self, call);
}

static int count_operands(const recipe_call *call)
{
    int count = 0;
    while (count < MOST_OPERANDS && call->operands[count])
        count++;
    return count;
}

bool recipe_find_op(const recipe *self, value result, const char *op, recipe_call *call)
{
    *call = result ? self->calls.items[result - 1] : (recipe_call){0};
    return call->op && strcmp(call->op, op) == 0;
}

void recipe_undo(recipe *self, const recipe *earlier)
{
    self->calls.count = earlier->calls.count;
    self->attrs.count = earlier->attrs.count;
    self->constants.count = earlier->constants.count;
    self->sizes.count = earlier->sizes.count;
}

#define SAME_LIST(list)                \
    (a->list.count == b->list.count && \
     same_bytes(a->list.items, b->list.items, a->list.count, sizeof *a->list.items))

bool recipes_match(const recipe *a, const recipe *b)
{
    if (a->is_exact != b->is_exact || a->sizes.count != b->sizes.count || !SAME_LIST(calls) ||
        !SAME_LIST(attrs) || !SAME_LIST(constants))
        return false;
    for (int i = 0; i < a->sizes.count; i++)
        if (a->sizes.items[i] != b->sizes.items[i] &&
            (a->sizes.items[i] <= 1 || b->sizes.items[i] <= 1))
            return false;
    return true;
}

#define COPY_LIST(list)                        \
    for (int i = 0; i < self->list.count; i++) \
    copy->lacked_memory |= !PUSH(copy->list, self->list.items[i])

bool recipe_copy(const recipe *self, recipe *copy)
{
    *copy = (recipe){.is_exact = self->is_exact};
    COPY_LIST(calls);
    COPY_LIST(attrs);
    COPY_LIST(constants);
    COPY_LIST(sizes);
    return !copy->lacked_memory;
}

void recipe_free(recipe *self)
{
    free(self->calls.items);
    free(self->attrs.items);
    free(self->constants.items);
    free(self->sizes.items);
    *self = (recipe){0};
}

size_name name_of_size(int number)
{
    size_name name;
    (void)snprintf(name.text, sizeof name.text, "s%d", (unsigned char)number);
    return name;
}

/* If it has a named size, it is written into `text`. */
static clf_attr spell_attr(const recipe *self, const recipe_attr *attr, const int *names,
                           char *text)
{
    clf_attr spelt = {attr->name, attr->text, (size_t)attr->count, {0}};
    const double *numbers = numbers_of(self, attr);
    bool has_names = false;
    for (int i = 0; i < attr->count; i++) {
        spelt.numbers[i] = numbers[i];
        has_names |= names && holds_sizes(attr->name) && names[attr->first + i];
    }
    if (!has_names)
        return spelt;
    for (int i = 0, length = 0; i < attr->count; i++) {
        const int name = names[attr->first + i];
        const size_t room = (size_t)(LONGEST_SIZES - length);
        length += name
                      ? snprintf(text + length, room, "%s%s", i ? "," : "", name_of_size(name).text)
                      : snprintf(text + length, room, "%s%.0f", i ? "," : "", numbers[i]);
    }
    return (clf_attr)CLF_TEXT(attr->name, text);
}

static clf_status build_input(clf_graph *graph, clf_dtype dtype, const clf_attr *dims,
                              clf_value *made, clf_error *error)
{
    clf_tensor_params *params = CLF_TENSOR(.rank = (int)dims->count, .dtype = dtype,
                                           .storage = CLF_BUFFER, .sizes = dims->text);
    for (size_t i = 0; i < dims->count; i++)
        params->shape[i] = (int64_t)dims->numbers[i];
    return clf_graph_input(graph, NULL, params, made, error);
}

static clf_status build_call(const recipe *self, value number, const int *names, clf_value *values,
                             clf_graph *graph, clf_error *error)
{
    const recipe_call *call = &self->calls.items[number - 1];
    clf_value operands[MOST_OPERANDS], results[CLF_MAX_RESULTS] = {0};
    clf_attr attrs[MOST_ATTRS] = {{0}};
    char texts[MOST_ATTRS][LONGEST_SIZES];
    for (int i = 0; i < MOST_OPERANDS; i++)
        operands[i] = values[call->operands[i]];
    for (int i = 0; i < call->attr_count; i++)
        attrs[i] = spell_attr(self, &self->attrs.items[call->first_attr + i], names, texts[i]);
    switch (call->kind) {
    case CALL_INPUT:
        return build_input(graph, call->dtype, attrs, &values[number], error);
    case CALL_SCALAR:
        return clf_graph_scalar(graph, NULL, &values[number], error);
    case CALL_OUTPUT:
    case CALL_STAGED_OUTPUT:
        return clf_graph_output(graph, values[number] = operands[0], error);
    case CALL_UPDATE:
        return clf_graph_update(graph, operands[0], operands[1], error);
    default:
        break;
    }
    const clf_status status = clf_graph_op(
        graph,
        CLF_OP(call->op, .inputs = operands, .input_count = (size_t)count_operands(call),
               .attrs = attrs, .attr_count = (size_t)call->attr_count, .dtype = call->dtype,
               .storage = CLF_BUFFER),
        results, error);
    values[number] = results[strcmp(call->op, "top_k") == 0];
    return status;
}

clf_status recipe_build(const recipe *self, const int *names, clf_value *values, clf_graph **graph,
                        clf_error *error)
{
    clf_status status = clf_graph_create(graph, error);
    bool declared[MOST_NAMED_SIZES + 1] = {true};
    for (int i = 0; names && i < self->sizes.count && status == CLF_OK; i++) {
        if (!declared[names[i]])
            status = clf_graph_size(*graph, name_of_size(names[i]).text,
                                    (int64_t)self->sizes.items[i], error);
        declared[names[i]] = true;
    }
    values[0] = 0;
    for (value number = 1; number <= self->calls.count && status == CLF_OK; number++)
        status = build_call(self, number, names, values, *graph, error);
    return status;
}
