// What the two generations of tensor cores share: local addresses, and the layout of sums in registers.

#define SHARED(pointer) ((uint)(size_t)(pointer))

INLINE float swap_with(float value, int lane_mask)
{
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(lane_mask));
    return value;
}

// A product leaves each of four neighbouring work-items 2 columns in every 8, of two rows. This trades
// the 16 sums of 32 columns so that each has 8 columns in a run, for wide loads and stores.
INLINE void gather_runs(float *sums)
{
    UNROLL for (int bit = 1; bit <= 2; bit++) {
        const bool upper = get_local_id(0) & bit;
        UNROLL for (int i = 0; i < 16; i++) {
            if (i & 4 * bit)
                continue;
            const float near = sums[i], far = sums[i + 4 * bit], got = swap_with(upper ? near : far, bit);
            sums[i] = upper ? got : near;
            sums[i + 4 * bit] = upper ? far : got;
        }
    }
}

// After gather_runs: the run of the work-item's upper (0) or lower (1) row.
INLINE float8 run_of(const float *sums, int row)
{
    sums += 2 * row;
    return (float8)(sums[0], sums[1], sums[4], sums[5], sums[8], sums[9], sums[12], sums[13]);
}
