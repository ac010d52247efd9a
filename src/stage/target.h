/* Where a kernel's result goes: through the fused maps, into one or more stored values. */
#pragma once

#include "expr/expr.h"
#include "tensor/view.h"

/* Step 0 is the kernel's own value. Each later step is a map of views and of earlier steps. */
typedef struct epilogue_step {
    expr formula;
    const int *sources; /* For each operand: a view's index, or step_source() of a step. */
    clf_dtype
        rounding;   /* The type that later steps see it in. An integer type is always its own. */
    int stored_in;  /* A view's index, or -1. The last step is stored in view 0. */
    bool is_mirror; /* It only stores an earlier step a second time. */
} epilogue_step;

static inline int step_source(int step)
{
    return -1 - step;
}

/* Targets are never changed in place, so they can be copied freely. */
typedef struct target {
    shape shape;
    const view *views; /* All of that shape: first the written ones, then the operands. */
    int view_count, written_count;
    const epilogue_step *steps;
    int step_count;
} target;

static inline int target_node_count(const target *in)
{
    int count = 0;
    for (int i = 1; i < in->step_count; i++)
        count += in->steps[i].formula.node_count;
    return count;
}
