// For units of 16-bit factors that leave each work-item whole parts of 8 columns.
#uses CREW_DOWN MY_LANE

#ifndef pack_${MATH_TYPE}
INLINE uint pack_f16(float2 pair)
{
    ushort2 bits;
    vstore_half2_rte(pair, 0, (half *)&bits);
    return as_uint(bits);
}
INLINE uint pack_bf16(float2 pair) { return as_uint(TO_bf16_4(((float4)(pair, pair))).lo); }
#define pack8_${MATH_TYPE}(v) (uint4)(pack_${MATH_TYPE}(v.s01), pack_${MATH_TYPE}(v.s23), pack_${MATH_TYPE}(v.s45), pack_${MATH_TYPE}(v.s67))
#endif
#include "matrix/tile.cl" a b

#define MY_ROW (MY_LANE % CREW_DOWN)
#define run_column(run) (MY_LANE / CREW_DOWN * 8 + (run) * LANES)

typedef struct {
    float8 sums[ITEM_ROWS][ITEM_COLUMNS / 8];
} unit_sums;

INLINE vec run_of_sums(const unit_sums *mine, int row, int part, int run)
{
#if LANES == 8
    return mine->sums[row][part];
#else
    return run ? mine->sums[row][part].hi : mine->sums[row][part].lo;
#endif
}

#for x in a b
INLINE uint8 ${x}_sixteen(local const uchar *tile, int line, int k) { return (uint8)(${x}_TERMS(tile, line, k), ${x}_TERMS(tile, line, k + 8)); }
#endfor
