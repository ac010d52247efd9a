/* Named sizes, and the shapes and attributes that are written in them. */
#include "base/names.h"
#include "ops/op.h"
#include "tensor/placement.h"

#include <ctype.h>
#include <math.h>

static bool is_in_name(char letter)
{
    return letter == '_' || isalnum((unsigned char)letter);
}

bool clf_formula_mentions(const char *formula, const char *name)
{
    for (const char *at = formula; (at = strstr(at, name)); at++)
        if ((at == formula || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
            return true;
    return false;
}

int clf_graph_find_size(const clf_graph *graph, const char *name)
{
    for (int i = 0; i < graph->size_count; i++)
        if (strcmp(graph->sizes[i].name, name) == 0)
            return i;
    return -1;
}

static clf_status check_size(const clf_size *given, clf_error *error)
{
    if (!given->name || !clf_name_is_valid(given->name))
        return INVALID(error, "the name of a size must match [A-Za-z_][A-Za-z0-9_]*");
    if (given->value < 0 || given->value > MAX_ELEMENTS)
        return INVALID(error, "the size %.200s is %" PRId64 ", but must be 0 to 2^48", given->name,
                       given->value);
    return CLF_OK;
}

static clf_status unknown_size(const clf_graph *graph, const char *name, clf_error *error)
{
    word_list known = {0};
    for (int i = 0; i < graph->size_count; i++)
        clf_list_word(&known, graph->sizes[i].name);
    return INVALID(error, "there is no size \"%.200s\"; the sizes are: %s", name,
                   graph->size_count ? known.text : "none");
}

clf_status clf_graph_size(clf_graph *graph, const char *name, int64_t value, clf_error *error)
{
    REQUIRE(graph, error);
    clf_size added = {name, value};
    TRY(check_size(&added, error));
    if (clf_graph_find_size(graph, name) >= 0)
        return INVALID(error, "the size %.200s is already defined", name);
    if (graph->size_count == MAX_NAMED_SIZES)
        return INVALID(error, "the limit is %d named sizes", MAX_NAMED_SIZES);
    added.name = clf_arena_string(&graph->pool, name);
    return added.name && ARENA_PUSH(&graph->pool, graph->sizes, graph->size_count, added)
               ? CLF_OK
               : OUT_OF_MEMORY(error);
}

static clf_status work_out_one(const clf_graph *graph, const char *source, arena *pool,
                               double *number, clf_error *error)
{
    expr formula;
    TRY(clf_expr_parse(source, pool, &formula, error));
    if (formula.index_count)
        return INVALID(error, "a size has no index()");
    bool *integers = ARENA_NEW(pool, bool, formula.name_count);
    exact_number *values = ARENA_NEW(pool, exact_number, formula.name_count + formula.node_count);
    TRY_ALLOC(integers && values, error);
    for (int i = 0; i < formula.name_count; i++) {
        const int place = clf_graph_find_size(graph, formula.names[i]);
        if (place < 0)
            return unknown_size(graph, formula.names[i], error);
        values[i] = integer_number(graph->sizes[place].value);
        integers[i] = true;
    }
    TRY(clf_expr_assign_types(&formula, integers, true, pool, error));
    *number =
        clf_expr_evaluate(&formula, values, (float_leeway){0}, values + formula.name_count).real;
    return CLF_OK;
}

static clf_status work_out_all(const clf_graph *graph, char *next, arena *pool, clf_attr *out,
                               clf_error *error)
{
    TRY_ALLOC(next, error);
    for (out->count = 0; next; out->count++) {
        if (out->count == CLF_MAX_ATTR_NUMBERS)
            return INVALID(error, "it has more than %d numbers", CLF_MAX_ATTR_NUMBERS);
        char *formula = next, *end = next;
        for (int depth = 0; *end && (depth || *end != ','); end++)
            depth += (*end == '(') - (*end == ')');
        next = *end ? end + 1 : NULL;
        *end = '\0';
        TRY_AT(work_out_one(graph, formula, pool, &out->numbers[out->count], error), error,
               "\"%.80s\": ", formula + strspn(formula, " "));
    }
    return CLF_OK;
}

clf_status clf_graph_work_out(const clf_graph *graph, const char *formulas, clf_attr *out,
                              clf_error *error)
{
    arena pool = {0};
    const clf_status status =
        work_out_all(graph, clf_arena_string(&pool, formulas), &pool, out, error);
    clf_arena_free(&pool);
    return status;
}

clf_status clf_graph_sized_shape(const clf_graph *graph, const char *formulas, shape *dims,
                                 clf_error *error)
{
    clf_attr sizes;
    TRY(clf_graph_work_out(graph, formulas, &sizes, error));
    *dims = (shape){.rank = (int)sizes.count};
    for (int axis = 0; axis < dims->rank && axis < CLF_MAX_RANK; axis++) {
        const double size = sizes.numbers[axis];
        if (size != floor(size) || size < 0 || size > (double)MAX_ELEMENTS)
            return INVALID(
                error, "[%.200s] has the size %s, but each must be a whole number from 0 to 2^48",
                formulas, clf_number_name(size).text);
        dims->dims[axis] = (int64_t)size;
    }
    return clf_shape_check(dims, error);
}

clf_status clf_graph_change_sizes(const clf_graph *graph, const clf_size *changed, size_t count,
                                  int64_t *all, clf_error *error)
{
    if (count && !changed)
        return INVALID(error, "sizes is NULL, but count is %zu", count);
    for (size_t i = 0; i < count; i++) {
        TRY(check_size(&changed[i], error));
        const int place = clf_graph_find_size(graph, changed[i].name);
        if (place < 0)
            return unknown_size(graph, changed[i].name, error);
        all[place] = changed[i].value;
    }
    return CLF_OK;
}

static bool reads_changed(const clf_graph *old, const clf_graph *graph, const graph_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (!clf_shape_equal(input_shape(old, node, i), input_shape(graph, node, i)))
            return true;
    return false;
}

static clf_status resize_input(const clf_graph *graph, graph_value *input, clf_error *error)
{
    TRY(clf_graph_sized_shape(graph, input->sizes, &input->shape, error));
    return clf_check_format(&input->shape, input->dtype, input->layout, input->storage, error);
}

static clf_status resize(const clf_graph *old, const int64_t *all, const shape *inputs,
                         clf_graph *graph, clf_error *error)
{
    graph_value *values = graph->values, *end = values + graph->value_count;
    for (int i = 0; i < graph->size_count; i++)
        graph->sizes[i].value = all[i];
    for (graph_value *input = values; input < end; input++)
        if (inputs && input->kind != VALUE_RESULT)
            input->shape = inputs[input - values];
        else if (input->sizes)
            TRY_AT(resize_input(graph, input, error), error, "%s: ", input->name);
    for (graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->sized_attrs || reads_changed(old, graph, node))
            TRY_AT(clf_graph_check_again(graph, node, error), error,
                   "%s, for %s: ", clf_op_name(node->op), values[node->results[0]].name);
    for (clf_value value = 1; value < graph->value_count; value++)
        values[value].shape.changing =
            old->values[value].shape.changing |
            clf_shape_difference(&old->values[value].shape, &values[value].shape);
    for (const graph_value *input = values; input < end; input++)
        if (input->update)
            TRY(clf_check_update(input, &values[input->update], error));
    return CLF_OK;
}

clf_status clf_graph_resized(const clf_graph *graph, const int64_t *all, const shape *inputs,
                             clf_graph **copy, clf_error *error)
{
    clf_graph *made;
    TRY(clf_graph_copy(graph, &made, error));
    RETURN_MADE(resize(graph, all, inputs, made, error), made, copy, clf_graph_release);
}

/* Doubling or halving keeps most of the ops' rules. What it misses shows at the first resize. */
void clf_graph_find_changing(clf_graph *graph)
{
    clf_graph *other = NULL;
    for (int halves = 0; graph->size_count && !other && halves < 2; halves++) {
        int64_t all[MAX_NAMED_SIZES] = {0};
        for (int i = 0; i < graph->size_count; i++)
            all[i] = halves ? graph->sizes[i].value / 2 : max64(2 * graph->sizes[i].value, 2);
        (void)clf_graph_resized(graph, all, NULL, &other, NULL);
    }
    for (clf_value value = 1; other && value < graph->value_count; value++)
        graph->values[value].shape.changing = other->values[value].shape.changing;
    clf_graph_release(other);
}
