// Stands in for a matrix unit: one instruction adds two products of halves to a float.
#constants // None.
#include "amd/wave.cl"

INLINE float dot_pairs(uint4 a, uint4 b, float sum)
{
#for i < 4
    sum = __builtin_amdgcn_fdot2(as_half2(a.s${i}), as_half2(b.s${i}), sum, false);
#endfor
    return sum;
}

INLINE void multiply(local const uchar *stage, unit_sums *mine)
{
    _Pragma("nounroll") for (int k = 0; k < TILE_DEPTH; k += 8) {
        uint4 rows[ITEM_ROWS];
        UNROLL for (int i = 0; i < ITEM_ROWS; i++)
            rows[i] = a_TERMS(stage, CREW_ROW + 16 * i + MY_ROW, k);
        UNROLL for (int part = 0; part < ITEM_COLUMNS / 8; part++) {
#for j < 8
            const uint4 column${j} = b_TERMS(stage + a_TILE_BYTES, CREW_COLUMN + 16 * part + run_column(0) + ${j}, k);
            UNROLL for (int i = 0; i < ITEM_ROWS; i++)
                mine->sums[i][part].s${j} = dot_pairs(rows[i], column${j}, mine->sums[i][part].s${j});
#endfor
        }
    }
}
