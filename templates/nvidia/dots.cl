// A product of up to 8 rows on tensor cores, at the speed of reading b. Each warp takes steps of the
// depth, and streams those of the work-group's tiles of 16 columns through a ring of its own.
#operands a b0
#operands [picks]                   // Which matrix of b0 each batch takes; that axis is summed too.
#constants PRODUCTS                 // With those of the same a and other weights, which are only stored:
#operands [b1 sibling1 b2 sibling2]
#constants [EPS]                    // If a is first divided by its root mean square,
#operands [gamma]                   // and multiplied by this.
#constants STEP SPLITS              // Terms, and the warps that share a sum.
#constants RING PITCH               // A warp's steps in flight, and the bytes for each of their columns.
#constants ROUNDS_TO_BF16
#constants [BLOCKS_ARE_LOCAL]
#for p < PRODUCTS
#constants TILES_${p}               // In a work-group.
#constants COLUMN_BYTES_${p} STEP_BYTES_${p} ALIGNMENT_${p} // The last divides both, and 16.
#constants LIKE_${p}                // The first product whose weights have this layout.
#endfor
#chains
#define a_RUN 8
#define gamma_RUN 8
//PREFIX
#include "lib/lanes.cl"
#ifdef QUANTISED_TYPES
#include "nvidia/decoders.cl"
#endif

#define ROW ${RESULT_RANK - 2}
#define COLUMN ${RESULT_RANK - 1}
#define TERM ${RESULT_RANK}
#define ROWS ${BLOCK_${ROW}}
#define TERMS ${SIZE_${TERM}}
#define STEPS ${(TERMS + STEP - 1) / STEP}
#define WARPS ${BLOCK_ITEMS / 32}
#define TEAMS ${WARPS / SPLITS}
// A fragment's order of terms is free, so each of four work-items takes a run of whole blocks.
#define RUN ${STEP / 4}
#define MY_LANE ((uint)get_local_id(0) % 32)
#define MY_WARP ((uint)get_local_id(0) / 32)
#define FIRST_TILE_0 0
#for p < PRODUCTS
#define FIRST_TILE_${p + 1} ${FIRST_TILE_${p} + TILES_${p}}
#endfor
#define TILES ${FIRST_TILE_${PRODUCTS}}
#define TILES_EACH ${(TILES + TEAMS - 1) / TEAMS}
#if ROUNDS_TO_BF16
#define HALVES bf16
#else
#define HALVES f16
#endif

typedef struct {
    uint4 rings[WARPS][RING][PITCH];
    uint4 rounded[WARPS][36];
    float totals[SPLITS][TILES][ROWS][16], squares[SPLITS][ROWS];
} local_memory;

typedef struct {
    global const uchar *bytes;
    int columns, like;
} step_of_tile;

INLINE void sync_warp(void) { __asm__ volatile("bar.warp.sync -1;" ::: "memory"); }

#for p < PRODUCTS
// Two narrow siblings start from opposite ends, so that they fall to different work-groups.
INLINE idx first_column${p}(const idx *at)
{
    const idx share = at[COLUMN] / BLOCK_${COLUMN};
    return 16 * TILES_${p} * (${p == 2 && b${p}_DIM_1 < b0_DIM_1} ? (SIZE_${COLUMN} - 1) / BLOCK_${COLUMN} - share : share);
}

#if LIKE_${p} == p
// Copies are of 16 aligned bytes, so a column may land some way into its line.
#define SKEW${p}(found, column) (((uint)(size_t)found.bytes + (column) * COLUMN_BYTES_${p}) & (16 - ALIGNMENT_${p}))
#define PIECES${p} ${(STEP_BYTES_${p} + 31 - ALIGNMENT_${p}) / 16}

INLINE void copy_step${p}(step_of_tile found, uint step, local uint4 *to)
{
    const uint bytes = TERMS % STEP && step == STEPS - 1 ? TERMS % STEP * STEP_BYTES_${p} / STEP : STEP_BYTES_${p};
    UNROLL for (uint first = 0; first < 16 * PIECES${p}; first += 32) {
        const uint column = (first + MY_LANE) / PIECES${p}, piece = (first + MY_LANE) % PIECES${p}, skew = SKEW${p}(found, column);
        if (column < (uint)found.columns && 16 * piece < skew + bytes)
            __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)(to + column * (PITCH / 16) + piece)),
                             "l"(found.bytes + (int)(column * COLUMN_BYTES_${p} + 16 * piece - skew)) : "memory");
    }
}

