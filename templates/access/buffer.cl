// An operand in buffers. A dollar sign stands for its name.
#constants $_ALIGN                     // Divides its offset and its outer strides.
#constants $_IS_TILED $_TILE_ELEMENTS  // Whether it has several buffers, and their size.
#constants $_SLOTS                     // Those that a launch takes, each with its tile's number.
#constants [$_BLOCK_LENGTH $_BLOCK_BYTES] // If it is quantised. Its start and its tiles then count in bytes.
#if $_IS_WRITTEN
typedef global ${$_TYPE}_t *$_pointer;
#else
typedef global const ${$_TYPE}_t *$_pointer;
#endif

#if $_IS_TILED
#include "access/slots.cl"
INLINE $_pointer $_find($_PARAMS, idx at)
{
    at += (idx)$_start;
    const int tile = QUOTIENT(at, $_TILE_ELEMENTS);
    $_pointer data = $_data0;
#for slot < $_SLOTS
    data = tile == $_tile${slot} ? $_data${slot} : data;
#endfor
    return data + REMAINDER(at, $_TILE_ELEMENTS);
}
#else
#define $_PARAMS $_pointer $_data, const long $_start
#define $_POINTER_ARG $_pointer ${UNALIASED} $_data
#define $_ARGS $_pointer ${UNALIASED} $_data, const long $_start
#define $_PASS $_data, $_start
INLINE $_pointer $_find($_PARAMS, idx at) { return $_data + $_start + at; }
#endif

#ifdef $_BLOCK_LENGTH
#include "access/blocks.cl"
#else
#define $_FIND(offset) $_find($_PASS, offset)
#define $_IS_PLAIN (!$_IS_TILED)
// Only an aligned run is sure not to cross a seam.
#define $_LONGEST_RUN ($_IS_TILED ? $_ALIGN : 16)
// For functions that move a vector lane by lane.
#if $_IS_TILED || defined(${$_TYPE}_IS_DEAR_ALONE)
#define $_BY_LANE APART
#else
#define $_BY_LANE INLINE
#endif

#define $_GET${$_RUN}(at, aligned) get${$_RUN}_${$_TYPE}($_find($_PASS, at), (aligned) ? ${$_ALIGN} : 1)
#define $_PUT${LANES}(at, value) put${LANES}_${$_TYPE}($_find($_PASS, at), ${$_ALIGN}, value)
INLINE ${$_NUMBER} $_read1($_PARAMS, idx at) { return get1_${$_TYPE}($_find($_PASS, at), 1); }

#if $_IS_WRITTEN
INLINE void $_save1($_PARAMS, idx at, idx stride, int count, ${$_NUMBER} value)
{
    if (count > 0)
        put1_${$_TYPE}($_find($_PASS, at), 1, value);
}
#if LANES > 1
${$_BY_LANE} void $_scatter${LANES}($_PARAMS, idx at, idx stride, int count, ${$_NUMBER}${LANES} value)
{
    ${$_NUMBER} lanes[${LANES}];
    vstore${LANES}(value, 0, lanes);
    UNROLL_LANES for (int lane = 0; lane < ${LANES}; lane++)
        $_save1($_PASS, at + lane * stride, 0, count - lane, lanes[lane]);
}
INLINE void $_save${LANES}($_PARAMS, idx at, idx stride, int count, ${$_NUMBER}${LANES} value)
{
#if LANES <= $_LONGEST_RUN
    if (stride == 1 && count >= ${LANES})
        $_PUT${LANES}(at, value);
    else
#endif
        $_scatter${LANES}($_PASS, at, stride, count, value);
}
#endif
#endif
#endif
