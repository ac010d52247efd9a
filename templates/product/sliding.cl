// A depthwise conv with a wide window. A work-item reads each input under its windows once. Its
// lanes are channels, or where those are not contiguous, the positions themselves.
#constants PLACES SLIDE_AXIS // A work-item's neighbouring positions, and their axis.
#constants TAP_AXIS STRIDE   // Of the window along it.
#chains
//PREFIX
#include "product/space.cl"

#define TAPS SIZE_${TAP_AXIS}
#define LANES_ARE_PLACES (LANE_AXIS == SLIDE_AXIS)

KERNEL product(
//ARGS
)
{
    LOCATE_VECTOR();
    if (IN_CHAIN)
        PREFETCH_CONSTANTS(at)
    UNROLL for (int axis = RESULT_RANK; axis < RANK; axis++)
        at[axis] = 0;
    const idx first = at[SLIDE_AXIS];
    const int places = SIZE_${SLIDE_AXIS} % PLACES ? min((idx)PLACES, (idx)(SIZE_${SLIDE_AXIS} - first)) : PLACES;
    const cursor a_first = a_cursor(PASS, at, LANES_INSIDE(at)), b_first = b_cursor(PASS, at, LANES_INSIDE(at));
    a_run sums[PLACES];
    UNROLL for (int i = 0; i < PLACES; i++)
        sums[i] = 0.0f;
    _Pragma("nounroll") for (idx k = 0; k < SUM_COUNT; k += TAPS) {
        const cursor a_row = a_sum(PASS, k), b_row = b_sum(PASS, k);
        a_run inputs[(PLACES - 1) * STRIDE + TAPS];
        UNROLL for (int tap = 0; tap < TAPS; tap++) {
            idx along[RANK] = {0};
            along[TAP_AXIS] = tap;
            const a_run weight = b_fetch(PASS, b_first, moved(b_row, b_step(PASS, along, 0)));
            UNROLL for (int i = 0; i < PLACES; i++) {
                const int input = i * STRIDE + tap;
                if (tap < STRIDE || i == PLACES - 1) {
                    // A step along the taps is one input, also past the window's end.
                    along[TAP_AXIS] = input;
                    cursor wanted = moved(a_row, a_step(PASS, along, 0));
                    wanted.count = input < (places - 1) * STRIDE + TAPS;
                    inputs[input] = a_fetch(PASS, a_first, wanted);
                }
                sums[i] += inputs[input] * weight;
            }
        }
    }
    UNROLL for (int i = 0; i < (LANES_ARE_PLACES ? 1 : PLACES); i++) {
        if (i >= places)
            break;
        at[SLIDE_AXIS] = first + i;
#if LANES_ARE_PLACES
        vec value = vload${LANES}(0, sums);
#else
        vec value = sums[i];
#endif
        //BINOP
        STORE(at, value);
    }
}
