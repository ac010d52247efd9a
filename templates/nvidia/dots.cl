// A product of up to 16 rows, at the speed of reading b. Bulk copies stream a work-group's tiles of 16
// columns through a ring in local memory. In each turn a team of warps takes a tile, and each a step of it.
#operands a b0
#operands [picks]                   // Which matrix of b0 each batch takes; that axis is summed too.
#constants PRODUCTS                 // With those of the same a and other weights, which are only stored:
#operands [b1 sibling1 b2 sibling2]
#constants [EPS]                    // If a is first divided by its root mean square,
#operands [gamma]                   // and multiplied by this.
#constants STEP SPLITS              // Terms, and the warps in a team.
#constants RING PITCH               // The turns in flight, and the bytes for each of their columns.
#for p < PRODUCTS
#constants TILES_${p}               // In a work-group.
#constants COLUMN_BYTES_${p} STEP_BYTES_${p} ALIGNMENT_${p} // The last divides both, and 16.
#constants LIKE_${p}                // The first product whose weights have this layout.
#endfor
#chains
#define BLOCKS_ARE_LOCAL
#define a_RUN 8
#define gamma_RUN 8
//PREFIX
#include "lib/lanes.cl"
#include "nvidia/hopper.cl"

#define ROW ${RESULT_RANK - 2}
#define COLUMN ${RESULT_RANK - 1}
#define TERM ${RESULT_RANK}
#define ROWS ${BLOCK_${ROW}}
#define BANDS ${(ROWS + 7) / 8} // Of the 8 rows that a tensor core takes.
#define TERMS ${SIZE_${TERM}}
#define ROUND ${SPLITS * STEP}
#define ROUNDS ${(TERMS + ROUND - 1) / ROUND}
#define WARPS ${BLOCK_ITEMS / 32}
#define TEAMS ${WARPS / SPLITS}
// A fragment's order of terms is free, so each of four work-items takes a run of whole blocks.
#define RUN ${STEP / 4}
#define MY_LANE ((uint)get_local_id(0) % 32)
#define MY_WARP ((uint)get_local_id(0) / 32)
#define MY_SPLIT (MY_WARP % SPLITS)
#define MY_TEAM (MY_WARP / SPLITS)
#define FIRST_TILE_0 0
#for p < PRODUCTS
#define FIRST_TILE_${p + 1} ${FIRST_TILE_${p} + TILES_${p}}
#endfor
#define TILES ${FIRST_TILE_${PRODUCTS}}
#define TILES_EACH ${(TILES + TEAMS - 1) / TEAMS}

