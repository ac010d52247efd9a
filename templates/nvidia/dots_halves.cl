// For dots.cl: rows as halves, on tensor cores.
#operands [fragments units] // What round_rows.cl has made of a, if it has many rows.
#constants ROUNDS_TO_BF16
#include "nvidia/row_unit.cl"
#if ROUNDS_TO_BF16
#define HALVES bf16
#else
#define HALVES f16
#endif

// The pieces of lib/blocks.cl, for 16 elements in pairs.
typedef uint8 decodedRun_t;

// A byte under 0x64 is the half 1024 plus that byte, and taking 1024 off again is exact.
INLINE uint2 four_halves(uint levels, uint zero, uint units, uint leasts)
{
    uint pairs[2];
    UNROLL for (int i = 0; i < 2; i++) {
        pairs[i] = pick_bytes(levels, 0x64, i ? 0x4342 : 0x4140);
        __asm__("sub.rn.f16x2 %0, %0, %1;" : "+r"(pairs[i]) : "r"((0x6400 + zero) * 0x10001));
        __asm__("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(pairs[i]) : "r"(units), "r"(leasts));
    }
    return (uint2)(pairs[0], pairs[1]);
}

INLINE uint8 sixteen_halves(uint4 levels, uint zero, float unit, uint leasts)
{
    const uint units = pack_f16((float2)unit);
    return (uint8)(four_halves(levels.x, zero, units, leasts), four_halves(levels.y, zero, units, leasts),
                   four_halves(levels.z, zero, units, leasts), four_halves(levels.w, zero, units, leasts));
}

#define scaledRun(unit, levels, zero) sixteen_halves(levels, zero, unit, 0)
#define signed_bytesRun(unit, levels) scaledRun(unit, (levels) ^ 0x80808080u, 128)
#define raisedRun(unit, levels, least) sixteen_halves(levels, 0, unit, pack_f16((float2)(least)))

// For 8 rows: a work-item's fragments of a step, and what the sums of its two rows must be multiplied by.
typedef struct {
    uint pairs[RUN / 2];
    float2 units;
} rounded_rows;

INLINE void round_row(float8 given, int row, local uint4 *exchange, rounded_rows *x)
{
    const float unit = unit_of(given);
    x->units.x = MY_LANE % 4 * 2 == row || !row ? unit : x->units.x;
    x->units.y = MY_LANE % 4 * 2 + 1 == row || !row ? unit : x->units.y;
    if (8 * MY_LANE < STEP)
        exchange[MY_LANE + MY_LANE / (RUN / 8)] = pack8_${HALVES}(given * quick_rcp(unit));
    sync_warp();
    if (MY_LANE / 4 == row || !row)
        UNROLL for (int i = 0; i < RUN / 8; i++)
            vstore4(exchange[MY_LANE % 4 * (RUN / 8 + 1) + i], i, x->pairs);
    sync_warp();
}

#ifdef fragments
// Work-item i adds up the squares of row i.
INLINE void load_rounded(PARAMS, idx first_row, uint step, rounded_rows *x, float *squares)
{
    const uint steps = (TERMS + STEP - 1) / STEP, own = min(step, steps - 1);
    UNROLL for (int band = 0; band < BANDS; band++) {
        global const uint4 *from = (global const uint4 *)fragments_FIND(0) + ((first_row / 8 + band) * steps + own) * (RUN / 8 * 32);
        UNROLL for (int i = 0; i < RUN / 8; i++)
            vstore4(from[32 * i + MY_LANE], i, x[band].pairs);
        const idx row = first_row + 8 * band + MY_LANE % 4 * 2;
        x[band].units = (float2)(units_READ((row * steps + own) * 2), units_READ(((row + 1) * steps + own) * 2));
    }
#ifdef EPS
    *squares += step < steps ? units_READ(((first_row + MY_LANE % ROWS) * steps + own) * 2 + 1) : 0.0f;
#endif
}
#endif

// Adds the products of 16 terms from `first` of the work-item's run, unless they lie past the end.
INLINE void add_terms(uint8 upper, uint8 lower, const rounded_rows *x, int first, bool exist, float *sums)
{
    upper = exist ? upper : (uint8)0;
    lower = exist ? lower : (uint8)0;
#for j < 4
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.${HALVES}.${HALVES}.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[${j % 2 * 4}]), "+f"(sums[${j % 2 * 4 + 1}]), "+f"(sums[${j % 2 * 4 + 2}]), "+f"(sums[${j % 2 * 4 + 3}])
                     : "r"(upper.s${2 * j}), "r"(lower.s${2 * j}), "r"(upper.s${2 * j + 1}), "r"(lower.s${2 * j + 1}),
                       "r"(x->pairs[first / 2 + ${2 * j}]), "r"(x->pairs[first / 2 + ${2 * j + 1}]));
#endfor
}

INLINE void keep_sums(const float *sums, const rounded_rows *x, bool adds, local float (*totals)[16])
{
#for i < 4
    if (ROWS >= 8 || MY_LANE % 4 * 2 + ${i % 2} < ROWS) {
        local float *total = &totals[MY_LANE % 4 * 2 + ${i % 2}][MY_LANE / 4 + ${i / 2 * 8}];
        *total = (sums[${i}] + sums[${i + 4}]) * x->units.s${i % 2} + (adds ? *total : 0.0f);
    }
#endfor
}
