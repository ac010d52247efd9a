// A product of few rows on a CPU. A work-item prepares the rows once, and then reads a strip of b's
// columns from end to end. 32 divides the depth.
#operands a b0
#operands [picks]                    // Which matrix of b0 each batch takes; that axis is summed too.
#constants PRODUCTS                  // With those of the same a and other weights, which are only stored:
#operands [b1 sibling1 b2 sibling2]
#constants [EPS]                     // If a is first divided by its root mean square,
#operands [gamma]                    // and multiplied by this.
#constants [PROLOGUE]                // Or if the rows are a map of a,
#operands [a1 a2]                    // and of these.
#constants MOST_TERMS                // Of a row.
#constants ROUNDS                    // Whether a may be rounded to 16 bits, for integer products with blocks.
#chains
//PREFIX
#include "cpu/prefetch.cl"
#include "lib/lanes.cl"
#if ROUNDS
#include "cpu/block_parts.cl"
#endif

#define ROW ${RESULT_RANK - 2}
#define COLUMN ${RESULT_RANK - 1}
#define TERM ${RESULT_RANK}
#define ROWS ${BLOCK_${ROW}}
#define PAIRS (SIZE_${TERM} / 32)
#for x in a a1 a2 gamma b0 b1 b2
#define ${x}_SIXTEEN(start, run) ${x}_load16(${x}_PASS, start + (run) * 16 * ${x}_STEP_${TERM}, ${x}_STEP_${TERM}, 16, true)
#endfor

#define prefetch_ahead(address) prefetch_address((address) + 4096)

// Each pair of runs is also `unit` times its levels. A total is of four neighbouring levels.
typedef struct {
    float16 runs[MOST_TERMS / 16];
#if ROUNDS
    short16 even[MOST_TERMS / 32], odd[MOST_TERMS / 32];
    float8 totals[MOST_TERMS / 32];
    float units[MOST_TERMS / 32];
#endif
    float scale;
} prepared_row;

#if ROUNDS
// Adding this leaves the nearest integer in a float's low bits.
#define ROUNDER 12582912.0f
#define MOST_LEVEL 32000.0f

INLINE void round_pair(prepared_row *row, idx pair)
{
    const float16 *runs = row->runs + 2 * pair;
    // As integers, NaN is the largest of all, and so reaches the result.
    const int16 sizes = max(as_int16(runs[0]) & INT_MAX, as_int16(runs[1]) & INT_MAX);
    const int8 eight = max(sizes.lo, sizes.hi);
    const int4 four = max(eight.lo, eight.hi);
    const float largest = as_float(max(max(max(four.x, four.y), max(four.z, four.w)), as_int(FLT_MIN)));
    row->units[pair] = largest * (1.0f / MOST_LEVEL);
    const float16 even = (float16)(runs[0].even, runs[1].even) * (1.0f / largest) * MOST_LEVEL + ROUNDER;
    const float16 odd = (float16)(runs[0].odd, runs[1].odd) * (1.0f / largest) * MOST_LEVEL + ROUNDER;
    const float16 twos = (even - ROUNDER) + (odd - ROUNDER);
    row->even[pair] = convert_short16(as_int16(even));
    row->odd[pair] = convert_short16(as_int16(odd));
    row->totals[pair] = twos.even + twos.odd;
}

// In this form, compilers find the instruction that multiplies and adds neighbours.
INLINE int8 add_neighbouring_products(short16 x, short16 y)
{
    const int16 products = convert_int16(x) * convert_int16(y);
    return products.even + products.odd;
}
#endif

typedef struct {
    float16 products; // With integers, those of the even levels and then those of the odd.
    float8 offsets;   // What the blocks' least or zero adds, once it is multiplied by this constant:
    float factor;
} column_sum;

// Lane i is the sum of vector i. Adding up each alone is a long chain, which stalls the loop around it.
INLINE float16 add_lanes_of_each(const float8 *vectors)
{
    float16 sums[8];
    UNROLL for (int i = 0; i < 8; i++)
        sums[i] = (float16)(vectors[2 * i], vectors[2 * i + 1]);
    UNROLL for (int count = 4; count > 0; count /= 2)
        UNROLL for (int i = 0; i < count; i++)
            sums[i] = (float16)(sums[2 * i].even, sums[2 * i + 1].even) + (float16)(sums[2 * i].odd, sums[2 * i + 1].odd);
    return sums[0];
}

APART void prepare(PARAMS, const idx *at, prepared_row *row)
{
    float16 squares = 0.0f;
    for (idx run = 0; run < 2 * PAIRS; run++) {
        float16 x = a_SIXTEEN(a_REACHED(at), run);
#ifdef PROLOGUE
        const float16 x0 = x;
#for i in 1 2
#ifdef a${i}
        const float16 x${i} = a${i}_SIXTEEN(a${i}_REACHED(at), run);
#endif
#endfor
        PROLOGUE
#endif
        squares += x * x;
#ifdef gamma
        x *= gamma_SIXTEEN(0, run);
#endif
        row->runs[run] = x;
    }
#ifdef EPS
    row->scale = rsqrt(add_lanes16(squares) / SIZE_${TERM} + EPS);
#else
    row->scale = 1.0f;
#endif
#if ROUNDS
    for (idx pair = 0; pair < PAIRS; pair++)
        round_pair(row, pair);
#endif
}

#for p < PRODUCTS
#ifdef b${p}_BLOCK_LENGTH
#define PAIRS_A_BLOCK${p} ${b${p}_BLOCK_LENGTH / 32}
#else
#define PAIRS_A_BLOCK${p} 1
#endif

