// Attention for one query at a time on a CPU. A work-item scores KEYS keys, and then adds their values.
#operands q k v
#constants QUERY_AXIS
#constants DEPTH KEYS
#chains
//PREFIX
#include "key_range.cl"
#include "lib/exp.cl"
#include "lib/lanes.cl"
#include "score.cl"
#ifdef positions
#include "rotation.cl" q
#endif

#define VECTORS CEIL_DIV(SIZE_${LANE_AXIS}, LANES)
#define COUNT_FROM(column, size) ((size) % LANES || (column) >= (size) ? (int)min((idx)LANES, (idx)((size) - (column))) : LANES)

INLINE float product_at(PARAMS, const idx *at, const vec *query)
{
    vec sum = 0.0f;
    UNROLL for (int i = 0; i < DEPTH; i += LANES)
        sum += query[i / LANES] * k_load${LANES}(k_PASS, k_REACHED(at) + i * k_STRIDE_${LANE_AXIS}, k_STRIDE_${LANE_AXIS}, COUNT_FROM(i, DEPTH), true);
    return add_lanes${LANES}(sum);
}

KERNEL attention(
//ARGS
)
{
    vec query[CEIL_DIV(DEPTH, LANES)], scores[KEYS / LANES], weights[KEYS / LANES];
    LOCATE(MY_BLOCK);
    for (int i = 0; i < DEPTH; i += LANES) {
#ifdef positions
        at[LANE_AXIS] = i;
        query[i / LANES] = q_rotated(PASS, at, COUNT_FROM(i, DEPTH));
        at[LANE_AXIS] = 0;
        for (int spare = DEPTH; spare < i + LANES; spare++)
            ((float *)query)[spare] = 0.0f;
#else
        query[i / LANES] = q_load${LANES}(q_PASS, q_REACHED(at) + i * q_STRIDE_${LANE_AXIS}, q_STRIDE_${LANE_AXIS}, COUNT_FROM(i, DEPTH), true);
#endif
    }
    // The maximum never falls to -inf, so that a masked key adds exp(-inf) and not NaN.
    float top = -FLT_MAX;
    vec totals = 0.0f, sums[VECTORS];
    UNROLL for (int i = 0; i < VECTORS; i++)
        sums[i] = 0.0f;
    const key_range range = key_range_at(PASS, at);
    const idx end = KEYS_END(range, at[QUERY_AXIS]);
    for (idx first = KEYS_BEGIN(range, at[QUERY_AXIS]); first < end; first += KEYS) {
        const int count = min((idx)KEYS, (idx)(end - first)), vectors = CEIL_DIV(count, LANES);
        for (int key = 0; key < vectors * LANES; key++) {
            at[KEY_AXIS] = first + key;
            ((float *)scores)[key] = key < count ? score_of(PASS, at, product_at(PASS, at, query)) : -INFINITY;
        }
        vec tops = top;
        for (int i = 0; i < vectors; i++)
            tops = scores[i] > tops ? scores[i] : tops;
        const float new_top = largest_lane${LANES}(tops), fade = exp(top - new_top);
        // What is hidden has the weight -0, and is left out, since 0 times it may be NaN.
        for (int i = 0; i < vectors; i++) {
            const vec weight = exp_of_nonpositive(scores[i] - new_top);
            weights[i] = scores[i] <= HIDING_MASK && weight == 0.0f ? (vec)-0.0f : weight;
        }
        totals *= fade;
        for (int i = 0; i < vectors; i++)
            totals += weights[i];
        vec added[VECTORS];
        UNROLL for (int i = 0; i < VECTORS; i++)
            added[i] = 0.0f;
        _Pragma("unroll 4") for (int key = 0; key < count; key++) {
            const float weight = ((const float *)weights)[key];
            at[KEY_AXIS] = first + key;
            UNROLL for (int i = 0; i < VECTORS; i++) {
                const vec value = v_load${LANES}(v_PASS, v_REACHED(at) + i * LANES * v_STRIDE_${LANE_AXIS}, v_STRIDE_${LANE_AXIS}, COUNT_FROM(i * LANES, SIZE_${LANE_AXIS}), true);
                added[i] += as_uint(weight) == 0x80000000u ? (vec)0.0f : weight * value;
            }
        }
        UNROLL for (int i = 0; i < VECTORS; i++)
            sums[i] = top <= HIDING_MASK && fade == 0.0f ? added[i] : sums[i] * fade + added[i];
        top = new_top;
    }

    const float total = add_lanes${LANES}(totals);
    for (int i = 0; i < VECTORS; i++) {
        vec value = total == 0.0f ? (vec)0.0f : sums[i] / total;
        at[LANE_AXIS] = i * LANES;
        //BINOP
        STORE(at, value);
    }
}
