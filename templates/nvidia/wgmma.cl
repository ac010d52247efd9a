// The product core for Hopper. Each work-group stays on its SM and takes tile after tile. One
// work-item feeds a ring of local memory by tensor copies, and warpgroups multiply from it. A tile
// is a box of the index space: BLOCK_i along each axis.
//
// A 3 x 3 conv would read each input nine times from L2, which bounds it. So a patch of a may be copied
// once with its halo, and serve TAPS steps at shifted starts. Its ring needs no barriers: by the time
// the other has room for a patch's first step, the last step of the patch that it replaces is done.
#arguments TILES a_BOX_BYTES b_BOX_BYTES // The latter two are what a step copies.
#constants ROW_AXES SUM_AXES    // Innermost first.
#arguments STEPS                // Of the sum,
#constants DEPTH_BYTES          // and a line's bytes in each.
#constants STEPS_PER_PASS       // Unless 0, sums move to other registers after this many.
#constants [SPLIT_AXIS]         // One more axis of the result, where work-groups share a long sum,
#arguments [SPLIT_SIZE]         // and the steps in each part.
#constants CONSUMERS TAKE_TURNS // Warpgroups; and a tile for each, so that one stores as one multiplies.
#constants WIDTH                // The columns of a tile that each has: all, or half.
#constants STAGES A_STAGES      // Slots in the rings of b and of a.
#constants A_BYTES A_PITCH      // A patch's size, and its lines from 8 rows to the next 8.
#constants TAPS_ACROSS TAPS_DOWN SHIFT_ACROSS SHIFT_DOWN // A patch's taps, and the lines between them.
#constants BAND_ROWS BAND_COLUMNS // Of tiles. Those of a band are taken a column at a time.
#constants COLUMNS_ARE_WHOLE    // No tile overhangs them.
#constants [AHEAD]              // A fused operand, such as a residual, to read while multiplying.
#constants EARLY_STEPS          // Those whose b a chain copies while it waits for a.
#chains
//PREFIX
#include "nvidia/fragments.cl"
#include "nvidia/hopper.cl"
#include "nvidia/mapped.cl" a b

#define TEAM (TAKE_TURNS ? 1 : CONSUMERS)
#define ROW_SHARES (WIDTH < b_TILE ? 1 : TEAM)
#define SLABS (a_TILE / 64 / ROW_SHARES)
#define TAPS (TAPS_ACROSS * TAPS_DOWN)
#define A_TILE(slot) (ring + (slot) * A_BYTES)
#define B_TILE(slot) (ring + A_STAGES * A_BYTES + (slot) * b_TILE * DEPTH_BYTES)
#define RINGS_BYTES (A_STAGES * A_BYTES + STAGES * b_TILE * DEPTH_BYTES)
#define SUM_COUNT (WIDTH / 2)
#define FULL(slot) (barriers + 8 * (slot))
#define EMPTY(slot) (barriers + 8 * (STAGES + (slot)))
#define TURN(consumer) (barriers + 8 * (2 * STAGES + (consumer)))

#ifdef SPLIT_AXIS
#define FIRST_STEP(at) ((int)(at[SPLIT_AXIS] * SPLIT_SIZE))
#define STEP_COUNT(at) min((int)SPLIT_SIZE, (int)STEPS - FIRST_STEP(at))
#else
#define FIRST_STEP(at) 0
#define STEP_COUNT(at) STEPS
#endif

#for x in a b
#constants ${x}_TILE ${x}_LINE_AXIS // A tile's lines, and their innermost axis.
#constants ${x}_ACROSS            // It is contiguous along those, and so is copied 64 lines at a time.
INLINE void ${x}_load_tile(PARAMS, uint to, uint done, idx *at)
{
    UNROLL for (int line = 0; line < (${x}_ACROSS ? ${x}_TILE : 1); line += 64) {
        at[${x}_LINE_AXIS] += line;
        ${x}_load_box(PASS, to + line * DEPTH_BYTES, done, at);
        at[${x}_LINE_AXIS] -= line;
    }
}
#define ${x}_TILE_AT(place, pitch, i) \
    (${x}_ACROSS ? tile_across_sum(place, 128, DEPTH_BYTES / 2) + (i) * 128 : tile_along_sum(place, DEPTH_BYTES, pitch) + (i) * 2)
#endfor

typedef struct {
    ring_place step, patch;
    uint tap;
} progress;

INLINE void take_step(progress *next)
{
    next->step = ring_advance(next->step, 1, STAGES);
    next->tap = next->tap == TAPS - 1 ? 0 : next->tap + 1;
    if (TAPS == 1)
        next->patch = next->step;
    else if (next->tap == 0)
        next->patch = ring_advance(next->patch, 1, A_STAGES);
}

