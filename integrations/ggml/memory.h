/* The memory behind one of ggml's buffers. */
#pragma once

#include "view.h"

/* OpenCL's buffers have no address, so ggml's all start at this one. */
#define MEMORY_BASE 0x100000

typedef struct memory {
    clf_context *context;
    size_t size;
    /* Plain bytes; or past the allocation limit, the one tensor that ggml then puts there, in
     * tiles. */
    clf_tensor *tensor;
    bool is_tiled;
} memory;

clf_status memory_open(memory *self, clf_context *context, size_t size, size_t max_alloc,
                       clf_error *error);
void memory_close(memory *self);
/* To be called for each tensor that is put in it. */
clf_status memory_place(memory *self, const ggml_tensor *tensor, clf_error *error);

static inline size_t memory_offset_of(const ggml_tensor *tensor)
{
    return (uintptr_t)tensor->data - MEMORY_BASE;
}

/* One of `from` and `to` is the host's side of a copy. With neither, the bytes are set to `fill`.
 */
typedef struct transfer {
    size_t offset, size;
    const void *from;
    void *to;
    uint8_t fill;
    bool is_async; /* The host's side must then last until the queue has finished. */
} transfer;
clf_status memory_transfer(const memory *self, transfer job, clf_error *error);

/* Makes a tensor of a view's elements, for the caller to release. In tiles it gives NULL: the view
 * is then the memory's own tensor. */
clf_status memory_wrap(const memory *self, const view *in, clf_tensor **tensor, clf_error *error);
/* Copies the bytes of a dense tensor in one buffer to the elements of another. */
clf_status memory_copy(clf_context *context, clf_tensor *from, clf_tensor *to, clf_error *error);
