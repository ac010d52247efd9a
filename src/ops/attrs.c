/* Checking and reading an op's attributes. */
#include "base/number.h"
#include "ops/op.h"

#include <math.h>

enum { MAX_ATTRS = 256 };

static clf_status check_kind(op_check *op, const clf_attr *attr, attr_kind kind)
{
    static const struct {
        const char *name;
        bool text, boolean, number, list;
    } kinds[] = {
        [ATTR_BOOLEAN] = {"true or false", .boolean = true},
        [ATTR_NUMBER] = {"one number", .number = true},
        [ATTR_LIST] = {"numbers", .list = true},
        [ATTR_TEXT] = {"text", .text = true},
        [ATTR_PATH] = {"the name of a file", .text = true},
        [ATTR_BOOLEAN_OR_TEXT] = {"true, false or text", .text = true, .boolean = true},
    };
    const char *name = attr->name, *wanted = kinds[kind].name;
    if (attr->count > CLF_MAX_ATTR_NUMBERS)
        return BAD_ATTR(op, name, "%s has %zu numbers, but the limit is %d", name, attr->count,
                        CLF_MAX_ATTR_NUMBERS);
    if (attr->text && !kinds[kind].text)
        return BAD_ATTR(op, name, "%s is \"%.80s\", but must be %s", name, attr->text, wanted);
    if (attr->text || kinds[kind].list)
        return CLF_OK;
    if (attr->count != 1)
        return BAD_ATTR(op, name, "%s has %zu numbers, but must be %s", name, attr->count, wanted);
    const double number = attr->numbers[0];
    if (kinds[kind].number || (kinds[kind].boolean && (number == 0 || number == 1)))
        return CLF_OK;
    return BAD_ATTR(op, name, "%s is %s, but must be %s", name, clf_number_name(number).text,
                    wanted);
}

static clf_status check_attr(op_check *op, const op_definition *definition, const clf_attr *attr)
{
    const char *name = attr->name;
    if (!name)
        return BAD_OP(op, "an attribute's name is NULL");
    if (clf_attr_find(op, name))
        return BAD_ATTR(op, name, "%s is given twice", name);
    const attr_definition *known = clf_op_attr(definition, name);
    if (known)
        return check_kind(op, attr, known->kind);
    word_list names = {0};
    for (known = definition->attrs; known->name; known++)
        clf_list_word(&names, known->name);
    return BAD_ATTR(op, name, "there is no attribute \"%.80s\"; it takes %s", name, names.text);
}

/* Keeps `given` too, for other sizes. */
static clf_status work_out_sizes(op_check *op, const op_definition *definition,
                                 const clf_attr *given, size_t count, clf_attr *attr)
{
    const attr_definition *known =
        attr->name && attr->text ? clf_op_attr(definition, attr->name) : NULL;
    if (!known || !op->graph->size_count ||
        (known->kind != ATTR_NUMBER && known->kind != ATTR_LIST))
        return CLF_OK;
    if (!op->node->sized_attrs) {
        clf_attr *kept = clf_arena_copy(op->pool, given, count, sizeof *given);
        TRY_ALLOC(op->node->sized_attrs = kept, op->error);
        for (size_t i = 0; i < count; i++)
            TRY_ALLOC(
                (!kept[i].name || (kept[i].name = clf_arena_string(op->pool, kept[i].name))) &&
                    (!kept[i].text || (kept[i].text = clf_arena_string(op->pool, kept[i].text))),
                op->error);
    }
    op->fault = known->name;
    TRY_AT(clf_graph_work_out(op->graph, attr->text, attr, op->error), op->error,
           "%s: ", known->name);
    op->fault = NULL;
    attr->text = NULL;
    return CLF_OK;
}

clf_status clf_attrs_take(op_check *op, const clf_attr *attrs, size_t count)
{
    const op_definition *definition = clf_op_definition(op->node->op);
    if (count > MAX_ATTRS)
        return BAD_OP(op, "has %zu attributes, but the limit is %d", count, MAX_ATTRS);
    if (count && !attrs)
        return BAD_OP(op, "attrs is NULL, but attr_count is %zu", count);
    clf_attr *own = clf_arena_copy(op->pool, attrs, count, sizeof *attrs);
    TRY_ALLOC(own, op->error);
    op->node->attrs = own;
    for (size_t i = 0; i < count; i++) {
        TRY(work_out_sizes(op, definition, attrs, count, &own[i]));
        TRY(check_attr(op, definition, &own[i]));
        own[i].name = clf_op_attr(definition, attrs[i].name)->name;
        if (own[i].text && !(own[i].text = clf_arena_string(op->pool, own[i].text)))
            return OUT_OF_MEMORY(op->error);
        op->node->attr_count++;
    }
    for (const attr_definition *attr = definition->attrs; attr->name; attr++)
        if (attr->required && !clf_attr_find(op, attr->name))
            return BAD_ATTR(op, attr->name, "%s is required, but is missing", attr->name);
    return CLF_OK;
}

