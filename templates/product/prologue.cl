// Maps a run of a conv's image as it is fetched. A dollar sign stands for that factor's name.
#constants TERMS // The map's other operands, which have a number for each sample or channel.
#for i < TERMS
#operands term${i + 1}
#endfor

INLINE vec widened($_run run)
{
    float lanes[LANES] = {0.0f};
    vstore${$_RUN}(run, 0, lanes);
    return vload${LANES}(0, lanes);
}

// Lanes past `count` stay zeros.
INLINE $_run $_mapped(PARAMS, $_run given, cursor place, int count)
{
    const vec x0 = widened(given);
#for i < TERMS
    const vec x${i + 1} = widened(term${i + 1}_load${$_RUN}(term${i + 1}_PASS, place.sample * term${i + 1}_STRIDE_0 + place.channel * term${i + 1}_STRIDE_2,
                                                  term${i + 1}_STEP_${$_RUN_AXIS}, count, $_RUN_IS_ALIGNED));
#endfor
    vec x;
    PROLOGUE
    float lanes[LANES];
    vstore${LANES}(x, 0, lanes);
    if (count < $_RUN)
        UNROLL_LANES for (int lane = 0; lane < $_RUN; lane++)
            lanes[lane] = lane < count ? lanes[lane] : 0.0f;
    return vload${$_RUN}(0, lanes);
}
