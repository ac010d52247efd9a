// A product with little to share between results, such as a depthwise conv or one of few channels.
// A work-item sums one vector at each of REPEATS neighbouring places along REPEAT_AXIS.
//PREFIX
#include "product/space.cl"

KERNEL product(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    if (!inside)
        return;
    UNROLL for (int axis = RESULT_RANK; axis < RANK; axis++)
        at[axis] = 0;
    const idx first = at[REPEAT_AXIS];
    cursor a_lines[REPEATS], b_lines[REPEATS];
    vec sums[REPEATS];
    UNROLL for (int i = 0; i < REPEATS; i++) {
        at[REPEAT_AXIS] = first + i;
        const int count = REPEATS_ARE_WHOLE || first + i < END(REPEAT_AXIS) ? LANES_INSIDE(at) : 0;
        a_lines[i] = a_cursor(PASS, at, count);
        b_lines[i] = b_cursor(PASS, at, count);
        sums[i] = 0.0f;
    }
#if UNROLLED
    UNROLL
#endif
    for (idx k = SUM_BEGIN(at); k < SUM_END(at); k++) {
        const cursor a_term = a_sum(PASS, k), b_term = b_sum(PASS, k);
        UNROLL for (int i = 0; i < REPEATS; i++)
            sums[i] += a_fetch(PASS, a_lines[i], a_term) * b_fetch(PASS, b_lines[i], b_term);
    }
    UNROLL_LANES for (int i = 0; i < REPEATS; i++) {
        at[REPEAT_AXIS] = first + i;
        vec value = sums[i];
        if (a_lines[i].count <= 0 || !carry(PASS, at, &value))
            continue;
        //BINOP
        STORE(at, value);
    }
}
