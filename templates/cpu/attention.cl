// Attention with an online softmax on a CPU. A work-item takes up to TEAMS vectors of queries through all keys, KEYS at a time.
// Both products broadcast keys and values over those vectors, so the softmax needs no sums across lanes.
#operands q k v
#constants DEPTH TEAMS KEYS
#constants PANEL // The vectors that are summed in registers. It divides KEYS.
#define mask_RUN ${QUERIES_EACH}
#chains
//PREFIX
#include "key_range.cl"
#include "lib/exp.cl"
#include "query_lanes.cl"

#define COLUMNS SIZE_${LANE_AXIS}
#define REST ${COLUMNS % PANEL}
#define WHOLE(count) (CEIL_DIV(count, LANES) * LANES)

// Copies rows as floats, and zeros for those past `count`. Returns whether all are finite.
#for x in q k v
INLINE bool ${x}_stage(PARAMS, const idx *at, idx step, int rows, int count, int columns, float *staged)
{
    vec zeros = 0.0f;
    _Pragma("nounroll") for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column += LANES) {
            const vec run = row >= count ? (vec)0.0f
                : ${x}_load16(${x}_PASS, ${x}_REACHED(at) + row * step + column * ${x}_STRIDE_${LANE_AXIS}, ${x}_STRIDE_${LANE_AXIS},
                              columns % LANES ? min(LANES, columns - column) : LANES, true);
            *(vec *)(staged + row * WHOLE(columns) + column) = run;
            zeros = as_float16(as_int16(zeros) | as_int16(run - run));
        }
    return !any(isnan(zeros));
}
#endfor

#for n in PANEL REST
#if n > 0
// sums[i] is the sum over t of scalars[i * apart + t * step] * vectors[t].
INLINE void multiply${n}(const float *scalars, int apart, int step, const vec *vectors, int terms, vec *sums)
{
    UNROLL for (int i = 0; i < ${n}; i++)
        sums[i] = 0.0f;
    _Pragma("nounroll") for (int t = 0; t < terms; t++)
        UNROLL for (int i = 0; i < ${n}; i++)
            sums[i] += scalars[i * apart + t * step] * vectors[t];
}

// A block's share is summed by itself first, which keeps the error small over many keys.
INLINE void add_values${n}(const float *values, const vec *weights, int keys, vec fade, vec *sums)
{
    vec shares[${n}];
    multiply${n}(values, 1, WHOLE(COLUMNS), weights, keys, shares);
    UNROLL for (int i = 0; i < ${n}; i++)
        sums[i] = sums[i] * fade + shares[i];
}
#endif
#endfor

APART void add_visible_values(const float *values, const vec *weights, int keys, const vec *fade, vec *sums)
{
    for (int i = 0; i < COLUMNS; i++) {
        sums[i] = UNLESS_HIDDEN(*fade, sums[i]);
        _Pragma("nounroll") for (int key = 0; key < keys; key++)
            sums[i] += UNLESS_HIDDEN(weights[key], values[key * WHOLE(COLUMNS) + i]);
    }
}

typedef struct {
    vec queries[DEPTH], sums[COLUMNS], top, total;
} team;

// Gives the weights of the staged keys, and what the earlier ones must be multiplied by.
INLINE vec weigh(PARAMS, const idx *at, key_range range, int query, const float *keys, int count, team *self, vec *weights)
{
    vec top = self->top, total = 0.0f;
    _Pragma("nounroll") for (int key = 0; key < count; key += PANEL) {
        vec scores[PANEL];
        multiply${PANEL}(keys + key * WHOLE(DEPTH), WHOLE(DEPTH), 1, self->queries, DEPTH, scores);
        UNROLL for (int i = 0; i < PANEL; i++)
            weights[key + i] = scores[i];
    }
    _Pragma("nounroll") for (int key = 0; key < count; key++) {
        weights[key] = adjust(PASS, weights[key], at, range, query, key);
        top = weights[key] > top ? weights[key] : top;
    }
    _Pragma("nounroll") for (int key = 0; key < count; key++) {
        const vec weight = exp_of_nonpositive(weights[key] - top);
        weights[key] = MARK_HIDDEN(weight, weights[key]);
        total += weight;
    }
    const vec fade = exp_of_nonpositive(self->top - top), marked = MARK_HIDDEN(fade, self->top);
    self->total = self->total * fade + total;
    self->top = top;
    return marked;
}

