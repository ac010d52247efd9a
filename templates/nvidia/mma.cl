// NVIDIA's matrix unit. A warp loads the fragments of each step while it multiplies those of the step before.
#constants // None.
#include "nvidia/fragments.cl"
#include "nvidia/warp_matrix.cl"
#include "nvidia/shifted_rows.cl"
#include "matrix/tile.cl" a b

#define CREW_DOWN 8
#define CREW_ACROSS 4
#define MY_CREW ((int)get_local_id(0) / 32)
#define MY_LANE ((int)get_local_id(0) % 32)
#define MY_ROW (MY_LANE / 4)
#define STEP ${32 / MATH_BYTES}

// Each has four quarters of 16 lines by a step, in the order that leaves an instruction's registers side by side.
#define a_LINE_HALF(quarter) ((quarter) % 2)
#define a_STEP_HALF(quarter) ((quarter) / 2)
#define b_LINE_HALF a_STEP_HALF
#define b_STEP_HALF a_LINE_HALF
typedef struct {
    uint4 a[ITEM_ROWS / 2], b[ITEM_COLUMNS / 4];
} step_fragments;

typedef struct {
    float sums[ITEM_ROWS / 2][2 * ITEM_COLUMNS];
    step_fragments next;
} unit_sums;

#for x in a b
INLINE uint4 ${x}_fragments(local const uchar *tile, int line, int k)
{
    const int lines_on = ${x}_LINE_HALF(MY_LANE / 8) * 8, terms_on = ${x}_STEP_HALF(MY_LANE / 8) * STEP / 2;
#if ${x}_ALONG_SUM
    uint4 parts = load_matrices(tile + line * ${x}_PITCH + ${x}_BYTE(lines_on + MY_LANE % 8, k + terms_on));
#elif MATH_BYTES == 2
    uint4 parts = transpose_matrices(tile + k * ${x}_PITCH + ${x}_BYTE(line + lines_on, terms_on + MY_LANE % 8));
#else
    uint4 parts;
#for i < 4
    parts.s${i} = *(local const uint *)(tile + (k + ${x}_STEP_HALF(${i}) * 4) * ${x}_PITCH + ${x}_BYTE(line + ${x}_LINE_HALF(${i}) * 8 + MY_LANE / 4, MY_LANE % 4));
#endfor
#endif
#if MATH_BYTES == 4
    uint rounded[4];
#for i < 4
    __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded[${i}]) : "f"(as_float(parts.s${i})));
#endfor
    parts = vload4(0, rounded);
#endif
    return parts;
}
#endfor

INLINE void load_step(local const uchar *stage, int k, step_fragments *step)
{
    UNROLL for (int i = 0; i < ITEM_ROWS / 2; i++)
        step->a[i] = a_fragments(stage, CREW_ROW + 16 * i, k);
    UNROLL for (int j = 0; j < ITEM_COLUMNS / 4; j++)
        step->b[j] = b_fragments(stage + a_TILE_BYTES, CREW_COLUMN + 16 * j, k);
}

INLINE void advance(local const uchar *stage, int k, unit_sums *mine)
{
    step_fragments now;
    UNROLL for (int i = 0; i < ITEM_ROWS / 2; i++)
        now.a[i] = mine->next.a[i];
    UNROLL for (int j = 0; j < ITEM_COLUMNS / 4; j++)
        now.b[j] = mine->next.b[j];
    load_step(stage, k, &mine->next);
    UNROLL for (int i = 0; i < ITEM_ROWS / 2; i++)
        UNROLL for (int j = 0; j < ITEM_COLUMNS / 2; j++)
            mma_${MATH_TYPE}(now.a[i], j % 2 ? now.b[j / 2].hi : now.b[j / 2].lo, mine->sums[i] + 4 * j);
}

#define start_stage(stage, mine) load_step(stage, 0, &(mine)->next)
#define resume(stage, mine) advance(stage, 0, mine)

// It leaves the last step's products to `resume`.
INLINE void multiply(local const uchar *stage, unit_sums *mine)
{
    UNROLL for (int k = STEP; k < TILE_DEPTH; k += STEP)
        advance(stage, k, mine);
}

INLINE void finish_sums(unit_sums *mine)
{
    UNROLL for (int i = 0; i < ITEM_ROWS / 2; i++)
        UNROLL for (int part = 0; part < ITEM_COLUMNS / 8; part++)
            gather_runs(mine->sums[i] + 16 * part);
}

#define run_of_sums(mine, row, part, run) run_of((mine)->sums[(row) / 2] + 16 * (part), run, (row) % 2)
