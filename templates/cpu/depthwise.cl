// A depthwise conv whose lanes are channels. A work-item takes a few places, and finds each one's window once for all its vectors.
#constants // None.
#chains
//PREFIX
#include "cpu/prefetch.cl"
#include "product/space.cl"

#define AHEAD_BYTES 1024

#for x in a b
#define ${x}_TAP(k) ${x}_LOAD(${x}_PLACE(${x}_line, ${x}_sum(PASS, k)) + lane * ${x}_STEP_${LANE_AXIS}, LANES_INSIDE(at))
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
    const idx lanes = min((idx)BLOCK_${LANE_AXIS}, (idx)(END_${LANE_AXIS} - first_lane));
    _Pragma("nounroll") for (; at[ROW_AXIS] < end; at[ROW_AXIS]++) {
        at[LANE_AXIS] = first_lane;
        const cursor a_line = a_cursor(PASS, at, LANES), b_line = b_cursor(PASS, at, LANES);
        ulong inside = 0;
        UNROLL for (int k = 0; k < SUM_COUNT; k++)
            inside |= (ulong)a_INSIDE(a_line, a_sum(PASS, k)) << k;
        _Pragma("nounroll") for (idx lane = 0; lane < lanes; lane += LANES, at[LANE_AXIS] += LANES) {
            vec value = 0.0f;
#if a_IS_PLAIN && out0_IS_PLAIN
            UNROLL for (int k = EXTENT_${SUM_AXIS} - 1; k < SUM_COUNT; k += EXTENT_${SUM_AXIS})
                prefetch_address((size_t)a_FIND(a_PLACE(a_line, a_sum(PASS, k)) + lane) + AHEAD_BYTES);
            prefetch_address((size_t)out0_FIND(out0_REACHED(at)) + AHEAD_BYTES);
#endif
            UNROLL for (int k = 0; k < SUM_COUNT; k++)
                value += (inside >> k & 1 ? a_TAP(k) : (vec)0.0f) * (b_INSIDE(b_line, b_sum(PASS, k)) ? b_TAP(k) : (vec)0.0f);
            //BINOP
            STORE(at, value);
        }
    }
}
