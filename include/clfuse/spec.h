/* Op-specs, which are graphs with their data as JSON files, and models, which run them.
 *
 *     clf_spec_load(CLF_SPEC(.path = "model.json"), &spec, &error);
 *     clf_model_create(context, spec, NULL, &model, &error);
 *     clf_model_set(model, "x", CLF_F32, x, x_count, &error);
 *     clf_model_run(model, NULL, &error);
 *     clf_model_get(model, 0, CLF_F32, y, y_count, &error);
 *
 * A spec never changes, so threads may share it. A model is for one thread at a time. */
#ifndef CLFUSE_SPEC_H
#define CLFUSE_SPEC_H

#include <clfuse/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct clf_spec clf_spec;
typedef struct clf_model clf_model;

typedef struct clf_spec_params {
    size_t size;
    const char *path;
    const char *text; /* Read in place of the file. `path` is then optional. */
    /* Overrides, written as in a spec: "f16", "nhwc", "tf32", "image". */
    const char *dtype;   /* Of the floats, but for those that need f32. */
    const char *layout;  /* Of every rank-4 tensor. */
    const char *math;    /* Of the products. */
    const char *storage; /* Of every float tensor, and every result that is stored. */
    const char *sizes;   /* Of named sizes: "length=77,batch=2". */
} clf_spec_params;
#define CLF_SPEC(...) CLF_PARAMS(clf_spec_params, __VA_ARGS__)

/* Checks all of the spec, and the headers of the files that it names, but makes no data yet. */
CLF_API clf_status clf_spec_load(const clf_spec_params *params, clf_spec **spec, clf_error *error);
CLF_API void clf_spec_release(clf_spec *spec);

/* In these three the caller sets `size`, and pointers last as long as the spec. */
typedef struct clf_spec_info {
    size_t size;
    const char *name; /* "" if it has none. */
    const clf_graph *graph;
    size_t input_count, output_count, op_count;
    clf_math math;
    double flops; /* Of one step, by the definitions of its ops. */
    double bytes; /* Of its inputs and outputs. */
} clf_spec_info;

typedef struct clf_spec_value {
    size_t size;
    const char *name;
    clf_value value;
    int rank;
    int64_t shape[CLF_MAX_RANK], count;
    clf_dtype dtype;
    bool constant;
} clf_spec_value;

CLF_API clf_status clf_spec_describe(const clf_spec *spec, clf_spec_info *info, clf_error *error);
/* Inputs are the entries of "tensors". Each of the three counts from 0, in the spec's order. */
CLF_API clf_status clf_spec_input(const clf_spec *spec, size_t index, clf_spec_value *input,
                                  clf_error *error);
CLF_API clf_status clf_spec_output(const clf_spec *spec, size_t index, clf_spec_value *output,
                                   clf_error *error);
CLF_API clf_status clf_spec_op(const clf_spec *spec, size_t index, clf_op_params *op,
                               clf_error *error);

/* Keeps the spec alive. Defaults in `params`, which may be NULL, come from the spec. */
CLF_API clf_status clf_model_create(clf_context *context, clf_spec *spec,
                                    const clf_plan_params *params, clf_model **model,
                                    clf_error *error);
CLF_API void clf_model_release(clf_model *model);
/* The model owns the plan. It is NULL for a spec with control flow, which runs in parts. */
CLF_API clf_plan *clf_model_plan(clf_model *model);
/* The plans of the parts that have run so far, or the one plan; and then NULL. They are for looking
 * at, timing and tuning. The model binds and resizes them. */
CLF_API clf_plan *clf_model_part(clf_model *model, size_t index);
/* As clf_plan_resize. Inputs whose shapes change count as not set. */
CLF_API clf_status clf_model_resize(clf_model *model, const clf_size *sizes, size_t count,
                                    clf_error *error);
/* Gives an input all its elements, as clf_tensor_write does. */
CLF_API clf_status clf_model_set(clf_model *model, const char *name, clf_dtype host_type,
                                 const void *data, size_t count, clf_error *error);
