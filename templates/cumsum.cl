// Sums runs along an axis: for their totals, or else for each sum on the way.
#operands x [before] // The sum of all up to the end of each run.
#constants SUM_AXIS RUN TOTALS
//PREFIX

KERNEL cumsum(
//ARGS
)
{
    LOCATE_VECTOR();
    value_vec sum = 0, start = 0;
#if TOTALS
    for (int i = 0; i < RUN; i++)
        sum += x_READ(x_REACHED(at) + i * x_STRIDE_${SUM_AXIS});
    STORE(at, sum);
#else
#ifdef before
    if (at[SUM_AXIS])
        start = before_READ(before_REACHED(at) + (at[SUM_AXIS] / RUN - 1) * before_STRIDE_${SUM_AXIS});
#endif
    for (int i = 0; i < RUN && at[SUM_AXIS] < END_${SUM_AXIS}; i++, at[SUM_AXIS]++) {
        sum += x_LOAD_AT(at);
        value_vec value = start + sum;
        //BINOP
        STORE(at, value);
    }
#endif
}
