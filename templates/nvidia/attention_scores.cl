// For attention on tensor cores: from a block's products to its weights, and from sums to results. A warp has 16 queries.
#operands [mask]
#constants SCALE [SOFT_CAP] // The scores' factor, and their bound.
#constants HIDING_MASK      // A mask of at most this takes its score's place.
#constants [MASK_ROWS]      // 1 if all queries share the mask's row, and else 16.
#constants [MASK_IS_ALIGNED] // Its rows are made of whole vectors.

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

// Plain scores are scaled only once the largest is found.
#define SCALES_FIRST ${defined(mask) || defined(SOFT_CAP)}
#define LOG2E 1.44269504f
#define TO_EXPONENT (SCALES_FIRST ? LOG2E : SCALE * LOG2E)
// Score i of a work-item is in row i / 2 % 2 of its two, which are 8 apart.
#define ROW_OF(i) ((i) / 2 % 2)
#define KEY_OF(i) ((i) / 4 * 8 + (i) % 2)

INLINE float scaled(float product)
{
#ifdef SOFT_CAP
    // The instruction for tanh has only 11 bits.
    return SOFT_CAP - 2.0f * SOFT_CAP * quick_rcp(1.0f + quick_ex2(product * (2.0f * LOG2E * SCALE / SOFT_CAP)));
#else
    return SCALES_FIRST ? product * SCALE : product;
#endif
}

#ifdef mask
#define MASK_ROW_STEP (MASK_ROWS > 1 ? mask_STEP_${QUERY_AXIS} : 0)
#define MASK_AT(offset) (mask_IS_INTEGER ? mask_READ(offset) != 0 ? 0.0f : -INFINITY : mask_READ(offset))

INLINE float masked(float score, float added) { return added <= HIDING_MASK ? added : score + added; }

// Most blocks of most masks change nothing. That is much quicker to find out than it is to read them
// as the scores lie. `at` is the work-item's first query and key.
INLINE bool mask_matters(PARAMS, const idx *at)
{
#if MASK_IS_ALIGNED
    const int lane = get_local_id(0) % 32, across = KEYS * mask_BYTES / 16;
    const idx first_query = at[QUERY_AXIS] - lane / 4;
    if (at[KEY_AXIS] - lane % 4 * 2 + KEYS > SIZE_${KEY_AXIS})
        return true;
    uint4 changes = 0;
    UNROLL for (int first = 0; first < MASK_ROWS * across; first += 32) {
        const idx query = min((idx)(first_query + (first + lane) / across), (idx)(SIZE_${QUERY_AXIS} - 1));
        global const uint4 *row = (global const uint4 *)mask_FIND(mask_REACHED(at) + (query - at[QUERY_AXIS]) * MASK_ROW_STEP - lane % 4 * 2);
        changes |= row[lane % across] ^ (mask_IS_INTEGER ? 0x01010101u : 0u);
    }
    return any_in_warp((changes.x | changes.y | changes.z | changes.w) != 0);
#else
    return true;
#endif
}

// The second may lie past the last key.
INLINE float2 mask_pair(PARAMS, idx offset, bool has_second)
{
#if MASK_IS_ALIGNED && mask_BYTES == 4
    return *(global const float2 *)mask_FIND(offset);
#elif MASK_IS_ALIGNED && mask_BYTES == 2
    return unpack_${mask_TYPE}(*(global const uint *)mask_FIND(offset));
#elif MASK_IS_ALIGNED
    const uint pair = *(global const ushort *)mask_FIND(offset);
    return (float2)(pair & 0xff ? 0.0f : -INFINITY, pair >> 8 ? 0.0f : -INFINITY);
#else
    return (float2)(MASK_AT(offset), MASK_AT(offset + (has_second ? mask_STEP_${KEY_AXIS} : 0)));
#endif
}

INLINE void add_mask(PARAMS, const idx *at, float *scores)
{
    UNROLL for (int i = 0; i < KEYS / 2; i += 2) {
        const idx left = SIZE_${KEY_AXIS} - at[KEY_AXIS] - KEY_OF(i);
        const bool real = left > 0 && (MASK_ROWS == 1 || at[QUERY_AXIS] + 8 * ROW_OF(i) < SIZE_${QUERY_AXIS});
        const idx offset = mask_REACHED(at) + 8 * ROW_OF(i) * MASK_ROW_STEP + KEY_OF(i) * mask_STEP_${KEY_AXIS};
        const float2 added = mask_pair(PASS, real ? offset : 0, real && left > 1);
        scores[i] = masked(scores[i], added.x);
        scores[i + 1] = masked(scores[i + 1], added.y);
    }
}
#else
#define mask_matters(pass, at) false
#define add_mask(pass, at, scores)
#endif