const clf_attr *clf_attr_find(const op_check *op, const char *name)
{
    for (int i = 0; i < op->node->attr_count; i++)
        if (strcmp(op->node->attrs[i].name, name) == 0)
            return &op->node->attrs[i];
    return NULL;
}

double clf_attr_number(const op_check *op, const char *name, double fallback)
{
    const clf_attr *attr = clf_attr_find(op, name);
    return attr && attr->count ? attr->numbers[0] : fallback;
}

clf_status clf_attr_integers(op_check *op, const char *name, int64_t low, int64_t high,
                             int64_t *values, int *count)
{
    const clf_attr *attr = clf_attr_find(op, name);
    if (!attr)
        return CLF_OK;
    for (size_t i = 0; i < attr->count; i++) {
        const double number = attr->numbers[i];
        if (number != floor(number) || number < (double)low || number > (double)high)
            return BAD_ATTR(op, name,
                            "%s %s %s, but must be a whole number from %" PRId64 " to %" PRId64,
                            name, attr->count == 1 ? "is" : "has an entry that is",
                            clf_number_name(number).text, low, high);
        /* INT64_MAX rounds up as a double. */
        values[i] = number == (double)high ? high : (int64_t)number;
    }
    *count = (int)attr->count;
    return CLF_OK;
}

clf_status clf_attr_integer(op_check *op, const char *name, int64_t low, int64_t high,
                            int64_t *value)
{
    return clf_attr_integers(op, name, low, high, value, &(int){0});
}

clf_status clf_attr_sizes(op_check *op, const char *name, int64_t low, shape *dims)
{
    int64_t sizes[CLF_MAX_ATTR_NUMBERS];
    int count = -1;
    TRY(clf_attr_integers(op, name, low, MAX_ELEMENTS, sizes, &count));
    if (count > CLF_MAX_RANK)
        return BAD_ATTR(op, name, "%s has %d sizes, but the largest rank is %d", name, count,
                        CLF_MAX_RANK);
    if (count >= 0) {
        *dims = (shape){.rank = count};
        memcpy(dims->dims, sizes, (size_t)count * sizeof *sizes);
    }
    return CLF_OK;
}

clf_status clf_attr_shape(op_check *op, const char *name, shape *dims)
{
    if (!clf_attr_find(op, name))
        return CLF_OK;
    TRY(clf_attr_sizes(op, name, 0, dims));
    const clf_status status = clf_shape_check(dims, op->error);
    if (status != CLF_OK)
        op->fault = name;
    return status;
}

clf_status clf_attr_choice(op_check *op, const char *name, const char *const *choices, int *choice)
{
    const clf_attr *attr = clf_attr_find(op, name);
    if (!attr || !attr->text)
        return CLF_OK;
    *choice = clf_index_among(choices, attr->text);
    if (*choice >= 0)
        return CLF_OK;
    return BAD_ATTR(op, name, "%s is \"%.80s\", but must be one of %s", name, attr->text,
                    clf_list_of(choices).text);
}

clf_status clf_attr_axes(op_check *op, const char *name, int rank, int *axes, int *count)
{
    const clf_attr *attr = clf_attr_find(op, name);
    if (!attr)
        return CLF_OK;
    if (attr->count && rank == 0)
        return BAD_ATTR(op, name, "%s names an axis, but the operand has rank 0", name);
    int64_t given[CLF_MAX_ATTR_NUMBERS] = {0};
    TRY(clf_attr_integers(op, name, -rank, rank - 1, given, count));
    axis_set seen = 0;
    for (int i = 0; i < *count; i++) {
        const int axis = (int)(given[i] < 0 ? given[i] + rank : given[i]);
        if (seen & AXIS(axis))
            return BAD_ATTR(op, name, "%s names axis %d twice, but may name it once", name, axis);
        seen |= AXIS(axis);
        axes[i] = axis;
    }
    return CLF_OK;
}

clf_status clf_attr_axis(op_check *op, int rank, int fallback, int *axis)
{
    if (rank == 0)
        return BAD_OP(op, "works along an axis, but its operand has rank 0");
    int count = 0;
    *axis = fallback < 0 ? fallback + rank : fallback;
    return clf_attr_axes(op, "axis", rank, axis, &count);
}
