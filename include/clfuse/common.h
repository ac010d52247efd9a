/* Types that the whole API shares.
 *
 * A parameter struct starts with its own size, and zero in any other field means the default. In C,
 * the macro beside each struct fills in the size. In C++, write
 *     clf_conv_params conv{};
 *     conv.size = sizeof conv;
 * Structs with no size field never change. */
#ifndef CLFUSE_COMMON_H
#define CLFUSE_COMMON_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(CLF_BUILDING_SHARED)
#define CLF_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CLF_API __attribute__((visibility("default")))
#else
#define CLF_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define CLF_VERSION "0.1.0"
#define CLF_MAX_RANK 6

#define CLF_PARAMS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})
#define CLF_COUNT(type, ...) (sizeof((type[]){__VA_ARGS__}) / sizeof(type))

typedef enum clf_status {
    CLF_OK = 0,
    CLF_INVALID = 1,      /* The caller's input breaks a rule. */
    CLF_NO_MEMORY = 2,    /* The host or the device is out of memory. */
    CLF_DEVICE_ERROR = 3, /* There is no such device, or its driver failed. */
    CLF_FILE_ERROR = 4,   /* A file cannot be read or written. */
    CLF_UNSUPPORTED = 5,  /* The request is valid, but this device cannot carry it out. */
    CLF_CANCELLED = 6,    /* By clf_plan_cancel. */
} clf_status;

/* The last argument of each call that can fail. It may be NULL, and is written only on failure. */
typedef struct clf_error {
    clf_status status;
    char message[2044];
} clf_error;

typedef enum clf_dtype {
    CLF_DTYPE_AUTO = 0, /* f32 for a tensor; for an op's result, the type of its operands. */
    CLF_F32 = 1,
    CLF_F16 = 2,
    CLF_BF16 = 3,
    CLF_I32 = 4,
    CLF_I64 = 5,
    CLF_I8 = 6,
    CLF_U8 = 7,
    CLF_BOOL = 8, /* One byte: 0 or 1. */
    /* GGUF's quantised blocks, which run along the last axis: of 32 elements, */
    CLF_Q4_0 = 9,
    CLF_Q4_1 = 10,
    CLF_Q5_0 = 11,
    CLF_Q5_1 = 12,
    CLF_Q8_0 = 13,
    CLF_IQ4_NL = 14,
    CLF_MXFP4 = 15,
    /* and of 256. */
    CLF_Q2_K = 16,
    CLF_Q3_K = 17,
    CLF_Q4_K = 18,
    CLF_Q5_K = 19,
    CLF_Q6_K = 20,
    CLF_IQ4_XS = 21,
} clf_dtype;

/* The memory order of a rank-4 tensor. Shapes are always given as N, C, H, W. */
typedef enum clf_layout { CLF_LAYOUT_AUTO = 0, CLF_NCHW = 1, CLF_NHWC = 2 } clf_layout;

typedef enum clf_storage { CLF_STORAGE_AUTO = 0, CLF_BUFFER = 1, CLF_IMAGE = 2 } clf_storage;

/* The default is exact. */
typedef enum clf_math {
    CLF_MATH_AUTO = 0,
    CLF_MATH_EXACT = 1,
    CLF_MATH_TF32 = 2,    /* f32 products may round their operands to 10 bits. */
    CLF_MATH_ROUNDED = 3, /* Those with blocks may round to 8 or 16, and with halves to 16. */
} clf_math;

/* The kernel family that computes matmul, conv and their gradients. */
typedef enum clf_core {
    CLF_CORE_AUTO = 0,
    CLF_CORE_CPU = 1,      /* Wide vectors, one work-item a block. */
    CLF_CORE_PORTABLE = 2, /* Local-memory tiles, for any GPU. */
    CLF_CORE_MMA = 3,      /* NVIDIA tensor cores, Turing and later. */
    CLF_CORE_WGMMA = 4,    /* NVIDIA tensor cores, Hopper. */
    CLF_CORE_DPAS = 5,     /* The matrix units of Intel's Arc and Xe. */
    CLF_CORE_WMMA = 6,     /* The matrix units of AMD's RDNA 3. */
} clf_core;

/* Orders a call among other OpenCL commands. A NULL clf_sync waits for nothing. */
typedef struct clf_sync {
    cl_uint wait_count;
    const cl_event *wait;
    cl_event
        *done; /* If not NULL, receives one event for the whole call. The caller releases it. */
} clf_sync;

typedef struct clf_context clf_context;
typedef struct clf_tensor clf_tensor;
typedef struct clf_graph clf_graph;
typedef struct clf_plan clf_plan;

/* The version of the library that is linked, such as "0.1.0". */
CLF_API const char *clf_version(void);
/* As the op-spec has it, such as "f16". */
CLF_API const char *clf_dtype_name(clf_dtype dtype);
/* What `count` elements take; or 0 if they are not whole blocks, or there is no such type. */
CLF_API size_t clf_dtype_size(clf_dtype dtype, size_t count);

/* Of a task's `total` parts, the one after the first `done` begins. */
typedef void clf_progress(void *user, const char *task, int64_t done, int64_t total);

#ifdef __cplusplus
}
#endif
#endif
