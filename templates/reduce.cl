// One pass of a reduction. A team of work-items gathers each statistic. The order of all sums is
// fixed, so each run gives the same bits.
#operands in0 [in1 in2 in3]        // Elements, two factors of a sum, or if OF_PARTIALS each slot.
#operands [slot1 slot2 slot3]      // Written, beside the first slot in the result.
#constants STATISTIC SLOTS         // One of those below, and the numbers that hold it.
#constants OF_PARTIALS FINISHES    // Whether a pass came before, and whether this is the last.
#arguments DIVISOR                 // To finish a sum of floats,
#constants EPS                     // and moments.
#constants WIDTH VECTOR_AXIS ALONG // Lanes read at once, their axis, and whether that is summed.
#constants RAGGED                  // WIDTH does not divide that summed axis.
#constants COLUMNS BATCH           // Teams side by side, and a work-item's loads in flight.
#constants [PART_AXIS]             // The result's axis of parts,
#arguments [PARTED_SIZE]           // and the size that they share.
#for i < 4
#define in${i}_RUN ${WIDTH}
#endfor
#chains
//PREFIX

#define SUM 0
#define MAXIMUM 1
#define MINIMUM 2
#define ARGMAX 3
#define EXPONENTIALS 4
#define MOMENTS 5

#define TEAM (BLOCK_ITEMS / COLUMNS)
#define FIRST_SUMMED ${RESULT_RANK}
#define LAST_SUMMED (RANK - 1)

typedef ${CARRY_TYPE}${WIDTH}_t wide;
typedef struct {
    wide slot[SLOTS];
} state;

#if WIDTH == 1
#define FIRST_LANE(lanes) (lanes)
#else
#define FIRST_LANE(lanes) (lanes).s0
#endif

// A float slot holds an index as its bits.
#if in0_IS_INTEGER
#define LOWEST LONG_MIN
#define HIGHEST LONG_MAX
#define NO_INDEX INT_MAX
#define IS_NAN(x) ((x) != (x))
#define AS_SLOT(indices) convert_long${WIDTH}(indices)
#define AS_INDEX(slot, as_ints) (slot)
#else
#define LOWEST -INFINITY
#define HIGHEST INFINITY
#define NO_INDEX as_float(INT_MAX)
#define IS_NAN isnan
#define AS_SLOT(indices) as_float${WIDTH}(indices)
#define AS_INDEX(slot, as_ints) as_ints(slot)
#endif

// Each statistic has NOTHING, its value for no elements; ELEMENT, its value for one; and `merge`.
#if STATISTIC == SUM

#define NOTHING {{(wide)0}}
#define ELEMENT(x, index) {{x}}

INLINE state merge(state a, state b)
{
    a.slot[0] += b.slot[0];
    return a;
}

#elif STATISTIC == MAXIMUM || STATISTIC == MINIMUM

#define NOTHING {{(wide)(STATISTIC == MAXIMUM ? LOWEST : HIGHEST)}}
#define ELEMENT(x, index) {{x}}

INLINE state merge(state a, state b)
{
    const wide held = a.slot[0], other = b.slot[0];
    a.slot[0] = (STATISTIC == MAXIMUM ? other > held : other < held) | IS_NAN(other) ? other : held;
    return a;
}

#elif STATISTIC == ARGMAX

// The second slot holds the index. NaN counts as largest.
#define NOTHING {{(wide)LOWEST, (wide)NO_INDEX}}
#define ELEMENT(x, index) {{x, AS_SLOT((int)(index) + vload${WIDTH}(0, lane_numbers) * ALONG)}}
constant int lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

