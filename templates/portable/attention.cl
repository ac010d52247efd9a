// Attention with an online softmax. A work-group takes QUERIES queries through all keys, KEYS at a time, and
// gives COLUMNS columns of their result. Both products go a few terms at a time through local memory, while the
// next are fetched into registers. On a CPU the work-group is one work-item, with wide vectors.
#operands q k v
#constants QUERY_AXIS
#constants DEPTH STEP             // Of q and k; and the terms of a product in local memory at a time.
#constants QUERY_ITEMS KEY_ITEMS  // A work-group's teams, and their members.
#constants QUERIES_EACH           // A team's queries, which are the lanes of its vectors.
#constants KEYS_EACH COLUMNS_EACH // A member's keys of a block, and columns of the result, in fours.
#define mask_RUN ${QUERIES_EACH}
//PREFIX
#include "key_range.cl"
#include "lib/team.cl"
#include "query_lanes.cl"

#define QUERIES (QUERY_ITEMS * QUERIES_EACH)
#define KEYS (KEY_ITEMS * KEYS_EACH)
#define COLUMNS (KEY_ITEMS * COLUMNS_EACH)
#define VALUE_STEP (STEP < 4 * KEY_ITEMS ? STEP : 4 * KEY_ITEMS)
#define TEAM (MY_ITEM / KEY_ITEMS)
#define MEMBER (MY_ITEM % KEY_ITEMS)
// The member's key or column i.
#define MY_LINE(i) (((i) / 4 * KEY_ITEMS + MEMBER) * 4 + (i) % 4)

// PoCL keeps values in memory across a barrier, even in a group of one.
#if BLOCK_ITEMS > 1
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SYNC
#endif

// Each term's queries, and its keys or columns. The spare vector spreads a transposing store over the banks.
typedef struct {
    float4 left[STEP][QUERIES / 4 + 1], right[STEP][(KEYS > COLUMNS ? KEYS : COLUMNS) / 4 + 1];
    int has_garbage; // Some value in it so far was NaN or infinite.
} step_tiles;

#define q_LINES QUERIES
#define k_LINES KEYS
#define v_LINES VALUE_STEP
#define q_LINE_STEP q_STEP_${QUERY_AXIS}
#define k_LINE_STEP k_STEP_${KEY_AXIS}
#define v_LINE_STEP v_STEP_${KEY_AXIS}
#define q_FOURS (STEP / 4)
#define k_FOURS (STEP / 4)
#define v_FOURS (COLUMNS / 4)
#define q_SIDE left
#define k_SIDE right

#for x in q k v
#define ${x}_SHARE CEIL_DIV(${x}_LINES * ${x}_FOURS, BLOCK_ITEMS)
#define ${x}_MY_LINE(i) (int)((uint)(MY_ITEM + (i) * BLOCK_ITEMS) / ${x}_FOURS)
#define ${x}_MY_FOUR(i) (int)((uint)(MY_ITEM + (i) * BLOCK_ITEMS) % ${x}_FOURS)
#define ${x}_IS_MINE(i) (${x}_LINES * ${x}_FOURS % BLOCK_ITEMS == 0 || ${x}_MY_LINE(i) < ${x}_LINES)

// The work-item's share of a tile from `offset`, with zeros past so many lines and columns.
INLINE void ${x}_fetch(PARAMS, idx offset, idx lines, idx columns, bool in_fours, float4 *held)
{
    UNROLL_LANES for (int i = 0; i < ${x}_SHARE; i++) {
        const int line = ${x}_MY_LINE(i), column = ${x}_MY_FOUR(i) * 4;
        const idx place = offset + line * ${x}_LINE_STEP + column * ${x}_STRIDE_${LANE_AXIS};
        const bool real = ${x}_IS_MINE(i) && line < lines && column < columns;
#if ${x}_IS_PLAIN && !IS_CPU
        // Without a branch, the load can stay in flight.
        const float4 four = ${x}_load4(${x}_PASS, real ? place : 0, ${x}_STRIDE_${LANE_AXIS}, in_fours ? 4 : real ? (int)min((idx)4, (idx)(columns - column)) : 0, true);
        held[i] = real ? four : (float4)0.0f;
#else
        held[i] = real ? ${x}_load4(${x}_PASS, place, ${x}_STRIDE_${LANE_AXIS}, in_fours ? 4 : (int)min((idx)4, (idx)(columns - column)), true) : (float4)0.0f;
#endif
    }
}
#endfor

