// For attention whose vectors have a query in each lane.
#operands [mask]
#constants QUERY_AXIS QUERIES_EACH
#constants SCALE [SOFT_CAP] // The scores' factor, and their bound.
#constants HIDING_MASK      // A mask of at most this takes its score's place.
#define HIDES ${defined(mask) || defined(causal_shift)}
typedef float${QUERIES_EACH}_t by_query;

// Scales and masks the scores of the queries from `query` on, for `key`. Both count from `at`.
INLINE by_query adjust(PARAMS, by_query scores, const idx *at, key_range range, int query, int key)
{
    if (at[KEY_AXIS] + key >= range.length)
        return -INFINITY;
    const idx first = at[QUERY_AXIS] + query;
    scores *= SCALE;
#ifdef SOFT_CAP
    scores = SOFT_CAP * tanh(scores / SOFT_CAP);
#endif
#ifdef mask
    const idx step = mask_STEP_${QUERY_AXIS};
    if (first < END_${QUERY_AXIS}) {
        by_query added = convert_float${QUERIES_EACH}(mask_load${QUERIES_EACH}(mask_PASS,
                           mask_REACHED(at) + query * step + key * mask_STEP_${KEY_AXIS},
                           step, (int)min((idx)QUERIES_EACH, (idx)(END_${QUERY_AXIS} - first)), false));
        if (mask_IS_INTEGER)
            added = added != 0.0f ? (by_query)0.0f : (by_query)-INFINITY;
        scores = added <= HIDING_MASK ? added : scores + added;
    }
#endif
#ifdef causal_shift
    const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const float first_to_see = at[KEY_AXIS] + key - range.shift - first;
    scores = vload${QUERIES_EACH}(0, numbers) < first_to_see ? (by_query)-INFINITY : scores;
#endif
#ifdef WINDOW
    const float first_past = (long)at[KEY_AXIS] + key - range.shift - first + WINDOW;
    scores = vload${QUERIES_EACH}(0, numbers) >= first_past ? (by_query)-INFINITY : scores;
#endif
    return scores;
}

// What is hidden has the weight -0, and is left out, since 0 times it may be NaN.
#define UNLESS_HIDDEN(weight, x) (as_uint${QUERIES_EACH}(weight) == 0x80000000u ? (by_query)0.0f : (weight) * (x))
#define MARK_HIDDEN(weight, score) (HIDES ? (score) <= HIDING_MASK && (weight) == 0.0f ? (by_query)-0.0f : (weight) : (weight))
