/* The inside of a clf_spec. */
#pragma once

#include "base/hash.h"
#include "base/names.h"
#include "spec/data.h"
#include "spec/flow.h"

#include <clfuse/spec.h>

enum { SPEC_VERSION = 1, MAX_SPEC_OPS = 50000, MAX_SPEC_TENSORS = 100000 };
/* In all of a spec's ops together. A parsed expression takes about 50 times its length. */
enum { MAX_SPEC_EXPR_BYTES = 1 << 20, MAX_SPEC_TEMPLATE_BYTES = 32 << 20 };

typedef struct spec_input {
    clf_value value;
    data_source data;
    const char *formula; /* Of its fill, in named sizes; or NULL. */
} spec_input;

typedef struct spec_output {
    clf_value value;
    data_source expected; /* DATA_NONE leaves it to the reference. */
    shape expected_shape;
    tolerance limit;
    bool has_own_limit;
} spec_output;

struct clf_spec {
    atomic_size_t references;
    arena pool;
    const char *path; /* NULL for one that was given as text. */
    const char *name;
    hash128 text_hash;
    clf_graph *graph;
    flow flow;
    clf_math math;
    clf_storage storage; /* Of the results that are stored but are not outputs. */
    bool narrowed;       /* An override has given its floats 16 bits. */
    name_table names;    /* To their clf_value. */
    spec_input *inputs;  /* They are the graph's first values: input i is value i + 1. */
    spec_output *outputs;
    int input_count, output_count;
};

/* Fills in a zeroed spec. The caller frees its pool and graph, after a failure too. */
clf_status clf_spec_read(const clf_spec_params *params, clf_spec *spec, clf_error *error);
double clf_spec_flops(const clf_spec *spec);
/* Refuses an index that is not below `count`. */
clf_status clf_spec_check_index(const char *what, size_t index, int count, clf_error *error);

/* Giving a spec's file new expectations. */
typedef clf_status output_fetcher(void *user, int output, host_tensor *tensor, clf_error *error);

/* Keeps all but the expected values. Each file is replaced atomically, and the spec's own last. */
clf_status clf_spec_rewrite(const clf_spec *spec, output_fetcher *fetch, void *user,
                            clf_error *error);
