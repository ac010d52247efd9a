// Rounds many rows to halves for dots.cl, once for all of its work-groups. A warp takes a step of 256 terms of
// a row. The result is [row, step, 2]: the step's unit, and the sum of its squares.
#operands a [gamma]
#operands fragments // Written, as [band of 8 rows, step, vector of a run, work-item that takes it].
#arguments GIVEN_ROWS // The rest of a band repeat the last.
#chains
#define a_RUN 8
#define gamma_RUN 8
//PREFIX
#include "lib/lanes.cl"
#include "nvidia/row_unit.cl"

KERNEL round_rows(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    const idx term = at[1] * 256 + 8 * MY_ITEM;
    const int count = term < a_DIM_1 ? 8 : 0;
    float8 given = a_load8(a_PASS, min(at[0], (idx)(GIVEN_ROWS - 1)) * a_STRIDE_0 + term * a_STRIDE_1, a_STRIDE_1, count, true);
    float squares = add_lanes8(given * given);
#ifdef gamma
    given *= gamma_load8(gamma_PASS, term * gamma_STRIDE_0, gamma_STRIDE_0, count, true);
#endif
    const float unit = unit_of(given);
    global uint4 *to = (global uint4 *)fragments_FIND(0) + (at[0] / 8 * SIZE_1 + at[1]) * 256;
    to[MY_ITEM % 8 * 32 + at[0] % 8 * 4 + MY_ITEM / 8] = pack8_f16(given * quick_rcp(unit));
    UNROLL for (int mask = 16; mask; mask /= 2)
        squares += shuffle_xor(squares, mask);
    at[2] = MY_ITEM;
    vec value = MY_ITEM ? squares : unit;
    if (MY_ITEM < 2) {
        //BINOP
        STORE(at, value);
    }
}
