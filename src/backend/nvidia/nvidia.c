#include "backend/nvidia/nvidia.h"

#include "backend/portable/portable.h"
#include "device/discover.h"
#include "device/session.h"
#include "lower/product/matrix_tiles.h"

#define DIALECT "nvidia"
/* From cl_nv_device_attribute_query, whose header not every system has. */
enum { COMPUTE_CAPABILITY_MAJOR = 0x4000, COMPUTE_CAPABILITY_MINOR = 0x4001 };

void clf_nvidia_set_limits(device_limits *limits, int generation)
{
    limits->dialect = DIALECT;
    limits->generation = generation;
    limits->packs_numbers = limits->many_registers = limits->large_groups = true;
    limits->extensions[SHUFFLES] = DIALECT;
    limits->extensions[BYTE_DOTS] = generation >= PASCAL_WITH_DOTS ? DIALECT : NULL;
    /* Turing has 64 KB. Later cards have 99 or more, and more than this would gain little. */
    limits->extensions[LARGE_LOCAL] = generation >= AMPERE ? DIALECT : NULL;
    limits->large_local_bytes = 96 << 10;
}

/* Other drivers for the same cards, such as PoCL, take no inline PTX. */
static clf_status recognise(device_session *session, clf_error *error)
{
    int capability[2] = {0, 0};
    for (int i = 0; i < 2 && strstr(session->info.platform, "NVIDIA CUDA"); i++)
        TRY(clf_device_ask_extension(session->info.id, "cl_nv_device_attribute_query",
                                     i ? COMPUTE_CAPABILITY_MINOR : COMPUTE_CAPABILITY_MAJOR,
                                     &capability[i], error));
    if (!capability[0])
        return CLF_OK;
    device_limits *limits = &session->limits;
    clf_nvidia_set_limits(limits, 10 * capability[0] + capability[1]);
    session->builds_overlap = true;
    /* These are instructions that NVIDIA documents. */
    session->checked_extensions = session->trusted_extensions = 1U << SHUFFLES | 1U << BYTE_DOTS;
    if (limits->generation == HOPPER && !session->chains_are_switched)
        session->chains = CHAINS_THAT_PAY;
    session->passes_addresses =
        limits->generation == HOPPER && !session->out_of_order && !session->distrusts_addresses;
    return CLF_OK;
}

static int generation(const device_limits *limits)
{
    return limits->dialect && strcmp(limits->dialect, DIALECT) == 0 ? limits->generation : 0;
}

static device_fit fit_mma(const device_limits *limits)
{
    return generation(limits) >= TURING ? FIT_BY_DEFAULT : FIT_NONE;
}

static device_fit fit_wgmma(const device_limits *limits)
{
    return generation(limits) == HOPPER ? FIT_BY_DEFAULT : FIT_NONE;
}

tensor_math clf_tensor_math(const builder *build, const geometry *form)
{
    const clf_dtype dtype = clf_matrix_type(build, form);
    /* tf32 holds any f16 or bf16 exactly. */
    const bool has_f32 = dtype_bytes(form->work.factors[0].view.dtype) == 4 ||
                         dtype_bytes(form->work.factors[1].view.dtype) == 4;
    return (tensor_math){dtype,
                         dtype == CLF_F32 && has_f32 && build->options->math != CLF_MATH_TF32};
}

static bool beats_thin(const builder *build, const geometry *form)
{
    const tensor_math math = clf_tensor_math(build, form);
    return clf_geometry_count(form, SET_ROW, NULL) > 1 && !math.in_planes &&
           clf_mma_takes(build, math.dtype);
}

/* NVIDIA documents neither large local arrays nor that PTX comments survive. */
/* clang-format off */
#define F16(...) {"shape": [__VA_ARGS__], "dtype": "f16"}
static const char attention_check[] =
    SPEC_TEXT({"version": 1, "outputs": ["y"],
          "tensors": {"q": F16(2, 200, 64), "k": F16(2, 300, 64), "v": F16(2, 300, 64)},
          "ops": [{"op": "attention", "in": ["q", "k", "v"], "out": "y", "causal": "end"}]});
static const char *const mma_checks[] = {clf_f16_check, attention_check, NULL};
/* Large enough that any card gives it a large tile. */
static const char large_local_check[] =
    SPEC_TEXT({"version": 1, "outputs": ["y"], "tensors": {"a": F16(4096, 256), "b": F16(256, 2048)},
          "ops": [{"op": "matmul", "in": ["a", "b"], "out": "y"}]});
/* One norm takes its conv's partial sums, and the other finds its own. */
static const char *const wgmma_checks[] = {
    clf_f16_check,
    attention_check,
    SPEC_TEXT({"version": 1, "outputs": ["y"],
          "tensors": {"x": {"shape": [1, 128, 64, 64], "dtype": "f16", "layout": "nhwc"},
                      "w": F16(128, 128, 1, 1)},
          "ops": [{"op": "group_norm", "in": ["x"], "out": "n", "groups": 32},
                  {"op": "conv", "in": ["n", "w"], "out": "c"},
                  {"op": "group_norm", "in": ["c"], "out": "y", "groups": 32}]}),
    NULL};
/* Tensor copies read what other SMs have just stored, and warpgroups hand their registers round. */
static const char wgmma_chain_check[] =
    SPEC_TEXT({"version": 1, "outputs": ["y"], "tensors": {"x": F16(4, 256, 64),
          "w": {"shape": [64, 64], "dtype": "f16", "random": {"low": -0.2, "high": 0.2}}},
          "ops": [{"op": "matmul", "in": ["x", "w"], "out": "q"},
                  {"op": "attention", "in": ["q", "q", "q"], "out": "a"},
                  {"op": "matmul", "in": ["a", "w"], "out": "b"},
                  {"op": "matmul", "in": ["b", "w"], "out": "y"}]});
/* clang-format on */

const backend clf_backend_mma = {.name = "mma",
                                 .core = CLF_CORE_MMA,
                                 .needs = "an NVIDIA Turing or later GPU",
                                 .recognise = recognise,
                                 .fit = fit_mma,
                                 .product = clf_mma_product,
                                 .attention = clf_mma_attention,
                                 .rotating_attention = clf_mma_lone_queries,
                                 .fallback = &clf_backend_portable,
                                 .beats_thin = beats_thin,
                                 .self_checks = mma_checks,
                                 .extension_checks = {[LARGE_LOCAL] = large_local_check}};

const backend clf_backend_wgmma = {.name = "wgmma",
                                   .core = CLF_CORE_WGMMA,
                                   .needs = "an NVIDIA Hopper GPU",
                                   .fit = fit_wgmma,
                                   .product = clf_wgmma_product,
                                   .attention = clf_wgmma_attention,
                                   .group_norm = clf_hopper_group_norm,
                                   .fallback = &clf_backend_mma,
                                   .dots = clf_hopper_dots,
                                   .most_dot_rows = clf_hopper_dot_rows,
                                   .beats_thin = beats_thin,
                                   .needs_phases = true,
                                   .copies_f32 = true,
                                   .reserve_partials = clf_wgmma_reserve_partials,
                                   .merge_partials = clf_wgmma_merge_partials,
                                   .self_checks = wgmma_checks,
                                   .chain_check = wgmma_chain_check,
                                   .rewrite = clf_ptx_retarget};
