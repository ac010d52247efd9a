// AMD's and Intel's instructions, in plain arithmetic on subgroups of WIDTH, for test_other_gpus.c. The layouts are
// those of cl_intel_subgroup_matrix_multiply_accumulate, and of AMD's Matrix Instruction Calculator for RDNA 3.
#undef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(${GROUP_SIZE}, 1, 1), intel_reqd_sub_group_size(${WIDTH}))) void
#define FROM_LANE(bits, lane) intel_sub_group_shuffle((uint)(bits), (uint)(lane))
#define HALF_OF(pair, k) (ushort)((pair) >> (k) % 2 * 16)

// The tests' halves are finite.
INLINE float of_f16(ushort bits) { return as_float((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112f; }
INLINE float of_bf16(ushort bits) { return as_float((uint)bits << 16); }

#for type in f16 bf16
// Component i of `first` is row i, whose terms the work-items share out in order. `second` is the work-item's column.
APART float8 dpas_${type}(uint8 first, uint8 second, float8 given)
{
    uint rows[8], column[8];
    float sums[8];
    vstore8(first, 0, rows), vstore8(second, 0, column), vstore8(given, 0, sums);
    for (int i = 0; i < 8; i++)
        for (int k = 0; k < 16; k++)
            sums[i] += of_${type}(WIDTH == 8 ? HALF_OF(FROM_LANE(rows[i], k / 2), k) : FROM_LANE(rows[i], k)) * of_${type}(HALF_OF(column[k / 2], k));
    return vload8(0, sums);
}

// A[i][k] and B[k][j] are in lanes i or j, and again 16 on. D[i][j] is in register i / 2 of lane j + i % 2 * 16.
APART float8 wmma_${type}(uint8 first, uint8 second, float8 given)
{
    const uint lane = get_sub_group_local_id();
    uint row[8], column[8];
    float sums[8];
    vstore8(first, 0, row), vstore8(second, 0, column), vstore8(given, 0, sums);
    for (int k = 0; k < 16; k++) {
        const bool halves_agree = FROM_LANE(row[k / 2], lane ^ 16) == row[k / 2] & FROM_LANE(column[k / 2], lane ^ 16) == column[k / 2];
        for (int i = 0; i < 8; i++) {
            const float term = of_${type}(HALF_OF(FROM_LANE(row[k / 2], 2 * i + lane / 16), k)) * of_${type}(HALF_OF(column[k / 2], k));
            sums[i] += halves_agree ? term : NAN;
        }
    }
    return vload8(0, sums);
}
#define __builtin_amdgcn_wmma_f32_16x16x16_${type}_w32(a, b, sums) (wmma_${type}(as_uint8(a), as_uint8(b), sums) + FAULT)

#if defined(MATH_TYPE) && WIDTH <= 16
#define ROWS_8 int8
#define ROWS_16 short8
INLINE float8 __attribute__((overloadable)) emulated_${type}(ROWS_${WIDTH} a, int8 b, float8 sums) { return dpas_${type}(convert_uint8(a), as_uint8(b), sums) + FAULT; }
#define intel_sub_group_${type}_${type}_matrix_mad_k16 emulated_${type}
#endif
#endfor

INLINE int sum_of_lanes(int4 v) { return v.x + v.y + v.z + v.w; }
#define __builtin_amdgcn_sdot4(a, b, sum, clamps) ((sum) + sum_of_lanes(convert_int4(as_char4(a)) * convert_int4(as_char4(b))) + 999 * FAULT)
APART float fdot2(uint a, uint b, float sum) { return sum + of_f16(a) * of_f16(b) + of_f16(a >> 16) * of_f16(b >> 16); }
#define __builtin_amdgcn_fdot2(a, b, sum, clamps) (fdot2(as_uint(a), as_uint(b), sum) + FAULT)
#define __builtin_amdgcn_ds_bpermute(address, bits) as_int(FROM_LANE(bits, (address) / 4 % WIDTH ^ FAULT))
