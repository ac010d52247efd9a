/* NVIDIA's tensor cores, reached through inline PTX: mma from Turing on, and wgmma on Hopper. */
#pragma once

#include "lower/backend.h"

extern const backend clf_backend_mma, clf_backend_wgmma;

/* Compute capabilities. */
enum { PASCAL_WITH_DOTS = 61, TURING = 75, AMPERE = 80, HOPPER = 90 };

/* How tensor cores would do a product: in f16, in bf16, or in tf32 if `dtype` is f32. */
typedef struct tensor_math {
    clf_dtype dtype;
    bool in_planes; /* One tf32 product is not exact enough, so it takes three. */
} tensor_math;
tensor_math clf_tensor_math(const builder *build, const geometry *form);

bool clf_mma_product(builder *build, const geometry *given);
bool clf_wgmma_product(builder *build, const geometry *given);
bool clf_wgmma_attention(builder *build, const attention *job);
bool clf_mma_attention(builder *build, const attention *job);
bool clf_mma_lone_queries(builder *build, const attention *job);
/* Turing's tensor cores multiply only f16. */
bool clf_mma_takes(const builder *build, clf_dtype dtype);
/* Whether it lies in one buffer, in rows that start at multiples of 8 elements. */
bool clf_has_aligned_rows(const builder *build, const view *in);
bool clf_suits_tensor_attention(const builder *build, const attention *job);
/* Adds the mask, if there is one. */
void clf_stage_tensor_mask(const builder *build, stage *kernel, const attention *job, int key_axis);
bool clf_hopper_dots(builder *build, const struct dots *job);
int64_t clf_hopper_dot_rows(const builder *build, clf_dtype b);
/* One launch, whose SMs hold the tensor between its two passes. */
bool clf_hopper_group_norm(builder *build, const lowering *op);
/* Partial sums are [sample, run of channels, warp, 4]; templates/nvidia/moments.cl names the 4. */
bool clf_wgmma_reserve_partials(builder *build, const view *result, int64_t groups,
                                int64_t launches, view *partials);
void clf_wgmma_merge_partials(builder *build, stage *kernel, const view *partials, double eps,
                              const target *result);

/* Gives `ptx` for target sm_90a and version 8.3 or later. A comment whose text starts and ends with
 * 90a is uncovered where it stands. One that starts with 90a-entry is uncovered just before the
 * body of the .entry, where directives such as .maxnreg belong. The caller frees `out`. */
clf_status clf_ptx_retarget(const char *ptx, text *out, clf_error *error);
/* What the driver can do on any of its cards. */
void clf_nvidia_set_limits(device_limits *limits, int generation);
