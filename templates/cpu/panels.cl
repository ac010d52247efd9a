// A CPU's product of a, where it lies, by b in panels: [batch, panel, term, column]. A work-item takes a block of the
// result, PANEL_ROWS at a time. The sum's innermost axis is the depth, and each point of its others is a tap.
#operands [zeros]                   // What a tap in the padding reads.
#arguments BLOCK_ROWS BLOCK_COLUMNS
#constants MOST_TAPS                // Of the sum.
#constants PANEL_ROWS PANEL_VECTORS // The vectors of 16 that are summed in registers.
#constants DEPTH_STEP               // It divides the depth.
#constants [STAGED_VECTORS]         // If b is as given, and each block copies its panels to the stack,
#arguments [SLAB]                   // so many terms at a time.
#constants KEPT_VECTORS             // Room for the results: of a panel's rows, or with several slabs, of the block.
#chains
//PREFIX
#include "cpu/prefetch.cl"
#include "product/space.cl"

#define PANEL_COLUMNS (16 * PANEL_VECTORS)
#define DEPTH EXTENT_${SUM_AXIS}
#define TAPS (MOST_TAPS > 1 ? SUM_COUNT / DEPTH : 1)

#ifdef STAGED_VECTORS
typedef const float *panel_pointer;
#define PANEL_RUN(place) (*(const float16 *)(place))
#define AHEAD_GAP(pace) (16 * b_BYTES)

INLINE void stage_panels(PARAMS, const idx *at, int columns, idx terms, float16 *staged)
{
    const int vectors = CEIL_DIV(columns, PANEL_COLUMNS) * PANEL_VECTORS;
    _Pragma("nounroll") for (idx k = 0; k < terms; k++)
        _Pragma("nounroll") for (int i = 0; i < vectors; i++)
            staged[(i / PANEL_VECTORS * terms + k) * PANEL_VECTORS + i % PANEL_VECTORS] =
                b_load16(b_PASS, b_REACHED(at) + k * b_STEP_${SUM_AXIS} + 16 * i, 1, columns - 16 * i, true);
}
#else
#define SLAB DEPTH
typedef b_pointer panel_pointer;
#define PANEL_RUN(place) get16_${b_TYPE}(place, 16)
#define AHEAD_GAP(pace) ((pace) / PANEL_VECTORS)
#endif

INLINE void next_row(PARAMS, idx *at)
{
#for axis in ROW_INNER_AXES
    if (++at[${axis}] < END_${axis})
        return;
    at[${axis}] = 0;
#endfor
    at[ROW_OUTER_AXIS]++;
}

#define UNLESS_OUTSIDE(side, size) \
    (as_ulong8(vload8(0, side) + (long)taps[tap].side) < (ulong)(size) ? lines[tap] : (ulong8)(size_t)zeros_FIND(0))

// The address of each row's line at each tap. It also prefetches so many columns of the rows' results.
INLINE void find_lines(PARAMS, const idx *at, int rows, idx first_column, int columns, const cursor *taps, ulong8 *lines)
{
    idx next[RANK];
    UNROLL for (int axis = 0; axis < RANK; axis++)
        next[axis] = axis == COLUMN_AXIS ? first_column : at[axis];
    ulong starts[8] = {0};
    long y[8] = {0}, x[8] = {0};
    // Unrolled, since a vector that is loaded from scalar stores would wait for the results' stores too.
    UNROLL for (int i = 0; i < PANEL_ROWS; i++) {
        const cursor row = a_cursor(PASS, next, 1);
        starts[i] = (size_t)a_FIND(0) + (ulong)(row.offset * a_BYTES), y[i] = row.y, x[i] = row.x;
        _Pragma("nounroll") for (int column = 0; column < columns; column += 16)
            prefetch_address((size_t)out0_FIND(out0_REACHED(next) + column));
        if (i + 1 < rows)
            next_row(PASS, next);
    }
    const ulong8 addresses = vload8(0, starts);
    _Pragma("nounroll") for (int tap = 0; tap < TAPS; tap++) {
        lines[tap] = addresses + (ulong)(taps[tap].offset * a_BYTES);
#ifdef a_Y
        lines[tap] = UNLESS_OUTSIDE(y, a_DIM_${a_Y});
#endif
#ifdef a_X
        lines[tap] = UNLESS_OUTSIDE(x, a_DIM_${a_X});
#endif
    }
}

