// getN_TYPE and putN_TYPE move a run of N elements from and to floats. `align` is a
// constant: the pointer is a multiple of that many elements. roundedN_TYPE is a value as it would
// be read back.
#constants TYPES // Those that the kernel has.
#uses [get4_f16 get8_f16 get4_bf16 get8_bf16] // With their puts, if the dialect has better ones.

typedef float f32_t;
typedef ushort f16_t;
typedef ushort bf16_t;
// Longer runs than these are moved in halves.
#define f32_LONGEST (IS_CPU ? 16 : 4)
#define f16_LONGEST 8
#define bf16_LONGEST 8
// A CPU converts a lone half with much code.
#define f16_IS_DEAR_ALONE

INLINE float get1_f32(global const float *p, int align) { return *p; }
INLINE void put1_f32(global float *p, int align, float v) { *p = v; }
INLINE float get1_f16(global const f16_t *p, int align) { return vload_half(0, (global const half *)p); }
INLINE void put1_f16(global f16_t *p, int align, float v) { vstore_half_rte(v, 0, (global half *)p); }
#if !IS_CPU
INLINE float4 get4_f32(global const float *p, int align) { return align >= 4 ? *(global const float4 *)p : vload4(0, p); }
INLINE void put4_f32(global float *p, int align, float4 v)
{
    if (align >= 4)
        *(global float4 *)p = v;
    else
        vstore4(v, 0, p);
}
#else
// PoCL's vstore16 is four narrow stores.
typedef struct {
    float16 lanes __attribute__((packed, aligned(4)));
} unaligned16;
INLINE float16 get16_f32(global const float *p, int align) { return ((global const unaligned16 *)p)->lanes; }
INLINE void put16_f32(global float *p, int align, float16 v) { ((global unaligned16 *)p)->lanes = v; }
#endif

#for type in TYPES
#define HAS_${type}
#endfor
#if HAS_INTEGERS
#include "lib/integer_memory.cl"
#endif
#for n in 1 4 8 16
#define FROM_f32_${n}
#define TO_f32_${n}
#ifdef HAS_bf16
#define FROM_bf16_${n}(v) as_float${n}(convert_uint${n}(v) << 16)
#define TO_bf16_${n}(v) convert_ushort${n}(isnan(v) ? 0x7fc0u : (as_uint${n}(v) + 0x7fffu + (as_uint${n}(v) >> 16 & 1u)) >> 16)
#endif
#ifdef HAS_f16
INLINE float${n}_t rounded${n}_f16(float${n}_t v)
{
    ushort bits[${n}] __attribute__((aligned(${2 * n})));
    vstore_half${n}_rte(v, 0, (half *)bits);
    return vload_half${n}(0, (const half *)bits);
}

#if !defined(get${n}_f16) && n <= f16_LONGEST
// Through private memory, since some drivers assume that vectors of halves are aligned.
INLINE float${n} get${n}_f16(global const f16_t *p, int align)
{
    const ushort${n} bits = vload${n}(0, p);
    return vload_half${n}(0, (const half *)&bits);
}
INLINE void put${n}_f16(global f16_t *p, int align, float${n} v)
{
    ushort${n} bits;
    vstore_half${n}_rte(v, 0, (half *)&bits);
    vstore${n}(bits, 0, p);
}
#endif
#endif

#for type in TYPES
#ifdef ${type}_LONGEST
#ifndef rounded${n}_${type}
INLINE float${n}_t rounded${n}_${type}(float${n}_t v) { return FROM_${type}_${n}(TO_${type}_${n}(v)); }
#endif
#if n > ${type}_LONGEST
INLINE float${n} get${n}_${type}(global const ${type}_t *p, int align)
{
    return (float${n})(get${n / 2}_${type}(p, align), get${n / 2}_${type}(p + ${n / 2}, align));
}
INLINE void put${n}_${type}(global ${type}_t *p, int align, float${n} v)
{
    put${n / 2}_${type}(p, align, v.lo);
    put${n / 2}_${type}(p + ${n / 2}, align, v.hi);
}
#elif !defined(get${n}_${type})
INLINE float${n}_t get${n}_${type}(global const ${type}_t *p, int align) { return FROM_${type}_${n}(vload${n}(0, p)); }
INLINE void put${n}_${type}(global ${type}_t *p, int align, float${n}_t v) { vstore${n}(TO_${type}_${n}(v), 0, p); }
#endif
#endif
#endfor
#endfor
