// Attention on Hopper's tensor cores, with an online softmax. As in wgmma.cl, one work-item feeds a
// ring by tensor copies: a block of keys, then its values. Each of two warpgroups takes 64 queries.
#operands q k v [mask]
#arguments TILES                          // Of 128 queries.
#constants QUERY_AXIS KEY_AXIS DEPTH_AXIS // Of the space.
#constants SCALE [SOFT_CAP]               // The scores' factor, and their bound.
#constants HIDING_MASK                    // A mask of at most this takes its score's place.
#constants DEPTH VALUE_DEPTH KEYS         // In whole lines of 64; and the keys in a block.
#constants STAGES Q_STAGES                // Slots in the ring, and for queries.
//PREFIX
#include "key_range.cl"
#include "nvidia/fragments.cl"
#include "nvidia/hopper.cl"
#include "nvidia/mapped.cl" q k v

// Plain scores are scaled only once the largest is found.
#define SCALES_FIRST ${defined(mask) || defined(SOFT_CAP)}
#define QUERIES 128
#define Q_BYTES (QUERIES * DEPTH * 2)
#define STAGE_BYTES (KEYS * (DEPTH > VALUE_DEPTH ? DEPTH : VALUE_DEPTH) * 2)
#define FULL(slot) (barriers + 16 * (slot))
#define EMPTY(slot) (FULL(slot) + 8)
#define LOG2E 1.44269504f

// Lines of 64 elements, one copy each.
#define LOAD_LINES(load_box, axis, length, lines, to, slot)            \
    barrier_expect(FULL(slot), lines * length * 2);             \
    UNROLL for (at[axis] = 0; at[axis] < length; at[axis] += 64) \
        load_box(PASS, to + at[axis] * lines * 2, FULL(slot), at)

// The keys that any query of the tile sees, from the start of a block. There is at least one.
typedef struct {
    key_range range;
    idx begin, end;
} tile_keys;

INLINE tile_keys keys_of_tile(PARAMS, const idx *at)
{
    const key_range range = key_range_at(PASS, at);
    const idx begin = min((idx)KEYS_BEGIN(range, at[QUERY_AXIS]), (idx)(SIZE_${KEY_AXIS} - 1)) / KEYS * KEYS;
    return (tile_keys){range, begin, max((idx)KEYS_END(range, at[QUERY_AXIS] + QUERIES - 1), (idx)(begin + 1))};
}

// Causal tiles come longest first, so that the short ones fill the end.
#define EACH_TILE for (idx tile = TILES - 1 - get_group_id(0); tile >= 0; tile -= get_num_groups(0))

INLINE void produce(PARAMS, uint queries, uint ring, uint barriers)
{
    ring_place next = {0, 1}, q_place = {0, 1};
    EACH_TILE {
        LOCATE(tile);
        barrier_wait(EMPTY(STAGES + q_place.slot), q_place.lap);
        LOAD_LINES(q_load_box, DEPTH_AXIS, DEPTH, QUERIES, queries + q_place.slot * Q_BYTES, STAGES + q_place.slot);
        q_place = ring_advance(q_place, 1, Q_STAGES);
        const tile_keys seen = keys_of_tile(PASS, at);
        _Pragma("nounroll") for (at[KEY_AXIS] = seen.begin; at[KEY_AXIS] < seen.end; at[KEY_AXIS] += KEYS) {
            barrier_wait(EMPTY(next.slot), next.lap);
            LOAD_LINES(k_load_box, DEPTH_AXIS, DEPTH, KEYS, ring + next.slot * STAGE_BYTES, next.slot);
            next = ring_advance(next, 1, STAGES);
            barrier_wait(EMPTY(next.slot), next.lap);
            LOAD_LINES(v_load_box, LANE_AXIS, VALUE_DEPTH, KEYS, ring + next.slot * STAGE_BYTES, next.slot);
            next = ring_advance(next, 1, STAGES);
        }
    }
}

// Score i of a work-item is in row i / 2 % 2 of its two, which are 8 apart.
#define ROW_OF(i) ((i) / 2 % 2)
#define KEY_OF(i) ((i) / 4 * 8 + (i) % 2)

