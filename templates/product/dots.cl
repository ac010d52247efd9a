// A product of few rows, in which a work-group takes a few columns of b, and reads each along its depth.
// Its speed is that of reading and decoding b once.
#operands a b0
#operands [picks]                    // Which matrix of b0 each batch takes; that axis is summed too.
#constants PRODUCTS                  // With those of the same a and other weights, which are only stored:
#operands [b1 sibling1 b2 sibling2]
#constants [EPS]                     // If a is first divided by its root mean square,
#operands [gamma]                    // and multiplied by this.
#constants RUN NEIGHBOURS            // A work-item loads two runs a turn, between which lie its neighbours'.
#constants UNROLLED                  // Turns.
#constants SHUFFLE_ITEMS             // Those that can add their sums without local memory.
#for x in a b0 b1 b2 gamma
#define ${x}_RUN ${RUN}
#endfor
//PREFIX
#include "lib/lanes.cl"

#define ROW ${RESULT_RANK - 2}
#define COLUMN ${RESULT_RANK - 1}
#define TERM ${RESULT_RANK}
#define ROWS ${BLOCK_${ROW}}
#define COLUMNS ${BLOCK_${COLUMN}}
#define GAP (NEIGHBOURS * RUN)
#define TURN (2 * BLOCK_ITEMS * RUN)
// Each product's results, and then each row's sum of squares.
#define RESULT(product, row, column) (((product) * ROWS + (row)) * COLUMNS + (column))
#define SQUARES(row) (PRODUCTS * ROWS * COLUMNS + (row))
#define SHARED_TOTALS (BLOCK_ITEMS / SHUFFLE_ITEMS)
typedef float${RUN} run;

// A GPU has no registers for sums by lane.
#if RUN == 16
typedef run partial_sum;
#define TOTAL(sum) add_lanes16(sum)
INLINE run add_products(run sum, run x, run y) { return sum + x * y; }
#else
typedef float partial_sum;
#define TOTAL(sum) (sum)
INLINE float add_products(float sum, run x, run y)
{
#for lane < RUN
    sum += x.s${lane} * y.s${lane};
#endfor
    return sum;
}
#endif

// Each shuffle also halves the totals that a work-item keeps, while it has several.
#for n in 1 ${ROWS * COLUMNS}
#ifndef share_totals${n}
INLINE void share_totals${n}(local float *shared, float *totals)
{
#if SHUFFLE_ITEMS > 1
    UNROLL for (int mask = SHUFFLE_ITEMS / 2, kept = ${n} / 2; mask; mask /= 2, kept /= 2) {
        const bool is_upper = MY_ITEM & mask;
        if (!kept)
            totals[0] += shuffle_xor(totals[0], mask);
        UNROLL for (int i = 0; i < ${n} / 2; i++)
            if (i < kept)
                totals[i] = (is_upper ? totals[kept + i] : totals[i]) + shuffle_xor(is_upper ? totals[i] : totals[kept + i], mask);
    }
    if (MY_ITEM % (SHUFFLE_ITEMS / ${n}) == 0)
        shared[MY_ITEM % SHUFFLE_ITEMS / (SHUFFLE_ITEMS / ${n}) * SHARED_TOTALS + MY_ITEM / SHUFFLE_ITEMS] = totals[0];
#else
    UNROLL for (int i = 0; i < ${n}; i++)
        shared[i * SHARED_TOTALS + MY_ITEM] = totals[i];
#endif
}
#endif
#endfor

INLINE float total_of(const local float *totals)
{
    float total = totals[0];
    for (int i = 1; i < SHARED_TOTALS; i++)
        total += totals[i];
    return total;
}

#for p < PRODUCTS
INLINE void add_run${p}(PARAMS, const idx *rows, const idx *columns, idx first, idx ahead, int count, partial_sum *sums, partial_sum *squares)
{
    const idx term = first + ahead;
    run x[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++) {
        x[i] = a_load${RUN}(a_PASS, rows[i] + term * a_STEP_${TERM}, a_STEP_${TERM}, count, true);
#if p == 0 && defined(EPS)
        squares[i] = add_products(squares[i], x[i], x[i]);
#endif
#ifdef gamma
        x[i] *= gamma_load${RUN}(gamma_PASS, term * gamma_STEP_${TERM}, gamma_STEP_${TERM}, count, true);
#endif
    }
    UNROLL for (int j = 0; j < COLUMNS; j++) {
        const run weights =
#if defined(b${p}_GET_AHEAD${RUN}) && TURN % b${p}_BLOCK_LENGTH == 0
            b${p}_STEP_${TERM} == 1 ? b${p}_GET_AHEAD${RUN}(columns[j] + first, ahead) :
#endif
            b${p}_load${RUN}(b${p}_PASS, columns[j] + term * b${p}_STEP_${TERM}, b${p}_STEP_${TERM}, count, true);
        UNROLL for (int i = 0; i < ROWS; i++)
            sums[i * COLUMNS + j] = add_products(sums[i * COLUMNS + j], x[i], weights);
    }
}

