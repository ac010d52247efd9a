// What NVIDIA's driver does better in inline PTX. Every program for it starts with this.
#constants GENERATION // The compute capability, such as 90.

// Reads the `value` of another work-item of the warp: the one whose number differs in the bits of
// `mask`. The whole warp must take part.
INLINE float shuffle_xor(float value, int mask)
{
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(mask));
    return value;
}

INLINE uint shuffle_from(uint bits, int lane)
{
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(bits) : "r"(lane));
    return bits;
}

INLINE void sync_warp(void) { __asm__ volatile("bar.warp.sync -1;" ::: "memory"); }

INLINE bool any_in_warp(bool condition)
{
    uint result = condition;
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p;}" : "+r"(result));
    return result;
}

INLINE void prefetch_line(global const void *at) { __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

// One instruction each, where the built-ins add three for denormals.
#for name in ex2 rcp
INLINE float quick_${name}(float x)
{
    __asm__("${name}.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE vec fn_quick_${name}(vec x)
{
    float lanes[LANES];
    vstore${LANES}(x, 0, lanes);
    UNROLL for (int i = 0; i < LANES; i++)
        lanes[i] = quick_${name}(lanes[i]);
    return vload${LANES}(0, lanes);
}
#endfor

// The cosine and the sine, within 2^-20. The built-ins are as long as a small kernel.
INLINE float2 quick_turn(float angle)
{
    const float turns = rint(angle * (0.5f * M_1_PI_F)), rest = fma(turns, 1.74845553e-7f, fma(turns, -6.28318548f, angle));
    float cosine, sine;
    __asm__("cos.approx.ftz.f32 %0, %2; sin.approx.ftz.f32 %1, %2;" : "=&f"(cosine), "=f"(sine) : "f"(rest));
    return (float2)(cosine, sine);
}

INLINE float half_to_float(ushort bits)
{
    float value;
    __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

// 2^15 plus each byte, by placing it in that float, which is four times as quick as a conversion.
#define BYTES_BIAS 32768.0f
INLINE float4 biased_bytes(uint bytes)
{
    uint lanes[4];
#for i < 4
    __asm__("prmt.b32 %0, %1, 0x47000000, 0x74${i}4;" : "=r"(lanes[${i}]) : "r"(bytes));
#endfor
    return as_float4((uint4)(lanes[0], lanes[1], lanes[2], lanes[3]));
}

#if GENERATION >= 75
#include "nvidia/halves.cl"
#endif