// `offset` is into any mask.
INLINE float scaled_score(PARAMS, float product, idx offset)
{
#ifdef SOFT_CAP
    // The instruction for tanh has only 11 bits.
    const float score = SOFT_CAP - 2.0f * SOFT_CAP * quick_rcp(1.0f + quick_ex2(product * (2.0f * LOG2E * SCALE / SOFT_CAP)));
#else
    const float score = product * SCALE;
#endif
#ifdef mask
    const float added = mask_IS_INTEGER ? mask_READ(offset) != 0 ? 0.0f : -INFINITY : mask_READ(offset);
    return added <= HIDING_MASK ? added : score + added;
#else
    return score;
#endif
}

// `at` is the work-item's first query and key. `first_query` is its warpgroup's.
INLINE void hide(PARAMS, const idx *at, key_range range, idx first_query, float *scores)
{
#ifdef mask
    UNROLL for (int i = 0; i < KEYS / 2; i++) {
        const bool real = at[QUERY_AXIS] + 8 * ROW_OF(i) < SIZE_${QUERY_AXIS} && at[KEY_AXIS] + KEY_OF(i) < SIZE_${KEY_AXIS};
        const idx offset = mask_REACHED(at) + 8 * ROW_OF(i) * mask_STEP_${QUERY_AXIS} + KEY_OF(i) * mask_STEP_${KEY_AXIS};
        scores[i] = scaled_score(PASS, scores[i], real ? offset : 0);
    }
#elif SCALES_FIRST
    UNROLL for (int i = 0; i < KEYS / 2; i++)
        scores[i] = scaled_score(PASS, scores[i], 0);
#endif
    const idx block = at[KEY_AXIS] / KEYS * KEYS;
    if (block + KEYS <= KEYS_END(range, first_query) && block >= KEYS_BEGIN(range, first_query + 63))
        return;
    UNROLL for (int i = 0; i < KEYS / 2; i++) {
        const idx query = at[QUERY_AXIS] + 8 * ROW_OF(i);
        scores[i] = KEY_OF(i) < KEYS_END(range, query) - at[KEY_AXIS] ? scores[i] : -INFINITY;
#ifdef WINDOW
        scores[i] = KEY_OF(i) >= KEYS_BEGIN(range, query) - at[KEY_AXIS] ? scores[i] : -INFINITY;
#endif
    }
}

// Turns scores into weights, and rescales all that was summed under a smaller maximum.
INLINE void weigh(float *scores, float *largest, float *totals, float *sums, uint *weights)
{
    const float factor = SCALES_FIRST ? LOG2E : SCALE * LOG2E;
    float top[2] = {largest[0], largest[1]}, shrink[2];
    UNROLL for (int i = 0; i < KEYS / 2; i++)
        top[ROW_OF(i)] = fmax(top[ROW_OF(i)], scores[i]);
    UNROLL for (int row = 0; row < 2; row++) {
        top[row] = fmax(top[row], shuffle_xor(top[row], 1));
        const float before = largest[row];
        largest[row] = fmax(top[row], shuffle_xor(top[row], 2));
        top[row] = largest[row] == -INFINITY ? 0.0f : largest[row];
        shrink[row] = quick_ex2((before - top[row]) * factor);
        totals[row] *= shrink[row];
    }
    UNROLL for (int i = 0; i < KEYS / 2; i++) {
        // A mask may be near the largest float, so it is subtracted before it is scaled.
        scores[i] = quick_ex2(SCALES_FIRST ? (scores[i] - top[ROW_OF(i)]) * factor : fma(scores[i], factor, -top[ROW_OF(i)] * factor));
        totals[ROW_OF(i)] += scores[i];
    }
    UNROLL for (int i = 0; i < KEYS / 4; i++)
        weights[i] = pack_${v_TYPE}((float2)(scores[2 * i], scores[2 * i + 1]));
    UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i++)
        sums[i] *= shrink[ROW_OF(i)];
}

