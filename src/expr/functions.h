/* The operators and functions of expressions. */
#pragma once

#include "expr/expr.h"

struct expr_function {
    const char *name;
    int arity;
    const char *device; /* In templates/lib/functions.cl; NULL for OpenCL C's own operator. */
    double (*evaluate)(const double *arguments);
};

/* The function or binary operator with this name, or NULL. */
const expr_function *clf_expr_function(const char *name, size_t length);
extern const expr_function clf_expr_negate;
