// The product core for Hopper. Each work-group stays on its unit and takes tile after tile. One
// work-item feeds a ring of local memory by tensor copies; CONSUMERS warpgroups multiply from it.
// They share each tile, or with TAKE_TURNS have a tile each, so that one multiplies while the other
// stores. A tile is a box of the index space: BLOCK_i along each axis.
//PREFIX
#include "nvidia/fragments.cl"
#include "nvidia/hopper.cl"

#define TEAM (TAKE_TURNS ? 1 : CONSUMERS)
#define SLABS (a_TILE / 64 / TEAM)
#define A_BYTES (a_TILE * DEPTH_BYTES)
#define STAGE_BYTES (A_BYTES + b_TILE * DEPTH_BYTES)
#define SUM_COUNT (b_TILE / 2)
#define FULL(slot) (barriers + 8 * (slot))
#define EMPTY(slot) (barriers + 8 * (STAGES + (slot)))
#define TURN(consumer) (barriers + 8 * (2 * STAGES + (consumer)))

#ifdef SPLIT_AXIS
#define FIRST_STEP(at) ((int)(at[SPLIT_AXIS] * SPLIT_SIZE))
#define STEP_COUNT(at) min((int)SPLIT_SIZE, STEPS - FIRST_STEP(at))
#else
#define FIRST_STEP(at) 0
#define STEP_COUNT(at) STEPS
#endif

#define PLACE_STEP(axis, depth)                                      \
    at[axis] = REMAINDER(step, CEIL_DIV(SIZE(axis), depth)) * depth; \
    step = QUOTIENT(step, CEIL_DIV(SIZE(axis), depth));
#define PLACE_ROW(axis)                                  \
    at[axis] = origin[axis] + row % BLOCK_##axis;        \
    row /= BLOCK_##axis;                                 \
    real &= at[axis] < END(axis);

