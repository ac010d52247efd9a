/* A segment is a run of ggml's nodes that becomes one clfuse graph.
 *
 * ggml's nodes read and write memory, through any view; a clfuse graph has only values. So a
 * segment notes the latest value of each root that it writes, and makes views of that by reshapes,
 * slices and transposes. Where those cannot give a view, the segment is cut, and the next one reads
 * it from memory. */
#pragma once

#include "recipe.h"

struct ggml_cgraph;

/* A scalar, or where an input or an output lies. */
typedef struct binding {
    value call;
    view view; /* Its root is good only while the host's graph is. */
    float scalar;
    clf_tensor *tensor,
        *borrowed; /* The view's memory, once it is wrapped: one of these, unless it is empty. */
} binding;

typedef struct segment {
    recipe recipe;
    LIST(binding) bindings; /* Outputs are last, in the order of their nodes. */
    uint64_t serial;
} segment;

typedef enum verdict { VERDICT_TAKEN, VERDICT_CUT_BEFORE, VERDICT_UNSUPPORTED } verdict;

typedef struct tensor_note tensor_note;

typedef struct translation {
    segment made;
    verdict verdict; /* On the present node. After a refusal, the functions below do no harm. */
    size_t max_alloc;
    tensor_note *notes; /* A hash table. */
    size_t note_mask;
    int segment_number;
} translation;

/* For up to `node_count` nodes, in any number of segments. Returns false if there is no memory. */
bool translation_start(translation *self, int node_count, size_t max_alloc);
void translation_free(translation *self);
void segment_free(segment *self);

/* Returns 0. */
value refuse(translation *self);
value scalar(translation *self, double number);
/* The elements of a view, in order, in any shape. */
value read_view(translation *self, view in, shape dims);
/* The base for a scatter into `target`. Where that is a whole tensor in memory, only the rows will
 * be written. */
value read_scatter_base(translation *self, const ggml_tensor *target, shape dims);

/* Gives a node its result, which has `dims`, or 0 if the node only makes a view. Changes nothing
 * unless the verdict stays VERDICT_TAKEN. */
void write_node(translation *self, const ggml_tensor *node, value result, shape dims);
/* Marks as outputs what is used beyond these nodes, and moves the segment to `finished`. With no
 * graph, that is all results. */
void finish_segment(translation *self, const struct ggml_cgraph *graph,
                    const ggml_tensor *const *nodes, int count, segment *finished);

clf_attr sizes_attr(const char *name, shape dims);
value add_reshape(translation *self, value in, shape dims);
value add_slice(translation *self, value in, int axis, int64_t start, int64_t count);
