/* Plain OpenCL C with tiles in local memory. Every other core falls back on it in the end. */
#pragma once

#include "lower/backend.h"

extern const backend clf_backend_portable;

extern const char clf_shuffle_check[], clf_byte_dot_check[];
/* For a back end on lower/product/matrix_tiles.h. */
extern const char clf_f16_check[], *const clf_matrix_checks[], clf_matrix_race[];

/* One launch with an online softmax. */
bool clf_portable_attention(builder *build, const attention *job);
bool clf_portable_lone_queries(builder *build, const attention *job);
/* Adds q, k, v, the mask and DEPTH, and returns v. */
stage_operand *clf_portable_attention_operands(stage *kernel, const attention *job, int key_axis);
bool clf_portable_suits_lone_queries(const builder *build, const attention *job);

/* A kernel that is built on templates/portable/key_splits.cl. */
typedef struct split_keys_kernel {
    const char *template_name, *label;
    int64_t most_heads;
    void (*define)(const builder *build, stage *kernel, const attention *job,
                   int64_t heads); /* Or NULL. */
} split_keys_kernel;
enum { LARGE_SPLIT_GROUP = 512 };
/* Up to this many keys, sharing them out saves less than the merging costs. */
enum { MOST_UNSPLIT_KEYS = 256 };
bool clf_portable_split_keys(builder *build, const attention *job, const split_keys_kernel *kind);
