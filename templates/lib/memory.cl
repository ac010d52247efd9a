// Runs of 1, 4, 8 or 16 elements of each type, from and to floats. `align` is a constant: the
// pointer is a multiple of that many elements.

typedef float f32_t;
typedef ushort f16_t;
typedef ushort bf16_t;
typedef int i32_t;
// For functions that move a vector lane by lane. A CPU converts a lone half with much code.
#define f32_BY_LANE INLINE
#define f16_BY_LANE APART
#define bf16_BY_LANE INLINE
#define i32_BY_LANE INLINE

#define BOTH_HALVES(n, half_n, type)                                                     \
    INLINE float##n get##n##_##type(global const type##_t *p, int align)                 \
    {                                                                                    \
        return (float##n)(get##half_n##_##type(p, align), get##half_n##_##type(p + half_n, align)); \
    }                                                                                    \
    INLINE void put##n##_##type(global type##_t *p, int align, float##n v)               \
    {                                                                                    \
        put##half_n##_##type(p, align, v.lo);                                            \
        put##half_n##_##type(p + half_n, align, v.hi);                                   \
    }
#define CONVERTED(n, type, decode, encode)                                                      \
    INLINE float##n get##n##_##type(global const type##_t *p, int align) { return decode(n, vload##n(0, p)); } \
    INLINE void put##n##_##type(global type##_t *p, int align, float##n v) { vstore##n(encode(n, v), 0, p); }

#define convert_float1 convert_float
#define convert_uint1 convert_uint
#define convert_ushort1 convert_ushort
#define convert_int1_sat_rte convert_int_sat_rte
#define as_float1 as_float
#define as_uint1 as_uint
#define vload_half1 vload_half
#define vstore_half1_rte vstore_half_rte

#define UNCHANGED(n, v) (v)
#define FROM_I32(n, v) convert_float##n(v)
#define TO_I32(n, v) convert_int##n##_sat_rte(isnan(v) ? 0.0f : (v))
#define FROM_BF16(n, v) as_float##n(convert_uint##n(v) << 16)
#define TO_BF16(n, v) \
    convert_ushort##n(isnan(v) ? 0x7fc0u : (as_uint##n(v) + 0x7fffu + (as_uint##n(v) >> 16 & 1u)) >> 16)

// A value as it would be read back after being stored.
#define ROUNDED(type, n, v) JOIN(JOIN(rounded, n), JOIN(_, type))(v)
#define ROUNDINGS(n)                                                                   \
    INLINE float##n##_t rounded##n##_f32(float##n##_t v) { return v; }                 \
    INLINE float##n##_t rounded##n##_i32(float##n##_t v) { return FROM_I32(n, TO_I32(n, v)); } \
    INLINE float##n##_t rounded##n##_bf16(float##n##_t v) { return FROM_BF16(n, TO_BF16(n, v)); } \
    INLINE float##n##_t rounded##n##_f16(float##n##_t v)                               \
    {                                                                                  \
        ushort bits[n] __attribute__((aligned(2 * n)));                                \
        vstore_half##n##_rte(v, 0, (half *)bits);                                      \
        return vload_half##n(0, (const half *)bits);                                   \
    }
ROUNDINGS(1) ROUNDINGS(4) ROUNDINGS(8) ROUNDINGS(16)

#define SINGLE(type, decode, encode)                                                         \
    INLINE float get1_##type(global const type##_t *p, int align) { return decode(1, *p); } \
    INLINE void put1_##type(global type##_t *p, int align, float v) { *p = encode(1, v); }
SINGLE(f32, UNCHANGED, UNCHANGED)
SINGLE(i32, FROM_I32, TO_I32)
SINGLE(bf16, FROM_BF16, TO_BF16)
INLINE float get1_f16(global const f16_t *p, int align) { return vload_half(0, (global const half *)p); }
INLINE void put1_f16(global f16_t *p, int align, float v) { vstore_half_rte(v, 0, (global half *)p); }

CONVERTED(4, i32, FROM_I32, TO_I32) BOTH_HALVES(8, 4, i32) BOTH_HALVES(16, 8, i32)

#if IS_CPU
CONVERTED(4, f32, UNCHANGED, UNCHANGED)
CONVERTED(8, f32, UNCHANGED, UNCHANGED)
CONVERTED(16, f32, UNCHANGED, UNCHANGED)
#else
INLINE float4 get4_f32(global const float *p, int align) { return align >= 4 ? *(global const float4 *)p : vload4(0, p); }
INLINE void put4_f32(global float *p, int align, float4 v)
{
    if (align >= 4)
        *(global float4 *)p = v;
    else
        vstore4(v, 0, p);
}
BOTH_HALVES(8, 4, f32) BOTH_HALVES(16, 8, f32)
#endif

#if NVIDIA_SM >= 80
#include "nvidia/halves.cl"
#else
// Through private memory, since some drivers assume that vectors of halves are aligned.
#define HALVES(n)                                                    \
    INLINE float##n get##n##_f16(global const f16_t *p, int align)   \
    {                                                                \
        const ushort##n bits = vload##n(0, p);                       \
        return vload_half##n(0, (const half *)&bits);                \
    }                                                                \
    INLINE void put##n##_f16(global f16_t *p, int align, float##n v) \
    {                                                                \
        ushort##n bits;                                              \
        vstore_half##n##_rte(v, 0, (half *)&bits);                   \
        vstore##n(bits, 0, p);                                       \
    }
HALVES(4) HALVES(8)
CONVERTED(4, bf16, FROM_BF16, TO_BF16) CONVERTED(8, bf16, FROM_BF16, TO_BF16)
#endif
BOTH_HALVES(16, 8, f16) BOTH_HALVES(16, 8, bf16)
