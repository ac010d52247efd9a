// Attention for one query at a time, as in decoding. A work-group scores KEYS keys, one a work-item, and
// then shares out their values. On a CPU it is one work-item, with wide vectors.
#operands q k v [mask]
#constants QUERY_AXIS
#constants SCALE [SOFT_CAP] // The scores' factor, and their bound.
#constants HIDING_MASK      // A mask of at most this takes its score's place.
#constants DEPTH KEYS
#constants ACROSS VECTORS_EACH // The work-items that take one value, and the vectors of it that each has.
//PREFIX
#include "key_range.cl"
#include "lib/exp.cl"
#include "lib/lanes.cl"
#ifdef positions
#include "rotation.cl" q
#endif

#define SHARES (BLOCK_ITEMS / ACROSS)
#define MY_COLUMN(i) (((i) * ACROSS + MY_ITEM % ACROSS) * LANES)
#define COUNT_FROM(column, size) ((size) % LANES || (column) >= (size) ? (int)min((idx)LANES, (idx)((size) - (column))) : LANES)
#if BLOCK_ITEMS > 1
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SYNC
#endif

INLINE float score_of(PARAMS, const idx *at, const local vec *query)
{
    vec sum = 0.0f;
    UNROLL for (int i = 0; i < DEPTH; i += LANES)
        sum += query[i / LANES] * k_load${LANES}(k_PASS, k_REACHED(at) + i * k_STRIDE_${LANE_AXIS}, k_STRIDE_${LANE_AXIS}, COUNT_FROM(i, DEPTH), true);
    float score = SCALE * add_lanes${LANES}(sum);
#ifdef SOFT_CAP
    score = SOFT_CAP * tanh(score / SOFT_CAP);
#endif
#ifdef mask
    const float given = mask_READ(mask_REACHED(at)), added = !mask_IS_INTEGER ? given : given != 0.0f ? 0.0f : -INFINITY;
    score = added <= HIDING_MASK ? added : score + added;
#endif
    return score;
}

KERNEL attention(
//ARGS
)
{
    local vec query[CEIL_DIV(DEPTH, LANES)], scores[KEYS / LANES], weights[KEYS / LANES], shared_sums[VECTORS_EACH][BLOCK_ITEMS];
    LOCATE(MY_BLOCK);
    for (int i = MY_ITEM * LANES; i < DEPTH; i += BLOCK_ITEMS * LANES) {
#ifdef positions
        at[LANE_AXIS] = i;
        query[i / LANES] = q_rotated(PASS, at, COUNT_FROM(i, DEPTH));
        at[LANE_AXIS] = 0;
        for (int spare = DEPTH; spare < i + LANES; spare++)
            ((local float *)query)[spare] = 0.0f;
#else
        query[i / LANES] = q_load${LANES}(q_PASS, q_REACHED(at) + i * q_STRIDE_${LANE_AXIS}, q_STRIDE_${LANE_AXIS}, COUNT_FROM(i, DEPTH), true);
#endif
    }
    // The maximum never falls to -inf, so that a masked key adds exp(-inf) and not NaN.
    float top = -FLT_MAX;
    vec totals = 0.0f, sums[VECTORS_EACH];
    UNROLL for (int i = 0; i < VECTORS_EACH; i++)
        sums[i] = 0.0f;
    const key_range range = key_range_at(PASS, at);
    const idx end = KEYS_END(range, at[QUERY_AXIS]);
    for (idx first = KEYS_BEGIN(range, at[QUERY_AXIS]); first < end; first += KEYS) {
        const int count = min((idx)KEYS, (idx)(end - first)), vectors = CEIL_DIV(count, LANES);
        SYNC;
        for (int key = MY_ITEM; key < vectors * LANES; key += BLOCK_ITEMS) {
            at[KEY_AXIS] = first + key;
            ((local float *)scores)[key] = key < count ? score_of(PASS, at, query) : -INFINITY;
        }
        SYNC;
        vec tops = top;
        for (int i = 0; i < vectors; i++)
            tops = scores[i] > tops ? scores[i] : tops;
        const float new_top = largest_lane${LANES}(tops), fade = exp(top - new_top);
        // What is hidden has the weight -0, and is left out, since 0 times it may be NaN.
        for (int i = MY_ITEM; i < vectors; i += BLOCK_ITEMS) {
            const vec weight = exp_of_nonpositive(scores[i] - new_top);
            weights[i] = scores[i] <= HIDING_MASK && weight == 0.0f ? (vec)-0.0f : weight;
        }
        SYNC;
        totals *= fade;
        for (int i = 0; i < vectors; i++)
            totals += weights[i];
        vec added[VECTORS_EACH];
        UNROLL for (int i = 0; i < VECTORS_EACH; i++)
            added[i] = 0.0f;
        _Pragma("unroll 4") for (int key = MY_ITEM / ACROSS; key < count; key += SHARES) {
            const float weight = ((const local float *)weights)[key];
            at[KEY_AXIS] = first + key;
            UNROLL for (int i = 0; i < VECTORS_EACH; i++) {
                const vec value = v_load${LANES}(v_PASS, v_REACHED(at) + MY_COLUMN(i) * v_STRIDE_${LANE_AXIS}, v_STRIDE_${LANE_AXIS}, COUNT_FROM(MY_COLUMN(i), SIZE_${LANE_AXIS}), true);
                added[i] += as_uint(weight) == 0x80000000u ? (vec)0.0f : weight * value;
            }
        }
        UNROLL for (int i = 0; i < VECTORS_EACH; i++)
            sums[i] = top <= HIDING_MASK && fade == 0.0f ? added[i] : sums[i] * fade + added[i];
        top = new_top;
    }

    UNROLL for (int i = 0; i < VECTORS_EACH; i++)
        shared_sums[i][MY_ITEM] = sums[i];
    SYNC;
    const float total = add_lanes${LANES}(totals);
    for (int i = 0; MY_ITEM < ACROSS && i < VECTORS_EACH && MY_COLUMN(i) < SIZE_${LANE_AXIS}; i++) {
        vec value = 0.0f;
        for (int share = 0; share < SHARES; share++)
            value += shared_sums[i][share * ACROSS + MY_ITEM];
        value = total == 0.0f ? (vec)0.0f : value / total;
        at[LANE_AXIS] = MY_COLUMN(i);
        //BINOP
        STORE(at, value);
    }
}
