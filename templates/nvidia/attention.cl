// Attention on Hopper's tensor cores, with an online softmax. As in wgmma.cl, one work-item feeds a
// ring by tensor copies: a block of keys, then its values. Each other warpgroup takes 64 queries. It
// works on one block's softmax while the tensor cores add up the values of the block before.
#operands q k v
#constants CONSUMERS TEAM                 // Warpgroups, and those that share a tile and a ring.
#arguments TILES TILES_A_TURN             // The latter is 2 where a long one goes with a short one.
#constants QUERY_AXIS KEY_AXIS DEPTH_AXIS // Of the space.
#constants LINE DEPTH VALUE_DEPTH         // The elements in a copy's line, and whole lines of them.
#constants KEYS STAGES Q_STAGES           // In a block; the slots in a ring, and for queries.
#constants HOLDS_QUERIES                  // In registers.
#chains
//PREFIX
#include "key_range.cl"
#include "nvidia/fragments.cl"
#include "nvidia/hopper.cl"
#include "nvidia/mapped.cl" q k v

#define QUERIES (64 * TEAM)
#define RINGS (CONSUMERS / TEAM)
#define Q_BYTES (QUERIES * DEPTH * 2)
#define STAGE_BYTES (KEYS * (DEPTH > VALUE_DEPTH ? DEPTH : VALUE_DEPTH) * 2)
#define RING_BYTES (Q_STAGES * Q_BYTES + STAGES * STAGE_BYTES)
#define SLOTS (STAGES + Q_STAGES)

// A team's local memory, and its share of the tiles.
typedef struct {
    uint tiles, barriers;
    idx number, teams;
} team;
#define Q_TILE(slot) (mine.tiles + (slot) * Q_BYTES)
#define TILE(slot) (Q_TILE(Q_STAGES) + (slot) * STAGE_BYTES)
#define FULL(slot) (mine.barriers + 16 * (slot))
#define EMPTY(slot) (FULL(slot) + 8)

#include "nvidia/attention_scores.cl"

// Causal tiles come longest first, so that the short ones fill the end.
#define EACH_TILE for (idx tile = mine.number * TILES_A_TURN; tile < TILES; tile += TILES_A_TURN > 1 && tile % 2 == 0 ? 1 : (mine.teams - 1) * TILES_A_TURN + 1)

INLINE idx first_query_of(PARAMS, idx query)
{
    const idx block = query / QUERIES, last = (SIZE_${QUERY_AXIS} - 1) / QUERIES;
    return TILES_A_TURN == 1 ? query : (block % 2 ? last - block / 2 : block / 2) * QUERIES;
}

#define LOAD_LINES(load_box, axis, length, lines, to, slot)        \
    barrier_expect(FULL(slot), lines * length * 2);                \
    UNROLL for (at[axis] = 0; at[axis] < length; at[axis] += LINE) \
        load_box(PASS, to + at[axis] * lines * 2, FULL(slot), at)

INLINE void produce(PARAMS, team mine)
{
    ring_place next = {0, 1}, q_place = {0, 1};
    if (IN_CHAIN)
        stores_acquire();
    EACH_TILE {
        LOCATE(TILES - 1 - tile);
        at[QUERY_AXIS] = first_query_of(PASS, at[QUERY_AXIS]);
        barrier_wait(EMPTY(STAGES + q_place.slot), q_place.lap);
        LOAD_LINES(q_load_box, DEPTH_AXIS, DEPTH, QUERIES, Q_TILE(q_place.slot), STAGES + q_place.slot);
        q_place = ring_advance(q_place, 1, Q_STAGES);
        const tile_keys seen = keys_of_tile(PASS, at);
        _Pragma("nounroll") for (at[KEY_AXIS] = seen.begin; at[KEY_AXIS] < seen.end; at[KEY_AXIS] += KEYS) {
            barrier_wait(EMPTY(next.slot), next.lap);
            LOAD_LINES(k_load_box, DEPTH_AXIS, DEPTH, KEYS, TILE(next.slot), next.slot);
            next = ring_advance(next, 1, STAGES);
            barrier_wait(EMPTY(next.slot), next.lap);
            LOAD_LINES(v_load_box, LANE_AXIS, VALUE_DEPTH, KEYS, TILE(next.slot), next.slot);
            next = ring_advance(next, 1, STAGES);
        }
    }
}

