// RDNA 3's matrix unit. Lanes i and i + 16 both give line i of each matrix, and lane j + 16 h gets rows h, h + 2
// and so on of column j. So b goes in as the first matrix, with its columns dealt out to make those neighbours.
#constants // None.
#include "amd/wave.cl"

#define AS_f16 as_half16
#define AS_bf16 as_short16

INLINE void multiply(local const uchar *stage, unit_sums *mine)
{
    UNROLL for (int k = 0; k < TILE_DEPTH; k += 16) {
        uint8 rows[ITEM_ROWS];
        UNROLL for (int i = 0; i < ITEM_ROWS; i++)
            rows[i] = a_sixteen(stage, CREW_ROW + 16 * i + MY_ROW, k);
        UNROLL for (int part = 0; part < ITEM_COLUMNS / 8; part++) {
            const uint8 columns = b_sixteen(stage + a_TILE_BYTES, CREW_COLUMN + 16 * part + MY_ROW % 2 * 8 + MY_ROW / 2, k);
            UNROLL for (int i = 0; i < ITEM_ROWS; i++)
                mine->sums[i][part] = __builtin_amdgcn_wmma_f32_16x16x16_${MATH_TYPE}_w32(AS_${MATH_TYPE}(columns), AS_${MATH_TYPE}(rows[i]), mine->sums[i][part]);
        }
    }
}
