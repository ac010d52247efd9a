// A concat whose operands take turns along the lane axis.
#constants PARTS // They divide the lanes.
#for i < PARTS
#operands part${i}
#endfor
#chains
//PREFIX

KERNEL interleave(
//ARGS
)
{
    LOCATE_VECTOR();
    float lanes[LANES];
#for i < PARTS
    const idx first${i} = part${i}_REACHED(at) + at[LANE_AXIS] / PARTS * part${i}_STRIDE_${LANE_AXIS};
#for turn < LANES / PARTS
    lanes[${turn * PARTS + i}] = part${i}_load1(part${i}_PASS, first${i} + ${turn} * part${i}_STRIDE_${LANE_AXIS}, 0,
                                                LANES_INSIDE(at) - ${turn * PARTS + i}, false);
#endfor
#endfor
    vec value = vload${LANES}(0, lanes);
    //BINOP
    STORE(at, value);
}
