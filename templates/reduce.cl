// One pass of a reduction. A team of work-items gathers each statistic, WIDTH lanes at a time. The
// lanes lie ALONG the last summed axis, or else across it, where COLUMNS teams work side by side.
// The order of all sums is fixed, so each run gives the same bits.
//PREFIX

#define SUM 0
#define MAXIMUM 1
#define MINIMUM 2
#define ARGMAX 3
#define EXPONENTIALS 4
#define MOMENTS 5

#define TEAM (BLOCK_ITEMS / COLUMNS)
#define FIRST_SUMMED RESULT_RANK
#define LAST_SUMMED (RANK - 1)

typedef VECTOR(WIDTH) wide;
typedef struct {
    wide slot[SLOTS];
} state;

#define EACH_OF_1(action) action(0)
#define EACH_OF_2(action) action(0) action(1)
#define EACH_OF_4(action) action(0) action(1) action(2) action(3)
#define EACH_SLOT(action) JOIN(EACH_OF_, SLOTS)(action)

#if WIDTH == 1
#define FIRST_LANE(lanes) (lanes)
#define AS_INTEGERS as_int
#define AS_WIDE as_float
#define TO_WIDE convert_float
#else
#define FIRST_LANE(lanes) (lanes).s0
#define AS_INTEGERS JOIN(as_, JOIN(int, WIDTH))
#define AS_WIDE JOIN(as_, JOIN(float, WIDTH))
#define TO_WIDE JOIN(convert_, JOIN(float, WIDTH))
#endif

// Each statistic has NOTHING, its value for no elements; ELEMENT, its value for one; and `merge`.
#if STATISTIC == SUM

#define NOTHING {{(wide)0.0f}}
#define ELEMENT(x, index) {{x}}

INLINE state merge(state a, state b)
{
    a.slot[0] += b.slot[0];
    return a;
}

#elif STATISTIC == MAXIMUM || STATISTIC == MINIMUM

#define NOTHING {{(wide)(STATISTIC == MAXIMUM ? -INFINITY : INFINITY)}}
#define ELEMENT(x, index) {{x}}

INLINE state merge(state a, state b)
{
    const wide held = a.slot[0], other = b.slot[0];
    a.slot[0] = (STATISTIC == MAXIMUM ? other > held : other < held) | isnan(other) ? other : held;
    return a;
}

#elif STATISTIC == ARGMAX

// The second slot holds the bits of the index. NaN counts as largest.
#define NOTHING {{(wide)-INFINITY, (wide)as_float(INT_MAX)}}
#define ELEMENT(x, index) {{x, AS_WIDE((int)(index) + LANES_OF(WIDTH, lane_numbers) * ALONG)}}
constant int lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

INLINE state merge(state a, state b)
{
    const wide held = a.slot[0], other = b.slot[0];
#define TIED ((other == held) | (isnan(other) & isnan(held)))
#define BETTER \
    (TIED ? AS_INTEGERS(b.slot[1]) < AS_INTEGERS(a.slot[1]) : (other > held) | isnan(other))
    a.slot[0] = BETTER ? other : held;
    a.slot[1] = BETTER ? b.slot[1] : a.slot[1];
    return a;
}

#elif STATISTIC == EXPONENTIALS

// The maximum never falls to -inf, so that a masked element adds exp(-inf) and not NaN.
#define NOTHING {{(wide)-FLT_MAX, (wide)0.0f}}
#define ELEMENT(x, index) {{x, (wide)1.0f}}

INLINE state merge(state a, state b)
{
    const wide top = fmax(a.slot[0], b.slot[0]);
    a.slot[1] = a.slot[1] * exp(a.slot[0] - top) + b.slot[1] * exp(b.slot[0] - top);
    a.slot[0] = top;
    return a;
}

#elif STATISTIC == MOMENTS

#define MEAN slot[0]
#define RESIDUE slot[1]
#define SPREAD slot[2]
#define COUNT slot[3]
#define NOTHING {{(wide)0.0f, (wide)0.0f, (wide)0.0f, (wide)0.0f}}
#define ELEMENT(x, index) {{x, (wide)0.0f, (wide)0.0f, (wide)1.0f}}