// The dot product of the query and the key at `at`, shared among the four work-items of a row.
INLINE float score_at(PARAMS, idx *at)
{
    float8 dots = 0.0f;
    _Pragma("nounroll") for (at[DEPTH_AXIS] = get_local_id(0) % 4 * 8; at[DEPTH_AXIS] < SIZE_${DEPTH_AXIS}; at[DEPTH_AXIS] += 32) {
        const int count = SIZE_${DEPTH_AXIS} % 8 ? min((idx)8, (idx)(SIZE_${DEPTH_AXIS} - at[DEPTH_AXIS])) : 8;
        dots += q_load8(q_PASS, q_REACHED(at), 1, count, true) * k_load8(k_PASS, k_REACHED(at), 1, count, true);
    }
    float score = dot(dots.lo + dots.hi, (float4)1.0f);
    score += shuffle_xor(score, 1);
    score += shuffle_xor(score, 2);
#ifdef mask
    return scaled_score(PASS, score, mask_REACHED(at));
#else
    return SCALES_FIRST ? scaled_score(PASS, score, 0) : score;
#endif
}

// Tensor cores multiply a hidden value by 0, which is not enough if it is NaN or infinite. So a warp
// that has a NaN sums again from global memory, without the hidden keys.
INLINE void drop_hidden_values(PARAMS, const idx *first, tile_keys seen, const float *largest, float *sums)
{
    float all = 0.0f;
    UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i++)
        all += sums[i];
    if (!any_in_warp(all != all))
        return;
    idx at[RANK];
    UNROLL for (int axis = 0; axis < RANK; axis++)
        at[axis] = first[axis];
    UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i++)
        sums[i] = 0.0f;
    _Pragma("nounroll") for (at[KEY_AXIS] = seen.begin; at[KEY_AXIS] < seen.end; at[KEY_AXIS]++) {
        UNROLL for (int row = 0; row < 2; row++) {
            at[QUERY_AXIS] = min((idx)(first[QUERY_AXIS] + 8 * row), (idx)(SIZE_${QUERY_AXIS} - 1));
            const float score = score_at(PASS, at), weight = quick_ex2((score - largest[row]) * (SCALES_FIRST ? LOG2E : SCALE * LOG2E));
            if (at[KEY_AXIS] < KEYS_BEGIN(seen.range, at[QUERY_AXIS]) || at[KEY_AXIS] >= KEYS_END(seen.range, at[QUERY_AXIS]) ||
                (score <= HIDING_MASK && !(weight > 0.0f)))
                continue;
            UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i++) {
                at[LANE_AXIS] = min((idx)(KEY_OF(i) + get_local_id(0) % 4 * 2), (idx)(SIZE_${LANE_AXIS} - 1));
                if (ROW_OF(i) == row)
                    sums[i] += weight * v_READ(v_REACHED(at));
            }
        }
    }
}

INLINE void finish(PARAMS, idx *at, float *totals, float *sums)
{
    UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i += 16)
        gather_runs(sums + i);
    UNROLL for (int row = 0; row < 2; row++) {
        totals[row] += shuffle_xor(totals[row], 1);
        totals[row] += shuffle_xor(totals[row], 2);
    }
    UNROLL for (int row = 0; row < 2; row++, at[QUERY_AXIS] += 8) {
        const float share = native_recip(totals[row]);
        UNROLL for (int run = 0; run < VALUE_DEPTH / 4 / LANES; run++) {
            at[LANE_AXIS] = run_column(run);
            if (at[QUERY_AXIS] >= SIZE_${QUERY_AXIS} || at[LANE_AXIS] >= SIZE_${LANE_AXIS})
                continue;
            vec value = totals[row] == 0.0f ? 0.0f : run_of(sums, run, row) * share;
            //BINOP
            STORE(at, value);
        }
    }
}

