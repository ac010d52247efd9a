// Reads the `value` of another work-item of the warp: the one whose number differs in the bits of
// `mask`. The whole warp must take part.
INLINE float shuffle_across(float value, int mask)
{
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(value), "r"(mask));
    return other;
}
