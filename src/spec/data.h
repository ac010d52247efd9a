/* Where a tensor's elements come from. They are made only when asked for, and not kept. */
#pragma once

#include "spec/array.h"

typedef enum data_kind { DATA_NONE, DATA_LIST, DATA_FILL, DATA_FILE, DATA_RANDOM } data_kind;

typedef struct data_source {
    data_kind kind;
    union {
        const exact_number *list;
        exact_number fill;
        stored_array file;
        struct {
            double low, high;
            uint64_t start; /* The hash of the tensor's name, plus the seed. */
        } random;
    };
} data_source;

uint64_t clf_random_start(const char *name, uint64_t seed);
/* What an output holds before a run, so that an element which is not written shows. */
data_source clf_data_poison(clf_dtype dtype);
/* The elements in logical order and of type `dtype`, for the caller to free(). One that
 * an integer type cannot hold is an error. */
clf_status clf_data_make(const data_source *source, const shape *dims, clf_dtype dtype,
                         void **elements, clf_error *error);
/* The same, into the caller's memory. */
clf_status clf_data_fill(const data_source *source, int64_t count, clf_dtype dtype, void *elements,
                         clf_error *error);
/* The same values, as the reference takes them. */
clf_status clf_data_host(const data_source *source, const shape *dims, clf_dtype dtype,
                         host_tensor *tensor, clf_error *error);
/* The largest size among the finite elements. Random ones count by their bounds. */
clf_status clf_data_largest(const data_source *source, const shape *dims, double *largest,
                            clf_error *error);
