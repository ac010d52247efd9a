/* Graphs computed on the host, in double precision, and the comparison of results with them.
 *
 * `values` is always an array indexed by clf_value, with graph->value_count entries. An entry whose
 * data is NULL is absent. A scalar is an f32 tensor of rank 0. Each result is rounded to its type.
 * The op "template" has no reference, and gives CLF_UNSUPPORTED. */
#pragma once

#include "ops/graph.h"
#include "tensor/dtype.h"

/* Dense, in logical order. */
typedef struct host_tensor {
    shape shape;
    clf_dtype dtype;
    void *data; /* Of computed_type(dtype): floats, or int64_t. */
} host_tensor;

static inline size_t host_bytes(const host_tensor *tensor)
{
    return (size_t)clf_shape_count(&tensor->shape) *
           (size_t)dtype_bytes(computed_type(tensor->dtype));
}

static inline exact_number host_read(const host_tensor *tensor, int64_t index)
{
    if (dtype_is_integer(tensor->dtype))
        return integer_number(((const int64_t *)tensor->data)[index]);
    return real_number(((const float *)tensor->data)[index]);
}

static inline double host_get(const host_tensor *tensor, int64_t index)
{
    return host_read(tensor, index).real;
}

/* These round to the tensor's type. */
void clf_host_write(host_tensor *tensor, int64_t index, exact_number value);
void clf_host_set(host_tensor *tensor, int64_t index, double value);
/* All zeros. The data of an empty tensor is not NULL. */
clf_status clf_host_create(const shape *dims, clf_dtype dtype, host_tensor *tensor,
                           clf_error *error);
/* Leaves the tensor absent. */
void clf_host_free(host_tensor *tensor);

/* Computes, from the values that are present, the outputs and what updates take; it frees the
 * results in between after their last use. The caller frees what is left, after a failure too. */
clf_status clf_reference_graph(const clf_graph *graph, host_tensor *values, clf_error *error);
/* Creates the results of one node from its operands, which are present. Results that were present
 * are freed first. */
clf_status clf_reference_node(const clf_graph *graph, const graph_node *node, host_tensor *values,
                              clf_error *error);
/* Computes only the elements of the result `value` at these row-major `indices`, whether or not it
 * is present. Absent operands are computed too: just the elements needed where a map reads them,
 * and as in a fused kernel those are not rounded to a float type; and else in full. The leeway's
 * nudge also moves such elements of an op, by that share of their root mean square. `values` is
 * left as it was. */
clf_status clf_reference_samples(const clf_graph *graph, const host_tensor *values, clf_value value,
                                 const int64_t *indices, size_t count, float_leeway leeway,
                                 exact_number *samples, clf_error *error);

/* How results differ from the right ones. A zeroed struct has seen no element. */
typedef struct difference {
    double squared_error, squared_want; /* Sums, where both values are finite. */
    double max_abs;                     /* Infinite if any element is misplaced. */
    /* Elements where either is NaN or infinite, and the other is not the same. */
    int64_t misplaced;
    int64_t worst; /* The first index with an error of max_abs, and its values. */
    exact_number worst_got, worst_want;
} difference;

typedef struct tolerance {
    double nmse, max_abs; /* INFINITY for no limit. */
} tolerance;

/* Infinite if either is NaN or infinite, and the other is not the same. */
double clf_distance(exact_number got, exact_number want);
void clf_difference_add(difference *total, int64_t index, exact_number got, exact_number want);
/* Of two tensors with as many elements. */
difference clf_difference_of(const host_tensor *got, const host_tensor *want);
/* Between the result `value`, which is present, and the reference, on as many samples as are cheap
 * for a result that takes `flops` in all; or with 0, on every element. Where that is not within
 * `limit`, each element may instead be what f32 arithmetic gives, or lie across a threshold that an
 * error of `float_nmse` could cross. */
clf_status clf_difference_sampled(const clf_graph *graph, const host_tensor *values,
                                  clf_value value, double flops, tolerance limit, double float_nmse,
                                  difference *found, clf_error *error);
/* Infinite if an element is misplaced, or if all of `want` is zero and some of `got` is not. */
double clf_difference_nmse(const difference *total);
bool clf_difference_within(const difference *total, tolerance limit);
/* For a result of type `dtype`: integers must be equal, and floats follow the coarsest type in the
 * graph. */
tolerance clf_default_tolerance(const clf_graph *graph, clf_math math, clf_dtype dtype);
