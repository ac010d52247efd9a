// Reads one factor of a product, a run at a time. A dollar sign stands for its name.
#operands $
#constants $_SET                        // ROW or COLUMN.
#constants $_RUN $_RUN_AXIS $_ALONG_SUM // A run's length, its axis of the space, and whether that is summed.
#constants $_RUN_IS_WHOLE $_RUN_IS_ALIGNED // The length divides that axis, and a run's first index.
#constants $_RUN_IS_CHECKED $_IS_DIVIDED   // A run moves along a checked axis; a divisor is over 1.
#constants $_RUN_IS_PADDED                 // It may be read whole all the same. No sum takes what lies past the end.
#constants $_HAS_PROLOGUE
#for side in Y X
// An index outside a checked axis, or one that its divisor does not divide, reads as zero.
#constants [$_${side} $_${side}_DIVISOR]
#ifdef $_${side}
#define $_${side}_AT(at) $_INDEX_${$_${side}}(at)
#define $_${side}_INSIDE(i) ((i) >= 0 && (i) < $_DIM_${$_${side}} * $_${side}_DIVISOR && REMAINDER(i, $_${side}_DIVISOR) == 0)
#define $_${side}_EXCESS(i) (((i) - QUOTIENT(i, $_${side}_DIVISOR)) * $_STRIDE_${$_${side}})
#else
#define $_${side}_AT(at) 0
#define $_${side}_INSIDE(i) true
#define $_${side}_EXCESS(i) 0
#endif
#endfor
typedef ${$_NUMBER}${$_RUN}_t $_run;
#if $_HAS_PROLOGUE
#include "product/prologue.cl" $
#define $_TERMS_AT(at) , $_INDEX_0(at), $_INDEX_2(at)
#else
#define $_TERMS_AT(at)
#endif

INLINE cursor $_cursor(PARAMS, const idx *at, int count)
{
    const cursor found = {$_REACHED(at), $_Y_AT(at), $_X_AT(at), count $_TERMS_AT(at)};
    return found;
}

INLINE cursor $_step(PARAMS, const idx *at, int count)
{
    const idx origin[RANK] = {0};
    const cursor found = {$_REACHED(at) - $_REACHED(origin), $_Y_AT(at) - $_Y_AT(origin),
                          $_X_AT(at) - $_X_AT(origin), count $_TERMS_AT(at)};
    return found;
}

// The cursor of a row of a, or of a column of b, in the batch at `at`.
INLINE cursor $_line(PARAMS, const idx *batch, idx index)
{
    idx at[RANK];
    UNROLL for (int axis = 0; axis < RANK; axis++)
        at[axis] = batch[axis];
    const int count = place_${$_SET}(PASS, index, at);
    return $_cursor(PASS, at, count);
}

INLINE cursor $_sum(PARAMS, idx index)
{
    idx at[RANK] = {0};
    const int count = place_SUM(PASS, index, at);
    return $_step(PASS, at, count);
}

#define $_COUNT(line, sum) ($_ALONG_SUM ? (line.count > 0 ? sum.count : 0) : (sum.count > 0 ? line.count : 0))
#define $_INSIDE(line, sum) ($_Y_INSIDE(line.y + sum.y) && $_X_INSIDE(line.x + sum.x))
#define $_PLACE(line, sum) (line.offset + sum.offset - $_Y_EXCESS(line.y + sum.y) - $_X_EXCESS(line.x + sum.x))
#define $_LOAD(offset, count) $_load${$_RUN}($_PASS, offset, $_STEP_${$_RUN_AXIS}, count, $_RUN_IS_ALIGNED)

INLINE $_run $_fetch(PARAMS, cursor line, cursor sum)
{
    const int count = $_COUNT(line, sum);
#if $_RUN_IS_CHECKED
    idx next[RANK] = {0};
    next[$_RUN_AXIS] = 1;
    const cursor step = $_step(PASS, next, 0);
    const cursor last = {0, line.y + ($_RUN - 1) * step.y, line.x + ($_RUN - 1) * step.x, 0};
    if (!$_IS_DIVIDED && count >= $_RUN && $_INSIDE(line, sum) && $_INSIDE(last, sum))
        return $_LOAD($_PLACE(line, sum), $_RUN);
    ${$_NUMBER} lanes[$_RUN];
    UNROLL_LANES for (int lane = 0; lane < $_RUN; lane++) {
        lanes[lane] = lane < count && $_INSIDE(line, sum) ? $_READ($_PLACE(line, sum)) : (${$_NUMBER})0;
        line.offset += step.offset, line.y += step.y, line.x += step.x;
    }
    return vload${$_RUN}(0, lanes);
#else
    const bool real = count > 0 && $_INSIDE(line, sum);
#if $_HAS_PROLOGUE
    const int lanes = $_RUN_IS_WHOLE ? $_RUN : count;
    return real ? $_mapped(PASS, $_LOAD($_PLACE(line, sum), lanes), moved(line, sum), lanes) : 0.0f;
#elif defined($_HAS_TEXELS) && $_RUN == 4 && $_RUN_IS_ALIGNED && !$_IS_DIVIDED
    if ($_STEP_${$_RUN_AXIS} != 1)
        return real ? $_LOAD($_PLACE(line, sum), $_RUN_IS_WHOLE ? 4 : count) : 0.0f;
    const float4 texel = $_texel_or_zeros($_PASS, $_PLACE(line, sum), real);
    return $_RUN_IS_WHOLE ? texel : (int4)(0, 1, 2, 3) < count ? texel : (float4)0.0f;
#elif $_IS_PLAIN && ($_RUN_IS_WHOLE || $_RUN_IS_PADDED) && !IS_CPU
    // Without a branch, the compiler can issue many loads before it waits for one.
    const $_run loaded = $_LOAD(real ? $_PLACE(line, sum) : 0, $_RUN);
    return real ? loaded : (${$_NUMBER})0;
#else
    return real ? $_LOAD($_PLACE(line, sum), $_RUN_IS_WHOLE ? $_RUN : count) : (${$_NUMBER})0;
#endif
#endif
}
