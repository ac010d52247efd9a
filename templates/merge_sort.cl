// One pass of a stable sort along an axis, which gives indices into x. A work-item makes one block of
// them: by counting, or else from two sorted runs of `order`.
#operands x [order]
#arguments [width entries] // Of each of those runs, and of all.
#arguments [kept]          // Of a merged run.
#constants SORT_AXIS DESCENDING
//PREFIX

#define RUN BLOCK_${SORT_AXIS}
#define KEY(index) x_READ(x_REACHED(at) + (index) * x_STRIDE_${SORT_AXIS})
#define ORDER(place) (idx)order_READ(order_REACHED(at) + (place) * order_STRIDE_${SORT_AXIS})

// NaN is the largest.
INLINE bool precedes(x_NUMBER a, x_NUMBER b)
{
    return DESCENDING ? b < a || (a != a && b == b) : a < b || (b != b && a == a);
}

KERNEL merge_sort(
//ARGS
)
{
    LOCATE_VECTOR();
    const idx first = at[SORT_AXIS];
    const int count = min((idx)RUN, (idx)(END_${SORT_AXIS} - first));
#ifdef order
    const idx begin = first / kept * 2 * width, done = first % kept;
    const idx middle = min((idx)(begin + width), entries), end = min((idx)(middle + width), entries);
    // Finds how many of the `done` before this block came from the left run.
    idx low = max((idx)0, (idx)(done - (end - middle))), high = min(done, (idx)(middle - begin));
    while (low < high) {
        const idx taken = low + (high - low) / 2;
        if (precedes(KEY(ORDER(middle + done - taken - 1)), KEY(ORDER(begin + taken))))
            high = taken;
        else
            low = taken + 1;
    }
    idx left = begin + low, right = middle + done - low;
    for (int i = 0; i < count; i++) {
        const bool takes_right = left == middle || (right < end && precedes(KEY(ORDER(right)), KEY(ORDER(left))));
        const long value = ORDER(takes_right ? right : left);
        right += takes_right, left += !takes_right;
        at[SORT_AXIS] = first + i;
        STORE(at, value);
    }
#else
    x_NUMBER keys[RUN];
    for (int i = 0; i < count; i++)
        keys[i] = KEY(first + i);
    for (int i = 0; i < count; i++) {
        at[SORT_AXIS] = first;
        for (int j = 0; j < count; j++)
            at[SORT_AXIS] += j < i ? !precedes(keys[i], keys[j]) : precedes(keys[j], keys[i]);
        STORE(at, (long)(first + i));
    }
#endif
}