// Four of the eight bytes, one for each of the selector's lower digits.
INLINE uint pick_bytes(uint low, uint high, uint selector)
{
    __asm__("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
    return low;
}

#if defined(QUANTISED_TYPES) && ROWS == 1
#include "nvidia/dots_bytes.cl"
#else
#include "nvidia/dots_halves.cl"
#endif

#ifdef QUANTISED_TYPES
typedef uint4 levelsRun_t;
#define FIELDRun(p, bits, span, i) FIELD_IN(vector_at(p, FIELD_BYTE(bits, span, i)), bits, span, i)
#define ODD_FIELDRun FIELDRun
#define BITSRun BITS16
#define centredRun scaledRun

INLINE uint table_entries(uint levels, uint4 table)
{
    const uint digits = pick_bytes(levels | levels >> 4, 0, 0x4420);
    return pick_bytes(pick_bytes(table.x, table.y, digits & 0x7777), pick_bytes(table.z, table.w, digits & 0x7777), 0x3210 | (digits >> 1 & 0x4444));
}

INLINE decodedRun_t looked_upRun(float unit, uint4 levels, uint4 table)
{
    return signed_bytesRun(unit, (uint4)(table_entries(levels.x, table), table_entries(levels.y, table), table_entries(levels.z, table), table_entries(levels.w, table)));
}

#for type in QUANTISED_TYPES
#include "blocks/${type}.cl" Run
#endfor
#endif

typedef struct {
    uint4 ring[RING][TEAMS * 16][PITCH / 16], exchanges[WARPS][36];
    float totals[SPLITS][TILES][ROWS][16], squares[SPLITS][ROWS];
    ulong filled[RING];
} local_memory;

// A round of a tile. It has no columns if there is no such round or tile.
typedef struct {
    global const uchar *bytes;
    int columns, like;
} tile_round;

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

// The 16 from `first` of the work-item's run.
INLINE decodedRun_t weights${p}(const local uint4 *lines, tile_round found, uint column, uint first)
{
    const local uint4 *line = lines + column * (PITCH / 16);
#ifndef b${p}_BLOCK_LENGTH
    line += (MY_SPLIT * STEP + MY_LANE % 4 * RUN + first) / 8;
    return (uint8)(line[0], line[1]);
#else
    const uint step = (uint)(size_t)line + SKEW${p}(found, column) + MY_SPLIT * STEP_BYTES_${p};
#if b${p}_BLOCK_LENGTH == STEP
    return decodeRun_${b${p}_TYPE}(ALIGNED_POINTER(step, ALIGNMENT_${p}), MY_LANE % 4 * RUN + first);
#else
    const uint bytes = STEP_BYTES_${p} / 4, either = bytes | ALIGNMENT_${p};
    const block_pointer run = ALIGNED_POINTER(step + MY_LANE % 4 * bytes, either & -either);
    return decodeRun_${b${p}_TYPE}(run + first / b${p}_BLOCK_LENGTH * b${p}_BLOCK_BYTES, first % b${p}_BLOCK_LENGTH);
#endif
#endif
}
#endif
#endfor

INLINE tile_round find_round(PARAMS, const idx *at, uint round, uint tile)
{
    tile_round found = {0, 0, 0};
#for p < PRODUCTS
    if (tile - FIRST_TILE_${p} < TILES_${p}) {
        const idx column = first_column${p}(at) + 16 * (tile - FIRST_TILE_${p});
        found.bytes = (global const uchar *)b${p}_FIND(b${p}_REACHED(at) - at[COLUMN] * b${p}_STEP_${COLUMN}) + (long)column * COLUMN_BYTES_${p} + round * (SPLITS * STEP_BYTES_${p});
        found.columns = max((int)(b${p}_DIM_${b${p}_RANK - 1} - column), 0);
        found.like = LIKE_${p};
    }
#endfor
    return found;
}

// Each warp copies one column of every team's tile. Turns go through the tiles, a round at a time. A
// warp's lanes work out the copies of many turns at once, so that starting one costs next to nothing.
#define TURNS ${ROUNDS * TILES_EACH}
#define TURNS_AT_ONCE ${32 / TEAMS}
typedef struct {
    global const uchar *from;
    uint turn, bytes, to, filled;
} planned_copy;

INLINE planned_copy plan_copy(PARAMS, const idx *at, local local_memory *own, uint first_turn)
{
    const uint turn = first_turn + MY_LANE / TEAMS, team = MY_LANE % TEAMS, round = turn / TILES_EACH;
    const tile_round found = find_round(PASS, at, round, turn % TILES_EACH * TEAMS + team);
    planned_copy mine = {found.bytes, MY_LANE < TURNS_AT_ONCE * TEAMS ? turn : UINT_MAX, 0,
                         (uint)(size_t)own->ring[turn % RING][team * 16 + MY_WARP], (uint)(size_t)&own->filled[turn % RING]};
#for p < PRODUCTS
#if LIKE_${p} == p
    if (found.like == ${p} && (int)MY_WARP < found.columns) {
        mine.from += (int)(MY_WARP * COLUMN_BYTES_${p} - SKEW${p}(found, MY_WARP));
        mine.bytes = (round < TERMS / ROUND ? SPLITS * STEP_BYTES_${p} : TERMS % ROUND * STEP_BYTES_${p} / STEP) + SKEW${p}(found, MY_WARP) + 15 & ~15;
    }
#endif
#endfor
    return mine;
}

// Weights that no other work-group reads should not push the rest out of L2.
INLINE void fetch(PARAMS, const idx *at, local local_memory *own, uint turn, planned_copy *mine)
{
    if (TURNS > TURNS_AT_ONCE && turn && turn % TURNS_AT_ONCE == 0)
        *mine = plan_copy(PASS, at, own, turn);
    if (mine->turn != turn)
        return;
    barrier_expect(mine->filled, mine->bytes);
    if (mine->bytes)
        __asm__ volatile("{.reg .b64 policy;"
#if ROWS < 8
                         "createpolicy.fractional.L2::evict_first.b64 policy;"
#else
                         "createpolicy.fractional.L2::evict_normal.b64 policy;"
#endif
                         "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], policy;}"
                         ::"r"(mine->to), "l"(mine->from), "r"(mine->bytes), "r"(mine->filled) : "memory");
}

// Each work-item has 8 terms of its warp's step, or zeros.
#define MY_TERM(round) (idx)((round) * ROUND + MY_SPLIT * STEP + 8 * MY_LANE)
#define MY_COUNT(round) (8 * MY_LANE < STEP && MY_TERM(round) < TERMS ? 8 : 0)

INLINE void load_rows(PARAMS, const idx *at, uint round, float8 *given)
{
    UNROLL for (int row = 0; row < ROWS; row++)
        given[row] = a_load8(a_PASS, a_REACHED(at) + min((idx)row, (idx)(END_${ROW} - 1 - at[ROW])) * a_STEP_${ROW} + MY_TERM(round) * a_STEP_${TERM}, a_STEP_${TERM}, MY_COUNT(round), true);
#ifdef gamma
    given[ROWS] = gamma_load8(gamma_PASS, MY_TERM(round) * gamma_STEP_${TERM}, gamma_STEP_${TERM}, MY_COUNT(round), true);
#else
    given[ROWS] = 1.0f;
#endif
}

INLINE void multiply(local local_memory *own, tile_round found, uint round, uint slot, uint tile, const rounded_rows *x)
{
    const local uint4 *lines = own->ring[slot][TEAMS > 1 ? MY_TEAM * 16 : 0];
    float sums[BANDS][8] = {{0.0f}};
#for p < PRODUCTS
#if LIKE_${p} == p
    if (${LIKE_${PRODUCTS - 1} + LIKE_${PRODUCTS / 2} == 0} | found.like == ${p}) {
        UNROLL for (uint i = 0; i < RUN; i += 16) {
            const uint term = MY_LANE % 4 * RUN + i;
            const decodedRun_t upper = weights${p}(lines, found, MY_LANE / 4, i), lower = weights${p}(lines, found, MY_LANE / 4 + 8, i);
            UNROLL for (int band = 0; band < BANDS; band++)
                add_terms(upper, lower, x + band, i, ${TERMS % STEP == 0} | round * ROUND + MY_SPLIT * STEP + term < TERMS, sums[band]);
        }
    }
#endif
#endfor
    UNROLL for (int band = 0; band < BANDS; band++)
        keep_sums(sums[band], x + band, round > 0, own->totals[MY_SPLIT][tile] + 8 * band);
}

INLINE void sum_rounds(PARAMS, const idx *at, local local_memory *own, planned_copy *next_copy)
{
    ring_place place = {0, 0};
    float squares[ROWS] = {0.0f};
    float8 given[ROWS + 1];
    _Pragma("nounroll") for (uint round = 0, turn = 0; round < ROUNDS; round++) {
        rounded_rows x[BANDS];
#ifdef fragments
        load_rounded(PASS, at[ROW], round * SPLITS + MY_SPLIT, x, squares);
#else
        if (ROWS > 1 || !round)
            load_rows(PASS, at, round, given);
        UNROLL for (int row = 0; row < ROWS; row++) {
            squares[row] += add_lanes8(given[row] * given[row]);
            if (row < 2 || at[ROW] + row < END_${ROW})
                round_row(given[row] * given[ROWS], row, own->exchanges[MY_WARP], x);
        }
#if ROWS == 1 && ROUNDS > 1
        load_rows(PASS, at, round + 1, given);
#endif
#endif
        _Pragma("nounroll") for (uint tile = MY_TEAM; turn < (round + 1) * TILES_EACH; tile += TEAMS, turn++) {
            barrier_wait((uint)(size_t)&own->filled[place.slot], place.lap);
            // The sums of columns past the end are never read.
            if ((${TILES % TEAMS == 0} | tile < TILES) && (${WARPS % SPLITS == 0} | MY_TEAM < TEAMS) && (${TERMS % ROUND == 0} | round * ROUND + MY_SPLIT * STEP < TERMS))
                multiply(own, find_round(PASS, at, round, tile), round, place.slot, tile, x);
            place = ring_advance(place, 1, RING);
            if (turn + RING < TURNS) {
                barrier(CLK_LOCAL_MEM_FENCE);
                fetch(PASS, at, own, turn + RING, next_copy);
            }
        }
    }
#if defined(EPS) && defined(fragments)
    if (!MY_TEAM && MY_LANE < ROWS)
        own->squares[MY_SPLIT][MY_LANE] = *squares;
#elif defined(EPS)
    UNROLL for (int row = 0; row < ROWS; row++) {
        UNROLL for (int mask = 16; mask; mask /= 2)
            squares[row] += shuffle_xor(squares[row], mask);
        if (!MY_TEAM && !MY_LANE)
            own->squares[MY_SPLIT][row] = squares[row];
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
    if (get_local_id(0) < RING)
        barrier_init((uint)(size_t)&own->filled[get_local_id(0)], 16 * TEAMS);
    planned_copy next_copy = plan_copy(PASS, at, own, 0);
    barriers_publish();
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("nounroll") for (uint turn = 0; turn < RING; turn++)
        fetch(PASS, at, own, turn, &next_copy);
#ifndef picks
    AWAIT_OPERANDS();
#endif
    sum_rounds(PASS, at, own, &next_copy);
    barrier(CLK_LOCAL_MEM_FENCE);
    barriers_end((uint)(size_t)own->filled, RING);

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
