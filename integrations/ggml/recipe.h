/* A recipe is the calls that build a clfuse graph, with its sizes set apart from its structure. So
 * recipes that differ only in their sizes can share a plan. */
#pragma once

#include "list.h"
#include "view.h"

enum { MOST_OPERANDS = 8, MOST_NAMED_SIZES = 64 };

/* The result of a recipe's call, counted from 1. 0 is none. */
typedef int value;

typedef enum call_kind {
    CALL_INPUT,
    CALL_SCALAR,
    CALL_OP,
    CALL_OUTPUT,        /* Of its one operand, which is bound to the host's tensor. */
    CALL_STAGED_OUTPUT, /* The same, but the plan keeps it, and it is copied after the run. */
    CALL_UPDATE,        /* Of its first operand by its second. */
} call_kind;

/* All text is of static storage, and is compared by address. */
typedef struct recipe_call {
    const char *op;
    call_kind kind;
    clf_dtype dtype;
    value operands[MOST_OPERANDS];
    int first_attr, attr_count;
} recipe_call;

typedef struct recipe_attr {
    const char *name, *text;
    int first, count; /* In `sizes` if it is a shape or a bound, or else in `constants`. */
} recipe_attr;

typedef struct recipe {
    LIST(recipe_call) calls;
    LIST(recipe_attr) attrs;
    LIST(double) constants;
    LIST(double) sizes;
    bool is_exact; /* No product may round its rows. */
    bool lacked_memory;
} recipe;

/* An op that repeats an earlier one gives that one's value. Of `top_k`, the value is the indices.
 */
value recipe_add(recipe *self, call_kind kind, const clf_op_params *params);
/* Whether the value is the result of that op. If so, `call` receives a copy of its call. */
bool recipe_find_op(const recipe *self, value result, const char *op, recipe_call *call);
/* Adds such a copy, whose operands may have been changed. */
value recipe_append(recipe *self, recipe_call call);
/* Forgets what was added since `earlier`, a plain copy of the struct, was made. */
void recipe_undo(recipe *self, const recipe *earlier);
/* Sizes of 0 and 1 belong to the structure, since the planner treats them apart. */
bool recipes_match(const recipe *a, const recipe *b);
bool recipe_copy(const recipe *self, recipe *copy);
void recipe_free(recipe *self);

typedef struct size_name {
    char text[8];
} size_name;
size_name name_of_size(int number);

/* `names` may be NULL, or gives each size the number of a named one, from 1, or 0 to fix it.
 * `values` receives the graph's value for each of the recipe's. The caller releases the graph, also
 * on failure. */
clf_status recipe_build(const recipe *self, const int *names, clf_value *values, clf_graph **graph,
                        clf_error *error);