#for x in q k
INLINE void ${x}_keep(const float4 *held, local step_tiles *tiles)
{
    UNROLL_LANES for (int i = 0; i < ${x}_SHARE; i++)
        if (${x}_IS_MINE(i)) {
#for lane < 4
            ((local float *)tiles->${${x}_SIDE}[${x}_MY_FOUR(i) * 4 + ${lane}])[${x}_MY_LINE(i)] = held[i].s${lane};
#endfor
        }
}
#endfor

INLINE void v_keep(const float4 *held, local step_tiles *tiles)
{
    UNROLL_LANES for (int i = 0; i < v_SHARE; i++) {
        if (v_IS_MINE(i))
            tiles->right[v_MY_LINE(i)][v_MY_FOUR(i)] = held[i];
        if (HIDES && any(isnan(held[i] - held[i])))
            tiles->has_garbage = true;
    }
}

#define FETCH_TERMS(key, depth)                                                                                                          \
    q_fetch(PASS, q_REACHED(at) + (depth) * q_STRIDE_${LANE_AXIS}, END_${QUERY_AXIS} - at[QUERY_AXIS], DEPTH - (depth), DEPTH && DEPTH % 4 == 0, queries); \
    k_fetch(PASS, k_REACHED(at) + (key) * k_LINE_STEP + (depth) * k_STRIDE_${LANE_AXIS}, end - at[KEY_AXIS] - (key), DEPTH - (depth), DEPTH && DEPTH % 4 == 0, keys)
#define FETCH_VALUES(key) v_fetch(PASS, v_REACHED(at) + (key) * v_LINE_STEP, end - at[KEY_AXIS] - (key), END_${LANE_AXIS} - at[LANE_AXIS], LANES_ARE_WHOLE, values)

INLINE by_query left_of(const local step_tiles *tiles, int term)
{
    float lanes[QUERIES_EACH];
    UNROLL for (int i = 0; i < QUERIES_EACH / 4; i++)
        vstore4(tiles->left[term][TEAM * (QUERIES_EACH / 4) + i], i, lanes);
    return vload${QUERIES_EACH}(0, lanes);
}

// Adds the products for `count` of the member's lines, from its `first`.
INLINE void multiply(const local step_tiles *tiles, int terms, int first, int count, by_query *sums)
{
    _Pragma("unroll ${IS_CPU ? 1 : 8}") for (int term = 0; term < terms; term++) {
        const by_query left = left_of(tiles, term);
        UNROLL for (int i = 0; i < count; i += 4) {
            const float4 right = tiles->right[term][MY_LINE(first + i) / 4];
#for lane < 4
            sums[i + ${lane}] += left * right.s${lane};
#endfor
        }
    }
}

INLINE void add_values(const local step_tiles *tiles, by_query *sums)
{
    if (HIDES && tiles->has_garbage) {
        _Pragma("nounroll") for (int key = 0; key < VALUE_STEP; key++)
            UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i++)
                sums[i] += UNLESS_HIDDEN(left_of(tiles, key), ((const local float *)tiles->right[key])[MY_LINE(i)]);
        return;
    }
#if FAST_MATH
    multiply(tiles, VALUE_STEP, 0, COLUMNS_EACH, sums);
#else
    // The step's share is summed by itself first, which keeps the error small over many keys.
    UNROLL_LANES for (int first = 0; first < COLUMNS_EACH; first += 4) {
        by_query shares[4] = {0};
        multiply(tiles, VALUE_STEP, first, 4, shares);
        UNROLL for (int i = 0; i < 4; i++)
            sums[first + i] += shares[i];
    }
#endif
}

INLINE by_query over_members(by_query part, bool largest, local float *shared)
{
    float lanes[QUERIES_EACH];
    vstore${QUERIES_EACH}(part, 0, lanes);
    over_team(lanes, QUERIES_EACH, KEY_ITEMS, largest, shared);
    return vload${QUERIES_EACH}(0, lanes);
}

#if FAST_MATH
#define FADE native_exp
#else
#define FADE exp
#endif

