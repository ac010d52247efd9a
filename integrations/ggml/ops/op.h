/* What the translations of ggml's ops are written in. Their macros use a variable `job`. */
#pragma once

#include "segment.h"

typedef struct op_job {
    translation *work;
    const ggml_tensor *node;
    const char *detail; /* From the op's entry. */
    /* Of the result. A translation may change the shape to any other of as many elements. */
    shape shape;
    clf_dtype dtype;
} op_job;

typedef struct op_entry {
    const char *name;
    value (*translate)(op_job *job);
    int operands, parameters; /* How many of `src` and `op_params` it knows of. */
    const char *detail;
} op_entry;

/* Each ends with an entry of no name. */
extern const op_entry elementwise_ops[], move_ops[], product_ops[], row_ops[], window_ops[];

#define SRC(i) (job->node->src[i])
#define INTEGER(i) (job->node->op_params[i])
#define REAL(i) real_parameter(job->node, i)
#define SCALAR(number) scalar(job->work, (double)(number))
#define READ_AS(tensor, dims) read_view(job->work, view_of(tensor), dims)
#define READ(tensor) READ_AS(tensor, shape_of(tensor))
#define RECIPE (&job->work->made.recipe)
#define OP(...) recipe_add(RECIPE, CALL_OP, CLF_OP(__VA_ARGS__))
/* The operands come in the order in which the expression first names them. */
#define MAP_TO(type, formula, ...) \
    OP("map", CLF_INPUTS(__VA_ARGS__), CLF_ATTRS(CLF_TEXT("expr", formula)), .dtype = (type))
#define MAP(formula, ...) MAP_TO(CLF_F32, formula, __VA_ARGS__)
#define MAP_OVER(dims, type, formula, ...) \
    OP("map", CLF_INPUTS(__VA_ARGS__),     \
       CLF_ATTRS(CLF_TEXT("expr", formula), sizes_attr("shape", dims)), .dtype = (type))
#define RESHAPE(x, dims) add_reshape(job->work, x, dims)
#define SLICE(x, axis, start, count) add_slice(job->work, x, axis, start, count)
#define TRANSPOSE(x, ...) \
    OP("transpose", CLF_INPUTS(x), CLF_ATTRS(CLF_NUMBERS("perm", __VA_ARGS__)))
#define CONCAT(axis, ...) \
    OP("concat", CLF_INPUTS(__VA_ARGS__), CLF_ATTRS(CLF_NUMBERS("axis", axis)), .dtype = job->dtype)
#define REDUCE(type, kind, x, ...)                                         \
    OP("reduce", CLF_INPUTS(x),                                            \
       CLF_ATTRS(CLF_TEXT("kind", kind), CLF_NUMBERS("axes", __VA_ARGS__), \
                 CLF_NUMBERS("keep", 1)),                                  \
       .dtype = (type))

/* Scalars are floats, which hold every index below this. */
#define EXACT_INDICES (1 << 24)

static inline float real_parameter(const ggml_tensor *node, int index)
{
    float number;
    memcpy(&number, &node->op_params[index], sizeof number);
    return number;
}

/* A view of rank 4, repeated as ggml broadcasts it to `dims`. Its axes of size 1 stay so. */
value read_repeated(op_job *job, view in, shape dims);
/* The mask of scores that have `dims`, with ALiBi's slope for each head if `max_bias` is above 0.
 */
value read_mask(op_job *job, const ggml_tensor *mask, shape dims, float max_bias);
/* The conv that a product with the result of an im2col stands for, or else 0. */
value product_as_conv(op_job *job);