// Moves the larger part's mean toward the smaller's, which keeps the rounding error small beside
// the deviation.
INLINE state merge(state a, state b)
{
    const wide count = a.COUNT + b.COUNT;
    const wide gap = (b.MEAN - a.MEAN) + (b.RESIDUE - a.RESIDUE);
    const wide pull = gap * (min(a.COUNT, b.COUNT) / max(count, 1.0f));
    const wide base = a.COUNT < b.COUNT ? b.MEAN : a.MEAN;
    const wide residue = a.COUNT < b.COUNT ? b.RESIDUE - pull : a.RESIDUE + pull;
    a.SPREAD += b.SPREAD + gap * pull * max(a.COUNT, b.COUNT);
    a.MEAN = base + residue;
    a.RESIDUE = residue - (a.MEAN - base);
    a.COUNT = count;
    return a;
}

#endif

INLINE state take_in(state total, state next)
{
#if STATISTIC == MOMENTS && !OF_PARTIALS
    // Welford's update, on distances from the first element. All lanes have the same count.
    const float count = FIRST_LANE(total.COUNT) + 1.0f;
    total.MEAN = count == 1.0f ? next.MEAN : total.MEAN;
    const wide distance = next.MEAN - total.MEAN, gap = distance - total.RESIDUE;
    total.RESIDUE += gap * (1.0f / count);
    total.SPREAD += gap * (distance - total.RESIDUE);
    total.COUNT = count;
    return total;
#else
    return merge(total, next);
#endif
}

INLINE state finish(state total)
{
#if STATISTIC == SUM
    total.slot[0] /= DIVISOR;
#elif STATISTIC == ARGMAX
    total.slot[0] = AS_BITS ? total.slot[1] : TO_WIDE(AS_INTEGERS(total.slot[1]));
#elif STATISTIC == MOMENTS
    total.SPREAD = rsqrt(total.SPREAD / total.COUNT + EPS);
#endif
    return total;
}

// Where this block's run of the first summed axis starts.
#ifdef PART_AXIS
#define PART_START(at) ((at)[PART_AXIS] * SIZE(FIRST_SUMMED))
#else
#define PART_START(at) 0
#endif

// A box of the space. Along its last axis it counts steps of `step` elements.
typedef struct {
    idx first[RANK], extent[RANK];
    int step;
} region;

