// Softmaxes and norms of rows that lie along the lane axis. The BLOCK_ITEMS work-items of a team
// read their row once, and keep it.
#operands x [y]               // For SOFTMAX_GRAD, dy and y.
#constants KIND EPS           // One of those below, and what a norm adds to its variance.
#constants TURNS IN_REGISTERS // The vectors that a work-item can keep, and whether to unroll them.
#chains
//PREFIX
#include "lib/exp.cl"
#include "lib/team.cl"

#define SOFTMAX 0
#define LOG_SOFTMAX 1
#define SOFTMAX_GRAD 2
#define LAYER_NORM 3
#define RMS_NORM 4

#define LENGTH SIZE_${LANE_AXIS}

#if IN_REGISTERS
#define TURN_LOOP UNROLL for (int turn = 0; turn < TURNS; turn++)
#else
#define TURN_LOOP for (int turn = 0; turn < CEIL_DIV(LENGTH, BLOCK_ITEMS * LANES); turn++)
#endif
// Moves `at` to each of this work-item's vectors.
#define EACH_TURN TURN_LOOP if (at[LANE_AXIS] = (turn * BLOCK_ITEMS + MY_ITEM) * LANES, at[LANE_AXIS] < LENGTH)

// The sum or the largest of all lanes of the whole team.
INLINE float over_row(vec part, bool largest, local float *shared)
{
#if LANES > 1
    UNROLL for (int left = LANES; left > 1; left /= 2)
        part = (vec)(COMBINE(part.even, part.odd), part.hi);
    float total = part.s0;
#else
    float total = part;
#endif
    over_team(&total, 1, BLOCK_ITEMS, largest, shared);
    return total;
}

// Puts `filler` in the lanes that lie past the end of the row.
INLINE vec padded(PARAMS, vec lanes, const idx *at, float filler)
{
#if !LANES_ARE_WHOLE
    const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#if !IN_REGISTERS
    if (LANES_INSIDE(at) == LANES)
        return lanes;
#endif
    return vload${LANES}(0, numbers) < (float)(LENGTH - at[LANE_AXIS]) ? lanes : (vec)filler;
#else
    return lanes;
#endif
}

typedef struct {
    float totals[GROUP_SIZE];
} local_memory;

KERNEL row(
//ARGS
)
{
#if BLOCK_ITEMS > FEWEST_SUBGROUP_ITEMS
    LOCAL_MEMORY(own);
    local float *const shared = own->totals;
#else
    local float *const shared = 0;
#endif
    LOCATE(MY_BLOCK);
#if KIND == LAYER_NORM
    const float pivot = x_READ(x_REACHED(at));
#endif
    vec kept[TURNS], sum = 0.0f;
    EACH_TURN
        kept[turn] = x_LOAD_AT(at);
#ifdef DIALECT
    EACH_TURN
        if (MY_BLOCK < 512)
            PREFETCH_CONSTANTS(at)
#endif

#if KIND == SOFTMAX || KIND == LOG_SOFTMAX
    // The maximum never falls to -inf, so that a masked element adds exp(-inf) and not NaN.
    vec largest = -FLT_MAX;
    EACH_TURN {
        kept[turn] = padded(PASS, kept[turn], at, -INFINITY);
        largest = kept[turn] > largest ? kept[turn] : largest;
    }
    const float top = over_row(largest, true, shared);
    EACH_TURN {
        const vec weight = exp_of_nonpositive(kept[turn] - top);
        kept[turn] = KIND == SOFTMAX ? weight : kept[turn] - top;
        sum += weight;
    }
    const float total = over_row(sum, false, shared);
    const float scale = KIND == LOG_SOFTMAX || total == 0.0f ? 1.0f : 1.0f / total;
    const float shift = KIND == LOG_SOFTMAX ? log(total) : 0.0f;
#elif KIND == SOFTMAX_GRAD
    EACH_TURN
        sum += kept[turn] * y_LOAD_AT(at);
    const float shift = over_row(sum, false, shared);
#define scale y_LOAD_AT(at)
#elif KIND == LAYER_NORM
    // Summing distances from an element makes the mean of a constant row exact. What is lost in
    // rounding the mean to a float shows in the distances from it, and is taken off too.
    EACH_TURN
        sum += padded(PASS, kept[turn] - pivot, at, 0.0f);
    const float mean = pivot + over_row(sum, false, shared) * (1.0f / LENGTH);
    vec distances = 0.0f, squares = 0.0f;
    EACH_TURN {
        kept[turn] = padded(PASS, kept[turn] - mean, at, 0.0f);
        distances += kept[turn];
        squares += kept[turn] * kept[turn];
    }
    const float shift = over_row(distances, false, shared) * (1.0f / LENGTH);
    const float variance = over_row(squares, false, shared) * (1.0f / LENGTH) - shift * shift;
    const float scale = rsqrt(fmax(variance, 0.0f) + EPS);
#elif KIND == RMS_NORM
    EACH_TURN
        sum += kept[turn] * kept[turn];
    const float shift = 0.0f, scale = rsqrt(over_row(sum, false, shared) * (1.0f / LENGTH) + EPS);
#endif

    if (!inside)
        return;
    EACH_TURN {
        vec value = (kept[turn] - shift) * scale;
        //BINOP
        STORE(at, value);
    }
}
