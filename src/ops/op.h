/* What defines an op: its operands, its attributes, and the check that gives its results' shapes.
 */
#pragma once

#include "ops/graph.h"
#include "tensor/dtype.h"

#include <limits.h>

typedef enum attr_kind {
    ATTR_BOOLEAN,         /* One number, 0 or 1. */
    ATTR_NUMBER,          /* One number. */
    ATTR_LIST,            /* Any count of numbers, none included. */
    ATTR_TEXT,            /* A word or an expression. */
    ATTR_PATH,            /* Text that names a file. */
    ATTR_BOOLEAN_OR_TEXT, /* Either form. */
} attr_kind;

typedef struct attr_definition {
    const char *name;
    attr_kind kind;
    bool required;
} attr_definition;

/* Which operands may be integers. */
typedef enum operand_types {
    TYPES_FLOAT,    /* None. */
    TYPES_MASKED,   /* None of the first three; the check sees to the others. */
    TYPES_COMPUTED, /* Any; the result is a float unless the check says otherwise. */
    TYPES_SUMMED,  /* All or none, but for a matmul's indices. Integers give i64 if any is, and else
                      i32. */
    TYPES_MOVED,   /* Any; if all are, so is the result. */
    TYPES_INDEXED, /* As TYPES_MOVED for the first; the second must be one. */
} operand_types;

/* An op on its way into a graph. The count and types of its operands, and the names and kinds of
 * its attributes, are already known to be right. */
typedef struct op_check {
    const clf_graph *graph;
    arena *pool;      /* For what the settings point to. It lasts as long as the graph. */
    graph_node *node; /* The check fills in its settings. */
    shape results[CLF_MAX_RESULTS]; /* The check fills these in. */
    clf_dtype dtype;                /* Of the results, unless the caller names one: */
    clf_dtype named_dtype;          /* this, or else CLF_DTYPE_AUTO. */
    clf_dtype later_dtype;          /* Unless 0, that of the results after the first. */
    const char *fault;              /* The attribute that broke a rule, if one did. */
    clf_error *error;               /* Its message gets the op's name in front. */
} op_check;

typedef struct op_definition {
    const char *name;
    int min_inputs, max_inputs; /* INT_MAX for no limit. */
    int result_count;
    operand_types types;
    unsigned quantised;           /* Bit i lets operand i be; the last bit, all from there on. */
    const attr_definition *attrs; /* Ends with a NULL name. */
    clf_status (*check)(op_check *op);
    /* Optional. The default is one for each element of the largest operand or result. */
    double (*flops)(const clf_graph *graph, const graph_node *node);
} op_definition;

/* The rest are fields by name, which give at least the attributes. */
#define DEFINE_OP(op, fewest_inputs, most_inputs, results, check_op, ...)             \
    const op_definition clf_op_##op = {#op,       (fewest_inputs),     (most_inputs), \
                                       (results), .check = (check_op), __VA_ARGS__}
/* clang-format off */
#define ATTRS(...) .attrs = (const attr_definition[]){__VA_ARGS__, {0}}
#define OPTIONAL_ATTR(name, kind) {(name), ATTR_##kind, false}
#define REQUIRED_ATTR(name, kind) {(name), ATTR_##kind, true}
/* clang-format on */

#define DECLARE_OP(name, order, lowered_as) extern const op_definition clf_op_##name;
EACH_OP(DECLARE_OP)
#undef DECLARE_OP

const op_definition *clf_op_definition(op_id op);
/* The message for an unknown name lists the known ones. */
clf_status clf_op_find(const char *name, op_id *op, clf_error *error);
/* NULL if the op has no such attribute. */
const attr_definition *clf_op_attr(const op_definition *definition, const char *name);

/* clf_graph_op, which on failure also sets `*fault` to the name of the attribute that broke a rule,
 * or to NULL if none did. A map takes one input for each of the `names` that clf_expr_parse gives.
 */
clf_status clf_graph_add_op(clf_graph *graph, const clf_op_params *params, clf_value *results,
                            const char **fault, clf_error *error);

/* Gives a node new settings, and its results new shapes, once sizes have changed. */
clf_status clf_graph_check_again(clf_graph *graph, graph_node *node, clf_error *error);

/* For checks. */

/* Bounds windows, pads and scales, so that their product with a size stays inside 64 bits. */
#define MAX_ATTR_INTEGER ((int64_t)INT32_MAX)

#define BAD_OP(op, ...) INVALID((op)->error, __VA_ARGS__)
#define BAD_ATTR(op, name, ...) ((op)->fault = (name), BAD_OP(op, __VA_ARGS__))

static inline const shape *operand_shape(const op_check *op, int index)
{
    return input_shape(op->graph, op->node, index);
}

static inline clf_dtype operand_type(const op_check *op, int index)
{
    return op->graph->values[op->node->inputs[index]].dtype;
}

static inline clf_dtype result_type(const op_check *op)
{
    return op->named_dtype ? op->named_dtype : op->dtype;
}

/* `role` is the operand's name in the op-spec. */
clf_status clf_check_rank(op_check *op, const char *role, const shape *dims, int low, int high);
clf_status clf_check_shape(op_check *op, const char *role, const shape *dims, const shape *wanted);

/* Refuses an operand that is not of a type for indices. */
clf_status clf_check_indices(op_check *op, const char *role, int index);

/* Axes that a shape lacks count as 1. */
static inline int64_t from_end(const shape *dims, int back)
{
    return back <= dims->rank ? dims->dims[dims->rank - back] : 1;
}

/* The axes before a matrix's two. */
static inline shape batch_of(const shape *dims)
{
    shape batch = *dims;
    batch.rank = dims->rank > 2 ? dims->rank - 2 : 0;
    return batch;
}

/* Broadcasts the first result's shape so far with these axes. */
clf_status clf_broadcast_batch(op_check *op, const char *role, shape batch);

/* Checks the names and kinds of the caller's attributes, and copies them into the node. */
clf_status clf_attrs_take(op_check *op, const clf_attr *attrs, size_t count);

/* NULL if the attribute was not given. */
const clf_attr *clf_attr_find(const op_check *op, const char *name);
/* A boolean or any number, or else `fallback`. */
double clf_attr_number(const op_check *op, const char *name, double fallback);
/* These leave their results alone where the attribute was not given. */
clf_status clf_attr_integer(op_check *op, const char *name, int64_t low, int64_t high,
                            int64_t *value);
/* `values` has room for CLF_MAX_ATTR_NUMBERS. */
clf_status clf_attr_integers(op_check *op, const char *name, int64_t low, int64_t high,
                             int64_t *values, int *count);
/* Up to CLF_MAX_RANK sizes, none under `low`. */
clf_status clf_attr_sizes(op_check *op, const char *name, int64_t low, shape *dims);
/* Sizes, as a shape that has passed clf_shape_check. */
clf_status clf_attr_shape(op_check *op, const char *name, shape *dims);
/* The index of the text among `choices`, which ends with NULL. */
clf_status clf_attr_choice(op_check *op, const char *name, const char *const *choices, int *choice);
/* Distinct axes, each counted from 0. `axes` has room for `rank`. */
clf_status clf_attr_axes(op_check *op, const char *name, int rank, int *axes, int *count);
/* The attribute "axis", or else `fallback`, counted from 0. */
clf_status clf_attr_axis(op_check *op, int rank, int fallback, int *axis);