INLINE void consume(PARAMS, uint queries, uint ring, uint barriers, uint me)
{
    const uint id = get_local_id(0);
    ring_place next = {0, 0}, q_place = {0, 0};
    EACH_TILE {
        LOCATE(tile);
        const tile_keys seen = keys_of_tile(PASS, at);
        const idx first_query = at[QUERY_AXIS] + 64 * me;
        at[QUERY_AXIS] = first_query + id % 128 / 32 * 16 + id % 32 / 4;
        float sums[VALUE_DEPTH / 2], largest[2] = {-INFINITY, -INFINITY}, totals[2] = {0.0f, 0.0f};
        UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i++)
            sums[i] = 0.0f;
        const uint q_tile = queries + q_place.slot * Q_BYTES + me * 64 * 128;
        barrier_wait(FULL(STAGES + q_place.slot), q_place.lap);
        _Pragma("nounroll") for (idx block = seen.begin; block < seen.end; block += KEYS) {
            float scores[KEYS / 2];
            const ring_place keys = next, values = ring_advance(keys, 1, STAGES);
            next = ring_advance(values, 1, STAGES);
            barrier_wait(FULL(keys.slot), keys.lap);
            PRODUCTS_BEGIN();
            UNROLL for (int i = 0; i < DEPTH / 16; i++)
                WGMMA_LOCAL_${KEYS}(KIND_${q_TYPE}, scores, tile_along_sum(q_tile, 128, 8) + i / 4 * QUERIES * 8 + i % 4 * 2,
                            tile_along_sum(ring + keys.slot * STAGE_BYTES, 128, 8) + i / 4 * KEYS * 8 + i % 4 * 2, i, ", 0, 0");
            PRODUCTS_COMMIT();
            PRODUCTS_WAIT(0);
            PIN(scores, KEYS / 2);
            barrier_arrive(EMPTY(keys.slot));

            uint weights[KEYS / 4];
            at[KEY_AXIS] = block + id % 4 * 2;
            hide(PASS, at, seen.range, first_query, scores);
            weigh(scores, largest, totals, sums, weights);
            barrier_wait(FULL(values.slot), values.lap);
            PIN(sums, VALUE_DEPTH / 2);
            UNROLL for (int i = 0; i < KEYS / 4; i++)
                __asm__ volatile("" : "+r"(weights[i]));
            PRODUCTS_BEGIN();
            UNROLL for (int i = 0; i < KEYS / 16; i++)
                WGMMA_REGISTERS_${VALUE_DEPTH}(KIND_${v_TYPE}, sums, weights + 4 * i,
                                tile_across_sum(ring + values.slot * STAGE_BYTES, KEYS) + i * 128, 1, ", 1");
            PRODUCTS_COMMIT();
            PRODUCTS_WAIT(0);
            PIN(sums, VALUE_DEPTH / 2);
            barrier_arrive(EMPTY(values.slot));
        }
        barrier_arrive(EMPTY(STAGES + q_place.slot));
        q_place = ring_advance(q_place, 1, Q_STAGES);
#if defined(mask) || defined(causal_shift) || defined(lengths)
        drop_hidden_values(PASS, at, seen, largest, sums);
#endif
        finish(PASS, at, totals, sums);
    }
}

KERNEL attention(
//ARGS
)
{
    local uchar tiles[Q_STAGES * Q_BYTES + STAGES * STAGE_BYTES] __attribute__((aligned(1024)));
    local ulong barrier_words[2 * (STAGES + Q_STAGES)];
    SKIP_UNTIL_UNCOVERED();
    const uint barriers = SHARED(barrier_words), role = my_warpgroup();
    if (get_local_id(0) == 0) {
        for (int slot = 0; slot < STAGES + Q_STAGES; slot++) {
            barrier_init(FULL(slot), 1);
            barrier_init(EMPTY(slot), 8);
        }
        barriers_publish();
    }
    if (get_local_id(0) / 32 == 8) {
        map_acquire(q_map_FIND(0));
        map_acquire(k_map_FIND(0));
        map_acquire(v_map_FIND(0));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    START_WITH_REGISTERS(168);
    if (role == 2) {
        GIVE_REGISTERS(40);
        if (is_elected(256))
            produce(PASS, SHARED(tiles), SHARED(tiles) + Q_STAGES * Q_BYTES, barriers);
    } else {
        TAKE_REGISTERS(232);
        consume(PASS, SHARED(tiles), SHARED(tiles) + Q_STAGES * Q_BYTES, barriers, role);
    }
}
