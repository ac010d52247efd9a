// Attention with an online softmax. A work-group takes QUERIES queries through all keys, KEYS at a
// time, and gives COLUMNS columns of their result. On a CPU it is one work-item, with wide vectors.
#operands q k v
#constants QUERY_AXIS
#constants DEPTH CHUNK               // Of q and k, and how much of it is in local memory at a time.
#constants QUERY_ITEMS KEY_ITEMS     // A work-group's teams, and their members.
#constants QUERIES_EACH              // A team's queries, which are the lanes of its vectors.
#constants KEYS_EACH COLUMNS_EACH    // A member's keys of a tile, and columns of the result.
#define mask_RUN ${QUERIES_EACH}
//PREFIX
#include "key_range.cl"
#include "query_lanes.cl"

#define QUERIES (QUERY_ITEMS * QUERIES_EACH)
#define KEYS (KEY_ITEMS * KEYS_EACH)
#define COLUMNS (KEY_ITEMS * COLUMNS_EACH)
// The padding spreads the rows of a tile over the banks of local memory.
#define TILE_VECTORS ((CHUNK > COLUMNS ? CHUNK : COLUMNS) / 4 + 1)
#define TEAM (MY_ITEM / KEY_ITEMS)
#define MEMBER (MY_ITEM % KEY_ITEMS)
#define MY_KEY(i) ((i) * KEY_ITEMS + MEMBER)
#define MY_VECTOR(i) ((i) / 4 * KEY_ITEMS + MEMBER)

// PoCL keeps values in memory across a barrier, even in a group of one.
#if BLOCK_ITEMS > 1
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SYNC
#endif

// Four neighbours in a row of x, counted from `at` along the axis whose `step` is given. Zeros
// outside the box.
#for x in q k v
#define ${x}_FOUR(step, inside, row, column, columns) \
    ((inside) && (column) < (columns) \
         ? ${x}_load4(${x}_PASS, ${x}_REACHED(at) + (row) * step + (column) * ${x}_STRIDE_${LANE_AXIS}, ${x}_STRIDE_${LANE_AXIS}, \
                   (columns) % 4 ? (int)min((idx)4, (idx)((columns) - (column))) : 4, true) \
         : (float4)0.0f)
#endfor

INLINE void stage_queries(PARAMS, const idx *at, idx depth, local float *staged)
{
    for (int i = MY_ITEM; i < QUERIES * CHUNK / 4; i += BLOCK_ITEMS) {
        const int query = i % QUERIES, column = i / QUERIES * 4;
        float four[4];
        vstore4(q_FOUR(q_STEP_${QUERY_AXIS}, at[QUERY_AXIS] + query < END_${QUERY_AXIS}, query, depth + column, DEPTH), 0, four);
        UNROLL for (int lane = 0; lane < 4; lane++)
            staged[(column + lane) * QUERIES + query] = four[lane];
    }
}

INLINE void stage_keys(PARAMS, const idx *at, key_range range, idx depth, local float4 *tile)
{
    for (int i = MY_ITEM; i < KEYS * CHUNK / 4; i += BLOCK_ITEMS) {
        const int key = i / (CHUNK / 4), vector = i % (CHUNK / 4);
        tile[key * TILE_VECTORS + vector] =
            k_FOUR(k_STEP_${KEY_AXIS}, at[KEY_AXIS] + key < range.length, key, depth + vector * 4, DEPTH);
    }
}

// Returns whether all that this work-item staged are finite.
INLINE bool stage_values(PARAMS, const idx *at, key_range range, local float4 *tile)
{
    const idx columns = END_${LANE_AXIS} - at[LANE_AXIS];
    float4 zeros = 0.0f;
    for (int i = MY_ITEM; i < KEYS * COLUMNS / 4; i += BLOCK_ITEMS) {
        const int key = i / (COLUMNS / 4), vector = i % (COLUMNS / 4);
        const float4 four = v_FOUR(v_STEP_${KEY_AXIS}, at[KEY_AXIS] + key < range.length, key, vector * 4, columns);
        tile[key * TILE_VECTORS + vector] = four;
        zeros = as_float4(as_int4(zeros) | as_int4(four - four));
    }
    return !any(isnan(zeros));
}

// Element `lane` of a vector in the tile. A GPU reads all four at once; a CPU broadcasts one.
#if BLOCK_ITEMS > 1
#define FROM_TILE(vector, lane, name) tile[vector].name
#else
#define FROM_TILE(vector, lane, name) ((const local float *)tile)[(vector) * 4 + lane]
#endif

INLINE void add_scores(by_query *scores, const local by_query *staged, const local float4 *tile)
{
    for (int vector = 0; vector < CHUNK / 4; vector++) {
#for lane < 4
        UNROLL for (int i = 0; i < KEYS_EACH; i++)
            scores[i] += staged[(vector * 4 + ${lane}) * QUERY_ITEMS + TEAM] *
                         FROM_TILE(MY_KEY(i) * TILE_VECTORS + vector, ${lane}, s${lane});
#endfor
    }
}

