// Attention for one query at a time on a GPU. A team of work-items takes a key, for all the block's heads.
#operands k v
#constants ACROSS KEYS_EACH       // A team's work-items, which have 8 elements each, and its keys in a round.
#uses [prefetch_line]
#constants QUERY_AXIS
#chains
#define k_RUN 8
#define v_RUN 8
//PREFIX
#include "lib/team.cl"
#include "portable/key_splits.cl"

#define TEAMS ${BLOCK_ITEMS / ACROSS}
#define ROUND (TEAMS * KEYS_EACH)
#define MY_TEAM (MY_ITEM / ACROSS)
#define MY_COLUMN (MY_ITEM % ACROSS * 8)
#define COUNT_WITHIN(depth) ((depth) == 8 * ACROSS ? 8 : clamp((depth) - MY_COLUMN, 0, 8))

typedef struct {
    float8 queries[HEADS][ACROSS], sums[BLOCK_ITEMS];
    float tops[TEAMS], totals[TEAMS];
} local_memory;

INLINE void prefetch_round(PARAMS, idx *at, idx first, idx end)
{
#if defined(prefetch_line) && k_IS_PLAIN && v_IS_PLAIN
    UNROLL for (int i = 0; i < KEYS_EACH; i++) {
        at[KEY_AXIS] = first + i * TEAMS + MY_TEAM;
        if (at[KEY_AXIS] < end && MY_COLUMN % 32 == 0 && MY_COLUMN < min(DEPTH, VALUE_DEPTH)) {
            prefetch_line(k_FIND(k_REACHED(at) + MY_COLUMN * k_STRIDE_${LANE_AXIS}));
            prefetch_line(v_FIND(v_REACHED(at) + MY_COLUMN * v_STRIDE_${LANE_AXIS}));
        }
    }
#endif
}

KERNEL attention(
//ARGS
)
{
    LOCAL_MEMORY(own);
    LOCATE(MY_BLOCK);
    const idx first_head = FIRST_HEAD(at), first_column = at[LANE_AXIS], split = first_column / (VALUE_DEPTH + 2);
#if SPLITS > 1
    // The lengths may not be ready yet, which does a prefetch no harm.
    const key_range likely = key_range_at(PASS, at);
    const idx ahead = KEYS_BEGIN(likely, at[QUERY_AXIS]), ahead_end = KEYS_END(likely, at[QUERY_AXIS]);
#else
    const idx ahead = 0, ahead_end = SIZE_${KEY_AXIS};
#endif
    for (int round = 0; round < (IN_CHAIN ? 2 : 1); round++)
        prefetch_round(PASS, at, ahead + (split + round * SPLITS) * ROUND, ahead_end);
    AWAIT_OPERANDS();
    const key_range range = key_range_at(PASS, at);
    for (int i = MY_ITEM; i < HEADS * ACROSS * 8; i += BLOCK_ITEMS) {
        MOVE_TO_HEAD(i / (ACROSS * 8));
        at[LANE_AXIS] = i % (ACROSS * 8);
        ((local float *)own->queries)[i] = at[LANE_AXIS] < DEPTH ? query_at(PASS, at) : 0.0f;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // The maximum never falls to -inf, so that a masked key adds exp(-inf) and not NaN.
    float tops[HEADS], totals[HEADS];
    float8 sums[HEADS];
    UNROLL for (int head = 0; head < HEADS; head++)
        tops[head] = -FLT_MAX, totals[head] = 0.0f, sums[head] = 0.0f;
    const idx end = KEYS_END(range, at[QUERY_AXIS]);
    _Pragma("nounroll") for (idx first = KEYS_BEGIN(range, at[QUERY_AXIS]) + split * ROUND; first < end; first += SPLITS * ROUND) {
        float scores[8] = {0.0f};
        float8 keys[KEYS_EACH], values[KEYS_EACH];
        MOVE_TO_HEAD(0);
        UNROLL for (int i = 0; i < KEYS_EACH; i++) {
            at[KEY_AXIS] = min((idx)(first + i * TEAMS + MY_TEAM), (idx)(end - 1));
            keys[i] = k_load8(k_PASS, k_REACHED(at) + MY_COLUMN * k_STRIDE_${LANE_AXIS}, k_STRIDE_${LANE_AXIS}, COUNT_WITHIN(DEPTH), true);
            values[i] = v_load8(v_PASS, v_REACHED(at) + MY_COLUMN * v_STRIDE_${LANE_AXIS}, v_STRIDE_${LANE_AXIS}, COUNT_WITHIN(VALUE_DEPTH), true);
        }
        prefetch_round(PASS, at, first + SPLITS * ROUND, end);
        UNROLL for (int head = 0; head < HEADS; head++) {
            const float8 query = own->queries[head][MY_ITEM % ACROSS];
            UNROLL for (int i = 0; i < KEYS_EACH; i++) {
#for lane < 8
                scores[head * KEYS_EACH + i] += query.s${lane} * keys[i].s${lane};
#endfor
            }
        }
        over_team(scores, KEYS_EACH * HEADS, ACROSS, false, (local float *)own->sums);
        UNROLL for (int head = 0; head < HEADS; head++) {
            float *const mine = scores + head * KEYS_EACH, top = tops[head];
            MOVE_TO_HEAD(head);
            UNROLL for (int i = 0; i < KEYS_EACH; i++) {
                const idx key = first + i * TEAMS + MY_TEAM;
                at[KEY_AXIS] = min(key, (idx)(end - 1));
                const float score = score_of(PASS, at, mine[i]);
                mine[i] = key < end ? score : -INFINITY;
                top = fmax(top, mine[i]);
            }
            if (top > tops[head]) {
                const float fade = FADE(tops[head] - top);
                sums[head] = IS_DROPPED(tops[head], fade) ? (float8)0.0f : sums[head] * fade;
                totals[head] *= fade;
                tops[head] = top;
            }
            UNROLL for (int i = 0; i < KEYS_EACH; i++) {
                const float weight = FADE(mine[i] - top);
                totals[head] += weight;
                if (!IS_DROPPED(mine[i], weight))
                    sums[head] += weight * values[i];
            }
        }
    }

    UNROLL for (int head = 0; head < HEADS; head++) {
        if (!MY_COLUMN)
            own->tops[MY_TEAM] = tops[head];
        barrier(CLK_LOCAL_MEM_FENCE);
        float top = tops[head];
        for (int team = 0; team < TEAMS; team++)
            top = fmax(top, own->tops[team]);
        const float fade = FADE(tops[head] - top);
        own->sums[MY_ITEM] = IS_DROPPED(tops[head], fade) ? (float8)0.0f : sums[head] * fade;
        if (!MY_COLUMN)
            own->totals[MY_TEAM] = totals[head] * fade;
        barrier(CLK_LOCAL_MEM_FENCE);
        MOVE_TO_HEAD(head);
        for (int column = MY_ITEM; column < STORED_COLUMNS && IS_HEAD(head); column += BLOCK_ITEMS) {
            float total = 0.0f, value = 0.0f;
            for (int team = 0; team < TEAMS; team++) {
                total += own->totals[team];
                value += ((const local float *)own->sums)[team * ACROSS * 8 + min(column, VALUE_DEPTH - 1)];
            }
            value = stored_value(column, value, top, total);
            at[LANE_AXIS] = first_column + column;
            //BINOP
            STORE(at, value);
        }
    }
}
