/* A device tensor for a value of a graph, with guard bytes round it and in its gaps. */
#ifndef CLF_TESTS_GUARDED_H
#define CLF_TESTS_GUARDED_H

#include "reference/reference.h"
#include "support/testing.h"

typedef struct guarded_tensor {
    clf_tensor *tensor;
    const graph_value *value;
    cl_command_queue queue;
    /* NULL for an image, or a tensor too large for one allocation: the library makes those, and
     * they have no guards. */
    cl_mem memory;
    int64_t offset, strides[CLF_MAX_RANK];
    size_t bytes;
    void *written; /* The whole buffer, as the host last wrote it. */
} guarded_tensor;

/* With a `scatter`, the offset and strides are irregular; with NULL, dense and aligned. */
guarded_tensor guarded_create(clf_context *context, const graph_value *value,
                              random_source *scatter);
/* NULL poisons the tensor: with NaN, or a large number for i32. */
void guarded_write(guarded_tensor *guarded, const host_tensor *contents);
/* Returns the offset of the first guard byte that has changed, or -1. */
int64_t guarded_read(const guarded_tensor *guarded, host_tensor *contents);
void guarded_release(guarded_tensor *guarded);

#endif