// Meanwhile it prefetches, from `ahead`, `pace` bytes on for each turn.
INLINE void multiply(PARAMS, const ulong8 *lines, idx first, idx end, panel_pointer panel, size_t ahead, size_t pace, float16 *results)
{
    float16 sums[PANEL_ROWS][PANEL_VECTORS];
    UNROLL for (int i = 0; i < PANEL_ROWS; i++)
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
            sums[i][j] = first ? results[i * PANEL_VECTORS + j] : (float16)0.0f;
    _Pragma("nounroll") for (int tap = 0; tap < TAPS; tap++) {
        global const float *line[PANEL_ROWS];
        UNROLL for (int i = 0; i < PANEL_ROWS; i++)
            line[i] = (global const float *)(size_t)((const ulong *)(lines + tap))[i];
        _Pragma("nounroll") for (idx k = first; k < end; k += DEPTH_STEP, panel += DEPTH_STEP * PANEL_COLUMNS) {
            UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
                prefetch_address(ahead + j * AHEAD_GAP(pace));
            ahead += pace;
#for step < DEPTH_STEP
            UNROLL for (int i = 0; i < PANEL_ROWS; i++)
                UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
                    sums[i][j] += line[i][(k + ${step}) * a_STEP_${SUM_AXIS}] * PANEL_RUN(panel + ${step} * PANEL_COLUMNS + 16 * j);
#endfor
        }
    }
    UNROLL for (int i = 0; i < PANEL_ROWS; i++)
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
            results[i * PANEL_VECTORS + j] = sums[i][j];
}

KERNEL product(
//ARGS
)
{
    float16 kept[KEPT_VECTORS];
    ulong8 lines[MOST_TAPS];
    cursor taps[MOST_TAPS];
    idx at[RANK] = {0}, first_row, first_column;
    place_block(PASS, get_group_id(0), BLOCK_ROWS, BLOCK_COLUMNS, at, &first_row, &first_column);
    _Pragma("nounroll") for (int tap = 0; tap < TAPS; tap++)
        taps[tap] = a_sum(PASS, tap * DEPTH);
    const int columns = min((idx)BLOCK_COLUMNS, (idx)(COLUMN_COUNT - first_column));
    const int block_rows = min((idx)BLOCK_ROWS, (idx)(ROW_COUNT - first_row));
    idx first = 0;
    do {
        const idx end = min((idx)(first + SLAB), (idx)DEPTH);
        // The next share of b arrives while this one runs. AHEAD is where a call's part of it starts.
#ifdef STAGED_VECTORS
        float16 staged[STAGED_VECTORS];
        at[COLUMN_AXIS] = first_column;
        at[SUM_AXIS] = first;
        stage_panels(PASS, at, columns, end - first, staged);
        const panel_pointer panels = (panel_pointer)staged;
        const size_t pace = b_STEP_${SUM_AXIS} * b_BYTES;
        const size_t following = (size_t)b_FIND(b_REACHED(at)) + (end < DEPTH ? SLAB * pace : columns * b_BYTES - first * pace);
        at[SUM_AXIS] = 0;
#define AHEAD(turn, column) (following + (column) * b_BYTES + (turn) % DEPTH_STEP * (SLAB / DEPTH_STEP) * pace)
#else
        const panel_pointer panels = b_FIND(b_REACHED(at) + first_column * SUM_COUNT);
        const size_t share = CEIL_DIV(PANEL_COLUMNS * b_BYTES, CEIL_DIV(block_rows, PANEL_ROWS)), pace = DEPTH_STEP * share;
#define AHEAD(turn, column) ((size_t)panels + (columns * b_BYTES + ((turn) * columns + (column)) / PANEL_COLUMNS * share) * SUM_COUNT)
#endif
        place_ROW(PASS, first_row, at);
        for (int rows_left = block_rows, turn = 0; rows_left > 0; rows_left -= PANEL_ROWS, turn++) {
            float16 *const results = kept + (SLAB < DEPTH ? turn * PANEL_ROWS * BLOCK_COLUMNS / 16 : 0);
            find_lines(PASS, at, rows_left, first_column, end < DEPTH ? 0 : columns, taps, lines);
            _Pragma("nounroll") for (int column = 0; column < columns; column += PANEL_COLUMNS)
                multiply(PASS, lines, first, end, panels + column * TAPS * (end - first), AHEAD(turn, column), pace, results + column * PANEL_ROWS / 16);
            _Pragma("nounroll") for (int i = 0; i < min(rows_left, PANEL_ROWS); i++, next_row(PASS, at))
                _Pragma("nounroll") for (int column = 0; end == DEPTH && column < columns; column += 16) {
                    at[COLUMN_AXIS] = first_column + column;
                    vec value = results[(column / PANEL_COLUMNS * PANEL_ROWS + i) * PANEL_VECTORS + column % PANEL_COLUMNS / 16];
                    //BINOP
                    STORE(at, value);
                }
        }
        first = end;
    } while (first < DEPTH);
}
