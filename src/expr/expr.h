/* Elementwise expressions: parsed once, then printed as OpenCL C or evaluated on the host. */
#pragma once

#include "base/text.h"

/* The length is in bytes. Parentheses, calls and unary minus each nest one level. */
enum { MAX_EXPR_ARITY = 3, MAX_EXPR_LENGTH = 65536, MAX_EXPR_NESTING = 128 };

/* An operator or a named function. */
typedef struct expr_function expr_function;

typedef enum expr_kind { EXPR_NUMBER, EXPR_OPERAND, EXPR_CALL } expr_kind;

typedef struct expr_node {
    expr_kind kind;
    double number; /* Rounded to float, so that `x == 0.1` means the same on host and device. */
    int operand;   /* An index into the expression's names. */
    const expr_function *function;
    int arity;
    int arguments[MAX_EXPR_ARITY]; /* Indices of earlier nodes. */
} expr_node;

/* A tree in postfix order: each subtree is a run of nodes that ends with its root. */
typedef struct expr {
    const expr_node *nodes;
    int node_count;
    const char *const *names; /* Each once, by first appearance. */
    int name_count;
} expr;

/* All of `out` lives in `pool`. A message gives the column of the fault. */
clf_status clf_expr_parse(const char *source, arena *pool, expr *out, clf_error *error);
/* `scratch` has room for node_count values. */
double clf_expr_evaluate(const expr *formula, const double *operands, double *scratch);
/* Appends a block of statements that assigns the expression to the variable `result`. Operand i is
 * the variable operands[i]; all have the type `vec` of templates/lib/functions.cl. */
void clf_expr_print(const expr *formula, const char *const *operands, const char *result,
                    text *out);
