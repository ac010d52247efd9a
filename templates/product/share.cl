// A work-group's fetch of one factor's tile, shared among its work-items so that neighbours
// read neighbouring memory. A dollar sign stands for the factor's name.
#constants $_TILE TILE_DEPTH // Its lines, and terms of the sum.
#define $_RUNS ($_TILE * TILE_DEPTH / $_RUN)
#define $_SHARE CEIL_DIV($_RUNS, GROUP_SIZE)
#define $_MY_RUN(i) (((uint)get_local_id(0) & (GROUP_SIZE - 1)) + (i) * GROUP_SIZE)
#define $_IS_MINE(i) ($_RUNS % GROUP_SIZE == 0 || $_MY_RUN(i) < $_RUNS)
#if $_ALONG_SUM
#define $_MY_LINE(i) (int)($_MY_RUN(i) / (TILE_DEPTH / $_RUN))
#define $_MY_DEPTH(i) (int)($_MY_RUN(i) % (TILE_DEPTH / $_RUN) * $_RUN)
#else
#define $_MY_LINE(i) (int)($_MY_RUN(i) % ($_TILE / $_RUN) * $_RUN)
#define $_MY_DEPTH(i) (int)($_MY_RUN(i) / ($_TILE / $_RUN))
#endif

INLINE void $_find_lines(PARAMS, const idx *batch, idx first, cursor *lines)
{
    UNROLL for (int i = 0; i < $_SHARE; i++)
        lines[i] = $_line(PASS, batch, first + $_MY_LINE(i));
}

INLINE void $_fetch_share(PARAMS, const cursor *lines, idx k, $_run *held)
{
    UNROLL for (int i = 0; i < $_SHARE; i++)
        if ($_IS_MINE(i))
            held[i] = $_fetch(PASS, lines[i], $_sum(PASS, k + $_MY_DEPTH(i)));
}
