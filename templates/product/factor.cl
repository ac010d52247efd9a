// Reads one factor of a product, $_RUN elements at a time along axis $_RUN_AXIS of the space. A dollar
// sign stands for its name. Its axes $_Y and $_X, where defined, are checked: an index outside them,
// or one that their divisor does not divide, reads as zero.

#ifdef $_Y
#define $_Y_AT(at) JOIN($_INDEX_, $_Y)(at)
#define $_Y_INSIDE(y) ((y) >= 0 && (y) < JOIN($_DIM_, $_Y) * $_Y_DIVISOR && REMAINDER(y, $_Y_DIVISOR) == 0)
#define $_Y_EXCESS(y) (((y) - QUOTIENT(y, $_Y_DIVISOR)) * JOIN($_STRIDE_, $_Y))
#else
#define $_Y_AT(at) 0
#define $_Y_INSIDE(y) true
#define $_Y_EXCESS(y) 0
#endif
#ifdef $_X
#define $_X_AT(at) JOIN($_INDEX_, $_X)(at)
#define $_X_INSIDE(x) ((x) >= 0 && (x) < JOIN($_DIM_, $_X) * $_X_DIVISOR && REMAINDER(x, $_X_DIVISOR) == 0)
#define $_X_EXCESS(x) (((x) - QUOTIENT(x, $_X_DIVISOR)) * JOIN($_STRIDE_, $_X))
#else
#define $_X_AT(at) 0
#define $_X_INSIDE(x) true
#define $_X_EXCESS(x) 0
#endif

INLINE cursor $_cursor(PARAMS, const idx *at, int count)
{
    const cursor found = {$_REACHED(at), $_Y_AT(at), $_X_AT(at), count};
    return found;
}

INLINE cursor $_step(PARAMS, const idx *at, int count)
{
    const idx origin[RANK] = {0};
    const cursor found = {$_REACHED(at) - $_REACHED(origin), $_Y_AT(at) - $_Y_AT(origin),
                          $_X_AT(at) - $_X_AT(origin), count};
    return found;
}

// The cursor of a row of a, or of a column of b, in the batch at `at`.
INLINE cursor $_line(PARAMS, const idx *batch, idx index)
{
    idx at[RANK];
    UNROLL for (int axis = 0; axis < RANK; axis++)
        at[axis] = batch[axis];
    const int count = JOIN(place_, $_SET)(PASS, index, at);
    return $_cursor(PASS, at, count);
}

INLINE cursor $_sum(PARAMS, idx index)
{
    idx at[RANK] = {0};
    const int count = place_SUM(PASS, index, at);
    return $_step(PASS, at, count);
}

#define $_RUN_STEP JOIN($_STEP_, $_RUN_AXIS)
#define $_COUNT(line, sum) ($_ALONG_SUM ? (line.count > 0 ? sum.count : 0) : (sum.count > 0 ? line.count : 0))
#define $_INSIDE(line, sum) ($_Y_INSIDE(line.y + sum.y) && $_X_INSIDE(line.x + sum.x))
#define $_PLACE(line, sum) (line.offset + sum.offset - $_Y_EXCESS(line.y + sum.y) - $_X_EXCESS(line.x + sum.x))
#define $_LOAD(offset, count) JOIN($_load, $_RUN)($_PASS, offset, $_RUN_STEP, count, $_RUN_IS_ALIGNED)

INLINE VECTOR($_RUN) $_fetch(PARAMS, cursor line, cursor sum)
{
    const int count = $_COUNT(line, sum);
#if $_RUN_IS_CHECKED
    idx unit[RANK] = {0};
    unit[$_RUN_AXIS] = 1;
    const cursor step = $_step(PASS, unit, 0);
    const cursor last = {0, line.y + ($_RUN - 1) * step.y, line.x + ($_RUN - 1) * step.x, 0};
    if (!$_IS_DIVIDED && count >= $_RUN && $_INSIDE(line, sum) && $_INSIDE(last, sum))
        return $_LOAD($_PLACE(line, sum), $_RUN);
    float lanes[$_RUN];
    UNROLL_LANES for (int lane = 0; lane < $_RUN; lane++) {
        lanes[lane] = lane < count && $_INSIDE(line, sum) ? READ($, $_PLACE(line, sum)) : 0.0f;
        line.offset += step.offset, line.y += step.y, line.x += step.x;
    }
    return LANES_OF($_RUN, lanes);
#else
    const bool real = count > 0 && $_INSIDE(line, sum);
#if $_IS_PLAIN && $_RUN_IS_WHOLE && !IS_CPU
    // Without a branch, the compiler can issue many loads before it waits for one.
    const VECTOR($_RUN) loaded = $_LOAD(real ? $_PLACE(line, sum) : 0, $_RUN);
    return real ? loaded : 0.0f;
#else
    return real ? $_LOAD($_PLACE(line, sum), $_RUN_IS_WHOLE ? $_RUN : count) : 0.0f;
#endif
#endif
}
