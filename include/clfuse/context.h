/* Devices, contexts and the program cache. A context may be used from many threads at once. */
#ifndef CLFUSE_CONTEXT_H
#define CLFUSE_CONTEXT_H

#include <clfuse/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The caller sets `size`; the library fills in the rest. */
typedef struct clf_device_info {
    size_t size;
    cl_device_id id;
    char name[256], platform[256], driver[256];
    bool is_gpu;
    int compute_units;
    uint64_t memory_bytes, max_alloc;
    size_t max_image_width, max_image_height; /* 0 on a device with no images. */
    size_t max_work_group;
} clf_device_info;

CLF_API clf_status clf_device_count(size_t *count, clf_error *error);
CLF_API clf_status clf_device_describe(size_t index, clf_device_info *info, clf_error *error);

typedef struct clf_context_params {
    size_t size;
    const char *device; /* An index, or part of a name. Default: the best GPU, else any device. */
    cl_command_queue queue; /* The caller's own queue, in place of `device`. It is retained. */
    clf_core core;          /* Forces a product core. */
    clf_math math;
    /* These three lower the device's limits. */
    size_t max_image;
    uint64_t max_alloc;
    size_t max_work_group;
    const char *cache_dir;         /* Default: $XDG_CACHE_HOME/clfuse. "" keeps nothing on disk. */
    const char *shipped_cache_dir; /* A warmed cache that is only read. */
    uint64_t cache_bytes;          /* The cap on cache_dir. Default: 512 MiB. */
    const char *templates_dir;     /* Read in place of the embedded templates. */
    bool profiling;                /* Makes the context's own queue time its launches. */
    /* Is told of each program that a plan needs, by one thread at a time for each plan. That may be
     * a thread of the library's. It must not use the plan. */
    clf_progress *progress;
    void *user;
    /* A kind of device, such as "rdna", to plan for in place of a real one. Nothing can run. */
    const char *target;
} clf_context_params;
#define CLF_CONTEXT(...) CLF_PARAMS(clf_context_params, __VA_ARGS__)

/* `params` may be NULL. */
CLF_API clf_status clf_context_create(const clf_context_params *params, clf_context **context,
                                      clf_error *error);
/* Tensors and plans keep their context alive, so objects may be released in any order. Every
 * release function accepts NULL. */
CLF_API void clf_context_release(clf_context *context);
/* Waits for all that was enqueued. */
CLF_API clf_status clf_context_finish(clf_context *context, clf_error *error);
CLF_API cl_command_queue clf_context_queue(const clf_context *context);
/* The device, with the limits in force. */
CLF_API clf_status clf_context_device(const clf_context *context, clf_device_info *info,
                                      clf_error *error);

/* `failure` is NULL for a check that passed. */
typedef void clf_self_check_report(void *user, const char *name, const clf_error *failure);
/* Runs every self-check that bears on the device, whatever verdicts are kept, and changes none. A
 * check that fails is no failure of the call: the library does without what it tried. */
CLF_API clf_status clf_context_self_check(clf_context *context, clf_self_check_report *report,
                                          void *user, clf_error *error);

/* Counts since the context was made. The caller sets `size`. */
typedef struct clf_context_stats {
    size_t size;
    uint64_t compiled, cached; /* Programs built from source, and loaded from disk. */
    uint64_t plans;            /* Graphs planned, those of one-call forms included. */
    uint64_t images;           /* image2d objects made. */
    uint64_t largest_image;    /* The longest side of any. */
    uint64_t largest_alloc, live_bytes, peak_bytes;
    uint64_t packed_bytes; /* Of `live_bytes`, those in packed copies of constants. */
    uint64_t packings;     /* Times that such a copy was filled. */
} clf_context_stats;

CLF_API clf_status clf_context_get_stats(clf_context *context, clf_context_stats *stats,
                                         clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