// `first_query` is that of up to 64, among which are the warp's.
INLINE void hide(PARAMS, const idx *at, key_range range, idx first_query, bool has_mask, float *scores)
{
    UNROLL for (int i = 0; i < KEYS / 2; i++)
        scores[i] = scaled(scores[i]);
    if (has_mask)
        add_mask(PASS, at, scores);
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

// For each row: the score that weighs 1, the sum of the weights, and what the last change of the former
// does to earlier sums.
typedef struct {
    float base[2], total[2], shrink[2];
} softmax_state;

// Turns scores into weights. The base follows the largest score only once that is 2^8 times as heavy,
// so that sums seldom need rescaling.
INLINE void weigh(float *scores, softmax_state *rows)
{
    float tops[8], top[2];
    UNROLL for (int i = 0; i < KEYS / 2; i++)
        tops[i % 8] = i < 8 ? scores[i] : fmax(tops[i % 8], scores[i]);
    UNROLL for (int row = 0; row < 2; row++) {
        top[row] = fmax(fmax(tops[2 * row], tops[2 * row + 1]), fmax(tops[2 * row + 4], tops[2 * row + 5]));
        top[row] = fmax(top[row], shuffle_xor(top[row], 1));
        top[row] = fmax(top[row], shuffle_xor(top[row], 2));
        const float fall = (rows->base[row] - top[row]) * TO_EXPONENT;
        rows->shrink[row] = fall < -8.0f ? quick_ex2(fall) : 1.0f;
        rows->base[row] = fall < -8.0f ? top[row] : rows->base[row];
        rows->total[row] *= rows->shrink[row];
        top[row] = rows->base[row] == -INFINITY ? 0.0f : rows->base[row];
    }
    UNROLL for (int i = 0; i < KEYS / 2; i++) {
        // A mask may be near the largest float, so it is subtracted before it is scaled.
        scores[i] = quick_ex2(SCALES_FIRST ? (scores[i] - top[ROW_OF(i)]) * TO_EXPONENT : fma(scores[i], TO_EXPONENT, -top[ROW_OF(i)] * TO_EXPONENT));
        rows->total[ROW_OF(i)] += scores[i];
    }
}

INLINE void shrink_sums(const softmax_state *rows, float *sums)
{
    if (any_in_warp(rows->shrink[0] != 1.0f || rows->shrink[1] != 1.0f))
        UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i++)
            sums[i] *= rows->shrink[ROW_OF(i)];
}

// The dot product of the query and the key at `at`, shared among the four work-items of a row.
INLINE float score_at(PARAMS, idx *at)
{
    float8 dots = 0.0f;
    _Pragma("nounroll") for (at[DEPTH_AXIS] = get_local_id(0) % 4 * 8; at[DEPTH_AXIS] < SIZE_${DEPTH_AXIS}; at[DEPTH_AXIS] += 32) {
        const int count = SIZE_${DEPTH_AXIS} % 8 ? min((idx)8, (idx)(SIZE_${DEPTH_AXIS} - at[DEPTH_AXIS])) : 8;
        dots += q_load8(q_PASS, q_REACHED(at), q_STEP_${DEPTH_AXIS}, count, true) * k_load8(k_PASS, k_REACHED(at), k_STEP_${DEPTH_AXIS}, count, true);
    }
    float score = dot(dots.lo + dots.hi, (float4)1.0f);
    score += shuffle_xor(score, 1);
    score += shuffle_xor(score, 2);
#ifdef mask
    return masked(scaled(score), MASK_AT(mask_REACHED(at)));
#else
    return scaled(score);
#endif
}

// Tensor cores multiply a hidden value by 0, which is not enough if it is NaN or infinite. So a warp
// that has a NaN sums again from global memory, without the hidden keys.
INLINE void drop_hidden_values(PARAMS, const idx *first, tile_keys seen, const float *bases, float *sums)
{
#if defined(mask) || defined(causal_shift) || defined(lengths)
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
            const float score = score_at(PASS, at), weight = quick_ex2((score - bases[row]) * TO_EXPONENT);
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
#endif
}

INLINE void gather_sums(float *totals, float *sums)
{
    UNROLL for (int i = 0; i < VALUE_DEPTH / 2; i += 16)
        gather_runs(sums + i);
    UNROLL for (int row = 0; row < 2; row++) {
        totals[row] += shuffle_xor(totals[row], 1);
        totals[row] += shuffle_xor(totals[row], 2);
    }
}

// After gather_sums. Moves `at` to the run, and returns whether that lies in the result.
INLINE bool find_result(PARAMS, idx *at, const float *totals, const float *sums, int row, int run, vec *value)
{
    at[LANE_AXIS] = run_column(run);
    *value = totals[row] == 0.0f ? 0.0f : run_of(sums, run, row) * native_recip(totals[row]);
    return at[QUERY_AXIS] < SIZE_${QUERY_AXIS} && at[LANE_AXIS] < SIZE_${LANE_AXIS};
}