// A factor that lies across the sum is copied 64 lines at a time.
#define LOAD_TILE(x, to, done)                                             \
    UNROLL for (int line = 0; line < (x##_ACROSS ? x##_TILE : 1); line += 64) { \
        at[x##_LINE_AXIS] += line;                                         \
        BOX_LOAD(x, to + line * DEPTH_BYTES, done, at);                    \
        at[x##_LINE_AXIS] -= line;                                         \
    }
#define TILE_AT(x, place, i) \
    (x##_ACROSS ? tile_across_sum(place, DEPTH_BYTES / 2) + (i) * 128 : tile_along_sum(place, DEPTH_BYTES) + (i) * 2)

INLINE void produce(PARAMS, uint ring, uint barriers)
{
    ring_place next = {0, 1};
    for (idx tile = get_group_id(0); tile < TILES; tile += get_num_groups(0)) {
        LOCATE(tile);
        _Pragma("nounroll") for (int done = 0; done < STEP_COUNT(at); done++) {
            idx step = FIRST_STEP(at) + done;
            EACH_SUM_AXIS(PLACE_STEP)
            const uint stage = ring + next.slot * STAGE_BYTES;
            barrier_wait(EMPTY(next.slot), next.lap);
            barrier_expect(FULL(next.slot), a_BOX_BYTES + b_BOX_BYTES);
            LOAD_TILE(a, stage, FULL(next.slot))
            LOAD_TILE(b, stage + A_BYTES, FULL(next.slot))
            next = ring_advance(next, 1, STAGES);
        }
    }
}

// Sums `steps` stages from `next`, and then, unless it is 0, arrives at `pass_turn`.
INLINE void multiply(uint ring, uint barriers, ring_place *next, int steps, uint first_row, uint pass_turn,
                     float sums[SLABS][SUM_COUNT])
{
    uint before = 0;
    _Pragma("nounroll") for (int step = 0; step < steps; step++) {
        const uint stage = ring + next->slot * STAGE_BYTES;
        barrier_wait(FULL(next->slot), next->lap);
        PRODUCTS_BEGIN();
        UNROLL for (int i = 0; i < DEPTH_BYTES / 32; i++)
            UNROLL for (int slab = 0; slab < SLABS; slab++)
                WGMMA_LOCAL(b_TILE, a_TYPE, sums[slab],
                            TILE_AT(a, stage + first_row * DEPTH_BYTES, i) + slab * 4 * DEPTH_BYTES,
                            TILE_AT(b, stage + A_BYTES, i), step | i, a_ACROSS, b_ACROSS);
        PRODUCTS_COMMIT();
        PRODUCTS_WAIT(1);
        if (step > 0)
            barrier_arrive(EMPTY(before));
        before = next->slot;
        *next = ring_advance(*next, 1, STAGES);
    }
    if (TAKE_TURNS && pass_turn)
        barrier_arrive(pass_turn);
    PRODUCTS_WAIT(0);
    UNROLL for (int slab = 0; slab < SLABS; slab++)
        PIN(sums[slab], SUM_COUNT);
    barrier_arrive(EMPTY(before));
}

INLINE void finish(PARAMS, const idx *origin, uint first_row, float *sums)
{
    const uint id = get_local_id(0);
    UNROLL for (int i = 0; i < SUM_COUNT; i += 16)
        gather_runs(sums + i);
    UNROLL for (int lower = 0; lower < 2; lower++) {
        idx at[RANK];
        UNROLL for (int axis = 0; axis < RANK; axis++)
            at[axis] = origin[axis];
        uint row = first_row + id % 128 / 32 * 16 + lower * 8 + id % 32 / 4;
        bool real = true;
        EACH_ROW_AXIS(PLACE_ROW)
        if (!real || row > 0)
            continue;
        UNROLL for (int i = 0; i < SUM_COUNT; i += 16) {
            at[LANE_AXIS] = origin[LANE_AXIS] + 2 * i + id % 4 * 8;
            if (!COLUMNS_ARE_WHOLE && at[LANE_AXIS] >= END(LANE_AXIS))
                continue;
            vec value = run_of(sums + i, lower);
            //BINOP
            STORE(at, value);
        }
    }
}

INLINE void consume(PARAMS, uint ring, uint barriers, uint me)
{
    const uint first_row = TAKE_TURNS ? 0 : me * SLABS * 64, turns = TAKE_TURNS ? 2 : 1;
    const uint skipped = TAKE_TURNS ? me : 0;
    ring_place next = ring_advance((ring_place){0, 0}, skipped * STEPS, STAGES);
    uint turn_parity = me ^ 1;
    for (idx tile = get_group_id(0) + skipped * get_num_groups(0); tile < TILES; tile += turns * get_num_groups(0)) {
        LOCATE(tile);
        if (TAKE_TURNS)
            barrier_wait(TURN(me), turn_parity);
        turn_parity ^= 1;
        float sums[SLABS][SUM_COUNT];
#if STEPS_PER_PASS
        // Tensor cores add with truncation, which f32 results would show in a long sum.
        float part[SLABS][SUM_COUNT];
        UNROLL for (int i = 0; i < SLABS * SUM_COUNT; i++)
            sums[i / SUM_COUNT][i % SUM_COUNT] = 0.0f;
        for (int left = STEP_COUNT(at); left > 0; left -= STEPS_PER_PASS) {
            multiply(ring, barriers, &next, min(left, STEPS_PER_PASS), first_row,
                     left <= STEPS_PER_PASS ? TURN(me ^ 1) : 0, part);
            UNROLL for (int i = 0; i < SLABS * SUM_COUNT; i++)
                sums[i / SUM_COUNT][i % SUM_COUNT] += part[i / SUM_COUNT][i % SUM_COUNT];
        }
#else
        multiply(ring, barriers, &next, STEP_COUNT(at), first_row, TURN(me ^ 1), sums);
#endif
        if (TAKE_TURNS)
            next = ring_advance(next, STEPS, STAGES);
        UNROLL for (int slab = 0; slab < SLABS; slab++)
            finish(PASS, at, first_row + slab * 64, sums[slab]);
    }
}

KERNEL product(
//ARGS
)
{
    local uchar ring[STAGES * STAGE_BYTES] __attribute__((aligned(1024)));
    local ulong barrier_words[2 * STAGES + 2];
    const uint barriers = SHARED(barrier_words), role = my_warpgroup();
    if (get_local_id(0) == 0) {
        for (int slot = 0; slot < STAGES; slot++) {
            barrier_init(FULL(slot), 1);
            barrier_init(EMPTY(slot), 4 * TEAM);
        }
        barrier_init(TURN(0), 4);
        barrier_init(TURN(1), 4);
        barriers_publish();
    }
    if (get_local_id(0) == 128 * CONSUMERS) {
        map_acquire(a_MAP);
        map_acquire(b_MAP);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if CONSUMERS == 2
    START_WITH_REGISTERS(168);
#endif
    if (role == CONSUMERS) {
        if (CONSUMERS == 2)
            GIVE_REGISTERS(40);
        if (get_local_id(0) % 128 == 0)
            produce(PASS, SHARED(ring), barriers);
    } else {
        if (CONSUMERS == 2)
            TAKE_REGISTERS(232);
        consume(PASS, SHARED(ring), barriers, role);
    }
}
