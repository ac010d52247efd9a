// What a warp's terms of a row are divided by, to keep them within the range of a half.
#constants // None.

INLINE float unit_of(float8 given)
{
    uint largest = as_uint(fmax(largest_lane8(fabs(given)), 1e-33f));
    __asm__ volatile("redux.sync.max.u32 %0, %0, -1;" : "+r"(largest));
    return as_float(largest) * 0x1p-14f;
}