INLINE void skip_tile(PARAMS, progress *next)
{
    next->step = ring_advance(next->step, STEPS, STAGES);
    next->patch = ring_advance(next->patch, STEPS / TAPS, A_STAGES);
}

INLINE idx in_bands(idx tile, idx tiles)
{
    const idx within = REMAINDER(tile, BAND_ROWS * BAND_COLUMNS), first = tile - within;
    return first + BAND_ROWS * BAND_COLUMNS > tiles ? tile : first + within % BAND_ROWS * BAND_COLUMNS + within / BAND_ROWS;
}

INLINE void move_to_step(PARAMS, idx *at, idx step)
{
#for axis in SUM_AXES
#constants DEPTH_${axis} BACKWARD_${axis} // A step's terms along it, and whether steps start at its end.
    at[${axis}] = REMAINDER(step, CEIL_DIV(SIZE_${axis}, DEPTH_${axis})) * DEPTH_${axis};
    at[${axis}] = BACKWARD_${axis} ? SIZE_${axis} - 1 - at[${axis}] : at[${axis}];
    step = QUOTIENT(step, CEIL_DIV(SIZE_${axis}, DEPTH_${axis}));
#endfor
}

INLINE void start_step(PARAMS, uint ring, uint barriers, uint slot, bool new_patch, idx *at)
{
    barrier_expect(FULL(slot), (new_patch ? a_BOX_BYTES : 0) + b_BOX_BYTES);
    b_load_tile(PASS, B_TILE(slot), FULL(slot), at);
}

INLINE void start_early(PARAMS, uint ring, uint barriers, idx tile)
{
    LOCATE(in_bands(tile, TILES));
    _Pragma("nounroll") for (int done = 0; done < min((int)STEP_COUNT(at), EARLY_STEPS); done++) {
        move_to_step(PASS, at, FIRST_STEP(at) + done);
        start_step(PASS, ring, barriers, done, done % TAPS == 0, at);
    }
}

INLINE void produce(PARAMS, uint ring, uint barriers, idx first_tile, idx groups)
{
    progress next = {{0, 1}};
    if (IN_CHAIN)
        stores_acquire();
    for (idx tile = first_tile; tile < TILES; tile += groups) {
        LOCATE(in_bands(tile, TILES));
        _Pragma("nounroll") for (int done = 0; done < STEP_COUNT(at); done++) {
            move_to_step(PASS, at, FIRST_STEP(at) + done);
            const bool new_patch = TAPS == 1 || next.tap == 0;
            if (!IN_CHAIN || tile > first_tile || done >= EARLY_STEPS) {
                barrier_wait(EMPTY(next.step.slot), next.step.lap);
                start_step(PASS, ring, barriers, next.step.slot, new_patch, at);
            }
            if (new_patch)
                a_load_tile(PASS, A_TILE(next.patch.slot), FULL(next.step.slot), at);
            take_step(&next);
        }
    }
}

#include "nvidia/wgmma_prologue.cl"

// Sums `steps` stages from `next`, and then, unless it is 0, arrives at `pass_turn`.
INLINE void multiply(PARAMS, const idx *at, uint ring, uint barriers, progress *next, int steps, uint first_row, uint first_column, uint pass_turn,
                     float sums[SLABS][SUM_COUNT])
{
    uint before = 0;
    _Pragma("nounroll") for (int step = 0; step < steps; step++) {
        const uint shift = TAPS == 1 ? 0 : next->tap % TAPS_ACROSS * SHIFT_ACROSS + next->tap / TAPS_ACROSS * SHIFT_DOWN;
        const uint a = A_TILE(next->patch.slot) + (first_row / 8 * A_PITCH + shift) * DEPTH_BYTES;
        keep_terms(PASS, at, step, ring + RINGS_BYTES);
        barrier_wait(FULL(next->step.slot), next->step.lap);
        map_rows(PASS, at, step, a, ring + RINGS_BYTES);
        PRODUCTS_BEGIN();
        UNROLL for (int i = 0; i < DEPTH_BYTES / 32; i++)
            UNROLL for (int slab = 0; slab < SLABS; slab++)
                WGMMA_LOCAL_${WIDTH}(KIND_${a_TYPE}, sums[slab], a_TILE_AT(a, A_PITCH, i) + slab * A_PITCH * DEPTH_BYTES / 2,
                            b_TILE_AT(B_TILE(next->step.slot) + first_column * DEPTH_BYTES, 8, i), step | i, FLAGS_${a_TYPE}("${a_ACROSS}, ${b_ACROSS}"));
        PRODUCTS_COMMIT();
        PRODUCTS_WAIT(1);
        if (step > 0)
            barrier_arrive(EMPTY(before));
        before = next->step.slot;
        take_step(next);
    }
    if (TAKE_TURNS && pass_turn)
        barrier_arrive(pass_turn);
    PRODUCTS_WAIT(0);
    UNROLL for (int slab = 0; slab < SLABS; slab++)
        PIN(sums[slab], SUM_COUNT);
    barrier_arrive(EMPTY(before));
}

