// For wgmma.cl: stores rows of a 16-bit result that start at any address, such as those of 255 columns. A
// warp lays 8 rows in local memory, and then stores each as neighbouring aligned vectors. So only a
// row's ends half fill a sector.
#constants STAGES_ROWS
#if STAGES_ROWS
#define STAGED_PITCH (2 * WIDTH + (WIDTH % 64 ? 0 : 64)) // Neighbouring rows fall in different banks.
#define STAGED_BYTES (32 * CONSUMERS * STAGED_PITCH + 32)
#define STAGED_ROW(staged, row) ((staged) + 16 + ((uint)get_local_id(0) / 32 * 8 + (row)) * STAGED_PITCH)
#define STAGED_AT(type, place) (*(local type *)(size_t)(place))

INLINE void stage_run(uint staged, int run, vec value)
{
    STAGED_AT(uint4, STAGED_ROW(staged, get_local_id(0) % 32 / 4) + 2 * run_column(run)) = pack8_${out0_TYPE}(value);
}

// `at` is the start of this work-item's row. The whole warp takes part.
INLINE void store_staged(PARAMS, uint staged, const idx *at, bool real)
{
    const int lane = get_local_id(0) % 32, columns = COLUMNS_ARE_WHOLE ? WIDTH : min((idx)WIDTH, (idx)(END_${LANE_AXIS} - at[LANE_AXIS]));
    const ulong own = real ? (ulong)out0_FIND(out0_REACHED(at)) : 0;
    sync_warp();
    UNROLL for (int first = 0; first < WIDTH; first += 32) {
        const int row = (first + lane) / (WIDTH / 8);
        global ushort *const start = (global ushort *)upsample(shuffle_from(own >> 32, 4 * row), shuffle_from(own, 4 * row));
        const int column = (first + lane) % (WIDTH / 8) * 8 + (out0_ALIGN < 8 ? -(uint)(size_t)start / 2 % 8 : 0);
        const uint place = STAGED_ROW(staged, row) + 2 * column;
        uint words[5];
        if (out0_ALIGN == 8)
            vstore4(STAGED_AT(uint4, place), 0, words);
        UNROLL for (int i = 0; i < (out0_ALIGN == 8 ? 0 : out0_ALIGN > 1 ? 4 : 5); i++)
            words[i] = STAGED_AT(uint, (place & ~3) + 4 * i);
        UNROLL for (int i = 0; i < 4 && out0_ALIGN == 1; i++)
            __asm__("shf.r.wrap.b32 %0, %0, %1, %2;" : "+r"(words[i]) : "r"(words[i + 1]), "r"(8 * place));
        if (start && column + 8 <= columns)
            *(global uint4 *)(start + column) = vload4(0, words);
    }
    // Four work-items share what is left at each end of their row.
    const int head = min((int)(-(uint)own / 2 % 8), columns), tail = columns - (columns - head) % 8;
    UNROLL for (int i = 0; i < 4 && (out0_ALIGN < 8 || !LANES_ARE_WHOLE); i++) {
        const int column = (i < 2 ? 0 : tail) + i % 2 * 4 + lane % 4;
        if (real && column < (i < 2 ? head : columns))
            ((global ushort *)own)[column] = STAGED_AT(ushort, STAGED_ROW(staged, lane / 4) + 2 * column);
    }
    sync_warp();
}
#else
#define STAGED_BYTES 0
#define stage_run(staged, run, value)
#define store_staged(pass, staged, at, real)
#endif