INLINE void add_pair${p}(PARAMS, const prepared_row *rows, idx start, idx pair, int within, column_sum *sums)
{
#ifdef b${p}_BLOCK_LENGTH
    const block_pointer block = b${p}_FIND(start) + (pair - within) / PAIRS_A_BLOCK${p} * b${p}_BLOCK_BYTES;
    if (within % 2 == 0)
        prefetch_ahead((size_t)(block + within * b${p}_BLOCK_BYTES / PAIRS_A_BLOCK${p}));
#elif b${p}_IS_PLAIN
    prefetch_ahead((size_t)b${p}_FIND(start + pair * 32));
#endif
#if defined(b${p}_BLOCK_LENGTH) && ROUNDS
    const decoded_parts_t low = decode_parts_${b${p}_TYPE}(block, 32 * within), high = decode_parts_${b${p}_TYPE}(block, 32 * within + 16);
    const float8 units = (float8)((float4)low.unit, (float4)high.unit), leasts = (float8)((float4)low.least, (float4)high.least);
    UNROLL for (int i = 0; i < ROWS; i++) {
        const float8 unit = units * rows[i].units[pair];
        sums[i].products.lo += convert_float8(add_neighbouring_products(low.even, rows[i].even[pair])) * unit;
        sums[i].products.hi += convert_float8(add_neighbouring_products(low.odd, rows[i].odd[pair])) * unit;
        if (low.zero != 0.0f || low.has_least)
            sums[i].offsets += (low.has_least ? leasts * rows[i].units[pair] : unit) * rows[i].totals[pair];
        sums[i].factor = low.has_least ? 1.0f : -low.zero;
    }
#else
#ifdef b${p}_BLOCK_LENGTH
    const float16 low = decode16_${b${p}_TYPE}(block, 32 * within), high = decode16_${b${p}_TYPE}(block, 32 * within + 16);
#else
    const float16 low = b${p}_SIXTEEN(start, 2 * pair), high = b${p}_SIXTEEN(start, 2 * pair + 1);
#endif
    UNROLL for (int i = 0; i < ROWS; i++) {
        const float16 *x = rows[i].runs + 2 * pair;
        sums[i].products += x[0] * low;
        sums[i].products += x[1] * high;
    }
#endif
}

// The results of 16 columns from `at`. Those from `end` on are not read. One at a time, they make a single
// stream, which the processor fetches best.
APART void multiply${p}(PARAMS, const prepared_row *rows, const idx *at, idx end, float16 *results)
{
    float8 eights[ROWS][16];
    for (int column = 0; column < 16; column++) {
        const idx start = b${p}_REACHED(at) + column * b${p}_STEP_${COLUMN};
        column_sum sums[ROWS] = {0};
        if (at[COLUMN] + column < end)
            _Pragma("unroll ${PAIRS_A_BLOCK${p} > 1 ? 1 : 4}") for (idx pair = 0; pair < PAIRS; pair += PAIRS_A_BLOCK${p})
                UNROLL for (int within = 0; within < PAIRS_A_BLOCK${p}; within++)
                    add_pair${p}(PASS, rows, start, pair + within, within, sums);
        UNROLL for (int i = 0; i < ROWS; i++)
#if defined(b${p}_BLOCK_LENGTH) && ROUNDS
            eights[i][column] = sums[i].products.lo + (sums[i].products.hi * (1.0f / 256) + sums[i].factor * sums[i].offsets);
#else
            eights[i][column] = sums[i].products.lo + sums[i].products.hi;
#endif
    }
    for (int i = 0; i < ROWS; i++)
        results[i] = add_lanes_of_each(eights[i]) * rows[i].scale;
}
#endfor

KERNEL product(
//ARGS
)
{
    prepared_row rows[ROWS];
    float16 results[ROWS];
    LOCATE(MY_BLOCK);
    at[TERM] = 0;
    const idx first_row = at[ROW], first = at[COLUMN], end = min((idx)(first + BLOCK_${COLUMN}), (idx)END_${COLUMN});
    const int count = min((idx)ROWS, (idx)(END_${ROW} - first_row));
    for (int i = 0; i < ROWS; i++) {
        at[ROW] = first_row + min(i, count - 1);
        prepare(PASS, at, &rows[i]);
    }
#ifdef picks
    const long given = picks_READ(picks_REACHED(at)), pick = given < 0 ? given + (long)SIZE_${TERM + 1} : given;
    at[TERM + 1] = (idx)clamp(pick, 0l, (long)SIZE_${TERM + 1} - 1);
    for (int i = 0; i < ROWS && at[TERM + 1] != pick; i++)
        rows[i].scale = NAN;
#endif

    // Each work-item takes the same share of a sibling's columns. They come first, since the maps may read them.
#for p < PRODUCTS
#if p > 0
#define SHARE${p}(column) (idx)(((long)(column) * b${p}_DIM_1 / SIZE_${COLUMN} + 15) / 16 * 16)
    for (at[COLUMN] = SHARE${p}(first); at[COLUMN] < SHARE${p}(end); at[COLUMN] += 16) {
        at[ROW] = first_row;
        multiply${p}(PASS, rows, at, b${p}_DIM_1, results);
        for (int i = 0; i < count; i++, at[ROW]++)
            sibling${p}_save16(sibling${p}_PASS, sibling${p}_REACHED(at), sibling${p}_STEP_${COLUMN}, min((idx)16, (idx)(b${p}_DIM_1 - at[COLUMN])), results[i]);
    }
#endif
#endfor
    for (at[COLUMN] = first; at[COLUMN] < end; at[COLUMN] += 16) {
        at[ROW] = first_row;
        multiply0(PASS, rows, at, end, results);
        for (int i = 0; i < count; i++, at[ROW]++) {
            vec value = results[i];
            //BINOP
            STORE(at, value);
        }
    }
}
