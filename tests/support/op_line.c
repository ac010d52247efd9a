#include "support/op_line.h"

#include "ops/op.h"
#include "support/compare.h"
#include "tensor/dtype.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORDS = 12 };

/* Returns where the numbers end. */
static const char *read_numbers(const char *at, clf_attr *attr)
{
    for (char *end = NULL; attr->count < CLF_MAX_ATTR_NUMBERS; at = end + (*end == ',')) {
        attr->numbers[attr->count] = strtod(at, &end);
        if (end == at)
            break;
        attr->count++;
    }
    return at;
}

static clf_dtype dtype_named(const char *name)
{
    for (clf_dtype dtype = CLF_F32; dtype <= CLF_I32; dtype++)
        if (strcmp(name, clf_dtype_name(dtype)) == 0)
            return dtype;
    return CLF_DTYPE_AUTO;
}

static clf_value add_shape(clf_graph *graph, const char *word)
{
    clf_attr sizes = {0};
    const char *end = read_numbers(word + 1, &sizes);
    clf_tensor_params params = {
        .size = sizeof params, .rank = (int)sizes.count, .dtype = dtype_named(end + 1)};
    for (int axis = 0; axis < params.rank && axis < CLF_MAX_RANK; axis++)
        params.shape[axis] = (int64_t)sizes.numbers[axis];
    return add_input(graph, &params);
}

/* Ends the word at `*at` with a zero, and moves past it. */
static char *cut_word(char **at, const char *separator)
{
    char *word = *at;
    *at += strcspn(word, separator);
    if (**at)
        *(*at)++ = '\0';
    return word;
}

clf_status add_op_line(clf_graph *graph, const char *line, char fault[32], clf_error *error)
{
    char copy[256], *rest = copy;
    assert_true(snprintf(copy, sizeof copy, "%s", line) < (int)sizeof copy);
    clf_value inputs[MOST_WORDS], results[CLF_MAX_RESULTS];
    clf_attr attrs[MOST_WORDS] = {0};
    clf_op_params params = {
        .size = sizeof params, .op = cut_word(&rest, " "), .inputs = inputs, .attrs = attrs};
    for (int words = 0; *rest && words < MOST_WORDS; words++) {
        char *word = cut_word(&rest, " ");
        if (*word == '[') {
            inputs[params.input_count++] = add_shape(graph, word);
            continue;
        }
        const char *name = cut_word(&word, "=");
        if (strcmp(name, "dtype") == 0) {
            params.dtype = dtype_named(word);
            continue;
        }
        clf_attr attr = {.name = name};
        attrs[params.attr_count++] =
            *read_numbers(word, &attr) ? (clf_attr)CLF_TEXT(name, word) : attr;
    }
    const char *at_fault = NULL;
    const clf_status status = clf_graph_add_op(graph, &params, results, &at_fault, error);
    (void)snprintf(fault, 32, "%s", at_fault ? at_fault : "");
    return status;
}
