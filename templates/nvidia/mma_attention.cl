// Attention on a warp's tensor cores, with an online softmax. Each warp holds 16 queries in registers. The
// values of a block arrive while its scores are found, and the next keys while the values are added.
#operands q k v
#constants QUERY_AXIS KEY_AXIS DEPTH_AXIS // Of the space.
#constants DEPTH VALUE_DEPTH              // Rounded up to whole fragments.
#constants KEYS MATH_TYPE                 // In a block; and what is multiplied.
#for x in q k v
#constants ${x}_IS_RAW                    // It has that type, in rows of whole, aligned vectors.
#endfor
//PREFIX
#include "key_range.cl"
#include "nvidia/fragments.cl"
#include "nvidia/warp_matrix.cl"

#define QUERIES ${BLOCK_ITEMS / 2}
#define MY_LANE (MY_ITEM % 32)
#include "nvidia/attention_scores.cl"

#define q_LINES QUERIES
#define q_LINE_AXIS ${QUERY_AXIS}
#define k_LINE_AXIS ${KEY_AXIS}
#define v_LINE_AXIS ${KEY_AXIS}
#for x in q k
#define ${x}_LENGTH DEPTH
#define ${x}_AXIS ${DEPTH_AXIS}
#endfor
#define v_LENGTH VALUE_DEPTH
#define v_AXIS ${LANE_AXIS}
#define k_LINES KEYS
#define v_LINES KEYS

#for x in q k v
// The padding spreads neighbouring lines over the banks.
#define ${x}_PITCH (2 * ${x}_LENGTH + 16)
#define ${x}_VECTORS (${x}_LINES * ${x}_LENGTH / 8)

// The lines from `first`, with zeros from `end` on. `origin` is the offset of line 0.
INLINE void ${x}_fill(PARAMS, idx origin, idx first, idx end, local uchar *tile)
{
    UNROLL for (uint turn = 0; turn < ${x}_VECTORS; turn += BLOCK_ITEMS) {
        const int line = (turn + MY_ITEM) / (${x}_LENGTH / 8), column = (turn + MY_ITEM) % (${x}_LENGTH / 8) * 8;
        const int count = first + line >= end ? 0 : SIZE_${${x}_AXIS} == ${x}_LENGTH ? 8 : clamp((int)SIZE_${${x}_AXIS} - column, 0, 8);
        const idx offset = origin + (first + line) * ${x}_STEP_${${x}_LINE_AXIS} + column * ${x}_STEP_${${x}_AXIS};
        local uchar *const place = tile + line * ${x}_PITCH + 2 * column;
        if (${x}_VECTORS % BLOCK_ITEMS && line >= ${x}_LINES)
            break;
#if ${x}_IS_RAW && defined(copy_async)
        copy_async16(place, ${x}_FIND(count ? offset : 0), 2 * count);
#elif ${x}_IS_RAW
        *(local uint4 *)place = count ? *(global const uint4 *)${x}_FIND(offset) : (uint4)0;
#else
        *(local uint4 *)place = pack8_${MATH_TYPE}(${x}_load8(${x}_PASS, offset, ${x}_STEP_${${x}_AXIS}, count, true));
#endif
    }
    commit_copies();
}
#endfor

#define AWAIT_TILE() await_copies(0); barrier(CLK_LOCAL_MEM_FENCE)

INLINE void find_scores(const uint4 *queries, local const uchar *keys, float *scores)
{
    UNROLL for (int i = 0; i < KEYS / 2; i++)
        scores[i] = 0.0f;
    UNROLL for (int step = 0; step < DEPTH / 16; step++)
        UNROLL for (int i = 0; i < KEYS / 16; i++) {
            const uint4 both = load_matrices(keys + (16 * i + MY_LANE / 16 * 8 + MY_LANE % 8) * k_PITCH + 32 * step + (MY_LANE & 8) * 2);
            mma_${MATH_TYPE}(queries[step], both.lo, scores + 8 * i);
            mma_${MATH_TYPE}(queries[step], both.hi, scores + 8 * i + 4);
        }
}

