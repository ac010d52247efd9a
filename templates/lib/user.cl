// What users' templates may rely on; docs/templates.md describes it. Names that start with CLF_ or
// clf_ are private.
#constants CLF_INPUTS // Their names.

// A user's macros may paste a name together, so all are mentioned here, which keeps them.
/* KERNEL EACH_ELEMENT STORE SIZE DIM TEAM_SIZE TEAM_MEMBER TEAM_SUM TEAM_MAX ${CLF_INPUTS} */
#for input in CLF_INPUTS
/* ${input}_integer */
#endfor
#define SIZE(axis) CLF_SIZE(axis)
#define CLF_SIZE(axis) SIZE_##axis
#define DIM(input, axis) input##_DIM_##axis
#for axis < RANK
/* SIZE_${axis} */
#endfor

// Runs the statement that follows once for each lane, with `at` and `value` standing for that lane
// alone; the two inner loops turn once, and only open that scope. One member of the team goes on.
#define EACH_ELEMENT                                                                              \
    CLF_TEAM_MEMORY;                                                                              \
    LOCATE(MY_BLOCK);                                                                             \
    if (TEAM_SIZE == 1 && !inside)                                                                \
        return;                                                                                   \
    VALUE_TYPE clf_lanes[LANES] = {0};                                                            \
    const idx *const clf_first = at;                                                              \
    value_vec value;                                                                              \
    for (int clf_lane = 0;; clf_lane++)                                                           \
        if (clf_lane == LANES || clf_lane == LANES_INSIDE(at)) {                                  \
            if (TEAM_MEMBER > 0)                                                                  \
                return;                                                                           \
            value = vload${LANES}(0, clf_lanes);                                                   \
            break;                                                                                \
        } else                                                                                    \
            for (idx at[RANK], clf_once = clf_move(at, clf_first, clf_lane); clf_once;            \
                 clf_once = 0)                                                                    \
                for (VALUE_TYPE value = 0; clf_once; clf_lanes[clf_lane] = value, clf_once = 0)

INLINE idx clf_move(idx *at, const idx *first, int lane)
{
    UNROLL for (int i = 0; i < RANK; i++) at[i] = first[i] + (i == LANE_AXIS ? lane : 0);
    return 1;
}

// A read that the op did not declare gives these on every device, so that the mistake does not wait
// for a tensor that is large enough to be tiled.
#define CLF_UNDECLARED_float NAN
#define CLF_UNDECLARED_long LONG_MIN
#for input in CLF_INPUTS
#operands ${input}
#constants [${input}_integer]
#define CLF_${input}_float clf_read_${input}
#define CLF_${input}_long clf_read_${input}_integer
#for number in float long
INLINE ${number} ${CLF_${input}_${number}}(PARAMS, const idx *at, idx i0, idx i1, idx i2, idx i3, idx i4, idx i5)
{
    const idx index[] = {i0, i1, i2, i3, i4, i5};
    bool inside = true, declared = true;
#for axis < ${input}_RANK
#constants ${input}_FOLLOWS_${axis} ${input}_HALO_${axis} // An axis of the result or -1, and how loosely.
    inside &= i${axis} >= 0 && i${axis} < ${input}_DIM_${axis};
#if ${input}_FOLLOWS_${axis} >= 0
    const idx distance${axis} = i${axis} - at[${input}_FOLLOWS_${axis}];
    declared &= distance${axis} >= -${input}_HALO_${axis} && distance${axis} <= ${input}_HALO_${axis};
#endif
#endfor
    return !declared ? CLF_UNDECLARED_${number} : inside ? (${number})${input}_READ(${input}_OFFSET(index)) : 0;
}
#endfor
#endfor

#define TEAM_SIZE BLOCK_ITEMS
#define TEAM_MEMBER MY_ITEM
#if TEAM_SIZE == 1
#define CLF_TEAM_MEMORY
#define TEAM_SUM(share) ((VALUE_TYPE)(share))
#define TEAM_MAX(share) ((VALUE_TYPE)(share))
#else
#define CLF_TEAM_MEMORY local VALUE_TYPE clf_shares[TEAM_SIZE]
#define TEAM_SUM(share) clf_combine(clf_shares, share, false)
#define TEAM_MAX(share) clf_combine(clf_shares, share, true)

INLINE VALUE_TYPE clf_combine(local VALUE_TYPE *shares, VALUE_TYPE share, bool largest)
{
    shares[TEAM_MEMBER] = share;
    UNROLL for (int left = TEAM_SIZE / 2; left > 0; left /= 2)
    {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (TEAM_MEMBER < left) {
            const VALUE_TYPE a = shares[TEAM_MEMBER], b = shares[TEAM_MEMBER + left];
            shares[TEAM_MEMBER] = !largest ? a + b : b > a || b != b ? b : a;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const VALUE_TYPE all = shares[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return all;
}
#endif