// The tile's share is summed by itself first, which keeps the error small over many keys.
INLINE void add_values(by_query *sums, by_query fade, const local by_query *weights,
                       const local float4 *tile)
{
#define SLICE (COLUMNS_EACH % 8 == 0 ? 8 : 4)
    UNROLL_LANES for (int first = 0; first < COLUMNS_EACH; first += SLICE) {
        by_query shares[SLICE];
        UNROLL for (int i = 0; i < SLICE; i++)
            shares[i] = 0.0f;
        for (int key = 0; key < KEYS; key++) {
            const by_query weight = weights[key * QUERY_ITEMS + TEAM];
            UNROLL for (int i = 0; i < SLICE; i += 4) {
#for lane < 4
                shares[i + ${lane}] += weight * FROM_TILE(key * TILE_VECTORS + MY_VECTOR(first + i), ${lane}, s${lane});
#endfor
            }
        }
        UNROLL for (int i = 0; i < SLICE; i++)
            sums[first + i] = sums[first + i] * fade + shares[i];
    }
}

INLINE void add_visible_values(by_query *sums, by_query fade, const local by_query *weights,
                               const local float4 *tile)
{
    UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i++)
        sums[i] = UNLESS_HIDDEN(fade, sums[i]);
    _Pragma("nounroll") for (int key = 0; key < KEYS; key++) {
        const by_query weight = weights[key * QUERY_ITEMS + TEAM];
        UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i++)
            sums[i] += UNLESS_HIDDEN(weight, ((const local float *)tile)[(key * TILE_VECTORS + MY_VECTOR(i)) * 4 + i % 4]);
    }
}

KERNEL attention(
//ARGS
)
{
    local by_query staged[CHUNK * QUERY_ITEMS], weights[KEYS * QUERY_ITEMS];
    local by_query of_member[KEY_ITEMS][QUERY_ITEMS];
    local float4 tile[KEYS * TILE_VECTORS];
    local int has_garbage; // Some value so far is NaN or infinite.
    if (HIDES && MY_ITEM == 0)
        has_garbage = false;
    LOCATE(MY_BLOCK);
    const key_range range = key_range_at(PASS, at);
    const idx keys_seen = KEYS_END(range, at[QUERY_AXIS] + QUERIES - 1);
    // The maximum never falls to -inf, so that a masked key adds exp(-inf) and not NaN.
    by_query top = -FLT_MAX, total = 0.0f, sums[COLUMNS_EACH];
    UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i++)
        sums[i] = 0.0f;
    if (DEPTH <= CHUNK)
        stage_queries(PASS, at, 0, (local float *)staged);

    for (idx first_key = KEYS_BEGIN(range, at[QUERY_AXIS]); first_key < keys_seen; first_key += KEYS) {
        at[KEY_AXIS] = first_key;
        by_query scores[KEYS_EACH], new_top = top, share = 0.0f;
        UNROLL for (int i = 0; i < KEYS_EACH; i++)
            scores[i] = 0.0f;
        for (idx depth = 0; depth < DEPTH; depth += CHUNK) {
            if (DEPTH > CHUNK)
                stage_queries(PASS, at, depth, (local float *)staged);
            stage_keys(PASS, at, range, depth, tile);
            SYNC;
            add_scores(scores, staged, tile);
            SYNC;
        }
        UNROLL_LANES for (int i = 0; i < KEYS_EACH; i++) {
            scores[i] = adjust(PASS, scores[i], at, range, TEAM * QUERIES_EACH, MY_KEY(i));
            new_top = scores[i] > new_top ? scores[i] : new_top;
        }
        of_member[MEMBER][TEAM] = new_top;
        if (!stage_values(PASS, at, range, tile) && HIDES)
            has_garbage = true;
        SYNC;

        UNROLL for (int i = 0; i < KEY_ITEMS; i++)
            new_top = max(new_top, of_member[i][TEAM]);
        UNROLL_LANES for (int i = 0; i < KEYS_EACH; i++) {
            const by_query weight = exp(scores[i] - new_top);
            weights[MY_KEY(i) * QUERY_ITEMS + TEAM] = MARK_HIDDEN(weight, scores[i]);
            share += weight;
        }
        const by_query fade = exp(top - new_top);
        total = total * fade + share;
        SYNC;
        if (HIDES && has_garbage)
            add_visible_values(sums, MARK_HIDDEN(fade, top), weights, tile);
        else
            add_values(sums, fade, weights, tile);
        top = new_top;
        SYNC;
    }

    of_member[MEMBER][TEAM] = total;
    SYNC;
    total = 0.0f;
    UNROLL for (int i = 0; i < KEY_ITEMS; i++)
        total += of_member[i][TEAM];
    const by_query scale = 1.0f / total;

    // Indexed at run time, so that the fused maps are compiled only once.
    float results[COLUMNS_EACH][QUERIES_EACH];
    UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i++)
        vstore${QUERIES_EACH}(total == 0.0f ? (by_query)0.0f : sums[i] * scale, 0, results[i]);
    const idx first_query = at[QUERY_AXIS] + TEAM * QUERIES_EACH, first_column = at[LANE_AXIS];
    for (int query = 0; query < QUERIES_EACH; query++) {
        for (int i = 0; i < COLUMNS_EACH; i += 4) {
            at[QUERY_AXIS] = first_query + query;
            at[LANE_AXIS] = first_column + MY_VECTOR(i) * 4;
            if (at[QUERY_AXIS] >= END_${QUERY_AXIS} || at[LANE_AXIS] >= END_${LANE_AXIS})
                continue;
            vec value = (vec)(results[i][query], results[i + 1][query], results[i + 2][query],
                              results[i + 3][query]);
            //BINOP
            STORE(at, value);
        }
    }
}
