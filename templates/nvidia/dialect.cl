// What NVIDIA's driver does better in inline PTX. Every program for it starts with this.
#constants GENERATION // The compute capability, such as 90.

// Reads the `value` of another work-item of the warp: the one whose number differs in the bits of
// `mask`. The whole warp must take part.
INLINE float shuffle_xor(float value, int mask)
{
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(mask));
    return value;
}

INLINE bool any_in_warp(bool condition)
{
    uint result = condition;
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p;}" : "+r"(result));
    return result;
}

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

#if GENERATION >= 80
#include "nvidia/halves.cl"
#endif