INLINE state merge(state a, state b)
{
    const wide held = a.slot[0], other = b.slot[0];
#define TIED ((other == held) | (IS_NAN(other) & IS_NAN(held)))
#define BETTER \
    (TIED ? AS_INDEX(b.slot[1], as_int${WIDTH}) < AS_INDEX(a.slot[1], as_int${WIDTH}) : (other > held) | IS_NAN(other))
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

INLINE state finish(PARAMS, state total)
{
#if STATISTIC == SUM && !in0_IS_INTEGER
    total.slot[0] /= (float)DIVISOR;
#elif STATISTIC == MOMENTS
    total.SPREAD = rsqrt(total.SPREAD / total.COUNT + EPS);
#endif
    return total;
}

// Where this block's run of the first summed axis starts.
#ifdef PART_AXIS
#define PART_START(at) ((at)[PART_AXIS] * SIZE_${FIRST_SUMMED})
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
    wide in[4];
#for i < 4
#ifdef in${i}
    in[${i}] = ALONG && part->step == 1 ? (wide)in${i}_READ(in${i}_REACHED(at))
        : in${i}_load${WIDTH}(in${i}_PASS, in${i}_REACHED(at), in${i}_STEP_${VECTOR_AXIS}, ALONG ? WIDTH : LANES_INSIDE(at), true);
#endif
#endfor
#if OF_PARTIALS
    state found;
    UNROLL for (int i = 0; i < SLOTS; i++)
        found.slot[i] = in[i];
#elif defined(in1)
    const state found = {{in[0] * in[1]}};
#else
    const state found = ELEMENT(in[0], PART_START(at) + at[LAST_SUMMED]);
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
#for i < SLOTS
        even.slot[${i}] = (wide)(total.slot[${i}].even, total.slot[${i}].even);
        odd.slot[${i}] = (wide)(total.slot[${i}].odd, total.slot[${i}].odd);
#endfor
        total = merge(even, odd);
    }
#endif
    return total;
}

INLINE state gather(PARAMS, const idx *at, int member)
{
    region part;
#for axis < RANK
    part.first[${axis}] = at[${axis}], part.extent[${axis}] = EXTENT_${axis};
#endfor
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

typedef struct {
    ${CARRY_TYPE}${LANES}_t handed[SLOTS][GROUP_SIZE / 2];
} local_memory;

KERNEL reduce(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    const int column = MY_ITEM % COLUMNS, member = MY_ITEM / COLUMNS;
    at[LANE_AXIS] += column * LANES;
    const bool working = inside && at[LANE_AXIS] < END_${LANE_AXIS};
    state total = NOTHING, other;
    if (working)
        total = gather(PASS, at, member);

#if TEAM > 1
    LOCAL_MEMORY(own);
    const int place = (int)get_local_id(0) / BLOCK_ITEMS * (BLOCK_ITEMS / 2) + MY_ITEM;
    UNROLL for (int span = TEAM / 2; span > 0; span /= 2) {
        if (member >= span && member < 2 * span) {
#for i < SLOTS
            own->handed[${i}][place - span * COLUMNS] = NARROW(total.slot[${i}]);
#endfor
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < span) {
#for i < SLOTS
            other.slot[${i}] = own->handed[${i}][place];
#endfor
            total = merge(total, other);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    if (!working || member > 0)
        return;

    if (!IS_FIRST_CUT) {
#for i < SLOTS
        other.slot[${i}] = carry${i}_LOAD_AT(at);
#endfor
        total = merge(other, total);
    }
    if (!IS_LAST_CUT) {
#for i < SLOTS
        carry${i}_SAVE_AT(at, NARROW(total.slot[${i}]));
#endfor
        return;
    }
    if (FINISHES)
        total = finish(PASS, total);
#for i < SLOTS
#ifdef slot${i}
    slot${i}_SAVE_AT(at, NARROW(total.slot[${i}]));
#endif
#endfor
#if STATISTIC == ARGMAX && FINISHES
    value_vec value = convert_long${LANES}(AS_INDEX(NARROW(total.slot[1]), as_int${LANES}));
#else
    value_vec value = NARROW(total.slot[0]);
#endif
    //BINOP
    STORE(at, value);
}
