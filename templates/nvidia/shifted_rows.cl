// Stores rows of a 16-bit result that start at any address, such as those of 255 columns. Stored as
// they lie, runs would go out an element at a time. So each work-item takes the end of its left
// neighbour's run, and stores the aligned vector that its own starts in. What still limits such
// rows is likely the 32-byte sectors that they half cover, not instructions.
#uses run_column
#if out0_BYTES == 2 && LANES == 8 && out0_IS_PLAIN && out0_ALIGN < 4
#define SHIFTS_ROWS (out0_STEP_${LANE_AXIS} == 1 && SIZE_${LANE_AXIS} >= 16)

typedef struct {
    global ushort *first;
    uint columns;
    int end_column;
    uint before[4], end[4];
} shifted_row;

// At most `width` columns from `at`.
INLINE shifted_row start_row(PARAMS, const idx *at, idx width, bool real)
{
    return (shifted_row){out0_FIND(out0_REACHED(at)), real ? min(width, (idx)(END_${LANE_AXIS} - at[LANE_AXIS])) : 0, -1};
}

// Stores as much of a vector as lies in the row.
INLINE void store_piece(PARAMS, const shifted_row *row, int column, const uint *aligned, bool wanted)
{
    const bool in_pairs = out0_ALIGN == 2 && SIZE_${LANE_AXIS} % 2 == 0;
    const uint columns = wanted ? row->columns : 0;
    UNROLL for (int i = 0; i < 8; i++)
        if (!in_pairs && (uint)(column + i) < columns)
            row->first[column + i] = aligned[i / 2] >> i % 2 * 16;
    UNROLL for (int i = 0; i < 8; i += 2)
        if (in_pairs && (uint)(column + i) < columns)
            *(global uint *)(row->first + column + i) = aligned[i / 2];
}

// For each run in order. The whole warp takes part.
INLINE void store_shifted(PARAMS, shifted_row *row, int run, vec value)
{
    const uint4 packed = pack8_${out0_TYPE}(value);
    uint words[8] = {0, 0, 0, 0, packed.x, packed.y, packed.z, packed.w};
    const uint quad = get_local_id(0) % 4, shift = (uint)(size_t)row->first / 2 % 8;
    UNROLL for (int i = 0; i < 4; i++) {
        const uint own = words[4 + i], earlier = row->before[i];
        __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 0x1c1f, -1;" : "=r"(words[i]) : "r"(quad == 3 ? earlier : own), "r"(quad + 3));
        row->before[i] = own;
    }
    UNROLL for (int step = 2; step > 0; step--)
        UNROLL for (int i = 7; i >= step; i--) {
            const uint near = words[i], far = words[i - step];
            words[i] = shift & 2 * step ? far : near;
        }
    uint aligned[4];
    UNROLL for (int i = 0; i < 4; i++)
        __asm__("shf.r.clamp.b32 %0, %1, %2, %3;" : "=r"(aligned[i]) : "r"(words[3 + i]), "r"(words[4 + i]), "r"(shift & 1 ? 16 : 32));
    const int column = run_column(run) - shift;
    const bool is_whole = column >= 0 && column + 8 <= row->columns;
    if (is_whole)
        *(global uint4 *)(row->first + column) = vload4(0, aligned);
    if (run == 0)
        store_piece(PASS, row, column, aligned, column < 0);
    // The row's end is put by, so that runs need no branch and can overlap.
    const bool is_end = !is_whole && (uint)column < row->columns;
    row->end_column = is_end ? column : row->end_column;
    UNROLL for (int i = 0; i < 4; i++) {
        const uint earlier = row->end[i];
        row->end[i] = is_end ? aligned[i] : earlier;
    }
}

// After the last of `runs`.
INLINE void end_row(PARAMS, shifted_row *row, int runs)
{
    store_shifted(PASS, row, runs, 0.0f);
    store_piece(PASS, row, row->end_column, row->end, row->end_column >= 0);
}
#endif
