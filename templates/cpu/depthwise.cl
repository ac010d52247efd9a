// A depthwise conv whose lanes are channels. A work-item takes a few places, and finds each one's window once for all its vectors.
#constants // None.
//PREFIX
#include "lib/sweep.cl"
#include "product/space.cl"

#for x in a b
// Whether every tap is a plain vector. Reaches are linear, so the first and the last tell.
INLINE bool ${x}_is_interior(PARAMS, const idx *at)
{
#if ${x}_IS_DIVIDED || ${x}_RUN_IS_CHECKED
    return false;
#else
    const cursor line = ${x}_cursor(PASS, at, LANES), first = ${x}_sum(PASS, 0), last = ${x}_sum(PASS, SUM_COUNT - 1);
    return ${x}_STEP_${LANE_AXIS} == 1 && ${x}_INSIDE(line, first) && ${x}_INSIDE(line, last);
#endif
}
#define ${x}_TAP(k) ${x}_GET${LANES}(${x}_line.offset + ${x}_sum(PASS, k).offset, false)
#endfor

KERNEL product(
//ARGS
)
{
    LOCATE_VECTOR();
    UNROLL for (int axis = RESULT_RANK; axis < RANK; axis++)
        at[axis] = 0;
    const idx first_lane = at[LANE_AXIS];
    const idx end = min((idx)(at[ROW_AXIS] + BLOCK_${ROW_AXIS}), (idx)END_${ROW_AXIS});
    for (; at[ROW_AXIS] < end; at[ROW_AXIS]++) {
        at[LANE_AXIS] = first_lane;
        const bool is_interior = a_is_interior(PASS, at) && b_is_interior(PASS, at);
        do {
            const cursor a_line = a_cursor(PASS, at, LANES_INSIDE(at)), b_line = b_cursor(PASS, at, LANES_INSIDE(at));
            vec value = 0.0f;
            if (is_interior && LANES_INSIDE(at) == LANES)
                UNROLL for (int k = 0; k < SUM_COUNT; k++)
                    value += a_TAP(k) * b_TAP(k);
            else
                for (int k = 0; k < SUM_COUNT; k++)
                    value += a_fetch(PASS, a_line, a_sum(PASS, k)) * b_fetch(PASS, b_line, b_sum(PASS, k));
            //BINOP
            STORE(at, value);
        } while (NEXT_VECTOR(at, first_lane));
    }
}