INLINE state fetch(PARAMS, const region *part, idx number)
{
    idx at[RANK];
    UNROLL for (int axis = LAST_SUMMED; axis >= 0; axis--) {
        at[axis] = part->first[axis];
        if (axis >= FIRST_SUMMED) {
            const idx place = axis == FIRST_SUMMED ? number : REMAINDER(number, part->extent[axis]);
            at[axis] += place * (axis == LAST_SUMMED ? part->step : 1);
            number = QUOTIENT(number, part->extent[axis]);
        }
    }
#define FETCH(x)                                                                 \
    (ALONG && part->step == 1 ? (wide)READ(x, x##_REACHED(at))                   \
                              : LOAD(x, WIDTH, x##_REACHED(at), JOIN(x##_STEP_, VECTOR_AXIS), \
                                     ALONG ? WIDTH : LANES_INSIDE(at)))
#if OF_PARTIALS
    state found;
#define FETCH_SLOT(i) found.slot[i] = FETCH(in##i);
    EACH_SLOT(FETCH_SLOT)
#elif INPUTS == 2
    const state found = {{FETCH(in0) * FETCH(in1)}};
#else
    const state found = ELEMENT(FETCH(in0), PART_START(at) + at[LAST_SUMMED]);
#endif
    return found;
}

// Takes in this member's share of the region.
INLINE state sweep(PARAMS, state total, const region *part, int member)
{
    idx count = 1, next = member;
    UNROLL for (int axis = FIRST_SUMMED; axis < RANK; axis++)
        count *= part->extent[axis];
#if BATCH > 1
    for (; next + (BATCH - 1) * TEAM < count; next += BATCH * TEAM) {
        state found[BATCH];
        UNROLL for (int i = 0; i < BATCH; i++)
            found[i] = fetch(PASS, part, next + i * TEAM);
        UNROLL for (int i = 0; i < BATCH; i++)
            total = take_in(total, found[i]);
    }
#endif
    for (; next < count; next += TEAM)
        total = take_in(total, fetch(PASS, part, next));
    return total;
}

// Merges all lanes into each.
INLINE state fold(state total)
{
#if ALONG && WIDTH > 1
    UNROLL for (int left = WIDTH; left > 1; left /= 2) {
        state even, odd;
#define DEAL(i)                                                      \
    even.slot[i] = (wide)(total.slot[i].even, total.slot[i].even); \
    odd.slot[i] = (wide)(total.slot[i].odd, total.slot[i].odd);
        EACH_SLOT(DEAL)
        total = merge(even, odd);
    }
#endif
    return total;
}

INLINE state gather(PARAMS, const idx *at, int member)
{
    region part;
#define SPAN(axis) part.first[axis] = at[axis], part.extent[axis] = EXTENT(axis);
    EACH_AXIS_OUTWARD(SPAN)
#ifdef PART_AXIS
    const idx left = PARTED_SIZE - PART_START(at) - at[FIRST_SUMMED];
    part.extent[FIRST_SUMMED] = clamp(left, (idx)0, part.extent[FIRST_SUMMED]);
#endif
    const idx length = part.extent[LAST_SUMMED];
    part.step = ALONG ? WIDTH : 1;
    part.extent[LAST_SUMMED] = length / part.step;
    state total = NOTHING;
    total = fold(sweep(PASS, total, &part, member));
#if RAGGED
    part.first[LAST_SUMMED] += length - length % WIDTH;
    part.extent[LAST_SUMMED] = length % WIDTH;
    part.step = 1;
    const state rest = NOTHING;
    total = merge(total, sweep(PASS, rest, &part, member));
#endif
    return total;
}

#if ALONG
#define NARROW FIRST_LANE
#else
#define NARROW
#endif

KERNEL reduce(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    const int column = MY_ITEM % COLUMNS, member = MY_ITEM / COLUMNS;
    at[LANE_AXIS] += column * LANES;
    const bool working = inside && at[LANE_AXIS] < END(LANE_AXIS);
    state total = NOTHING, other;
    if (working)
        total = gather(PASS, at, member);

#if TEAM > 1
    local vec handed[SLOTS][GROUP_SIZE / 2];
    const int place = (int)get_local_id(0) / BLOCK_ITEMS * (BLOCK_ITEMS / 2) + MY_ITEM;
    UNROLL for (int span = TEAM / 2; span > 0; span /= 2) {
#define HAND_OVER(i) handed[i][place - span * COLUMNS] = NARROW(total.slot[i]);
#define RECEIVE(i) other.slot[i] = handed[i][place];
        if (member >= span && member < 2 * span) {
            EACH_SLOT(HAND_OVER)
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < span) {
            EACH_SLOT(RECEIVE)
            total = merge(total, other);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    if (!working || member > 0)
        return;

#define TAKE_CARRY(i) other.slot[i] = CARRY_IN(i, at);
#define GIVE_CARRY(i) CARRY_OUT(i, at, NARROW(total.slot[i]));
    if (!IS_FIRST_CUT) {
        EACH_SLOT(TAKE_CARRY)
        total = merge(other, total);
    }
    if (!IS_LAST_CUT) {
        EACH_SLOT(GIVE_CARRY)
        return;
    }
    if (FINISHES)
        total = finish(total);
#if STORED_SLOTS > 1
    SAVE_AT(slot1, at, NARROW(total.slot[1]));
#endif
#if STORED_SLOTS > 2
    SAVE_AT(slot2, at, NARROW(total.slot[2]));
    SAVE_AT(slot3, at, NARROW(total.slot[3]));
#endif
    vec value = NARROW(total.slot[0]);
    //BINOP
    STORE(at, value);
}