INLINE void hold_queries(uint queries, uint *held)
{
    const uint lane = get_local_id(0) % 32, row = get_local_id(0) % 128 / 32 * 16 + lane % 16;
    UNROLL for (int i = 0; i < DEPTH / 16 && HOLDS_QUERIES; i++) {
        const uint place = queries + (i / (LINE / 16) * QUERIES + row) * 2 * LINE + (i % (LINE / 16) * 2 + lane / 16) * 16;
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(held[4 * i]), "=r"(held[4 * i + 1]), "=r"(held[4 * i + 2]), "=r"(held[4 * i + 3])
                         : "r"(SWIZZLED(place, 2 * LINE)) : "memory");
    }
}

INLINE void start_scores(uint queries, const uint *held, uint keys, float *scores)
{
    PRODUCTS_BEGIN();
    UNROLL for (int i = 0; i < DEPTH / 16; i++) {
        const int line = i / (LINE / 16), within = i % (LINE / 16) * 2;
        const ulong key_tile = tile_along_sum(keys, 2 * LINE, 8) + line * KEYS * LINE / 8 + within;
#if HOLDS_QUERIES
        WGMMA_REGISTERS_${KEYS}(KIND_${q_TYPE}, scores, held + 4 * i, key_tile, i, ", 0");
#else
        WGMMA_LOCAL_${KEYS}(KIND_${q_TYPE}, scores, tile_along_sum(queries, 2 * LINE, 8) + line * QUERIES * LINE / 8 + within, key_tile, i, ", 0, 0");
#endif
    }
    PRODUCTS_COMMIT();
}

INLINE void start_sums(uint values, uint *weights, float *sums)
{
    UNROLL for (int i = 0; i < KEYS / 16; i++)
        WGMMA_REGISTERS_${VALUE_DEPTH}(KIND_${v_TYPE}, sums, weights + 4 * i, tile_across_sum(values, 2 * LINE, KEYS) + i * 2 * LINE, 1, ", 1");
    PRODUCTS_COMMIT();
}

INLINE void pin_operands(uint *weights, float *sums)
{
    PIN(sums, VALUE_DEPTH / 2);
    UNROLL for (int i = 0; i < KEYS / 4; i++)
        __asm__ volatile("" : "+r"(weights[i]));
}

INLINE void pack_weights(const float *scores, uint *weights)
{
    UNROLL for (int i = 0; i < KEYS / 4; i++)
        weights[i] = pack_${v_TYPE}((float2)(scores[2 * i], scores[2 * i + 1]));
}

INLINE void finish(PARAMS, idx *at, float *totals, float *sums)
{
    gather_sums(totals, sums);
    UNROLL for (int row = 0; row < 2; row++, at[QUERY_AXIS] += 8)
        UNROLL for (int run = 0; run < VALUE_DEPTH / 4 / LANES; run++) {
            vec value;
            if (!find_result(PASS, at, totals, sums, row, run, &value))
                continue;
            //BINOP
            STORE(at, value);
        }
}