// The upper or lower of this work-item's rows in the slab at `row`. Returns whether it is in the result.
INLINE bool place_row(PARAMS, const idx *origin, uint row, int lower, idx *at)
{
    UNROLL for (int axis = 0; axis < RANK; axis++)
        at[axis] = origin[axis];
    row += get_local_id(0) % 128 / 32 * 16 + lower * 8 + get_local_id(0) % 32 / 4;
    bool real = true;
#for axis in ROW_AXES
    at[${axis}] = origin[${axis}] + row % BLOCK_${axis};
    row /= BLOCK_${axis};
    real &= at[${axis}] < END_${axis};
#endfor
    return real && row == 0;
}

#define RUNS (WIDTH / 4 / LANES)
#define COLUMN_IS_REAL(at) (COLUMNS_ARE_WHOLE || at[LANE_AXIS] < END_${LANE_AXIS})

// SLABS_AHEAD of operand AHEAD go into registers, which are scarce, and the rest into L2.
#define SLABS_AHEAD 1
#ifdef AHEAD
#undef fused${AHEAD}_LOAD_AT
#define fused${AHEAD}_LOAD_AT(at) unpack8_${fused${AHEAD}_TYPE}(ahead[lower * RUNS + run])

// With `only_to_cache` the registers stay free.
INLINE void read_ahead(PARAMS, const idx *origin, uint first_row, uint4 *ahead, bool only_to_cache)
{
    UNROLL for (int lower = 0; lower < 2; lower++) {
        idx at[RANK];
        const bool real = place_row(PASS, origin, first_row, lower, at);
        UNROLL for (int run = 0; run < RUNS; run++) {
            at[LANE_AXIS] = origin[LANE_AXIS] + run_column(run);
            const idx offset = real && COLUMN_IS_REAL(at) ? fused${AHEAD}_REACHED(at) : 0;
            global const void *from = fused${AHEAD}_FIND(offset);
            if (!only_to_cache)
                ahead[lower * RUNS + run] = read_once(from);
            else if (run % 2 == 0)
                __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(from));
        }
    }
}
#else
#define read_ahead(pass, origin, first_row, ahead, only_to_cache)
#endif

INLINE void prefetch_constants(PARAMS, idx *at)
{
    const idx first = at[LANE_AXIS];
    at[LANE_AXIS] += get_local_id(0) % 128 * 8;
    if (at[LANE_AXIS] < min((idx)(first + WIDTH), (idx)END_${LANE_AXIS}))
        PREFETCH_CONSTANTS(at)
    at[LANE_AXIS] = first;
}

#include "nvidia/staged_rows.cl"
#include "nvidia/wgmma_partials.cl"

INLINE void finish(PARAMS, const idx *origin, uint first_row, float *sums, const uint4 *ahead, running_partials *seen, uint staged)
{
    UNROLL for (int i = 0; i < SUM_COUNT; i += 16)
        gather_runs(sums + i);
    UNROLL for (int lower = 0; lower < 2; lower++) {
        idx at[RANK];
        const bool real = place_row(PASS, origin, first_row, lower, at);
        if (STAGES_ROWS ? !ballot(real) : !real)
            continue;
        UNROLL for (int run = 0; run < RUNS; run++) {
            at[LANE_AXIS] = origin[LANE_AXIS] + run_column(run);
            vec value = run_of(sums, run, lower);
            if (real && COLUMN_IS_REAL(at)) {
                //BINOP
                if (!STAGES_ROWS)
                    STORE(at, value);
                count_run(seen, run, value);
            }
            stage_run(staged, run, value);
        }
        at[LANE_AXIS] = origin[LANE_AXIS];
        store_staged(PASS, staged, at, real);
        if (real)
            count_row(seen);
    }
}

