// How the parts of a sample in group_norm.cl agree on its moments.
//
// For each group there is an entry from each part, and then one for the whole. An entry is moments and
// the number of the launch that they are of. After the entries each work-group counts launches in a word
// of its own, and then comes room for a batch of polls to overshoot.
#operands exchange       // All that. It starts as zeros.
#constants POLLS_AT_ONCE // By one work-item.
#constants FEW_PARTS     // Up to this many, every part reads every entry.
#uses join_lines vector_at turns_of
#define WHOLE PARTS
#define ENTRY(part) exchange_FIND(((MY_SAMPLE * GROUPS + MY_GROUP) * (PARTS + 1) + (part)) * 4)
#define LAUNCH_COUNT \
    ((volatile global uint *)exchange_FIND(get_num_groups(0) / PARTS * GROUPS * (PARTS + 1) * 4 + get_group_id(0)))
// Polls, of about a microsecond each.
#define PATIENCE 2048

// As one word of 128 bits, so that the number vouches for the moments with no fence.
INLINE void post(PARAMS, int part, moments found, uint launch)
{
    if (MY_MEMBER == 0 && MY_GROUP < GROUPS)
        __asm__ volatile(SM90A("{.reg .b128 all; mov.b128 all, {%1, %2}; st.relaxed.gpu.global.b128 [%0], all;}")
                         ::"l"(ENTRY(part)), "l"(as_ulong((float2)(found.base, found.residue))),
                         "l"(as_ulong((uint2)(as_uint(found.spread), launch))) : "memory");
}

INLINE uint4 poll(global const float *entry)
{
    ulong low, high;
    __asm__ volatile(SM90A("{.reg .b128 all; ld.relaxed.gpu.global.b128 all, [%2]; mov.b128 {%0, %1}, all;}")
                     : "=l"(low), "=l"(high) : "l"(entry) : "memory");
    return (uint4)(as_uint2(low), as_uint2(high));
}

INLINE moments moments_on(uint4 entry) { return (moments){as_float(entry.x), as_float(entry.y), as_float(entry.z)}; }

// Returns a part whose entry has not come, or else -1 with this member's share of the sum.
INLINE int try_parts(PARAMS, uint launch, partial *sum)
{
    int missing = -1;
    *sum = (partial){0};
    _Pragma("nounroll") for (int from = MY_MEMBER; from < PARTS + MY_MEMBER; from += POLLS_AT_ONCE * TEAM) {
        const uint4 first = poll(ENTRY(0));
        uint4 entries[POLLS_AT_ONCE];
        UNROLL for (int i = 0; i < POLLS_AT_ONCE; i++)
            entries[i] = poll(ENTRY(from + i * TEAM));
        missing = first.w == launch ? missing : 0;
        sum->base = partial_around(moments_on(first)).base;
        UNROLL for (int i = 0; i < POLLS_AT_ONCE; i++) {
            const int part = from + i * TEAM;
            if (part >= PARTS)
                continue;
            missing = entries[i].w == launch ? missing : part;
            partial_add(sum, moments_on(entries[i]),
                      COUNT_IN(TURNS * ROWS + clamp((int)SPARE_ROWS - part * ROWS, 0, ROWS)));
        }
    }
    return missing;
}

// Were every part to read every entry, that would swamp L2. So where parts are many, each
// warp's groups are added up in one of them. Notes in `missing` a part that did not come in time.
INLINE moments read_entries(PARAMS, local workspace *shared, uint launch, int patience)
{
    const bool adds_up = PARTS <= FEW_PARTS || get_local_id(0) / 32 % PARTS == MY_PART;
    _Pragma("nounroll") for (; !adds_up && patience > 0; patience--) {
        const uint4 whole = MY_GROUP < GROUPS ? poll(ENTRY(WHOLE)) : (uint4)launch;
        if (!ballot(whole.w != launch))
            return moments_on(whole);
    }
    partial sum = {0};
    int missing = MY_GROUP < GROUPS ? 0 : -1;
    _Pragma("nounroll") for (; missing >= 0 && patience >= 0; patience--)
        missing = try_parts(PASS, launch, &sum);
    const bool complete = !ballot(missing >= 0);
    const moments whole = moments_of(partial_across(sum, 1, TEAM));
    if (PARTS > FEW_PARTS && complete)
        post(PASS, WHOLE, whole, launch);
    // Counted from the waiter's own part, so that waiters stand in for different ones.
    if (missing >= 0)
        atomic_max(&shared->missing, (missing + MY_PART) % PARTS);
    return whole;
}

// Nothing promises that all parts run at once: another queue's kernel may hold SMs. So a work-group
// that has waited long works out a missing part's moments itself, and none can wait for ever.
INLINE moments join_parts(PARAMS, local workspace *shared, lane_moments seen, uint launch)
{
    _Pragma("nounroll") for (int part = MY_PART, patience = PATIENCE;; patience = 1) {
        if (get_local_id(0) == 0)
            shared->missing = -1;
        post(PASS, part, join_lines(PASS, shared, part, &seen), launch);
        const moments whole = read_entries(PASS, shared, launch, patience);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (shared->missing < 0)
            return whole;
        part = (shared->missing + PARTS - MY_PART) % PARTS;
        barrier(CLK_LOCAL_MEM_FENCE);
        seen = (lane_moments){0};
        _Pragma("nounroll") for (int turn = 0; turn < turns_of(PASS, part, MY_ROW); turn++)
            take_in(&seen, unpacked(*vector_at(PASS, part, turn)), turn);
    }
}
