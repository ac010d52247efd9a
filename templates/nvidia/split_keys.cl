// As portable/split_keys.cl, on tensor cores, for up to 8 heads. A warp takes 16 keys at a time, straight
// from global memory: the order of a product's terms and of its lines is free, so whole vectors serve as
// fragments. Scores come out as heads by keys, which is just how the second product takes its weights.
#operands k v // Of one 16-bit type, in aligned rows of 64 or 128.
#constants QUERY_AXIS
#chains
//PREFIX
#include "nvidia/fragments.cl"
#include "nvidia/warp_matrix.cl"
#include "portable/key_splits.cl"

#define WARPS ${BLOCK_ITEMS / 32}
#define MY_WARP (MY_ITEM / 32)
#define MY_LINE (MY_ITEM % 32 / 4)
#define MY_QUARTER (MY_ITEM % 4)
// The four whose scores and values a work-item has.
#define MY_KEY(i) ((i) / 2 * 8 + 2 * MY_QUARTER + (i) % 2)
#define KEYS_APART (16 * WARPS * SPLITS)

typedef struct {
    uint4 queries[HEADS][DEPTH / 8 + 4];
    float sums[WARPS][HEADS][VALUE_DEPTH + 4], tops[WARPS][HEADS], totals[WARPS][HEADS];
} local_memory;

INLINE float of_head(float value, int head) { return as_float(shuffle_from(as_uint(value), 4 * head)); }

INLINE uint2 transposed(uint first, uint second) { return (uint2)(first & 0xffff | second << 16, first >> 16 | second & 0xffff0000); }

INLINE void prefetch_keys(PARAMS, idx *at, idx first, idx end)
{
    at[KEY_AXIS] = first + MY_ITEM % 32 / 2;
    UNROLL for (int column = 0; column < DEPTH && at[KEY_AXIS] < end; column += 64) {
        prefetch_line(k_FIND(k_REACHED(at) + column + MY_ITEM % 2 * 32));
        prefetch_line(v_FIND(v_REACHED(at) + column + MY_ITEM % 2 * 32));
    }
}

// `top` and `total` are of head MY_LINE, and the sums of heads 2 * MY_QUARTER and the next.
INLINE void add_keys(PARAMS, idx *at, idx first, idx end, const local uint4 *query, float *top, float *total, float (*sums)[4])
{
    uint4 keys[2][DEPTH / 32], values[4][VALUE_DEPTH / 64];
    UNROLL for (int i = 0; i < 2; i++) {
        at[KEY_AXIS] = min((idx)(first + 8 * i + MY_LINE), (idx)(end - 1));
        UNROLL for (int j = 0; j < DEPTH / 32; j++)
            keys[i][j] = ((global const uint4 *)k_FIND(k_REACHED(at)))[4 * j + MY_QUARTER];
    }
    UNROLL for (int i = 0; i < 4; i++) {
        at[KEY_AXIS] = min((idx)(first + MY_KEY(i)), (idx)(end - 1));
        UNROLL for (int j = 0; j < VALUE_DEPTH / 64; j++)
            values[i][j] = ((global const uint4 *)v_FIND(v_REACHED(at)))[8 * j + MY_LINE];
    }
    float products[2][4] = {{0.0f}}, scores[4], new_top = *top;
    UNROLL for (int j = 0; j < DEPTH / 32; j++) {
        const uint4 terms = query[4 * j + MY_QUARTER];
        UNROLL for (int i = 0; i < 2; i++) {
            mma_${k_TYPE}((uint4)(terms.x, 0, terms.y, 0), keys[i][j].lo, products[i]);
            mma_${k_TYPE}((uint4)(terms.z, 0, terms.w, 0), keys[i][j].hi, products[i]);
        }
    }
    UNROLL for (int i = 0; i < 4; i++) {
        at[KEY_AXIS] = min((idx)(first + MY_KEY(i)), (idx)(end - 1));
        const float score = score_of(PASS, at, products[i / 2][i % 2]);
        scores[i] = first + MY_KEY(i) < end ? score : -INFINITY;
        new_top = fmax(new_top, scores[i]);
    }
    UNROLL for (int mask = 1; mask < 4; mask *= 2)
        new_top = fmax(new_top, shuffle_xor(new_top, mask));
    // A negative fade drops the sums.
    const float fade = FADE(*top - new_top), marked = IS_DROPPED(*top, fade) ? -1.0f : fade;
    const float fades[2] = {of_head(marked, 2 * MY_QUARTER), of_head(marked, 2 * MY_QUARTER + 1)};
    *top = new_top;
    *total *= fade;
    float weights[4];
    UNROLL for (int i = 0; i < 4; i++) {
        *total += weights[i] = FADE(scores[i] - new_top);
        const bool any_head_needs_it = ballot(!IS_DROPPED(scores[i], weights[i])) >> MY_QUARTER & 0x11111111;
        UNROLL for (int j = 0; j < VALUE_DEPTH / 64; j++)
            values[i][j] = any_head_needs_it ? values[i][j] : (uint4)0;
    }
    const uint2 halves = (uint2)(pack_${k_TYPE}(vload2(0, weights)), pack_${k_TYPE}(vload2(1, weights)));
#for pair < VALUE_DEPTH / 16
    UNROLL for (int i = 0; i < 4; i++)
        sums[${pair}][i] = fades[i % 2] < 0.0f ? 0.0f : sums[${pair}][i] * fades[i % 2];
    mma_${k_TYPE}((uint4)(transposed(values[0][${pair / 4}].s${pair % 4}, values[1][${pair / 4}].s${pair % 4}),
                     transposed(values[2][${pair / 4}].s${pair % 4}, values[3][${pair / 4}].s${pair % 4})), halves, sums[${pair}]);
#endfor
}

