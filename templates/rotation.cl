// Reads an operand with the pairs along its last axis rotated, each by its frequency times the row's
// position. A dollar sign stands for its name. Its reach has whole rows.
#operands $ positions [factors]
#constants PAIRS PAIR_GAP // In a row, and from the first of one to the second.
#constants FREQUENCIES    // The bits of a float for each.
#uses [quick_turn]

constant uint frequencies[] = {FREQUENCIES};

// The first `count` lanes from `at`, whose LANE_AXIS may be any axis. The others repeat the last.
INLINE vec $_rotated(PARAMS, const idx *at, int count)
{
    const idx step = $_STRIDE_${$_RANK - 1};
    float own[LANES], other[LANES], angles[LANES];
    UNROLL_LANES for (int lane = 0; lane < LANES; lane++) {
        idx moved[RANK];
        UNROLL for (int i = 0; i < RANK; i++) moved[i] = at[i] + (i == LANE_AXIS ? min(lane, count - 1) : 0);
        const idx column = moved[RESULT_RANK - 1], offset = $_REACHED(moved) + column * step;
        own[lane] = $_READ(offset);
        other[lane] = angles[lane] = 0.0f;
        if (column >= 2 * PAIRS)
            continue;
        const idx pair = PAIR_GAP == 1 ? column / 2 : column % PAIRS, side = column / PAIR_GAP % 2 ? 1 : -1;
        float frequency = as_float(frequencies[pair]);
#ifdef factors
        frequency *= factors_READ(pair * factors_STRIDE_0);
#endif
        other[lane] = side * $_READ(offset - side * PAIR_GAP * step);
        angles[lane] = (float)positions_READ(positions_REACHED(moved)) * frequency;
    }
#ifdef quick_turn
    UNROLL for (int lane = 0; lane < LANES; lane++)
        own[lane] = dot((float2)(own[lane], other[lane]), quick_turn(angles[lane]));
    return vload${LANES}(0, own);
#else
    const vec angle = vload${LANES}(0, angles);
    return vload${LANES}(0, own) * cos(angle) + vload${LANES}(0, other) * sin(angle);
#endif
}
