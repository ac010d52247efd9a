// The index space of a product: result[batch, row, column] = sum of a[batch, row, k] * b[batch, column, k].
// Each of ROW, COLUMN and SUM is a set of axes, counted through as one index. Its innermost axis is
// padded to a multiple of its PAD, so that a vector never wraps round.

#define PADDED(set, axis) (axis == set##_AXIS ? CEIL_DIV(EXTENT(axis), set##_PAD) * set##_PAD : EXTENT(axis))
#define TIMES_PADDED(set, axis) *PADDED(set, axis)
#define COUNT(set) (PADDED(set, set##_OUTER) EACH_INNER_##set(TIMES_PADDED, set))

#define PLACE_AXIS(set, axis)                                     \
    at[axis] = BEGIN(axis) + REMAINDER(index, PADDED(set, axis)); \
    index = QUOTIENT(index, PADDED(set, axis));

// Sets the set's axes in `at`, and returns how many lanes from there are real: 0 or less for none.
#define PLACER(set)                                                                      \
    INLINE int place_##set(PARAMS, idx index, idx *at)                                   \
    {                                                                                    \
        EACH_INNER_##set(PLACE_AXIS, set) at[set##_OUTER] = BEGIN(set##_OUTER) + index;  \
        if (at[set##_OUTER] >= END(set##_OUTER))                                         \
            return 0;                                                                    \
        return set##_PAD == 1 || set##_IS_WHOLE ? 16 : (int)min((idx)16, (idx)(END(set##_AXIS) - at[set##_AXIS])); \
    }
PLACER(ROW)
PLACER(COLUMN)
PLACER(SUM)

#define PLACE_BATCH_AXIS(set, axis)                          \
    at[axis] = BEGIN(axis) + REMAINDER(index, EXTENT(axis)); \
    index = QUOTIENT(index, EXTENT(axis));

// Finds block `index` of `rows` by `columns`: its batch in `at`, and its first row and column.
INLINE void place_block(PARAMS, idx index, idx rows, idx columns, idx *at, idx *row, idx *column)
{
    const idx across = CEIL_DIV(COUNT(COLUMN), columns), down = CEIL_DIV(COUNT(ROW), rows);
    *column = REMAINDER(index, across) * columns;
    index = QUOTIENT(index, across);
    *row = REMAINDER(index, down) * rows;
    index = QUOTIENT(index, down);
    EACH_INNER_BATCH(PLACE_BATCH_AXIS, BATCH)
}

// A long sum is split among work-groups, along one more axis of the result.
#ifdef SPLIT_AXIS
#define SUM_BEGIN(at) (at[SPLIT_AXIS] * SPLIT_SIZE)
#define SUM_END(at) min((idx)(SUM_BEGIN(at) + SPLIT_SIZE), (idx)COUNT(SUM))
#else
#define SUM_BEGIN(at) 0
#define SUM_END(at) COUNT(SUM)
#endif

// Adds the earlier cuts of the sum to `value`, and returns whether it is now complete.
INLINE bool carry(PARAMS, const idx *at, vec *value)
{
    if (!IS_FIRST_CUT)
        *value += CARRY_IN(0, at);
    if (!IS_LAST_CUT) {
        CARRY_OUT(0, at, *value);
    }
    return IS_LAST_CUT;
}

// Part of an operand's position: an offset, and the indices along two axes that a window may leave.
// A row's or column's cursor and a sum's add up to an element.
typedef struct {
    idx offset, y, x;
    int count;
} cursor;

INLINE cursor moved(cursor from, cursor by)
{
    from.offset += by.offset, from.y += by.y, from.x += by.x;
    return from;
}

#include "product/factor.cl" a
#include "product/factor.cl" b