INLINE void consume(PARAMS, uint ring, uint barriers, uint me, idx first_tile, idx groups)
{
    const uint first_row = ROW_SHARES > 1 ? me * SLABS * 64 : 0, first_column = WIDTH < b_TILE ? me * WIDTH : 0;
    const uint turns = TAKE_TURNS ? 2 : 1, skipped = TAKE_TURNS ? me : 0;
    progress next = {{0, 0}};
    if (skipped)
        skip_tile(PASS, &next);
    uint turn_parity = me ^ 1;
    running_partials seen = {.sample = -1, .group = first_tile};
    for (idx tile = first_tile + skipped * groups; tile < TILES; tile += turns * groups) {
        LOCATE(in_bands(tile, TILES));
        at[LANE_AXIS] += first_column;
        if (tile == first_tile)
            prefetch_constants(PASS, at);
        turn_to(PASS, &seen, at[0], at[LANE_AXIS]);
        uint4 ahead[SLABS][2 * RUNS];
        UNROLL for (int slab = 0; slab < SLABS; slab++)
            read_ahead(PASS, at, first_row + slab * 64, ahead[slab], slab >= SLABS_AHEAD);
        // The first product ignores them. But if they are not set, they hold registers all through a chain.
        float sums[SLABS][SUM_COUNT], part[SLABS][SUM_COUNT];
        UNROLL for (int i = 0; i < (IN_CHAIN | STEPS_PER_PASS ? SLABS * SUM_COUNT : 0); i++)
            sums[i / SUM_COUNT][i % SUM_COUNT] = part[i / SUM_COUNT][i % SUM_COUNT] = 0.0f;
        if (TAKE_TURNS)
            barrier_wait(TURN(me), turn_parity);
        turn_parity ^= 1;
#if STEPS_PER_PASS
        // Tensor cores add with truncation, which f32 results would show in a long sum.
        for (int left = STEP_COUNT(at); left > 0; left -= STEPS_PER_PASS) {
            multiply(PASS, at, ring, barriers, &next, min(left, STEPS_PER_PASS), first_row, first_column,
                     left <= STEPS_PER_PASS ? TURN(me ^ 1) : 0, part);
            UNROLL for (int i = 0; i < SLABS * SUM_COUNT; i++)
                sums[i / SUM_COUNT][i % SUM_COUNT] += part[i / SUM_COUNT][i % SUM_COUNT];
        }
#else
        multiply(PASS, at, ring, barriers, &next, STEP_COUNT(at), first_row, first_column, TURN(me ^ 1), sums);
#endif
        if (TAKE_TURNS)
            skip_tile(PASS, &next);
        UNROLL for (int slab = 0; slab < SLABS; slab++) {
            if (slab >= SLABS_AHEAD)
                read_ahead(PASS, at, first_row + slab * 64, ahead[slab], false);
            finish(PASS, at, first_row + slab * 64, sums[slab], ahead[slab], &seen, ring + RINGS_BYTES + TERMS_BYTES);
        }
    }
    turn_to(PASS, &seen, -1, 0);
}

typedef struct {
    uchar ring[RINGS_BYTES + TERMS_BYTES + STAGED_BYTES] __attribute__((aligned(1024)));
    ulong barriers[2 * STAGES + 2];
} local_memory;

KERNEL product(
//ARGS
)
{
    LOCAL_MEMORY(own);
    SKIP_UNTIL_UNCOVERED();
    const uint ring = SHARED(own->ring), barriers = SHARED(own->barriers), role = my_warpgroup();
    if (is_elected(128 * CONSUMERS)) {
        map_acquire(a_map_FIND(0));
        map_acquire(b_map_FIND(0));
        for (int slot = 0; slot < STAGES; slot++) {
            barrier_init(FULL(slot), 1);
            barrier_init(EMPTY(slot), 4 * TEAM);
        }
        barrier_init(TURN(0), 4);
        barrier_init(TURN(1), 4);
        barriers_publish();
        if (IN_CHAIN) {
            map_prefetch(a_map_FIND(0));
            start_early(PASS, ring, barriers, get_group_id(0));
        }
    }
    START_ROLES(CONSUMERS);
    if (role == CONSUMERS) {
        BECOME_PRODUCER(CONSUMERS);
        if (is_elected(128 * CONSUMERS))
            produce(PASS, ring, barriers, get_group_id(0), get_num_groups(0));
        END_PRODUCER(CONSUMERS);
    } else {
        BECOME_CONSUMER(CONSUMERS);
        consume(PASS, ring, barriers, role, get_group_id(0), get_num_groups(0));
        END_CONSUMER(CONSUMERS);
    }
    if (IN_CHAIN)
        barriers_end(barriers, 2 * STAGES + 2);
}