INLINE uint8 weights${p}(const local uint4 *from, step_of_tile found, uint column, uint term, uint step)
{
    const local uchar *line = (const local uchar *)(from + column * (PITCH / 16)) + SKEW${p}(found, column);
#ifdef b${p}_BLOCK_LENGTH
    const uint8 pairs = decodeH_${b${p}_TYPE}(line + term / b${p}_BLOCK_LENGTH * b${p}_BLOCK_BYTES, term % b${p}_BLOCK_LENGTH);
#else
    const uint8 pairs = (uint8)(((const local uint4 *)line)[term / 8], ((const local uint4 *)line)[term / 8 + 1]);
#endif
#if TERMS % STEP
    return step * STEP + term < TERMS ? pairs : (uint8)0;
#else
    return pairs;
#endif
}

INLINE float4 multiply${p}(const local uint4 *from, step_of_tile found, uint step, const uint *x)
{
    float sums[2][4] = {{0.0f}};
    UNROLL for (uint i = 0; i < RUN; i += 16) {
        const uint term = MY_LANE % 4 * RUN + i;
        const uint8 upper = weights${p}(from, found, MY_LANE / 4, term, step), lower = weights${p}(from, found, MY_LANE / 4 + 8, term, step);
#for j < 4
        __asm__("mma.sync.aligned.m16n8k16.row.col.f32.${HALVES}.${HALVES}.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(sums[${j % 2}][0]), "+f"(sums[${j % 2}][1]), "+f"(sums[${j % 2}][2]), "+f"(sums[${j % 2}][3])
                : "r"(upper.s${2 * j}), "r"(lower.s${2 * j}), "r"(upper.s${2 * j + 1}), "r"(lower.s${2 * j + 1}), "r"(x[i / 2 + ${2 * j}]), "r"(x[i / 2 + ${2 * j + 1}]));
#endfor
    }
    return vload4(0, sums[0]) + vload4(0, sums[1]);
}
#endif
#endfor

// It has no columns if there is no such step or tile.
INLINE step_of_tile find_step(PARAMS, const idx *at, uint step, uint tile)
{
    step_of_tile found = {0, 0, 0};
#for p < PRODUCTS
    if (tile - FIRST_TILE_${p} < TILES_${p}) {
        const idx column = first_column${p}(at) + 16 * (tile - FIRST_TILE_${p});
        found.bytes = (global const uchar *)b${p}_FIND(b${p}_REACHED(at) - at[COLUMN] * b${p}_STEP_${COLUMN}) + (long)column * COLUMN_BYTES_${p} + step * STEP_BYTES_${p};
        found.columns = step < STEPS ? clamp((int)(b${p}_DIM_${b${p}_RANK - 1} - column), 0, 16) : 0;
        found.like = LIKE_${p};
    }
#endfor
    return found;
}

