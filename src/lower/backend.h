/* A back end is one kind of hardware, or one outside library. backend/table.c lists them. */
#pragma once

#include "lower/lower.h"
#include "lower/product/geometry.h"

struct device_session;
struct dots;

typedef enum device_fit { FIT_NONE, FIT_IF_CHOSEN, FIT_BY_DEFAULT } device_fit;

/* Only `name` and `fit` are required. */
typedef struct backend {
    const char *name;  /* In CLFUSE_CORE, or for a library in tuning records. */
    clf_core core;     /* CLF_CORE_AUTO for a library, which only tuning chooses. */
    const char *needs; /* Completes "the core needs ...", where `fit` can be FIT_NONE. */
    /* Notes in the session what its own driver can do, whichever back end is then used. */
    clf_status (*recognise)(struct device_session *session, clf_error *error);
    device_fit (*fit)(const device_limits *limits);

    /* Each adds its stages; or returns false, which undoes them and leaves the work to `fallback`.
     */
    bool (*product)(builder *build, const geometry *form);
    bool (*attention)(builder *build, const attention *job);
    bool (*rotating_attention)(builder *build, const attention *job); /* It applies a rope to q. */
    bool (*group_norm)(builder *build, const lowering *op);
    const struct backend *fallback;

    /* Its own kernel for few rows, and the most that should go there with such weights. */
    bool (*dots)(builder *build, const struct dots *job);
    int64_t (*most_dot_rows)(const builder *build, clf_dtype b);

    /* How `product` compares with the kernels in lower/product. */
    bool (*beats_thin)(const builder *build, const geometry *form);
    bool needs_phases; /* It can do a strided transposed conv only a phase at a time. */
    bool copies_f32;   /* It copies f32 factors first, which takes programs. */
    bool works_alone;  /* A work-item takes a whole block or row, and shares nothing. */

    /* A conv may leave partial sums for the group norm that reads its result: f32 of rank 4, shared
     * among `launches` along PARTIALS_LAUNCH_AXIS. The first hook makes room where that pays. The
     * second starts the stage that merges them, into a result of [sample, group, channel]. */
    bool (*reserve_partials)(builder *build, const view *result, int64_t groups, int64_t launches,
                             view *partials);
    void (*merge_partials)(builder *build, stage *kernel, const view *partials, double eps,
                           const target *result);

    /* Op-specs, then NULL. On a given driver the back end is used only if all come out right. */
    const char *const *self_checks;
    const char *race; /* An op-spec on which, unless forced, it must beat `fallback`; or NULL. */
    /* An op-spec for each extension that its kernels use. */
    const char *extension_checks[EXTENSION_COUNT];
    const char *chain_check; /* One more op-spec, which must be right as a chain; or NULL. */
    /* The build step that its stages may take. */
    binary_rewrite *rewrite;

    /* A library has these two in place of kernels. The first adds a launch with a `call`, and the
     * second runs it, with the memory and offset of each of the launch's operands. */
    bool (*matmul)(builder *build, const view *a, const view *b, const target *result);
    clf_status (*enqueue)(struct device_session *session, const void *call, const cl_mem *memory,
                          const int64_t *offsets, const clf_sync *sync, clf_error *error);
} backend;

static inline device_fit clf_fit_of_matrix_unit(const device_limits *limits, const backend *core)
{
    return limits->matrix_unit == core->name ? FIT_BY_DEFAULT : FIT_NONE;
}

/* JSON as a string, with its macros expanded. */
#define SPEC_TEXT(...) SPEC_STRING(__VA_ARGS__)
#define SPEC_STRING(...) #__VA_ARGS__

enum { PARTIALS_LAUNCH_AXIS = 2 };

/* Returns from the calling function once the core, or one that it falls back on, takes the work. */
#define RETURN_IF_BACKEND_TAKES(hook, build, work)                                        \
    for (const backend *asked = (build)->options->core; asked; asked = asked->fallback) { \
        const build_mark before = clf_build_mark(build);                                  \
        if (asked->hook && asked->hook((build), (work)))                                  \
            return;                                                                       \
        clf_build_undo((build), before);                                                  \
    }
