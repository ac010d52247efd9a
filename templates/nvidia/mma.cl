// The product core for mma.sync tensor cores. It fetches as the portable core does, so it takes any
// layout and storage.
#constants ITEM_ROWS              // Of a work-item's sums. A warp sums 8 times as many, by 32 columns.
#constants MATH_TYPE MATH_BYTES   // What is multiplied; f32 stands for tf32.
#constants STAGES                 // Tiles in the ring of local memory.
#chains
//PREFIX
#include "nvidia/fragments.cl"
#include "nvidia/shifted_rows.cl"
#include "product/space.cl"

#define PACK pack_${MATH_TYPE}
#include "nvidia/mma_factor.cl" a b

#define WARP_ROWS (8 * ITEM_ROWS)
#define STAGE_BYTES (a_TILE_BYTES + b_TILE_BYTES)
#define KIND_f16 "k16.row.col.f32.f16.f16.f32"
#define KIND_bf16 "k16.row.col.f32.bf16.bf16.f32"
#define KIND_f32 "k8.row.col.f32.tf32.tf32.f32"

INLINE void mma(float *sums, const uint *a, uint b_near, uint b_far)
{
    __asm__ volatile("mma.sync.aligned.m16n8" KIND_${MATH_TYPE} " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_near), "r"(b_far));
}

INLINE void multiply(local const uchar *stage, int row, int column, float sums[WARP_ROWS / 16][16])
{
    UNROLL for (int k = 0; k < TILE_DEPTH; k += 32 / MATH_BYTES) {
        uint b[2][4];
        UNROLL for (int j = 0; j < 2; j++)
            b_fragments(stage + a_TILE_BYTES, column + 16 * j, k, b[j]);
        UNROLL for (int i = 0; i < WARP_ROWS / 16; i++) {
            uint a[4];
            a_fragments(stage, row + 16 * i, k, a);
            UNROLL for (int j = 0; j < 4; j++)
                mma(sums[i] + 4 * j, a, b[j / 2][j % 2], b[j / 2][j % 2 + 2]);
        }
    }
}

#define START_STAGE(slot, k)                                                  \
    a_start_tile(PASS, a_lines, k, ring + (slot) * STAGE_BYTES, a_held);               \
    b_start_tile(PASS, b_lines, k, ring + (slot) * STAGE_BYTES + a_TILE_BYTES, b_held); \
    __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define FINISH_STAGE(slot)                              \
    a_finish_tile(ring + (slot) * STAGE_BYTES, a_held); \
    b_finish_tile(ring + (slot) * STAGE_BYTES + a_TILE_BYTES, b_held)

typedef struct {
    uint4 ring[STAGES * STAGE_BYTES / 16];
} local_memory;

KERNEL product(
//ARGS
)
{
    LOCAL_MEMORY(own);
    local uchar *const ring = (local uchar *)own->ring;
    idx at[RANK] = {0}, first_row, first_column;
    place_block(PASS, get_group_id(0), a_TILE, b_TILE, at, &first_row, &first_column);
    cursor a_lines[a_SHARE], b_lines[b_SHARE];
    a_find_lines(PASS, at, first_row, a_lines);
    b_find_lines(PASS, at, first_column, b_lines);

    const int lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    const int row = warp / (b_TILE / 32) * WARP_ROWS, column = warp % (b_TILE / 32) * 32;
    float sums[WARP_ROWS / 16][16] = {0};
    a_run a_held[a_SHARE];
    b_run b_held[b_SHARE];
    const idx begin = SUM_BEGIN(at), end = SUM_END(at);
    UNROLL for (int slot = 0; slot < STAGES - 1; slot++) {
        START_STAGE(slot, begin + slot * TILE_DEPTH);
        FINISH_STAGE(slot);
    }
    int slot = 0, spare = STAGES - 1;
    _Pragma("nounroll") for (idx k = begin; k < end; k += TILE_DEPTH) {
        __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        START_STAGE(spare, k + (STAGES - 1) * TILE_DEPTH);
        multiply(ring + slot * STAGE_BYTES, row, column, sums);
        FINISH_STAGE(spare);
        spare = slot;
        slot = slot == STAGES - 1 ? 0 : slot + 1;
    }
    __asm__ volatile("cp.async.wait_group 0;" ::: "memory");

    UNROLL for (int i = 0; i < WARP_ROWS / 16; i++)
        gather_runs(sums[i]);
    UNROLL for (int i = 0; i < WARP_ROWS / 8; i++) {
        const bool shifts = SHIFTS_ROWS && COLUMN_AXIS == COLUMN_OUTER_AXIS && !CARRIED;
        const bool real = place_ROW(PASS, first_row + row + 8 * i + lane / 4, at) > 0;
        if (!real && !shifts)
            continue;
        const bool has_columns = place_COLUMN(PASS, first_column + column, at) > 0;
        shifted_row stored = start_row(PASS, at, 32, real && has_columns);
        UNROLL for (int run = 0; run < 8 / LANES; run++) {
            vec value = run_of(sums[i / 2], run, i % 2);
            if (real && place_COLUMN(PASS, first_column + column + run_column(run), at) > 0 && carry(PASS, at, &value)) {
                //BINOP
                if (!shifts)
                    STORE(at, value);
            }
            if (shifts)
                store_shifted(PASS, &stored, run, value);
        }
        if (shifts)
            end_row(PASS, &stored, 8 / LANES);
    }
}
