// Sums and maxima over a team: a power of two of neighbouring work-items. Those of one subgroup exchange
// their values directly, whatever its width, and the rest goes through local memory.
#constants [SHUFFLES] // The folder that has the device's shuffle_xor.
#ifdef SHUFFLES
#include "${SHUFFLES}/shuffle.cl"
#else
#define SUBGROUP_ITEMS 1
#define FEWEST_SUBGROUP_ITEMS 1
#define shuffle_xor(value, mask) (value)
#endif
#define COMBINE(a, b) (largest ? fmax(a, b) : (a) + (b))
#define TEAM_RADIX 16

// Over the work-items of the subgroup whose numbers differ only in the bits from `first` to below `end`.
INLINE float over_subgroup(float part, int first, int end, bool largest)
{
#ifdef SHUFFLES
    UNROLL_LANES for (int span = first; span < end; span *= 2)
        if (span < SUBGROUP_ITEMS) {
            const float other = shuffle_xor(part, span);
            part = COMBINE(part, other);
        }
#endif
    return part;
}

// For each of `count` parts. The whole work-group takes part, and every member of a team gets the same bits. If
// it has more than FEWEST_SUBGROUP_ITEMS, `shared` has room for all of the work-group's parts.
INLINE void over_team(float *parts, int count, int items, bool largest, local float *shared)
{
#if BLOCK_ITEMS > 1
    const int me = get_local_id(0);
    UNROLL_LANES for (int i = 0; i < count; i++)
        parts[i] = over_subgroup(parts[i], 1, items, largest);
    if (items <= FEWEST_SUBGROUP_ITEMS)
        return;
    for (uint span = SUBGROUP_ITEMS; span < items; span *= TEAM_RADIX) {
        const int members = min((uint)TEAM_RADIX, items / span), first = me & ~((members - 1) * span);
        UNROLL_LANES for (int i = 0; i < count; i++)
            shared[i * GROUP_SIZE + me] = parts[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL_LANES for (int i = 0; i < count; i++) {
            parts[i] = shared[i * GROUP_SIZE + first];
            for (int member = 1; member < members; member++)
                parts[i] = COMBINE(parts[i], shared[i * GROUP_SIZE + first + member * span]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
}
