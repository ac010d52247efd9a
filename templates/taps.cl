// Each result element combines a few elements of x, its taps: pools, their gradients, im2col,
// col2im, upsampling and padding. A point of the space names one tap of one result element, and the
// reach of x says where that tap lies. Rules with several taps have the space [N, C, H, W] and then
// two axes of taps.
#operands x [winners]             // The latter is what RULE_ARGMAX gave, for RULE_MAX_GRAD.
#constants RULE_COPY RULE_MAX RULE_ARGMAX RULE_MEAN RULE_BILINEAR // One of these eight is 1;
#constants RULE_COLUMN_SUM RULE_MEAN_GRAD RULE_MAX_GRAD // src/lower/taps.h explains them,
#constants VISITS_EVERY_TAP SCANS_IMAGE // and these.
#constants OUTSIDE_IS_FILL OUTSIDE_IS_MIRRORED FILL // Failing both, the edge repeats.
#constants LANES_SHARE_TAPS       // The lanes run along an axis that passes straight from x.
#constants X_LANE_AXIS LANE_SCALE // Their taps' axis in x, and even spacing there or 0.
#constants X_IS_EMPTY NEEDS_LONG  // The latter for places, where idx would not do.
#chains
//PREFIX
#include "lib/sweep.cl"

#if NEEDS_LONG
typedef long wide;
#else
typedef idx wide;
#endif
#define NO_TAP INT_MAX
#define IS_BACKWARD (RULE_COLUMN_SUM || RULE_MEAN_GRAD || RULE_MAX_GRAD)
#for name in TAPS STRIDE DILATION PAD COUNTED_BEGIN COUNTED_END
#arguments [${name}_0 ${name}_1] // Of the window, down and across. A mean counts what is COUNTED.
#define WINDOW_${name}(axis) ((axis) ? ${name}_1 : ${name}_0)
#endfor

// Where one tap lies.

typedef struct {
    idx index[x_RANK]; // Always inside x.
    bool counts;       // If not, the tap stands for FILL.
    float weight;
    int number; // Its place in the window.
} tap;

// The index along `axis` of x is place / divisor.
INLINE void follow_reach(tap *found, const idx *at, int axis, wide size, bool may_leave, wide place,
                         wide divisor)
{
#if RULE_BILINEAR
    if (axis >= 2 && (axis == 2 ? SIZE_4 : SIZE_5) == 2) {
        const bool is_second = at[axis + 2];
        const wide past = max(place - (is_second ? divisor : 0), (wide)0) % divisor;
        found->weight *= (float)(is_second ? past : divisor - past) / (float)divisor;
        found->counts &= !is_second || past > 0; // A weight of 0 must not spread an infinity.
    }
#endif
    if (may_leave) {
        const wide last = size * divisor - 1;
        if (OUTSIDE_IS_FILL)
            found->counts &= place >= 0 && place <= last;
        if (OUTSIDE_IS_MIRRORED)
            place = min(max(place, -place), 2 * last - place);
        place = max(min(place, last), (wide)0);
    }
    found->index[axis] = place / divisor;
}

#if RULE_MEAN || RULE_MEAN_GRAD
INLINE float counted_along(PARAMS, int axis, wide position)
{
    const wide start = position * WINDOW_STRIDE(axis) - WINDOW_PAD(axis);
    const wide end = min((wide)(start + WINDOW_TAPS(axis)), (wide)WINDOW_COUNTED_END(axis));
    return max(end - max(start, (wide)WINDOW_COUNTED_BEGIN(axis)), (wide)1);
}

INLINE float window_area(PARAMS, const idx *at)
{
    return counted_along(PASS, 0, at[2]) * counted_along(PASS, 1, at[3]);
}
#endif

#if IS_BACKWARD || SCANS_IMAGE
// Gives the place, along `axis`, that an element of the image has in a window, and drops the tap if
// the window misses it. One of the two is the result's; the last two axes of x give the other.
INLINE wide place_in_window(tap *found, const idx *at, int axis)
{
    const wide own = at[2 + axis], other = found->index[x_RANK - 2 + axis];
    const wide position = IS_BACKWARD ? other : own, element = IS_BACKWARD ? own : other;
    const wide distance = element + WINDOW_PAD(axis) - position * WINDOW_STRIDE(axis);
    const wide dilation = WINDOW_DILATION(axis), place = distance / dilation;
    found->counts &= distance >= 0 && distance % dilation == 0 && place < WINDOW_TAPS(axis);
    if (VISITS_EVERY_TAP)
        found->counts &= place == at[4 + axis];
    return place;
}
#endif

