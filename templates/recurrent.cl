// Takes ROWS sequences through all their steps. The result is [steps, directions, batch, hidden]. A work-item
// owns the same columns of every gate, so only the new h passes through local memory.
#operands x bias first last [lengths] // `first` and `last` are the states.
#operands weights                     // [directions, blocks, hidden, gates, WIDTH]
#constants CELL GATES HIDDEN REVERSED // One of those below; the last is about direction 0.
//PREFIX
#include "lib/exp.cl"

#define TANH 0
#define RELU 1
#define GRU 2
#define LSTM 3

#define ROWS BLOCK_2
#define WIDTH (BLOCK_ITEMS * LANES)
#define BLOCKS CEIL_DIV(HIDDEN, WIDTH)
#define EACH_ROW UNROLL for (int row = 0; row < ROWS; row++)
#define EACH_GATE UNROLL for (int gate = 0; gate < GATES; gate++)
#define EACH_BLOCK for (int block = 0; at[3] = block * WIDTH + MY_ITEM * LANES, block < BLOCKS; block++)
// The lanes at `at` of the gate or the state that starts `further` on.
#for name in x first
#define ${name}_LANES(further) ${name}_load${LANES}(${name}_PASS, \
    ${name}_REACHED(at) + (further) + at[3] * ${name}_STRIDE_3, ${name}_STRIDE_3, HIDDEN - at[3], false)
#endfor
#define BIAS(gate) bias_load${LANES}(bias_PASS, bias_REACHED(at) + ((gate) * HIDDEN + at[3]) * bias_STRIDE_1, bias_STRIDE_1, HIDDEN - at[3], false)
#define SAVE_LAST(further, value) last_save${LANES}(last_PASS, \
    last_REACHED(at) + (further) + at[3] * last_STRIDE_3, last_STRIDE_3, HIDDEN - at[3], value)

INLINE vec opening(vec x)
{
    const vec small = exp_of_nonpositive(-fabs(x));
    return (x < 0.0f ? small : (vec)1.0f) / (1.0f + small);
}

// The subtraction cancels near 0, where a series takes over.
INLINE vec squashed(vec x)
{
    const vec small = exp_of_nonpositive(-2.0f * fabs(x)), square = x * x;
    const vec series = x + x * square * (-1.0f / 3 + square * (2.0f / 15 - square * (17.0f / 315)));
    return square < 0.02f ? series : copysign((1.0f - small) / (1.0f + small), x);
}

// Gives the next h, from the shares that the input and the state have in each gate.
INLINE vec advance(const vec *given, const vec *sums, vec h, vec *c)
{
    const vec first_gate = given[0] + sums[0];
#if CELL == TANH
    return squashed(first_gate);
#elif CELL == RELU
    return first_gate < 0.0f ? (vec)0.0f : first_gate;
#elif CELL == GRU
    const vec kept = opening(first_gate);
    return (1.0f - kept) * squashed(given[2] + opening(given[1] + sums[1]) * sums[2]) + kept * h;
#else
    *c = opening(given[2] + sums[2]) * *c + opening(first_gate) * squashed(given[3] + sums[3]);
    return opening(given[1] + sums[1]) * squashed(*c);
#endif
}

KERNEL recurrent(
//ARGS
)
{
    local float h[2][ROWS][BLOCKS * WIDTH];
    vec c[ROWS][BLOCKS];
    LOCATE(MY_BLOCK);
    const idx first_row = at[2], last_row = END_2 - 1;
    EACH_ROW EACH_BLOCK {
        at[2] = min((idx)(first_row + row), last_row);
        vstore${LANES}(first_LANES(0), 0, &h[0][row][at[3]]);
        c[row][block] = CELL == LSTM ? first_LANES(first_STRIDE_0) : (vec)0.0f;
    }
    for (idx step = 0; step < SIZE_0; step++) {
#if BLOCK_ITEMS > 1
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        const int now = step & 1;
        at[0] = REVERSED || at[1] ? SIZE_0 - 1 - step : step;
        // Going to and fro, each step starts on the weights that are still in the cache.
        for (int turn = 0; turn < BLOCKS; turn++) {
            const int block = now ? BLOCKS - 1 - turn : turn;
            at[3] = block * WIDTH + MY_ITEM * LANES;
            vec sums[ROWS][GATES];
            EACH_ROW EACH_GATE
                sums[row][gate] = BIAS(gate);
            const idx start = weights_REACHED(at) + block * (idx)(HIDDEN * GATES * WIDTH) + MY_ITEM * LANES;
            for (int k = 0; k < HIDDEN; k++)
                EACH_GATE {
                    const vec weight = weights_load${LANES}(weights_PASS, start + (k * GATES + gate) * WIDTH, 1, LANES, true);
                    EACH_ROW
                        sums[row][gate] += h[now][row][k] * weight;
                }
            EACH_ROW {
                at[2] = min((idx)(first_row + row), last_row);
                vec given[GATES], cell = c[row][block];
                EACH_GATE
                    given[gate] = x_LANES(at[0] * x_STRIDE_0 + gate * HIDDEN * x_STRIDE_3);
                const vec old = vload${LANES}(0, &h[now][row][at[3]]);
                vec value = advance(given, sums[row], old, &cell);
#ifdef lengths
                const bool has_ended = at[0] >= lengths_READ(lengths_REACHED(at));
#else
                const bool has_ended = false;
#endif
                vstore${LANES}(has_ended ? old : value, 0, &h[1 - now][row][at[3]]);
                c[row][block] = has_ended ? c[row][block] : cell;
                value = has_ended ? (vec)0.0f : value;
                if (inside && first_row + row <= last_row && at[3] < HIDDEN) {
                    //BINOP
                    STORE(at, value);
                }
            }
        }
    }
    EACH_ROW EACH_BLOCK {
        at[2] = first_row + row;
        if (!inside || at[2] > last_row || at[3] >= HIDDEN)
            continue;
        SAVE_LAST(0, vload${LANES}(0, &h[SIZE_0 & 1][row][at[3]]));
        if (CELL == LSTM)
            SAVE_LAST(last_STRIDE_0, c[row][block]);
    }
}