INLINE void consume(PARAMS, team mine, uint me)
{
    const uint id = get_local_id(0);
    ring_place keys = {0, 0}, q_place = {0, 0};
    EACH_TILE {
        LOCATE(TILES - 1 - tile);
        at[QUERY_AXIS] = first_query_of(PASS, at[QUERY_AXIS]);
        const tile_keys seen = keys_of_tile(PASS, at);
        const idx first_query = at[QUERY_AXIS] + 64 * me;
        at[QUERY_AXIS] = first_query + id % 128 / 32 * 16 + id % 32 / 4;
        at[KEY_AXIS] = seen.begin + id % 4 * 2;
        const uint queries = Q_TILE(q_place.slot) + me * 64 * 2 * LINE;
        float scores[KEYS / 2], sums[VALUE_DEPTH / 2];
        uint weights[KEYS / 4], held[DEPTH / 4];
        softmax_state rows = {{-INFINITY, -INFINITY}};
        bool has_mask = mask_matters(PASS, at);
        barrier_wait(FULL(STAGES + q_place.slot), q_place.lap);
        hold_queries(queries, held);
        barrier_wait(FULL(keys.slot), keys.lap);
        start_scores(queries, held, TILE(keys.slot), scores);
        PRODUCTS_WAIT(0);
        PIN(scores, KEYS / 2);
        barrier_arrive(EMPTY(keys.slot));
        if (HOLDS_QUERIES)
            barrier_arrive(EMPTY(STAGES + q_place.slot));
        hide(PASS, at, seen.range, first_query, has_mask, scores);
        weigh(scores, &rows);
        pack_weights(scores, weights);
        UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i++)
            sums[i] = 0.0f;
        ring_place values = ring_advance(keys, 1, STAGES);
        keys = ring_advance(values, 1, STAGES);
        _Pragma("nounroll") for (idx block = seen.begin + KEYS; block < seen.end; block += KEYS) {
            at[KEY_AXIS] = block + id % 4 * 2;
            barrier_wait(FULL(values.slot), values.lap);
            barrier_wait(FULL(keys.slot), keys.lap);
            pin_operands(weights, sums);
            start_scores(queries, held, TILE(keys.slot), scores);
            start_sums(TILE(values.slot), weights, sums);
            has_mask = mask_matters(PASS, at);
            PRODUCTS_WAIT(1);
            PIN(scores, KEYS / 2);
            barrier_arrive(EMPTY(keys.slot));
            hide(PASS, at, seen.range, first_query, has_mask, scores);
            weigh(scores, &rows);
            PIN(scores, KEYS / 2);
            PRODUCTS_WAIT(0);
            pin_operands(weights, sums);
            barrier_arrive(EMPTY(values.slot));
            pack_weights(scores, weights);
            shrink_sums(&rows, sums);
            values = ring_advance(keys, 1, STAGES);
            keys = ring_advance(values, 1, STAGES);
        }
        if (!HOLDS_QUERIES)
            barrier_arrive(EMPTY(STAGES + q_place.slot));
        q_place = ring_advance(q_place, 1, Q_STAGES);
        barrier_wait(FULL(values.slot), values.lap);
        pin_operands(weights, sums);
        PRODUCTS_BEGIN();
        start_sums(TILE(values.slot), weights, sums);
        PRODUCTS_WAIT(0);
        PIN(sums, VALUE_DEPTH / 2);
        barrier_arrive(EMPTY(values.slot));
        drop_hidden_values(PASS, at, seen, rows.base, sums);
        finish(PASS, at, rows.total, sums);
    }
}

typedef struct {
    uchar tiles[RINGS][RING_BYTES] __attribute__((aligned(1024)));
    ulong barriers[RINGS][2 * SLOTS];
} local_memory;

KERNEL attention(
//ARGS
)
{
    LOCAL_MEMORY(own);
    SKIP_UNTIL_UNCOVERED();
    // The last warpgroup has a warp for each ring.
    const uint role = my_warpgroup(), ring = RINGS == 1 ? 0 : role < CONSUMERS ? role : my_warp() % 4 % RINGS;
    const team mine = {SHARED(own->tiles) + ring * RING_BYTES, SHARED(own->barriers) + ring * 16 * SLOTS,
                       get_group_id(0) + ring * get_num_groups(0), RINGS * get_num_groups(0)};
    if (is_elected(128 * CONSUMERS + 32 * ring)) {
        map_acquire(q_map_FIND(0));
        map_acquire(k_map_FIND(0));
        map_acquire(v_map_FIND(0));
        map_prefetch(q_map_FIND(0));
        map_prefetch(k_map_FIND(0));
        map_prefetch(v_map_FIND(0));
        for (int slot = 0; slot < SLOTS; slot++) {
            barrier_init(FULL(slot), 1);
            barrier_init(EMPTY(slot), 4 * TEAM);
        }
        barriers_publish();
    }
    START_ROLES(CONSUMERS);
    if (role == CONSUMERS) {
        BECOME_PRODUCER(CONSUMERS);
        if (is_elected(128 * CONSUMERS + 32 * ring))
            produce(PASS, mine);
        END_PRODUCER(CONSUMERS);
    } else {
        BECOME_CONSUMER(CONSUMERS);
        consume(PASS, mine, role % TEAM);
        END_CONSUMER(CONSUMERS);
    }
    if (IN_CHAIN)
        barriers_end(SHARED(own->barriers), RINGS * 2 * SLOTS);
}
