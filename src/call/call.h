/* What every one-call form comes down to: an op, and then maps of its first result. */
#pragma once

#include "call/plan_cache.h"

#include <clfuse/call.h>

enum { MAX_CALL_MAPS = 2 };

typedef struct call {
    const char *name; /* For messages. */
    const char *op;   /* NULL where the first map stands alone. */
    clf_tensor *const *inputs;
    const char *const *input_names; /* May be NULL. */
    size_t input_count;
    const clf_attr *attrs;
    size_t attr_count;
    const clf_expr *maps[MAX_CALL_MAPS];  /* Each may be NULL. */
    clf_tensor *results[CLF_MAX_RESULTS]; /* All but the first may be NULL. */
    const char *result_name;
    const clf_sync *sync;
} call;

/* Checks the call, and runs it with a kept plan or a new one. */
clf_status clf_call_run(clf_context *context, const call *request, clf_error *error);

/* The op's inputs, and then the operands of each map. */
size_t clf_call_operand_count(const call *request);
clf_operand clf_call_operand(const call *request, size_t index);
/* Whether the operand is the first result itself. All such operands share one value. */
bool clf_call_overwrites(const call *request, const clf_operand *operand);

/* A graph whose first values are the operands, in order. `results` receives its outputs. */
clf_status clf_call_graph(const call *request, clf_graph **graph, clf_value *results,
                          clf_error *error);
plan_key clf_call_key(const call *request);
/* The same for calls that differ only in sizes, but not in those of their weights. */
hash128 clf_call_family(const call *request);
