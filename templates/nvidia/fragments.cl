// What the two generations of tensor cores share: local addresses, and the layout of sums in registers.
#constants LANES // 4 or 8.

#define SHARED(pointer) ((uint)(size_t)(pointer))

// Leaves L1 to what is read again.
INLINE uint4 read_once(global const void *from)
{
    uint x, y, z, w;
    __asm__ volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(from));
    return (uint4)(x, y, z, w);
}

// A bit for each work-item of the warp that makes the claim. The whole warp takes part.
INLINE uint ballot(bool claim)
{
    uint bits;
    __asm__ volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1;}" : "=r"(bits) : "r"((uint)claim));
    return bits;
}

// A product leaves each of four neighbouring work-items 2 columns in every 8, of two rows. This trades
// the 16 sums of 32 columns so that each has runs of LANES columns, for 16-byte loads and stores.
INLINE void gather_runs(float *sums)
{
    UNROLL for (int bit = 1; bit <= LANES / 4; bit++) {
        const bool upper = get_local_id(0) & bit;
        UNROLL for (int i = 0; i < 16; i++) {
            if (i & 4 * bit)
                continue;
            // Read first, since a choice between two addresses would put the sums in memory.
            const float near = sums[i], far = sums[i + 4 * bit], got = shuffle_xor(upper ? near : far, bit);
            sums[i] = upper ? got : near;
            sums[i + 4 * bit] = upper ? far : got;
        }
    }
}

// After gather_runs: the first column of the work-item's run `number`, and that run in its upper (0)
// or lower (1) row.
INLINE int run_column(int number)
{
    const int quad = get_local_id(0) % 4;
    return number * 4 * LANES + (LANES == 8 ? quad * 8 : quad % 2 * 8 + quad / 2 * 4);
}

INLINE vec run_of(const float *sums, int number, int row)
{
    float lanes[LANES];
    UNROLL for (int i = 0; i < LANES; i++)
        lanes[i] = sums[2 * LANES * number + 2 * row + i / 2 * 4 + i % 2];
    return vload${LANES}(0, lanes);
}