// Rows and columns past the end repeat the last.
INLINE void multiply${p}(PARAMS, const idx *at, idx columns_end, idx end, local float *totals)
{
    idx rows[ROWS], columns[COLUMNS];
    partial_sum sums[ROWS * COLUMNS], squares[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++) {
        rows[i] = a_REACHED(at) + min((idx)i, (idx)(END_${ROW} - 1 - at[ROW])) * a_STEP_${ROW};
        squares[i] = 0.0f;
    }
    UNROLL for (int j = 0; j < COLUMNS; j++)
        columns[j] = b${p}_REACHED(at) + min((idx)j, (idx)(columns_end - 1 - at[COLUMN])) * b${p}_STEP_${COLUMN};
    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++)
        sums[i] = 0.0f;
    const idx mine = (uint)MY_ITEM / NEIGHBOURS * 2 * GAP + (uint)MY_ITEM % NEIGHBOURS * RUN;
    const idx turns = (end - BEGIN_${TERM}) / TURN;
    _Pragma("unroll ${UNROLLED}") for (idx turn = 0; turn < turns; turn++)
        UNROLL for (int i = 0; i < 2; i++)
            add_run${p}(PASS, rows, columns, BEGIN_${TERM} + mine + i * GAP, turn * TURN, RUN, sums, squares);
    if (EXTENT_${TERM} % TURN)
        _Pragma("nounroll") for (idx i = 0, term = BEGIN_${TERM} + turns * TURN + mine; i < 2 && term < end; i++, term += GAP)
            add_run${p}(PASS, rows, columns, term, 0, SIZE_${TERM} % RUN ? (int)min((idx)RUN, (idx)(end - term)) : RUN, sums, squares);
    float own[ROWS * COLUMNS];
    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++)
        own[i] = TOTAL(sums[i]);
    share_totals${ROWS * COLUMNS}(totals + RESULT(${p}, 0, 0) * SHARED_TOTALS, own);
#if p == 0 && defined(EPS)
    UNROLL for (int i = 0; i < ROWS; i++) {
        own[0] = TOTAL(squares[i]);
        share_totals1(totals + SQUARES(i) * SHARED_TOTALS, own);
    }
#endif
}
#endfor

KERNEL product(
//ARGS
)
{
    local float totals[SQUARES(ROWS) * SHARED_TOTALS];
    LOCATE(MY_BLOCK);
    at[TERM] = 0;
    idx end = END_${TERM};
    float start = 0.0f;
#ifdef picks
    const long given = picks_READ(picks_REACHED(at)), pick = given < 0 ? given + (long)SIZE_${TERM + 1} : given;
    start = pick < 0 || pick >= SIZE_${TERM + 1} ? NAN : 0.0f;
    if (pick >= BEGIN_${TERM + 1} && pick < END_${TERM + 1})
        at[TERM + 1] = (idx)pick;
    else
        end = BEGIN_${TERM};
#endif
    multiply0(PASS, at, END_${COLUMN}, end, totals);
#for p < PRODUCTS
#if p > 0
    if (at[COLUMN] < b${p}_DIM_1)
        multiply${p}(PASS, at, b${p}_DIM_1, end, totals);
#endif
#endfor
#if BLOCK_ITEMS > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    const idx first_row = at[ROW], first_column = at[COLUMN];
    for (int i = MY_ITEM; i < ROWS * COLUMNS; i += BLOCK_ITEMS) {
        at[ROW] = first_row + i / COLUMNS;
        at[COLUMN] = first_column + i % COLUMNS;
        if (at[ROW] >= END_${ROW} || at[COLUMN] >= END_${COLUMN})
            continue;
#ifdef EPS
        const float scale = rsqrt(total_of(totals + SQUARES(i / COLUMNS) * SHARED_TOTALS) / SIZE_${TERM} + EPS);
#else
        const float scale = 1.0f;
#endif
#for p < PRODUCTS
#if p > 0
        if (at[COLUMN] < b${p}_DIM_1)
            sibling${p}_SAVE_AT(at, scale * total_of(totals + RESULT(${p}, 0, i) * SHARED_TOTALS));
#endif
#endfor
        vec value = scale * total_of(totals + i * SHARED_TOTALS) + (IS_FIRST_CUT ? start : carry0_LOAD_AT(at));
        if (!IS_LAST_CUT) {
            carry0_SAVE_AT(at, value);
            continue;
        }
        //BINOP
        STORE(at, value);
    }
}
