// A 2-D conv in which each lane of a texel may belong to another group. The space is
// [batch, out, height, width] and then the filter's [in, height, width].
#operands x w          // x has an axis of groups after its batch.
#constants GROUP_WIDTH // Results' channels in a group.
//PREFIX

INLINE float sum_lane(PARAMS, const idx *first, int lane)
{
    idx at[RANK] = {first[0], first[1] + lane, first[2], first[3]};
    const idx group = QUOTIENT(at[1], GROUP_WIDTH);
    float sum = 0.0f;
    for (at[5] = BEGIN_5; at[5] < END_5; at[5]++)
        for (at[6] = BEGIN_6; at[6] < END_6; at[6]++) {
            const idx row = x_INDEX_3(at), column = x_INDEX_4(at);
            const bool real = row >= 0 && row < x_DIM_3 && column >= 0 && column < x_DIM_4;
            for (at[4] = BEGIN_4; at[4] < END_4; at[4]++) {
                const idx place[] = {at[0], group, at[4], row, column};
                sum += (real ? x_READ(x_OFFSET(place)) : 0.0f) * w_READ(w_REACHED(at));
            }
        }
    return sum;
}

KERNEL narrow_groups(
//ARGS
)
{
    LOCATE_VECTOR();
    float lanes[LANES];
    UNROLL_LANES for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane < LANES_INSIDE(at) ? sum_lane(PASS, at, lane) : 0.0f;
    vec value = vload${LANES}(0, lanes);
    if (!IS_FIRST_CUT)
        value += carry0_LOAD_AT(at);
    RETURN_UNLESS_LAST_CUT(at, value)
    //BINOP
    STORE(at, value);
}