// A warp's turns go through its tiles, a step at a time.
INLINE void fetch(PARAMS, const idx *at, local local_memory *own, uint turn)
{
    const uint step = MY_WARP % SPLITS + turn / TILES_EACH * SPLITS;
    const step_of_tile found = find_step(PASS, at, step, MY_WARP / SPLITS + turn % TILES_EACH * TEAMS);
#for p < PRODUCTS
#if LIKE_${p} == p
    if (found.like == ${p} && found.columns)
        copy_step${p}(found, step, own->rings[MY_WARP][turn % RING]);
#endif
#endfor
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

// Gives each work-item its fragments of a step of the rows, and what its two rows' sums must be
// multiplied by. Scaling a row by its largest keeps it within the range of a half.
INLINE float2 round_rows(PARAMS, const idx *at, local uint4 *rounded, uint step, float *squares, uint *x)
{
    const idx term = step * STEP + 8 * MY_LANE;
    const int count = 8 * MY_LANE < STEP && (TERMS % STEP == 0 || term < TERMS) ? 8 : 0;
    float8 given[ROWS];
    UNROLL for (int row = 0; row < ROWS; row++)
        given[row] = a_load8(a_PASS, a_REACHED(at) + min((idx)row, (idx)(END_${ROW} - 1 - at[ROW])) * a_STEP_${ROW} + term * a_STEP_${TERM}, a_STEP_${TERM}, count, true);
#ifdef gamma
    const float8 gains = gamma_load8(gamma_PASS, term * gamma_STEP_${TERM}, gamma_STEP_${TERM}, count, true);
#else
    const float gains = 1.0f;
#endif
    float2 units = 0.0f;
    UNROLL for (int row = 0; row < ROWS; row++) {
        squares[row] += add_lanes8(given[row] * given[row]);
        const float8 gained = given[row] * gains;
        uint exponent = max(as_uint(largest_lane8(fabs(gained))) >> 23, 15u);
        __asm__ volatile("redux.sync.max.u32 %0, %0, -1;" : "+r"(exponent));
        units.x = MY_LANE % 4 * 2 == row ? as_float((exponent - 14) << 23) : units.x;
        units.y = MY_LANE % 4 * 2 + 1 == row ? as_float((exponent - 14) << 23) : units.y;
        if (8 * MY_LANE < STEP)
            rounded[MY_LANE + MY_LANE / (RUN / 8)] = pack8_${HALVES}(gained * as_float((268 - exponent) << 23));
        sync_warp();
        if (MY_LANE / 4 % ROWS == row || !row)
            UNROLL for (int i = 0; i < RUN / 8; i++)
                vstore4(rounded[MY_LANE % 4 * (RUN / 8 + 1) + i], i, x);
        sync_warp();
    }
    return units;
}

INLINE void sum_steps(PARAMS, const idx *at, local local_memory *own)
{
    const uint split = MY_WARP % SPLITS;
    float squares[ROWS] = {0.0f};
    uint turn = 0;
    _Pragma("nounroll") for (uint step = split; step < STEPS; step += SPLITS) {
        uint x[RUN / 2];
        const float2 units = round_rows(PASS, at, own->rounded[MY_WARP], step, squares, x);
        _Pragma("nounroll") for (uint tile = MY_WARP / SPLITS; tile < TILES_EACH * TEAMS; tile += TEAMS, turn++) {
            const step_of_tile found = find_step(PASS, at, step, tile);
            __asm__ volatile("cp.async.wait_group %0;" ::"n"(RING - 1) : "memory");
            sync_warp();
            float4 sums = 0.0f;
#for p < PRODUCTS
#if LIKE_${p} == p
            if (found.like == ${p} && found.columns)
                sums = multiply${p}(own->rings[MY_WARP][turn % RING], found, step, x) * units.xyxy;
#endif
#endfor
            sync_warp();
            fetch(PASS, at, own, turn + RING);
#for i < 4
            if (found.columns && MY_LANE % 4 * 2 + ${i % 2} < ROWS) {
                local float *total = &own->totals[split][tile][MY_LANE % 4 * 2 + ${i % 2}][MY_LANE / 4 + ${i / 2 * 8}];
                *total = sums.s${i} + (STEPS > SPLITS && step != split ? *total : 0.0f);
            }
#endfor
        }
    }
#ifdef EPS
    UNROLL for (int row = 0; row < ROWS; row++) {
        UNROLL for (int mask = 16; mask; mask /= 2)
            squares[row] += shuffle_xor(squares[row], mask);
        if (MY_WARP < SPLITS && !MY_LANE)
            own->squares[split][row] = squares[row];
    }
#endif
}

INLINE float total_of(const local local_memory *own, uint first_tile, uint row, uint column)
{
    float total = 0.0f, squares = 0.0f;
    UNROLL for (int split = 0; split < SPLITS; split++) {
        total += own->totals[split][first_tile + column / 16][row][column % 16];
        squares += own->squares[split][row];
    }
#ifdef EPS
    total *= rsqrt(squares * (1.0f / TERMS) + EPS);
#endif
    return total;
}

KERNEL product(
//ARGS
)
{
    LOCAL_MEMORY(own);
    LOCATE(MY_BLOCK);
    at[TERM] = 0;
    float start = 0.0f;
#ifdef picks
    AWAIT_OPERANDS();
    const long given = picks_READ(picks_REACHED(at)), pick = given < 0 ? given + (long)SIZE_${TERM + 1} : given;
    start = pick < 0 || pick >= SIZE_${TERM + 1} ? NAN : 0.0f;
    at[TERM + 1] = (idx)clamp(pick, 0l, (long)SIZE_${TERM + 1} - 1);
#endif
    const bool works = MY_WARP < SPLITS * TEAMS;
    _Pragma("nounroll") for (uint turn = 0; works && turn < RING; turn++)
        fetch(PASS, at, own, turn);
    AWAIT_OPERANDS();
    if (works)
        sum_steps(PASS, at, own);
    barrier(CLK_LOCAL_MEM_FENCE);

    const idx first_row = at[ROW], first_columns[] = {
#for p < PRODUCTS
        first_column${p}(at),
#endfor
    };
    // The maps may read a sibling of as many columns, which the same work-item has just stored.
#for q < PRODUCTS
    for (uint i = MY_ITEM; i < ROWS * 16 * TILES_${PRODUCTS - 1 - q}; i += BLOCK_ITEMS) {
        const uint row = i / (16 * TILES_${PRODUCTS - 1 - q}), column = i % (16 * TILES_${PRODUCTS - 1 - q});
        at[ROW] = first_row + row;
        at[COLUMN] = first_columns[${PRODUCTS - 1 - q}] + column;
        if (at[ROW] >= END_${ROW} || at[COLUMN] >= b${PRODUCTS - 1 - q}_DIM_${b0_RANK - 1})
            continue;
        vec value = start + total_of(own, FIRST_TILE_${PRODUCTS - 1 - q}, row, column);
#if q < PRODUCTS - 1
        sibling${PRODUCTS - 1 - q}_SAVE_AT(at, value);
#else
        //BINOP
        STORE(at, value);
#endif
    }
#endfor
}
