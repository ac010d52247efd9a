// How a template reads and writes an operand, whatever its type and storage. A dollar sign stands
// for its name. Only elements inside the operand, and in this launch's reach, may be read.
#constants $_TYPE $_BYTES $_IS_WRITTEN
#constants $_IS_INTEGER $_NUMBER // It is read and written as that: float or long.
#constants $_STORAGE        // The file that finds its elements.
#constants $_REACHED        // (at): the offset of the first element that the point `at` reaches.
#constants [$_RUN]          // The N of its $_loadN, beside 1, if that is not LANES.
#constants $_IS_CONTIGUOUS  // The step along the lane axis is known to be 1.
// An operand that a template names also has $_RANK, and for each axis i $_DIM_i, $_STRIDE_i and
// $_INDEX_i(at). $_OFFSET(array) is where the element of those indices lies, and $_STEP_j how far
// $_REACHED moves along axis j of the space. These need reaches with a divisor of 1, and an axis
// that is read whole counts as index 0.
#ifndef $_RUN
#define $_RUN ${LANES}
#endif
#include "access/${$_STORAGE}.cl"

#define $_READ(offset) $_read1($_PASS, offset)
// The lanes of the result at `at`, as the operand's reach maps them.
#if $_IS_CONTIGUOUS && $_IS_PLAIN && LANES_ARE_WHOLE
#define $_LOAD_AT(at) $_GET${LANES}($_REACHED(at), true)
#define $_SAVE_AT(at, value) $_PUT${LANES}($_REACHED(at), value)
#elif $_IS_CONTIGUOUS && $_IS_PLAIN
#define $_LOAD_AT(at) (LANES_INSIDE(at) >= ${LANES} ? $_GET${LANES}($_REACHED(at), true) \
    : LANES_INSIDE(at) <= 0 ? (${$_NUMBER})0 : $_gather${LANES}($_PASS, $_REACHED(at), 1, LANES_INSIDE(at)))
#define $_SAVE_AT(at, value) if (LANES_INSIDE(at) >= ${LANES}) $_PUT${LANES}($_REACHED(at), value); \
    else $_scatter${LANES}($_PASS, $_REACHED(at), 1, LANES_INSIDE(at), value)
#else
#define $_LOAD_AT(at) $_load${LANES}($_PASS, $_REACHED(at), $_STEP_${LANE_AXIS}, LANES_INSIDE(at), true)
#define $_SAVE_AT(at, value) $_save${LANES}($_PASS, $_REACHED(at), $_STEP_${LANE_AXIS}, LANES_INSIDE(at), value)
#endif

// $_loadN gives N lanes that lie `stride` apart, with zeros in all but the first `count`; nothing is
// read for those. `aligned` promises that, with a stride of 1, the index is a multiple of N.
INLINE ${$_NUMBER} $_load1($_PARAMS, idx at, idx stride, int count, bool aligned) { return count > 0 ? $_read1($_PASS, at) : (${$_NUMBER})0; }
#for n in $_RUN
#if n > 1
${$_BY_LANE} ${$_NUMBER}${n} $_gather${n}($_PARAMS, idx at, idx stride, int count)
{
    ${$_NUMBER} lanes[${n}];
// Choosing among many slots is too much code to repeat for each lane.
#if $_SLOTS > 4
    _Pragma("nounroll")
#elif !IS_CPU
    UNROLL
#endif
    for (int lane = 0; lane < ${n}; lane++)
        lanes[lane] = $_load1($_PASS, at + lane * stride, 0, count - lane, false);
    return vload${n}(0, lanes);
}
INLINE ${$_NUMBER}${n} $_load${n}($_PARAMS, idx at, idx stride, int count, bool aligned)
{
    if (stride == 0 && count >= ${n})
        return $_read1($_PASS, at);
#if n <= $_LONGEST_RUN
    if (stride == 1 && count >= ${n} && (aligned || ${$_IS_PLAIN}))
        return $_GET${n}(at, aligned);
#endif
    if (count <= 0)
        return (${$_NUMBER})0;
    return $_gather${n}($_PASS, at, stride, count);
}
#endif
#endfor
