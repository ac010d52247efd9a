// Picks slices of `table` along one axis. A table of many tiles is cut along it, and each launch
// fills in the elements that its part holds.
#operands table indices
#constants TABLE_AXIS             // The summed axis that stands for the table's.
#constants FILL LANES_SHARE_INDEX // What an index outside gives; whether a vector has one index.
#chains
//PREFIX

// Gives the table's offset for the point `at`, or -1 if this launch does not hold it.
INLINE idx find_offset(PARAMS, const idx *at)
{
    const long given = indices_READ(indices_REACHED(at));
    const long index = given < 0 ? given + (long)SIZE_${TABLE_AXIS} : given;
    if (index < BEGIN_${TABLE_AXIS} || index >= END_${TABLE_AXIS})
        return -1;
    idx point[RANK];
    UNROLL for (int i = 0; i < RANK; i++) point[i] = i == TABLE_AXIS ? (idx)index : at[i];
    return table_REACHED(point);
}

KERNEL gather(
//ARGS
)
{
    LOCATE_VECTOR();
    const int count = LANES_INSIDE(at);
    value_vec value = IS_FIRST_CUT ? (value_vec)FILL : carry0_LOAD_AT(at);
#if LANES_SHARE_INDEX
    const idx offset = find_offset(PASS, at);
    if (offset >= 0)
        value = table_load${LANES}(table_PASS, offset, table_STEP_${LANE_AXIS}, count, true);
#else
    VALUE_TYPE lanes[LANES];
    vstore${LANES}(value, 0, lanes);
    UNROLL for (int lane = 0; lane < LANES; lane++)
    {
        idx moved[RANK];
        UNROLL for (int i = 0; i < RANK; i++) moved[i] = at[i] + (i == LANE_AXIS ? lane : 0);
        const idx offset = lane < count ? find_offset(PASS, moved) : -1;
        if (offset >= 0)
            lanes[lane] = table_READ(offset);
    }
    value = vload${LANES}(0, lanes);
#endif
    RETURN_UNLESS_LAST_CUT(at, value)
    //BINOP
    STORE(at, value);
}
