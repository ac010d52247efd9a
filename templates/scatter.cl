// Writes or adds values at indices along one axis of the result. Each place has one owner among a
// block's work-items, which takes its values in order, so repeated indices need no atomics.
#operands values indices // The summed axis counts their entries.
#constants SCATTER_AXIS ADDS
//PREFIX

#ifdef out0_BLOCK_LENGTH
// q8_0: a half, and 32 signed bytes.
INLINE void save_block(PARAMS, const idx *at)
{
    float given[32], largest = 0.0f;
    UNROLL_LANES for (int i = 0; i < 32; i++) {
        given[i] = values_READ(values_REACHED(at) + i * values_STEP_${RESULT_RANK - 1});
        largest = fabs(given[i]) > largest || isnan(given[i]) ? fabs(given[i]) : largest;
    }
    global uchar *block = out0_FIND(out0_REACHED(at));
    ushort bits;
    vstore_half_rte(largest * (1.0f / 127), 0, (half *)&bits);
    *(global ushort *)block = bits;
    const float unit = half_to_float(bits);
    UNROLL_LANES for (int i = 0; i < 32; i++)
        block[2 + i] = as_uchar(convert_char(unit != 0.0f ? fmin(fmax(round(given[i] / unit), -127.0f), 127.0f) : 0.0f));
}
#endif

KERNEL scatter(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    for (at[RESULT_RANK] = BEGIN_${RESULT_RANK}; inside && at[RESULT_RANK] < END_${RESULT_RANK}; at[RESULT_RANK]++) {
        const long given = indices_READ(indices_REACHED(at));
        const long index = given < 0 ? given + (long)SIZE_${SCATTER_AXIS} : given;
        if (index < BEGIN_${SCATTER_AXIS} || index >= END_${SCATTER_AXIS} || index % BLOCK_ITEMS != MY_ITEM)
            continue;
        at[SCATTER_AXIS] = (idx)index;
#ifdef out0_BLOCK_LENGTH
        save_block(PASS, at);
#else
        value_vec value = values_LOAD_AT(at);
#if ADDS
        value += out0_LOAD_AT(at);
#endif
        STORE(at, value);
#endif
    }
}