/* Gives an input the caller's tensor, in place of the spec's data. */
CLF_API clf_status clf_model_bind(clf_model *model, const char *name, clf_tensor *tensor,
                                  clf_error *error);
/* Enqueues one step. Inputs that have not been set first get the spec's data, one at a time.
 * Control flow waits for the device wherever it reads a count or a condition. */
CLF_API clf_status clf_model_run(clf_model *model, const clf_sync *sync, clf_error *error);
/* Waits, and reads an output, as clf_tensor_read does. */
CLF_API clf_status clf_model_get(clf_model *model, size_t output, clf_dtype host_type, void *data,
                                 size_t count, clf_error *error);
/* Hands over an output's tensor, which no later run writes. The caller releases it. */
CLF_API clf_status clf_model_take(clf_model *model, size_t output, clf_tensor **tensor,
                                  clf_error *error);
/* The tensor of an input or an output, by name. The model owns the reference. For an input, those
 * that have not been set first get the spec's data. With control flow, an output has none until the
 * model has run, and each run may replace it. */
CLF_API clf_status clf_model_tensor(clf_model *model, const char *name, clf_tensor **tensor,
                                    clf_error *error);
/* Writes each output as FOLDER/NAME.npy. */
CLF_API clf_status clf_model_save(clf_model *model, const char *folder, clf_error *error);
/* Rewrites the spec's file, so that it expects the outputs as they are now. Limits are kept. */
CLF_API clf_status clf_model_update_spec(clf_model *model, clf_error *error);

typedef struct clf_check_params {
    size_t size;
    int64_t steps;        /* Default 1. */
    bool explain;         /* After a mismatch, looks for the first op that goes wrong. */
    bool ignore_expected; /* Uses the limits in "expect", but the reference for the values. */
    clf_progress *progress;
    void *user;
} clf_check_params;
#define CLF_CHECK(...) CLF_PARAMS(clf_check_params, __VA_ARGS__)

typedef enum clf_checked {
    CLF_CHECKED_NONE = 0,
    CLF_CHECKED_SAMPLED = 1, /* Each launch, on its own inputs. */
    CLF_CHECKED_FULL = 2,
} clf_checked;

/* In these two the caller sets `size`. Strings are never NULL, and last until the next check. */
typedef struct clf_check_result {
    size_t size;
    bool ok;
    clf_checked checked;     /* The least that any output got. */
    const char *mismatch;    /* A line for each thing that is wrong. */
    const char *explanation; /* What `explain` found. */
    const char *note;        /* What could not be checked. */
} clf_check_result;

typedef struct clf_output_check {
    size_t size;
    bool ok;
    clf_checked checked;
    double nmse, max_abs; /* Infinite where NaN or infinities are misplaced. */
    double nmse_limit, max_abs_limit;
    int64_t worst_index; /* Row-major. */
    double worst_got, worst_want;
} clf_output_check;

/* Starts from the spec's data, poisons the outputs, runs, and compares; no input may have been set
 * or bound. A wrong result is CLF_OK, with `ok` false. `params` may be NULL. */
CLF_API clf_status clf_model_check(clf_model *model, const clf_check_params *params,
                                   clf_check_result *result, clf_error *error);
/* What the last check found of one output. */
CLF_API clf_status clf_model_output_check(const clf_model *model, size_t output,
                                          clf_output_check *check, clf_error *error);

typedef struct clf_record_params {
    size_t size;
    const char *folder; /* NULL stops recording. */
    uint64_t max_bytes; /* The cap on all that the folder holds. Default: 1 GiB. */
} clf_record_params;
#define CLF_RECORD(...) CLF_PARAMS(clf_record_params, __VA_ARGS__)

/* Writes each later run on the context as an op-spec, as CLFUSE_RECORD=FOLDER does. Runs then wait
 * for the device. */
CLF_API clf_status clf_context_record(clf_context *context, const clf_record_params *params,
                                      clf_error *error);

#ifdef __cplusplus
}
#endif
#endif
