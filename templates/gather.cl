// Picks slices of `table` along one axis. Axis TABLE_AXIS of the space stands for that axis, so
// that a table of many tiles can be cut: each launch fills in the elements that its part holds.
// Elements are only moved, since they may be the bits of ints.
//PREFIX

#define FILL as_float((int)FILL_BITS)

// Gives the table's offset for the point `at`, or -1 if this launch does not hold it.
INLINE idx find_offset(PARAMS, const idx *at)
{
    const int given = as_int(READ(indices, indices_REACHED(at)));
    const long index = given < 0 ? given + (long)SIZE(TABLE_AXIS) : given;
    if (index < BEGIN(TABLE_AXIS) || index >= END(TABLE_AXIS))
        return -1;
    idx point[RANK];
    UNROLL for (int i = 0; i < RANK; i++) point[i] = i == TABLE_AXIS ? (idx)index : at[i];
    return table_REACHED(point);
}

KERNEL gather(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    const int count = LANES_INSIDE(at);
    vec value = IS_FIRST_CUT ? (vec)FILL : CARRY_IN(0, at);
#if LANES_SHARE_INDEX
    const idx offset = find_offset(PASS, at);
    if (offset >= 0)
        value = LOAD(table, LANES, offset, JOIN(table_STEP_, LANE_AXIS), count);
#else
    float lanes[LANES];
    SPILL(LANES, value, lanes);
    UNROLL for (int lane = 0; lane < LANES; lane++)
    {
        idx moved[RANK];
        UNROLL for (int i = 0; i < RANK; i++) moved[i] = at[i] + (i == LANE_AXIS ? lane : 0);
        const idx offset = lane < count ? find_offset(PASS, moved) : -1;
        if (offset >= 0)
            lanes[lane] = READ(table, offset);
    }
    value = LANES_OF(LANES, lanes);
#endif
    if (!IS_LAST_CUT) {
        CARRY_OUT(0, at, value);
        return;
    }
    //BINOP
    STORE(at, value);
}
