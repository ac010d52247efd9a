// Writes or adds values at indices along one axis of the result. Each place has one owner among a
// block's work-items, which takes its values in order, so repeated indices need no atomics. Or with
// BY_ENTRY, a work-group takes a part of one row, unless a later one has the same index.
#operands values0 indices0        // The summed axis counts their entries.
#operands [values1 indices1 out1] // Of a sibling.
#constants SCATTER_AXIS ADDS PARTS BY_ENTRY
#constants [ROTATED]              // The part whose values are.
#chains
//PREFIX

#define ENTRY ${RESULT_RANK}
#for p < PARTS
#if defined(ROTATED) && p == ROTATED
#include "rotation.cl" values${p}
#define VALUES${p}(at) values${p}_rotated(PASS, at, LANES_INSIDE(at))
#else
#define VALUES${p}(at) values${p}_LOAD_AT(at)
#endif

#ifdef out${p}_BLOCK_LENGTH
// q8_0: a half, and 32 signed bytes.
INLINE void save${p}(PARAMS, idx *at)
{
    float given[32], largest = 0.0f;
    global uchar *block = out${p}_FIND(out${p}_REACHED(at));
    UNROLL_LANES for (int i = 0; i < 32; i += LANES, at[LANE_AXIS] += LANES)
        vstore${LANES}(VALUES${p}(at), 0, given + i);
    at[LANE_AXIS] -= 32;
    UNROLL_LANES for (int i = 0; i < 32; i++)
        largest = fabs(given[i]) > largest || isnan(given[i]) ? fabs(given[i]) : largest;
    ushort bits;
    vstore_half_rte(largest * (1.0f / 127), 0, (half *)&bits);
    *(global ushort *)block = bits;
    // As in ggml, the levels do not depend on how the unit is rounded.
    // A driver's division may be 2.5 ulp out, which would decide the ties among coarse values.
    const float rough = 127.0f / largest, inverse = bits ? fma(fma(-rough, largest, 127.0f), rough * (1.0f / 127), rough) : 0.0f;
    UNROLL_LANES for (int i = 0; i < 32; i++)
        block[2 + i] = as_uchar(convert_char(fmin(fmax(rint(given[i] * inverse), -127.0f), 127.0f)));
}
#else
INLINE void save${p}(PARAMS, idx *at)
{
    value_vec value = VALUES${p}(at);
#if ADDS
    value += out${p}_LOAD_AT(at);
#endif
    out${p}_SAVE_AT(at, value);
}
#endif
#endfor

#for p < PARTS
INLINE long index_at${p}(PARAMS, const idx *at)
{
    const long given = indices${p}_READ(indices${p}_REACHED(at));
    return given < 0 ? given + (long)SIZE_${SCATTER_AXIS} : given;
}
#endfor

typedef struct {
    int is_overwritten;
} local_memory;

KERNEL scatter(
//ARGS
)
{
    LOCATE(MY_BLOCK);
#if BY_ENTRY
    LOCAL_MEMORY(own);
    const idx entry = at[ENTRY];
    const long index = index_at0(PASS, at);
    if (MY_ITEM == 0)
        own->is_overwritten = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (at[ENTRY] += 1 + MY_ITEM; at[ENTRY] < END_${ENTRY}; at[ENTRY] += BLOCK_ITEMS)
        if (index_at0(PASS, at) == index)
            atomic_or(&own->is_overwritten, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    at[ENTRY] = entry;
    at[SCATTER_AXIS] = (idx)index;
    at[LANE_AXIS] += MY_ITEM * (BLOCK_${LANE_AXIS} / BLOCK_ITEMS);
    if (!own->is_overwritten && index >= BEGIN_${SCATTER_AXIS} && index < END_${SCATTER_AXIS} && at[LANE_AXIS] < END_${LANE_AXIS})
        save0(PASS, at);
#else
    for (at[ENTRY] = BEGIN_${ENTRY}; inside && at[ENTRY] < END_${ENTRY}; at[ENTRY]++) {
#for p < PARTS
        const long index${p} = index_at${p}(PASS, at);
        at[SCATTER_AXIS] = (idx)index${p};
        if (index${p} >= BEGIN_${SCATTER_AXIS} && index${p} < END_${SCATTER_AXIS} && index${p} % BLOCK_ITEMS == MY_ITEM)
            save${p}(PASS, at);
#endfor
    }
#endif
}
