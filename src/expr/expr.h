/* Elementwise expressions: parsed once, given types, and then printed as OpenCL C or evaluated on
 * the host. */
#pragma once

#include "base/number.h"
#include "base/text.h"

/* The length is in bytes. Parentheses, calls and unary operators each nest one level. */
enum { MAX_EXPR_ARITY = 3, MAX_EXPR_LENGTH = 65536, MAX_EXPR_NESTING = 128 };

/* An operator or a named function. */
typedef struct expr_function expr_function;

typedef enum expr_kind { EXPR_NUMBER, EXPR_OPERAND, EXPR_CALL } expr_kind;

typedef struct expr_node {
    expr_kind kind;
    int operand;     /* An index into the expression's names, and after those its indices. */
    double number;   /* Rounded to float, so that `x == 0.1` means the same on host and device. */
    int64_t integer; /* The same number unrounded, if it `is_whole`. */
    const expr_function *function;
    int arity;
    int arguments[MAX_EXPR_ARITY]; /* Indices of earlier nodes. */
    bool is_whole;
    bool is_integer; /* It is computed in 64-bit integers, to which its arguments are converted. */
} expr_node;

/* A tree in postfix order: each subtree is a run of nodes that ends with its root. */
typedef struct expr {
    expr_node *nodes;
    int node_count;
    const char **names; /* Each once, by first appearance. */
    int name_count;
    int index_count;
    signed char index_axes[2 * CLF_MAX_RANK]; /* Of index(), each once, and as it is written. */
} expr;

static inline bool expr_gives_integer(const expr *formula)
{
    return formula->nodes[formula->node_count - 1].is_integer;
}

/* All of `out` lives in `pool`. A message gives the column of the fault. */
clf_status clf_expr_parse(const char *source, arena *pool, expr *out, clf_error *error);
/* The place of a name, or -1. */
int clf_expr_find(const expr *formula, const char *name);
/* `inf` is parsed as a name, since a tensor may have it. This makes it the number. */
void clf_expr_take_infinity(expr *formula);
/* Decides which nodes are integers, given which of the names are, and whether the result is to be
 * stored as one. Until then all are floats. `pool` is for scratch. */
clf_status clf_expr_assign_types(expr *formula, const bool *integer_names, bool integer_result,
                                 arena *pool, clf_error *error);

/* How floats are computed on the host. Zeroed, in double. */
typedef struct float_leeway {
    bool as_device; /* Each step is rounded to f32. */
    double nudge;   /* Each result that is not whole grows by this share. */
} float_leeway;

/* `scratch` has room for node_count values. */
exact_number clf_expr_evaluate(const expr *formula, const exact_number *operands,
                               float_leeway leeway, exact_number *scratch);
/* Appends a block of statements that assigns `conversion(expression)` to the variable `result`.
 * Operand i is the variable operands[i]: a `vec`, or for an integer an `ivec`. */
void clf_expr_print(const expr *formula, const char *const *operands, const char *result,
                    const char *conversion, text *out);
