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
#constants [BYTE_DOTS]               // If the rows are rounded to bytes.
#for x in a b0 b1 b2 gamma
#define ${x}_RUN ${RUN}
#endfor
//PREFIX
#include "lib/lanes.cl"
#include "lib/team.cl"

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
#define SHARED_TOTALS (BLOCK_ITEMS / FEWEST_SUBGROUP_ITEMS)
typedef float${RUN} run;

// A GPU has no registers for sums by lane.
#if RUN == 16 && !defined(BYTE_DOTS)
typedef run partial_sum;
#define TOTAL(sum) add_lanes16(sum)
INLINE run add_products(run sum, run x, run y) { return sum + x * y; }
#else
typedef float partial_sum;
#define TOTAL(sum) (sum)
INLINE float add_products(float sum, run x, run y)
{
    float lanes[2][RUN];
    vstore${RUN}(x, 0, lanes[0]);
    vstore${RUN}(y, 0, lanes[1]);
    UNROLL for (int i = 0; i < RUN; i++)
        sum += lanes[0][i] * lanes[1][i];
    return sum;
}
#endif

#ifdef BYTE_DOTS
#include "product/byte_runs.cl"
#else
typedef run row_run;
typedef run column_run;
#define prepare_run(given) (given)
#define add_column add_products
#endif

// Leaves each subgroup's share of the totals in local memory. In a wide one, the first shuffles also halve
// those that a work-item keeps.
INLINE void share_totals(local float *shared, float *totals, int count)
{
    const uint place = (uint)MY_ITEM % SUBGROUP_ITEMS, subgroup = (uint)MY_ITEM / SUBGROUP_ITEMS;
#if FEWEST_SUBGROUP_ITEMS >= COLUMNS
    UNROLL for (int kept = count / 2; kept; kept /= 2)
        UNROLL for (int i = 0; i < count / 2; i++)
            if (i < kept) {
                const float lower = totals[i], upper = totals[kept + i];
                totals[i] = (place & kept ? upper : lower) + shuffle_xor(place & kept ? lower : upper, kept);
            }
    const float total = over_subgroup(totals[0], count, BLOCK_ITEMS, false);
    if (place < count)
        shared[place * SHARED_TOTALS + subgroup] = total;
#else
    UNROLL for (int i = 0; i < count; i++) {
        const float total = over_subgroup(totals[i], 1, BLOCK_ITEMS, false);
        if (!place)
            shared[i * SHARED_TOTALS + subgroup] = total;
    }
#endif
}

INLINE float total_of(const local float *totals)
{
    float total = totals[0];
    for (int i = 1; i < BLOCK_ITEMS / SUBGROUP_ITEMS; i++)
        total += totals[i];
    return total;
}

#for p < PRODUCTS
INLINE void add_run${p}(PARAMS, const idx *rows, const idx *columns, idx first, idx ahead, int count, partial_sum *sums, partial_sum *squares)
{
    const idx term = first + ahead;
    row_run x[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++) {
        run given = a_load${RUN}(a_PASS, rows[i] + term * a_STEP_${TERM}, a_STEP_${TERM}, count, true);
#if p == 0 && defined(EPS)
        squares[i] = add_products(squares[i], given, given);
#endif
#ifdef gamma
        given *= gamma_load${RUN}(gamma_PASS, term * gamma_STEP_${TERM}, gamma_STEP_${TERM}, count, true);
#endif
        x[i] = prepare_run(given);
    }
    UNROLL for (int j = 0; j < COLUMNS; j++) {
#ifdef BYTE_DOTS
        const uint start = TURN % b${p}_BLOCK_LENGTH ? term : first;
        const uint block = start / b${p}_BLOCK_LENGTH + (term - start) / b${p}_BLOCK_LENGTH;
        const column_run weights = decodeRun_${b${p}_TYPE}(b${p}_FIND(columns[j]) + block * b${p}_BLOCK_BYTES, start % b${p}_BLOCK_LENGTH / RUN * RUN);
#else
        const column_run weights =
#if defined(b${p}_GET_AHEAD${RUN}) && TURN % b${p}_BLOCK_LENGTH == 0
            b${p}_STEP_${TERM} == 1 ? b${p}_GET_AHEAD${RUN}(columns[j] + first, ahead) :
#endif
            b${p}_load${RUN}(b${p}_PASS, columns[j] + term * b${p}_STEP_${TERM}, b${p}_STEP_${TERM}, count, true);
#endif
        UNROLL for (int i = 0; i < ROWS; i++)
            sums[i * COLUMNS + j] = add_column(sums[i * COLUMNS + j], x[i], weights);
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
    UNROLL for (int i = 0; i < ROWS; i++) {
        float own[COLUMNS];
        UNROLL for (int j = 0; j < COLUMNS; j++)
            own[j] = TOTAL(sums[i * COLUMNS + j]);
        share_totals(totals + RESULT(${p}, i, 0) * SHARED_TOTALS, own, COLUMNS);
#if p == 0 && defined(EPS)
        own[0] = TOTAL(squares[i]);
        share_totals(totals + SQUARES(i) * SHARED_TOTALS, own, 1);
#endif
    }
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
