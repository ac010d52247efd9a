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
    void *data; /* Of host_type(dtype): f16 and bf16 values are held as floats. */
} host_tensor;

static inline clf_dtype host_type(clf_dtype dtype)
{
    return dtype == CLF_I32 ? CLF_I32 : CLF_F32;
}

static inline double host_get(const host_tensor *tensor, int64_t index)
{
    if (tensor->dtype == CLF_I32)
        return ((const int32_t *)tensor->data)[index];
    return ((const float *)tensor->data)[index];
}

/* Rounds to the tensor's type. */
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
 * and else in full. `values` is left as it was. */
clf_status clf_reference_samples(const clf_graph *graph, const host_tensor *values, clf_value value,
                                 const int64_t *indices, size_t count, double *samples,
                                 clf_error *error);

/* How results differ from the right ones. A zeroed struct has seen no element. */
typedef struct difference {
    double squared_error, squared_want; /* Sums, where both values are finite. */
    double max_abs;                     /* Infinite if any element is misplaced. */
    /* Elements where either is NaN or infinite, and the other is not the same. */
    int64_t misplaced;
    int64_t worst; /* The first index with an error of max_abs, and its values. */
    double worst_got, worst_want;
} difference;

typedef struct tolerance {
    double nmse, max_abs; /* INFINITY for no limit. */
} tolerance;

void clf_difference_add(difference *total, int64_t index, double got, double want);
/* Of two tensors with as many elements. */
difference clf_difference_of(const host_tensor *got, const host_tensor *want);
/* Between the result `value`, which is present, and the reference, on as many samples as are cheap
 * for a result that takes `flops` in all. */
clf_status clf_difference_sampled(const clf_graph *graph, const host_tensor *values,
                                  clf_value value, double flops, difference *found,
                                  clf_error *error);
/* Infinite if an element is misplaced, or if all of `want` is zero and some of `got` is not. */
double clf_difference_nmse(const difference *total);
bool clf_difference_within(const difference *total, tolerance limit);
/* For a result of type `dtype`: i32 must be equal, and floats follow the coarsest type in the
 * graph. */
tolerance clf_default_tolerance(const clf_graph *graph, clf_math math, clf_dtype dtype);