KERNEL attention(
//ARGS
)
{
    local step_tiles both[2];
    local float shared[KEY_ITEMS > FEWEST_SUBGROUP_ITEMS ? QUERIES_EACH * BLOCK_ITEMS : 1];
#if HIDES
    if (MY_ITEM == 0)
        both[0].has_garbage = both[1].has_garbage = false;
    SYNC;
#endif
    LOCATE(MY_BLOCK);
    const key_range range = key_range_at(PASS, at);
    const idx end = KEYS_END(range, at[QUERY_AXIS] + QUERIES - 1);
    // The maximum never falls to -inf, so that a masked key adds exp(-inf) and not NaN.
    by_query top = -FLT_MAX, total = 0.0f, sums[COLUMNS_EACH] = {0};
    float4 queries[q_SHARE], keys[k_SHARE], values[v_SHARE];
    at[KEY_AXIS] = KEYS_BEGIN(range, at[QUERY_AXIS]);
    FETCH_TERMS(0, 0);
    for (int turn = 0; at[KEY_AXIS] < end; at[KEY_AXIS] += KEYS) {
        by_query scores[KEYS_EACH] = {0}, new_top = top, share = 0.0f;
        _Pragma("nounroll") for (idx depth = 0; depth < DEPTH; depth += STEP, turn ^= 1) {
            q_keep(queries, both + turn);
            k_keep(keys, both + turn);
            SYNC;
            FETCH_TERMS(0, depth + STEP);
            multiply(both + turn, STEP, 0, KEYS_EACH, scores);
        }
        FETCH_VALUES(0);
        UNROLL_LANES for (int i = 0; i < KEYS_EACH; i++) {
            scores[i] = adjust(PASS, scores[i], at, range, TEAM * QUERIES_EACH, MY_LINE(i));
            new_top = scores[i] > new_top ? scores[i] : new_top;
        }
        new_top = over_members(new_top, true, shared);
        UNROLL_LANES for (int i = 0; i < KEYS_EACH; i++) {
            const by_query weight = FADE(scores[i] - new_top);
            scores[i] = MARK_HIDDEN(weight, scores[i]);
            share += weight;
        }
        const by_query fade = FADE(top - new_top), marked = MARK_HIDDEN(fade, top);
        UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i++)
            sums[i] = HIDES ? UNLESS_HIDDEN(marked, sums[i]) : sums[i] * fade;
        total = total * fade + share;
        top = new_top;

        UNROLL_LANES for (int first = 0; first < KEYS_EACH; first += 4)
            _Pragma("nounroll") for (int key = 0; key < 4 * KEY_ITEMS; key += VALUE_STEP, turn ^= 1) {
                UNROLL for (int i = 0; i < 4; i++) {
                    float weights[QUERIES_EACH];
                    vstore${QUERIES_EACH}(scores[first + i], 0, weights);
                    if (4 * MEMBER / VALUE_STEP == key / VALUE_STEP)
                        UNROLL for (int j = 0; j < QUERIES_EACH / 4; j++)
                            both[turn].left[4 * MEMBER % VALUE_STEP + i][TEAM * (QUERIES_EACH / 4) + j] = vload4(j, weights);
                }
                v_keep(values, both + turn);
                SYNC;
                FETCH_VALUES(first * KEY_ITEMS + key + VALUE_STEP);
                add_values(both + turn, sums);
            }
        FETCH_TERMS(KEYS, 0);
    }

    total = over_members(total, false, shared);
    const by_query scale = 1.0f / total;
    float results[COLUMNS_EACH][QUERIES_EACH];
    UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i++)
        vstore${QUERIES_EACH}(total == 0.0f ? (by_query)0.0f : sums[i] * scale, 0, results[i]);
    const idx first_query = at[QUERY_AXIS] + TEAM * QUERIES_EACH, first_column = at[LANE_AXIS];
    UNROLL_LANES for (int query = 0; query < QUERIES_EACH; query++)
        UNROLL_LANES for (int i = 0; i < COLUMNS_EACH; i += 4) {
            at[QUERY_AXIS] = first_query + query;
            at[LANE_AXIS] = first_column + MY_LINE(i);
            if (at[QUERY_AXIS] >= END_${QUERY_AXIS} || at[LANE_AXIS] >= END_${LANE_AXIS})
                continue;
            vec value = (vec)(results[i][query], results[i + 1][query], results[i + 2][query], results[i + 3][query]);
            //BINOP
            STORE(at, value);
        }
}
