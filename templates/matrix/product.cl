// The product core for matrix units, such as tensor cores. It fetches as the portable core does, so it takes
// any layout and storage. A crew is the work-items that share the unit's instructions: a warp, or a subgroup.
#constants UNIT                   // Its file, which gives what `#uses` lists below.
#constants ITEM_ROWS ITEM_COLUMNS // A work-item's sums. It stores the columns in parts of 8.
#constants STAGES                 // Tiles in the ring of local memory.
#if ITEM_ROWS * ITEM_COLUMNS <= 64
#chains
#endif
//PREFIX
#include "product/space.cl"

#define STAGE_BYTES (a_TILE_BYTES + b_TILE_BYTES)
// The first row and column of the crew's sums, within the tile.
#define CREW_ROW (MY_CREW / (b_TILE / (CREW_ACROSS * ITEM_COLUMNS)) * CREW_DOWN * ITEM_ROWS)
#define CREW_COLUMN (MY_CREW % (b_TILE / (CREW_ACROSS * ITEM_COLUMNS)) * CREW_ACROSS * ITEM_COLUMNS)
#include "${UNIT}.cl"
#uses CREW_DOWN CREW_ACROSS MY_CREW // A crew's work-items along each side, and its number.
#uses MY_ROW run_column run_of_sums // Among the crew's first rows; within a part; and the sums that lie there.
#uses unit_sums multiply            // The latter is the last to read a stage.
#uses [start_stage resume finish_sums SHIFTS_ROWS HIDDEN_ZERO]

#ifndef start_stage
#define start_stage(stage, mine)
#define resume(stage, mine)
#define finish_sums(mine)
#define commit_copies()
#define await_copies(pending)
#endif

#ifndef HIDDEN_ZERO
#define HIDDEN_ZERO 0
#endif

#define FETCH(k)                                \
    a_fetch_tile(PASS, a_lines, k, a_held); \
    b_fetch_tile(PASS, b_lines, k, b_held)
#define FILL(stage, k)                                               \
    a_fill_tile(PASS, a_lines, k, stage, a_held);                \
    b_fill_tile(PASS, b_lines, k, stage + a_TILE_BYTES, b_held); \
    commit_copies();                                                 \
    FETCH(k + TILE_DEPTH)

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

    unit_sums mine = {0};
    a_held_run a_held[a_SHARE];
    b_held_run b_held[b_SHARE];
    const idx begin = SUM_BEGIN(at), end = SUM_END(at) + HIDDEN_ZERO;
    FETCH(begin);
    UNROLL for (int slot = 0; slot < STAGES; slot++) {
        FILL(ring + slot * STAGE_BYTES, begin + slot * TILE_DEPTH);
    }
    await_copies(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    start_stage(ring, &mine);
    uint place = 0;
    _Pragma("nounroll") for (idx k = begin; k < end; k += TILE_DEPTH) {
        local uchar *const stage = ring + place;
        place = place == (STAGES - 1) * STAGE_BYTES ? 0 : place + STAGE_BYTES;
        multiply(stage, &mine);
        await_copies(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        // Reads of local memory would queue behind the copies, so they go first.
        resume(ring + place, &mine);
        FILL(stage, k + STAGES * TILE_DEPTH);
    }
    await_copies(0);

    finish_sums(&mine);
    UNROLL for (int i = 0; i < ITEM_ROWS; i++) {
        const bool real = place_ROW(PASS, first_row + CREW_ROW + CREW_DOWN * i + MY_ROW, at) > 0;
        UNROLL for (int part = 0; part < ITEM_COLUMNS / 8; part++) {
            const idx column = first_column + CREW_COLUMN + 8 * CREW_ACROSS * part;
#ifdef SHIFTS_ROWS
            const bool shifts = SHIFTS_ROWS && COLUMN_AXIS == COLUMN_OUTER_AXIS && !CARRIED;
            const bool has_columns = place_COLUMN(PASS, column, at) > 0;
            shifted_row stored = start_row(PASS, at, 8 * CREW_ACROSS, real && has_columns);
#else
            const bool shifts = false;
#endif
            UNROLL for (int run = 0; run < 8 / LANES; run++) {
                vec value = run_of_sums(&mine, i, part, run);
                if (real && place_COLUMN(PASS, column + run_column(run), at) > 0 && carry(PASS, at, &value)) {
                    //BINOP
                    if (!shifts)
                        STORE(at, value);
                }
#ifdef SHIFTS_ROWS
                if (shifts)
                    store_shifted(PASS, &stored, run, value);
                if (shifts && run == 8 / LANES - 1)
                    end_row(PASS, &stored, 8 / LANES);
#endif
            }
        }
    }
}
