// For a work-item that takes the vectors of its block in turn.
#constants // None.
// Ends a do-while over them, from the one whose first lane is `first`.
#define NEXT_VECTOR(at, first) ${BLOCK_${LANE_AXIS} > LANES ? 1 : 0} && (at[LANE_AXIS] += LANES) < min((idx)(first + BLOCK_${LANE_AXIS}), (idx)END_${LANE_AXIS})
