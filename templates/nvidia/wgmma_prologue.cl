// For wgmma.cl: a warpgroup maps its rows of a where they lie in local memory, while the tensor cores
// work on the step before. The sum runs over channels alone.
#constants [PROLOGUE TERMS] // The map, and its other operands: a number for each sample or channel.
#ifdef PROLOGUE
#define LINE_RUNS (DEPTH_BYTES / 16)
#define KEPT_STEPS (128 / LINE_RUNS)
#define TERMS_BYTES (CONSUMERS * TERMS * 2048)
#define RUN_AT(place) (*(local uint4 *)(size_t)(place))
#define TERM_RUN(kept, i, run) RUN_AT((kept) + (((uint)get_local_id(0) / 128 * TERMS + (i)) * 128 + (run)) * 16)

INLINE void sync_warpgroup(void) { __asm__ volatile("bar.sync %0, 128;" ::"r"(3 + (uint)get_local_id(0) / 128) : "memory"); }

// Local memory holds the terms of many steps, so that few wait for them.
INLINE void keep_terms(PARAMS, const idx *at, int step, uint kept)
{
    if (step % KEPT_STEPS)
        return;
    const uint run = get_local_id(0) % 128;
    const idx channel = min((idx)((FIRST_STEP(at) + step) * (DEPTH_BYTES / 2) + 8 * run), (idx)(SIZE_${SUM_AXES} - 8));
#for i < TERMS
#operands term${i + 1}
    const vec x${i + 1} = term${i + 1}_load8(term${i + 1}_PASS, at[0] * term${i + 1}_STRIDE_0 + channel * term${i + 1}_STRIDE_2, term${i + 1}_STRIDE_2, 8, true);
#endfor
#for i < TERMS
    TERM_RUN(kept, ${i}, run) = pack8_${a_TYPE}(x${i + 1});
#endfor
    sync_warpgroup();
}

INLINE void map_rows(PARAMS, const idx *at, int step, uint rows, uint kept)
{
    const uint id = get_local_id(0) % 128, first = SWIZZLED(rows + id * 16, DEPTH_BYTES);
    uint4 runs[SLABS * LINE_RUNS / 2];
    UNROLL for (int i = 0; i < SLABS * LINE_RUNS / 2; i++)
        runs[i] = RUN_AT(first + i * 2048);
#for i < TERMS
    const vec x${i + 1} = unpack8_${a_TYPE}(TERM_RUN(kept, ${i}, step % KEPT_STEPS * LINE_RUNS + id % LINE_RUNS));
#endfor
    const bool real = ((FIRST_STEP(at) + step) * LINE_RUNS + id % LINE_RUNS) * 8 < SIZE_${SUM_AXES};
    UNROLL for (int i = 0; i < SLABS * LINE_RUNS / 2; i++) {
        const vec x0 = unpack8_${a_TYPE}(runs[i]);
        vec x;
        PROLOGUE
        if (real)
            RUN_AT(first + i * 2048) = pack8_${a_TYPE}(x);
    }
    barriers_publish();
    sync_warpgroup();
}
#else
#define TERMS_BYTES 0
#define keep_terms(pass, at, step, kept)
#define map_rows(pass, at, step, rows, kept)
#endif
