// For dots.cl: one row as bytes, with a unit for each 32, by integer products with the blocks' levels.
#constants // None.

// The pieces of lib/blocks.cl, for 16 elements that are unit * (level - zero), plus any least.
typedef struct {
    uint4 levels;
    float unit, least;
    int zero;
    bool is_raised;
} decodedRun_t;

INLINE decodedRun_t scaledRun(float unit, uint4 levels, int zero) { return (decodedRun_t){levels, unit, 0.0f, zero, false}; }
INLINE decodedRun_t raisedRun(float unit, uint4 levels, float least) { return (decodedRun_t){levels, unit, least, 0, true}; }
#define signed_bytesRun(unit, levels) scaledRun(unit, levels, 0)

typedef struct {
    uint4 levels[RUN / 16];
    int sums[RUN / 16];
    float units[RUN / 32];
} rounded_rows;

INLINE int dot_bytes(uint4 a, uint4 b, int sum)
{
#for i < 4
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a.s${i}), "r"(b.s${i}));
#endfor
    return sum;
}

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

INLINE float product_of(decodedRun_t weights, const rounded_rows *x, int run, float sum)
{
    const float unit = x->units[run / 2];
    sum += weights.unit * unit * dot_bytes(weights.levels, x->levels[run], -weights.zero * x->sums[run]);
    return weights.is_raised ? sum + weights.least * (unit * x->sums[run]) : sum;
}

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
