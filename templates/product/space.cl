// The index space of a product: result[batch, row, column] = sum of a[batch, row, k] * b[batch, column, k].
// Each of ROW, COLUMN and SUM is a set of axes, counted through as one index.
#constants ROW_COUNT COLUMN_COUNT SUM_COUNT // The product of each set's PADDED sizes.
#constants BATCH_AXES    // Innermost first.
#constants [SPLIT_AXIS]  // One more axis of the result, where work-groups share a long sum,
#arguments [SPLIT_SIZE]  // and the terms in each part.
#constants [PROLOGUE]    // A map of one factor; see prologue.cl.
#for set in ROW COLUMN SUM
#constants ${set}_INNER_AXES ${set}_OUTER_AXIS // Likewise.
#constants ${set}_AXIS ${set}_PAD // The innermost is padded to a multiple, so that no vector wraps round.
#constants ${set}_IS_WHOLE        // It is one already.
#for axis in ${set}_INNER_AXES ${set}_OUTER_AXIS
#if axis == ${set}_AXIS
#define PADDED_${axis} ((EXTENT_${axis} + ${set}_PAD - 1) / ${set}_PAD * ${set}_PAD)
#else
#define PADDED_${axis} EXTENT_${axis}
#endif
#endfor

// Sets the set's axes in `at`, and returns how many lanes from there are real: 0 or less for none.
INLINE int place_${set}(PARAMS, idx index, idx *at)
{
#for axis in ${set}_INNER_AXES
    at[${axis}] = BEGIN_${axis} + REMAINDER(index, PADDED_${axis});
    index = QUOTIENT(index, PADDED_${axis});
#endfor
    at[${set}_OUTER_AXIS] = BEGIN_${${set}_OUTER_AXIS} + index;
    if (at[${set}_OUTER_AXIS] >= END_${${set}_OUTER_AXIS})
        return 0;
    return ${set}_IS_WHOLE ? 16 : (int)min((idx)16, (idx)(END_${${set}_AXIS} - at[${set}_AXIS]));
}
#endfor

// Finds block `index` of `rows` by `columns`: its batch in `at`, and its first row and column.
INLINE void place_block(PARAMS, idx index, idx rows, idx columns, idx *at, idx *row, idx *column)
{
    const idx across = CEIL_DIV(COLUMN_COUNT, columns), down = CEIL_DIV(ROW_COUNT, rows);
    *column = REMAINDER(index, across) * columns;
    index = QUOTIENT(index, across);
    *row = REMAINDER(index, down) * rows;
    index = QUOTIENT(index, down);
#for axis in BATCH_AXES
    at[${axis}] = BEGIN_${axis} + REMAINDER(index, EXTENT_${axis});
    index = QUOTIENT(index, EXTENT_${axis});
#endfor
}

#ifdef SPLIT_AXIS
#define SUM_BEGIN(at) (at[SPLIT_AXIS] * SPLIT_SIZE)
#define SUM_END(at) min((idx)(SUM_BEGIN(at) + SPLIT_SIZE), (idx)SUM_COUNT)
#else
#define SUM_BEGIN(at) 0
#define SUM_END(at) SUM_COUNT
#endif

// Adds the earlier cuts of the sum to `value`, and returns whether it is now complete.
INLINE bool carry(PARAMS, const idx *at, value_vec *value)
{
    if (!IS_FIRST_CUT)
        *value += carry0_LOAD_AT(at);
    if (!IS_LAST_CUT) {
        carry0_SAVE_AT(at, *value);
    }
    return IS_LAST_CUT;
}

// Part of an operand's position: an offset, and the indices along two axes that a window may leave.
// A row's or column's cursor and a sum's add up to an element.
typedef struct {
    idx offset, y, x;
    int count;
#ifdef PROLOGUE
    idx sample, channel;
#endif
} cursor;

INLINE cursor moved(cursor from, cursor by)
{
    from.offset += by.offset, from.y += by.y, from.x += by.x;
#ifdef PROLOGUE
    from.sample += by.sample, from.channel += by.channel;
#endif
    return from;
}

#include "product/factor.cl" a b