KERNEL attention(
//ARGS
)
{
    LOCAL_MEMORY(own);
    LOCATE(MY_BLOCK);
    const idx first_head = FIRST_HEAD(at), first_column = at[LANE_AXIS], skipped = 16 * (MY_WARP * SPLITS + first_column / (VALUE_DEPTH + 2));
    // The lengths may not be ready yet, which does a prefetch no harm.
    key_range range = key_range_at(PASS, at);
    for (int round = 0; round < 2; round++)
        prefetch_keys(PASS, at, KEYS_BEGIN(range, at[QUERY_AXIS]) + skipped + round * KEYS_APART, KEYS_END(range, at[QUERY_AXIS]));
    AWAIT_OPERANDS();
    range = key_range_at(PASS, at);
    for (int i = MY_ITEM; i < HEADS * DEPTH; i += BLOCK_ITEMS) {
        MOVE_TO_HEAD(i / DEPTH);
        at[LANE_AXIS] = i % DEPTH;
        ((local ushort *)own->queries[i / DEPTH])[i % DEPTH] = pack_${k_TYPE}((float2)query_at(PASS, at));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // The maximum never falls to -inf, so that a masked key adds exp(-inf) and not NaN.
    float top = -FLT_MAX, total = 0.0f, sums[VALUE_DEPTH / 16][4] = {{0.0f}};
    const idx end = KEYS_END(range, at[QUERY_AXIS]);
    MOVE_TO_HEAD(0);
    _Pragma("nounroll") for (idx first = KEYS_BEGIN(range, at[QUERY_AXIS]) + skipped; first < end; first += KEYS_APART) {
        prefetch_keys(PASS, at, first + 2 * KEYS_APART, end);
        add_keys(PASS, at, first, end, own->queries[MY_LINE % HEADS], &top, &total, sums);
    }
    UNROLL for (int mask = 1; mask < 4; mask *= 2)
        total += shuffle_xor(total, mask);
    if (MY_LINE < HEADS && !MY_QUARTER)
        own->tops[MY_WARP][MY_LINE] = top, own->totals[MY_WARP][MY_LINE] = total;
    UNROLL for (int head = 0; head < 2; head++)
        if (2 * MY_QUARTER + head < HEADS)
            UNROLL for (int i = 0; i < VALUE_DEPTH / 16; i += 2)
                *(local float4 *)&own->sums[MY_WARP][2 * MY_QUARTER + head][i / 4 * 64 + 8 * MY_LINE + i % 4 * 2] =
                    (float4)(sums[i][head], sums[i][2 + head], sums[i + 1][head], sums[i + 1][2 + head]);
    barrier(CLK_LOCAL_MEM_FENCE);

    _Pragma("nounroll") for (int i = MY_ITEM; i < HEADS * STORED_COLUMNS && IS_HEAD(i / STORED_COLUMNS); i += BLOCK_ITEMS) {
        const int head = i / STORED_COLUMNS, column = i % STORED_COLUMNS;
        float sum = total = 0.0f;
        top = -FLT_MAX;
        UNROLL for (int warp = 0; warp < WARPS; warp++)
            top = fmax(top, own->tops[warp][head]);
        UNROLL for (int warp = 0; warp < WARPS; warp++) {
            const float fade = FADE(own->tops[warp][head] - top), part = own->sums[warp][head][column];
            total += own->totals[warp][head] * fade;
            sum += IS_DROPPED(own->tops[warp][head], fade) ? 0.0f : part * fade;
        }
        MOVE_TO_HEAD(head);
        at[LANE_AXIS] = first_column + column;
        vec value = stored_value(column, sum, top, total);
        //BINOP
        STORE(at, value);
    }
}