KERNEL attention(
//ARGS
)
{
    team teams[TEAMS];
    vec weights[KEYS], key_runs[KEYS * WHOLE(DEPTH) / LANES], value_runs[KEYS * WHOLE(COLUMNS) / LANES];
    float *const keys = (float *)key_runs, *const values = (float *)value_runs;
    LOCATE(MY_BLOCK);
    const key_range range = key_range_at(PASS, at);
    const idx first_query = at[QUERY_AXIS];
    const int queries = min((idx)(TEAMS * LANES), (idx)(END_${QUERY_AXIS} - first_query));
    _Pragma("nounroll") for (int query = 0; query < queries; query += LANES) {
        team *const self = teams + query / LANES;
        at[QUERY_AXIS] = first_query + query;
        q_stage(PASS, at, q_STEP_${QUERY_AXIS}, LANES, queries - query, DEPTH, keys);
        _Pragma("nounroll") for (int i = 0; i < DEPTH; i++)
            for (int lane = 0; lane < LANES; lane++)
                ((float *)self->queries)[i * LANES + lane] = keys[lane * WHOLE(DEPTH) + i];
        _Pragma("nounroll") for (int i = 0; i < COLUMNS; i++)
            self->sums[i] = 0.0f;
        // The maximum never falls to -inf, so that a masked key adds exp(-inf) and not NaN.
        self->top = -FLT_MAX, self->total = 0.0f;
    }

    at[QUERY_AXIS] = first_query;
    const idx end = KEYS_END(range, first_query + queries - 1);
    bool has_garbage = false; // Some value so far is NaN or infinite.
    for (at[KEY_AXIS] = KEYS_BEGIN(range, first_query); at[KEY_AXIS] < end; at[KEY_AXIS] += KEYS) {
        const int staged = min((idx)KEYS, (idx)(end - at[KEY_AXIS]));
        k_stage(PASS, at, k_STEP_${KEY_AXIS}, CEIL_DIV(staged, PANEL) * PANEL, staged, DEPTH, keys);
        has_garbage |= !v_stage(PASS, at, v_STEP_${KEY_AXIS}, staged, staged, COLUMNS, values);
        _Pragma("nounroll") for (int query = 0; query < queries; query += LANES) {
            team *const self = teams + query / LANES;
            const int count = min((idx)staged, (idx)(KEYS_END(range, first_query + query + LANES - 1) - at[KEY_AXIS]));
            const vec fade = weigh(PASS, at, range, query, keys, count, self, weights);
            if (HIDES && has_garbage) {
                add_visible_values(values, weights, count, &fade, self->sums);
                continue;
            }
            _Pragma("nounroll") for (int i = 0; i + PANEL <= COLUMNS; i += PANEL)
                add_values${PANEL}(values + i, weights, count, fade, self->sums + i);
#if REST
            add_values${REST}(values + COLUMNS - REST, weights, count, fade, self->sums + COLUMNS - REST);
#endif
        }
    }

    _Pragma("nounroll") for (int query = 0; query < queries; query++) {
        const team *const self = teams + query / LANES;
        const float total = ((const float *)&self->total)[query % LANES], scale = 1.0f / total;
        _Pragma("nounroll") for (int column = 0; column < COLUMNS; column += LANES) {
            float lanes[LANES];
            UNROLL for (int i = 0; i < LANES; i++)
                lanes[i] = ((const float *)self->sums)[(COLUMNS % LANES ? min(column + i, COLUMNS - 1) : column + i) * LANES + query % LANES];
            vec value = total == 0.0f ? (vec)0.0f : vload16(0, lanes) * scale;
            at[QUERY_AXIS] = first_query + query;
            at[LANE_AXIS] = column;
            //BINOP
            STORE(at, value);
        }
    }
}
