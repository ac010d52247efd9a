// Intel's matrix unit, by cl_intel_subgroup_matrix_multiply_accumulate. The instruction gives a work-item 8 rows
// of one column, so b goes in as its first matrix, and a as its second.
#constants CREW_DOWN // The device's smallest subgroup: 8 or 16.
#define CREW_ACROSS 1
#define MY_CREW (int)get_sub_group_id()
#define MY_LANE (int)get_sub_group_local_id()
// The compiler unrolls a loop whose count it knows, whatever the pragma, and then spills.
#define HIDDEN_ZERO (idx)get_global_offset(0)
#undef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(${GROUP_SIZE}, 1, 1), intel_reqd_sub_group_size(${CREW_DOWN}))) void
#include "matrix/in_runs.cl"

// The work-items share out each line's 16 terms.
#if CREW_DOWN == 8
typedef int terms;
typedef int8 eight_lines;
#else
typedef short terms;
typedef short8 eight_lines;
#endif
// Not every compiler declares it.
float8 __attribute__((overloadable)) intel_sub_group_${MATH_TYPE}_${MATH_TYPE}_matrix_mad_k16(eight_lines first, int8 second, float8 sums);

INLINE void multiply(local const uchar *stage, unit_sums *mine)
{
    _Pragma("nounroll") for (int k = 0; k < TILE_DEPTH; k += 16) {
        int8 rows[ITEM_ROWS];
        UNROLL for (int i = 0; i < ITEM_ROWS; i++)
            rows[i] = as_int8(a_sixteen(stage, CREW_ROW + CREW_DOWN * i + MY_LANE, k));
        UNROLL for (int part = 0; part < ITEM_COLUMNS / 8; part++) {
            local const uchar *const lines = stage + a_TILE_BYTES + (CREW_COLUMN + 8 * part) * b_PITCH;
            eight_lines columns;
#for line < 8
            columns.s${line} = *(local const terms *)(lines + b_BYTE(${line}, k + MY_LANE * ${16 / CREW_DOWN}));
#endfor
            UNROLL for (int i = 0; i < ITEM_ROWS; i++)
                mine->sums[i][part] = intel_sub_group_${MATH_TYPE}_${MATH_TYPE}_matrix_mad_k16(columns, rows[i], mine->sums[i][part]);
        }
    }
}
