// A 2-D conv in which each lane of a texel may belong to another group. The space is
// [batch, out, height, width] and then the filter's [in, height, width]; x has an axis of groups.
//PREFIX

INLINE float sum_lane(PARAMS, const idx *first, int lane)
{
    idx at[RANK] = {first[0], first[1] + lane, first[2], first[3]};
    const idx group = QUOTIENT(at[1], GROUP_WIDTH);
    float sum = 0.0f;
    for (at[5] = BEGIN(5); at[5] < END(5); at[5]++)
        for (at[6] = BEGIN(6); at[6] < END(6); at[6]++) {
            const idx row = x_INDEX_3(at), column = x_INDEX_4(at);
            const bool real = row >= 0 && row < x_DIM_3 && column >= 0 && column < x_DIM_4;
            for (at[4] = BEGIN(4); at[4] < END(4); at[4]++)
                sum += (real ? READ(x, x_OFFSET(at[0], group, at[4], row, column)) : 0.0f) *
                       READ(w, w_REACHED(at));
        }
    return sum;
}

KERNEL narrow_groups(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    float lanes[LANES];
    UNROLL_LANES for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane < LANES_INSIDE(at) ? sum_lane(PASS, at, lane) : 0.0f;
    vec value = LANES_OF(LANES, lanes);
    if (!IS_FIRST_CUT)
        value += CARRY_IN(0, at);
    if (!IS_LAST_CUT) {
        CARRY_OUT(0, at, value);
        return;
    }
    //BINOP
    STORE(at, value);
}