INLINE tap find_tap(PARAMS, const idx *at, bool is_interior)
{
    tap found;
    found.counts = true;
    found.weight = 1.0f;
    found.number = 0;
#for axis < x_RANK
#constants MAY_LEAVE_${axis} DIVISOR_${axis} // Of the reach of x.
    follow_reach(&found, at, ${axis}, x_DIM_${axis}, MAY_LEAVE_${axis} && !is_interior, x_INDEX_${axis}(at), DIVISOR_${axis});
#endfor
#if IS_BACKWARD || SCANS_IMAGE
    const wide row = place_in_window(&found, at, 0), column = place_in_window(&found, at, 1);
#elif RULE_ARGMAX
    const wide row = at[4], column = at[5];
#endif
#if RULE_ARGMAX || RULE_MAX_GRAD
    found.number = (uint)row * TAPS_1 + (uint)column;
#elif RULE_MEAN_GRAD
    found.weight = 1.0f / window_area(PASS, found.index);
#elif RULE_COLUMN_SUM
    found.index[2] = row;
    found.index[3] = column;
#endif
    return found;
}

// What n lanes, from the one whose tap is `t`, add to their results.

#for n in 1 4 8 16
#for name in x winners
#define ${name}_TAP${n}(t, count) \
    ${name}_load${n}(${name}_PASS, ${name}_OFFSET(t.index), ${name}_STRIDE_${X_LANE_AXIS} * LANE_SCALE, count, LANES_SHARE_TAPS)
#endfor
#if RULE_MAX_GRAD
#define TERM${n}(t, count) (as_int${n}(winners_TAP${n}(t, count)) == t.number ? x_TAP${n}(t, count) : (float${n}_t)0.0f)
#elif RULE_MEAN_GRAD || RULE_BILINEAR
#define TERM${n}(t, count) (x_TAP${n}(t, count) * t.weight)
#else
#define TERM${n}(t, count) x_TAP${n}(t, count)
#endif
#endfor
// Reading even the taps that do not count leaves no branch between the loads.
#define IS_READ(t) (IS_BACKWARD || X_IS_EMPTY ? t.counts : true)

// The numbers are the bits of ints, and matter only to RULE_ARGMAX.
typedef struct {
    value_vec value;
    vec number;
} total;

INLINE total total_of(value_vec value, int number)
{
    total made;
    made.value = value;
    made.number = as_float(number);
    return made;
}

INLINE void move_to_lane(idx *moved, const idx *at, int lane)
{
    UNROLL for (int i = 0; i < RANK; i++) moved[i] = at[i] + (i == LANE_AXIS ? lane : 0);
}

INLINE total read_taps(PARAMS, const idx *at, int count, bool is_interior)
{
    const tap first = find_tap(PASS, at, is_interior);
#if LANES_SHARE_TAPS
    const value_vec term = IS_READ(first) ? TERM${LANES}(first, count) : (value_vec)FILL;
    return total_of(first.counts ? term : (value_vec)FILL, first.counts ? first.number : NO_TAP);
#else
    idx moved[RANK];
#if IS_CPU && LANE_SCALE
    const wide last = first.index[X_LANE_AXIS] + (wide)(count - 1) * LANE_SCALE;
    move_to_lane(moved, at, count - 1);
    const tap final = find_tap(PASS, moved, false);
    if (first.counts && final.counts && final.index[X_LANE_AXIS] == last)
        return total_of(TERM${LANES}(first, count), first.number);
#endif
    VALUE_TYPE values[LANES];
    float numbers[LANES];
    UNROLL_LANES for (int lane = 0; lane < LANES; lane++)
    {
        move_to_lane(moved, at, min(lane, count - 1));
        const tap own = find_tap(PASS, moved, false);
        const VALUE_TYPE term = IS_READ(own) ? TERM1(own, 1) : FILL;
        values[lane] = own.counts ? term : FILL;
        numbers[lane] = as_float(own.counts ? own.number : NO_TAP);
    }
    total lanes;
    lanes.value = vload${LANES}(0, values);
    lanes.number = vload${LANES}(0, numbers);
    return lanes;
#endif
}

// How taps combine.

