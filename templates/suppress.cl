// Non-maximum suppression of one list. The team keeps the first box that is left, and shares out the rest to
// strike those that it overlaps.
#operands boxes order threshold
#operands left // A copy of `order`, with -1 for what is struck.
#arguments box_count entries
//PREFIX

#define PLACE(entry) (left_REACHED(at) + (entry) * left_STRIDE_2)
#define LEFT(entry) (idx)left_READ(PLACE(entry))
#define LEAVE(entry, box) left_save1(left_PASS, PLACE(entry), 1, 1, box)

// The low corner, and then the high one.
INLINE float4 corners_of(PARAMS, const idx *at, idx box)
{
    const idx first = boxes_REACHED(at) + box * boxes_STRIDE_1;
    const float2 a = (float2)(boxes_READ(first), boxes_READ(first + boxes_STRIDE_2));
    const float2 b = (float2)(boxes_READ(first + 2 * boxes_STRIDE_2), boxes_READ(first + 3 * boxes_STRIDE_2));
    return (float4)(fmin(a, b), fmax(a, b));
}

INLINE float shared_area(float4 a, float4 b)
{
    const float2 sides = fmax(fmin(a.hi, b.hi) - fmax(a.lo, b.lo), 0.0f);
    return sides.x * sides.y;
}

// A driver's division may be 2.5 ulp out, which would decide the ties.
INLINE bool overlaps(float4 a, float4 b, float most)
{
#pragma OPENCL FP_CONTRACT OFF
    const float shared = shared_area(a, b), whole = shared_area(a, a) + shared_area(b, b) - shared;
    const float rough = shared / whole;
    return shared > 0.0f && rough + fma(-rough, whole, shared) / whole > most;
}

KERNEL suppress(
//ARGS
)
{
    LOCATE(MY_BLOCK);
    const idx count = inside ? entries : 0;
    const float most = threshold_READ(threshold_REACHED(at));
    for (idx entry = MY_ITEM; entry < count; entry += BLOCK_ITEMS) {
        const long box = order_READ(order_REACHED(at) + entry * order_STRIDE_2);
        LEAVE(entry, box >= 0 && box < box_count ? box : -1);
    }
    for (idx next = 0; at[2] < SIZE_2; at[2]++, next++) {
#if BLOCK_ITEMS > 1
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
        // Entries up to the one that is kept are no longer written, so all members find the same.
        while (next < count && LEFT(next) < 0)
            next++;
        value_vec value = next < count ? LEFT(next) : -1;
        const float4 kept = value < 0 ? (float4)0.0f : corners_of(PASS, at, (idx)value);
        for (idx entry = next + 1 + MY_ITEM; entry < count; entry += BLOCK_ITEMS)
            if (LEFT(entry) >= 0 && overlaps(kept, corners_of(PASS, at, LEFT(entry)), most))
                LEAVE(entry, -1);
        if (inside && MY_ITEM == 0) {
            //BINOP
            STORE(at, value);
        }
    }
}
