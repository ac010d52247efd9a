// For dots.cl: one row as bytes, with a unit for each 32, by integer products with the blocks' levels.
#constants // None.
#define BYTE_DOTS nvidia
#include "lib/block_levels.cl"

typedef struct {
    uint4 levels[RUN / 16];
    int sums[RUN / 16];
    float units[RUN / 32];
} rounded_rows;

INLINE uint lowest_bytes(uint4 words) { return pick_bytes(pick_bytes(words.x, words.y, 0x40), pick_bytes(words.z, words.w, 0x40), 0x5410); }

INLINE void round_row(float8 given, int row, local uint4 *exchange, rounded_rows *x)
{
    // As integers, so that a NaN is the largest.
    const uint4 sizes = max(as_uint4(fabs(given.lo)), as_uint4(fabs(given.hi)));
    uint largest = max(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)), as_uint(1e-35f));
    UNROLL for (int mask = 1; mask < 4; mask *= 2)
        largest = max(largest, as_uint(shuffle_xor(as_float(largest), mask)));
    // Adding this leaves the nearest integer in a float's low bits.
    const uint8 rounded = as_uint8(fma(given, (float8)(127.0f * quick_rcp(as_float(largest))), (float8)12582912.0f));
    ((local uint2 *)exchange)[MY_LANE + MY_LANE / 8 * 2] = (uint2)(lowest_bytes(rounded.lo), lowest_bytes(rounded.hi));
    if (MY_LANE % 4 == 0)
        ((local float *)(exchange + MY_LANE / 8 * 5 + 4))[MY_LANE / 4 % 2] = as_float(largest) * (1.0f / 127);
    sync_warp();
    UNROLL for (int i = 0; i < 4; i++) {
        x->levels[i] = exchange[MY_LANE % 4 * 5 + i];
        x->sums[i] = dot_bytes(x->levels[i], (uint4)0x01010101, 0);
    }
    vstore2(*(local float2 *)(exchange + MY_LANE % 4 * 5 + 4), 0, x->units);
    sync_warp();
}

#define product_of(weights, x, run, sum) add_levels(weights, x->levels[run], x->sums[run], x->units[run / 2], sum)

// Adds the products of 16 terms from `first` of the work-item's run, unless they lie past the end.
INLINE void add_terms(decodedRun_t upper, decodedRun_t lower, const rounded_rows *x, int first, bool exist, float *sums)
{
    sums[0] = exist ? product_of(upper, x, first / 16, sums[0]) : sums[0];
    sums[1] = exist ? product_of(lower, x, first / 16, sums[1]) : sums[1];
}

INLINE void keep_sums(const float *sums, const rounded_rows *x, bool adds, local float (*totals)[16])
{
    const float upper = sums[0], lower = sums[1];
    float sum = (MY_LANE % 2 ? lower : upper) + shuffle_xor(MY_LANE % 2 ? upper : lower, 1);
    sum += shuffle_xor(sum, 2);
    local float *total = &totals[0][MY_LANE / 4 + MY_LANE % 2 * 8];
    if (MY_LANE % 4 < 2)
        *total = sum + (adds ? *total : 0.0f);
}
