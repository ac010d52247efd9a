// Rotates pairs along the last axis, each by its frequency times the row's position.
#operands x positions [factors]
#constants PAIRS PAIR_GAP // In a row, and from the first of one to the second.
#constants FREQUENCIES    // The bits of a float for each.
//PREFIX

#define LAST ${RANK - 1}
constant uint frequencies[] = {FREQUENCIES};

KERNEL rope(
//ARGS
)
{
    LOCATE_VECTOR();
    const int count = LANES_INSIDE(at);
    float own[LANES], other[LANES], angles[LANES];
    UNROLL_LANES for (int lane = 0; lane < LANES; lane++) {
        idx moved[RANK];
        UNROLL for (int i = 0; i < RANK; i++) moved[i] = at[i] + (i == LANE_AXIS ? min(lane, count - 1) : 0);
        const idx column = moved[LAST], offset = x_REACHED(moved) + column * x_STRIDE_${LAST};
        own[lane] = x_READ(offset);
        other[lane] = angles[lane] = 0.0f;
        if (column >= 2 * PAIRS)
            continue;
        const idx pair = PAIR_GAP == 1 ? column / 2 : column % PAIRS, side = column / PAIR_GAP % 2 ? 1 : -1;
        float frequency = as_float(frequencies[pair]);
#ifdef factors
        frequency *= factors_READ(pair * factors_STRIDE_0);
#endif
        other[lane] = side * x_READ(offset - side * PAIR_GAP * x_STRIDE_${LAST});
        angles[lane] = (float)positions_READ(positions_REACHED(moved)) * frequency;
    }
    const vec angle = vload${LANES}(0, angles);
    vec value = vload${LANES}(0, own) * cos(angle) + vload${LANES}(0, other) * sin(angle);
    //BINOP
    STORE(at, value);
}