// Scores lie just as the second product takes its weights.
INLINE void add_values(const float *weights, local const uchar *values, float *sums)
{
    UNROLL for (int step = 0; step < KEYS / 16; step++) {
        const uint4 packed = pack8_${MATH_TYPE}(vload8(step, weights));
        UNROLL for (int i = 0; i < VALUE_DEPTH / 16; i++) {
            const uint4 both = transpose_matrices(values + (16 * step + MY_LANE % 16) * v_PITCH + 32 * i + MY_LANE / 16 * 16);
            mma_${MATH_TYPE}(packed, both.lo, sums + 8 * i);
            mma_${MATH_TYPE}(packed, both.hi, sums + 8 * i + 4);
        }
    }
}

KERNEL attention(
//ARGS
)
{
    local uint4 tiles[${(QUERIES * q_PITCH > KEYS * (k_PITCH + v_PITCH) ? QUERIES * q_PITCH : KEYS * (k_PITCH + v_PITCH)) / 16}];
    local uchar *const keys = (local uchar *)tiles, *const values = keys + KEYS * k_PITCH;
    // Causal tiles come longest first, so that the short ones fill the end.
    LOCATE((idx)(get_num_groups(0) - 1 - get_group_id(0)));
    const tile_keys seen = keys_of_tile(PASS, at);
    const idx first_query = at[QUERY_AXIS] + MY_ITEM / 32 * 16, k_origin = k_REACHED(at), v_origin = v_REACHED(at);
    const idx end = min(seen.end, seen.range.length);
    q_fill(PASS, q_REACHED(at), 0, SIZE_${QUERY_AXIS} - at[QUERY_AXIS], keys);
    AWAIT_TILE();
    uint4 queries[DEPTH / 16];
    UNROLL for (int step = 0; step < DEPTH / 16; step++)
        queries[step] = load_matrices(keys + (MY_ITEM / 32 * 16 + MY_LANE % 16) * q_PITCH + 32 * step + MY_LANE / 16 * 16);
    barrier(CLK_LOCAL_MEM_FENCE);
    k_fill(PASS, k_origin, seen.begin, end, keys);

    at[QUERY_AXIS] = first_query + MY_LANE / 4;
    const idx own_end = first_query < SIZE_${QUERY_AXIS} ? KEYS_END(seen.range, first_query + 15) : 0;
    float scores[KEYS / 2], sums[VALUE_DEPTH / 2] = {0.0f};
    softmax_state rows = {{-INFINITY, -INFINITY}};
    _Pragma("nounroll") for (idx block = seen.begin; block < seen.end; block += KEYS) {
        at[KEY_AXIS] = block + MY_LANE % 4 * 2;
        AWAIT_TILE();
        v_fill(PASS, v_origin, block, end, values);
        if (block < own_end) {
            const bool has_mask = mask_matters(PASS, at);
            find_scores(queries, keys, scores);
            hide(PASS, at, seen.range, first_query, has_mask, scores);
        }
        AWAIT_TILE();
        k_fill(PASS, k_origin, block + KEYS, end, keys);
        if (block < own_end) {
            weigh(scores, &rows);
            shrink_sums(&rows, sums);
            add_values(scores, values, sums);
        }
    }
    await_copies(0);
    drop_hidden_values(PASS, at, seen, rows.base, sums);

    gather_sums(rows.total, sums);
    UNROLL for (int row = 0; row < 2; row++, at[QUERY_AXIS] += 8)
        UNROLL for (int run = 0; run < VALUE_DEPTH / 4 / LANES; run++) {
            vec value;
            if (!find_result(PASS, at, rows.total, sums, row, run, &value))
                continue;
            //BINOP
            STORE(at, value);
        }
}
