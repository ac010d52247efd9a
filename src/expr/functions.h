/* The operators and functions of expressions. */
#pragma once

#include "expr/expr.h"

/* What a function makes of integers. */
typedef enum function_family {
    FAMILY_FLOAT,      /* It converts them. */
    FAMILY_CLOSED,     /* It gives an integer. */
    FAMILY_PRODUCT,    /* The same, but where that ends in a float it is one, and cannot wrap. */
    FAMILY_QUOTIENT,   /* The same, and its arguments are integers wherever they can be. */
    FAMILY_BITS,       /* It takes nothing else. */
    FAMILY_COMPARISON, /* It gives 1 or 0. */
    FAMILY_LOGIC,      /* The same, and asks only whether they are 0. */
} function_family;

/* Of binary operators, loosest first. */
typedef enum precedence {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_BIT_OR,
    LEVEL_BIT_XOR,
    LEVEL_BIT_AND,
    LEVEL_COMPARISON,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_UNARY,
    LEVEL_CALL,
} precedence;

struct expr_function {
    const char *spelling;
    const char *name; /* Templates define fn_NAME for floats, and ifn_NAME for integers. */
    int arity;
    precedence level;
    function_family family;
    double (*of_floats)(const double *arguments);
    int64_t (*of_integers)(const int64_t *arguments);
};

/* The function or operator that is spelt so, or NULL. */
const expr_function *clf_expr_function(const char *spelling, size_t length, bool is_unary_operator);

static inline bool node_calls(const expr_node *node, const char *name)
{
    return node->kind == EXPR_CALL && strcmp(node->function->name, name) == 0;
}

/* Whether that argument is only compared with 0. */
static inline bool is_condition(const expr_node *call, int argument)
{
    return call->function->family == FAMILY_LOGIC || (argument == 0 && node_calls(call, "where"));
}