#if !RULE_COPY
// `in_order` promises that all of b's taps come after a's.
INLINE total combine(total a, total b, bool in_order)
{
#if RULE_ARGMAX
    // As in PyTorch, the last NaN wins, or else the first of the largest.
    const int${LANES} a_number = as_int${LANES}(a.number), b_number = as_int${LANES}(b.number);
    int${LANES} b_wins = b.value > a.value;
    if (in_order)
        b_wins |= b.value != b.value || a_number == NO_TAP;
    else
        b_wins |= (b.value != b.value && (a.value == a.value || b_number > a_number)) ||
                  (b.value == a.value && b_number < a_number);
    a.value = b_wins ? b.value : a.value;
    a.number = b_wins ? b.number : a.number;
#elif RULE_MAX
    a.value = b.value > a.value || b.value != b.value ? b.value : a.value;
#else
    a.value += b.value;
#endif
    return a;
}

// Whether no tap leaves x. Reaches are linear, so the first and the last tap tell.
INLINE bool stays_inside(PARAMS, const idx *at)
{
    idx last[RANK];
    move_to_lane(last, at, 0);
    last[4] = END_4 - 1;
    last[5] = END_5 - 1;
    bool stays = true;
#for axis < x_RANK
#if MAY_LEAVE_${axis}
    stays &= min((wide)x_INDEX_${axis}(at), (wide)x_INDEX_${axis}(last)) >= 0 && max((wide)x_INDEX_${axis}(at), (wide)x_INDEX_${axis}(last)) < (wide)x_DIM_${axis} * DIVISOR_${axis};
#endif
#endfor
    return stays;
}

// This work-item's share of the launch's taps.
INLINE total combine_taps(PARAMS, const idx *at, bool is_interior)
{
    total sum = total_of(FILL, NO_TAP);
    idx point[RANK];
    move_to_lane(point, at, 0);
    const wide taps = (wide)EXTENT_4 * EXTENT_5;
#if !CARRIED && SIZE_4 * SIZE_5 <= (!IS_CPU ? 25 : LANES_SHARE_TAPS && x_IS_PLAIN ? 9 : 0)
    UNROLL
#endif
    for (wide first = 0; first < taps; first += BLOCK_ITEMS) {
        // Every work-item takes the same turns, since PoCL 7 may assume so before a barrier.
        const wide i = first + MY_ITEM;
        if (i >= taps)
            continue;
        point[4] = BEGIN_4 + i / EXTENT_5;
        point[5] = BEGIN_5 + i % EXTENT_5;
        sum = combine(sum, read_taps(PASS, point, LANES_INSIDE(at), is_interior), true);
    }
    return sum;
}
#endif

INLINE value_vec finish(PARAMS, total sum, const idx *at)
{
#if RULE_MEAN
    float areas[LANES];
    idx moved[RANK];
    UNROLL for (int lane = 0; lane < LANES; lane++)
    {
        move_to_lane(moved, at, lane);
        areas[lane] = window_area(PASS, moved);
    }
    return sum.value / vload${LANES}(0, areas);
#elif RULE_ARGMAX
    return sum.number;
#else
    return sum.value;
#endif
}

typedef struct {
    total shares[BLOCK_ITEMS];
} local_memory;

KERNEL taps(
//ARGS
)
{
#if BLOCK_ITEMS > 1
    LOCAL_MEMORY(own);
    local total *const shares = own->shares;
#endif
    LOCATE(MY_BLOCK);
    if (BLOCK_ITEMS == 1 && !inside)
        return;
    const idx first_lane = at[LANE_AXIS];
#if BLOCK_${LANE_AXIS} > LANES && !RULE_COPY
    const bool is_interior = stays_inside(PASS, at);
#else
    const bool is_interior = false;
#endif
    do {
#if RULE_COPY
        const total sum = read_taps(PASS, at, LANES_INSIDE(at), false);
#else
        total sum = is_interior ? combine_taps(PASS, at, true) : combine_taps(PASS, at, false);
#if BLOCK_ITEMS > 1
        shares[MY_ITEM] = sum;
        for (int half_left = BLOCK_ITEMS / 2; half_left > 0; half_left /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (MY_ITEM < half_left)
                shares[MY_ITEM] = combine(shares[MY_ITEM], shares[MY_ITEM + half_left], false);
        }
        if (MY_ITEM > 0 || !inside)
            return;
        sum = shares[0];
#endif
        if (!IS_FIRST_CUT) {
            total before = total_of(carry0_LOAD_AT(at), NO_TAP);
#if RULE_ARGMAX
            before.number = carry1_LOAD_AT(at);
#endif
            sum = combine(before, sum, false);
        }
        if (!IS_LAST_CUT) {
            carry0_SAVE_AT(at, sum.value);
#if RULE_ARGMAX
            carry1_SAVE_AT(at, sum.number);
#endif
            continue;
        }
#endif
        value_vec value = finish(PASS, sum, at);
        //BINOP
        STORE(at, value);
    } while (NEXT_VECTOR(at, first_lane));
}
