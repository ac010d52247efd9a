// A product with little to share between results, such as a depthwise conv or one of few channels.
#constants REPEATS REPEAT_AXIS // A work-item sums a vector at each of these neighbouring places.
#constants REPEATS_ARE_WHOLE   // They never overhang the box,
#constants SHIFTS_BACK         // if need be because the last ones start earlier, and repeat some work.
#constants INNER_TERMS         // Unrolled, so that overlapping windows share their loads.
#chains
//PREFIX
#include "product/space.cl"

KERNEL product(
//ARGS
)
{
    LOCATE_VECTOR();
    if (IN_CHAIN)
        PREFETCH_CONSTANTS(at)
    UNROLL for (int axis = RESULT_RANK; axis < RANK; axis++)
        at[axis] = 0;
    const idx own = at[REPEAT_AXIS], first = SHIFTS_BACK ? min(own, (idx)(END_${REPEAT_AXIS} - REPEATS)) : own;
    cursor a_lines[REPEATS], b_lines[REPEATS];
    value_vec sums[REPEATS];
    UNROLL for (int i = 0; i < REPEATS; i++) {
        at[REPEAT_AXIS] = first + i;
        const int count = REPEATS_ARE_WHOLE || first + i < END_${REPEAT_AXIS} ? LANES_INSIDE(at) : 0;
        a_lines[i] = a_cursor(PASS, at, count);
        b_lines[i] = b_cursor(PASS, at, count);
        sums[i] = 0;
    }
    for (idx k = SUM_BEGIN(at); k < SUM_END(at); k += INNER_TERMS) {
        const cursor a_outer = a_sum(PASS, k), b_outer = b_sum(PASS, k);
        VALUE_TYPE a_runs[REPEATS][a_RUN];
        UNROLL for (int inner = 0; inner < INNER_TERMS; inner++) {
            const cursor a_term = inner ? moved(a_outer, a_sum(PASS, inner)) : a_outer;
            const cursor b_term = inner ? moved(b_outer, b_sum(PASS, inner)) : b_outer;
            UNROLL for (int i = 0; i < REPEATS; i++) {
#if a_ALONG_SUM
                if (inner % a_RUN == 0)
                    vstore${a_RUN}(a_fetch(PASS, a_lines[i], a_term), 0, a_runs[i]);
                sums[i] += a_runs[i][inner % a_RUN] * b_fetch(PASS, b_lines[i], b_term);
#else
                sums[i] += a_fetch(PASS, a_lines[i], a_term) * b_fetch(PASS, b_lines[i], b_term);
#endif
            }
        }
    }
    UNROLL_LANES for (int i = 0; i < REPEATS; i++) {
        at[REPEAT_AXIS] = first + i;
        value_vec value = sums[i];
        if (first + i < own || a_lines[i].count <= 0 || !carry(PASS, at, &value))
            continue;
        //BINOP
        STORE(at, value);
    }
}
