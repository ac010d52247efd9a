// What users' templates may rely on; docs/templates.md describes it. Names that start with CLF_ or
// clf_ are private.
#constants CLF_INPUTS // Their names.
#constants CLF_LATER_RESULTS CLF_HAS_PIXELS
#constants CLF_FINDS_STRAYS // Its value is then which read was not declared, or 0.

// A user's macros may paste a name together, so all are mentioned here, which keeps them.
/* KERNEL EACH_ELEMENT EACH_PIXEL STORE SIZE DIM TEAM_SIZE TEAM_MEMBER TEAM_SUM TEAM_MAX ${CLF_INPUTS} */
#for input in CLF_INPUTS
/* ${input}_integer */
#endfor
#define SIZE(axis) CLF_SIZE(axis)
#define CLF_SIZE(axis) CLF_WHOLE_##axis
#define DIM(input, axis) input##_WHOLE_##axis
// A launch may compute a region, but the code sees the indices and sizes of the whole.
#for axis < RANK
#constants CLF_WHOLE_${axis} CLF_SCALE_${axis}
/* CLF_WHOLE_${axis} */
#if CLF_SCALE_${axis}
#operands clf_origin${axis}
#define CLF_ORIGIN_${axis} ((idx)clf_origin${axis}_READ(0) * CLF_SCALE_${axis})
#else
#define CLF_ORIGIN_${axis} 0
#endif
#endfor

INLINE idx clf_move(PARAMS, idx *at, const idx *first, int lane)
{
#for axis < RANK
    at[${axis}] = CLF_ORIGIN_${axis} + first[${axis}] + (${axis == LANE_AXIS} ? lane : 0);
#endfor
    return 1;
}

// A read that the op did not declare gives these on every device, so that the mistake does not wait
// for a tensor that is large enough to be tiled. In EACH_PIXEL the whole pixel gets them, which is cheaper.
#define CLF_UNDECLARED_float NAN
#define CLF_UNDECLARED_long LONG_MIN

// The code's variables are copied to the lanes of all results when its block ends.
#if CLF_HAS_PIXELS
#define CLF_TURNS 1
#define CLF_VARIABLE(name) name[CLF_WHOLE_${LANE_AXIS}] = {0}
#define CLF_KEEP(result, name) clf_keep(clf_lanes[result], name, clf_stray)
#define EACH_PIXEL CLF_EACH
INLINE void clf_keep(VALUE_TYPE *lanes, const VALUE_TYPE *channels, int stray)
{
    UNROLL for (int i = 0; i < CLF_WHOLE_${LANE_AXIS}; i++)
        lanes[i] = CLF_FINDS_STRAYS ? stray : stray ? CLF_UNDECLARED_${VALUE_TYPE} : channels[i];
}
#else
#define CLF_TURNS LANES
#define CLF_VARIABLE(name) name = 0
#define CLF_KEEP(result, name) clf_lanes[result][clf_lane] = CLF_FINDS_STRAYS ? clf_stray : name
#define EACH_ELEMENT CLF_EACH
#endif
#for i < CLF_LATER_RESULTS
#operands clf_result${i + 1}
#constants CLF_CONVERTED // Turns a value into what they hold.
#endfor

// Runs the statement that follows once for each turn, with `at` and `value` standing for that turn
// alone; the two inner loops turn once, and only open that scope. One member of the team goes on.
#define CLF_EACH \
    CLF_TEAM_MEMORY; \
    LOCATE(MY_BLOCK); \
    if (TEAM_SIZE == 1 && !inside) \
        return; \
    VALUE_TYPE clf_lanes[${CLF_LATER_RESULTS + 1}][LANES] = {{0}}; \
    const idx *const clf_first = at; \
    value_vec value; \
    for (int clf_lane = 0, clf_stray = 0;; clf_lane++, clf_stray = 0) \
        if (clf_lane == CLF_TURNS || clf_lane == LANES_INSIDE(at)) { \
            if (TEAM_MEMBER > 0) \
                return; \
#for i < CLF_LATER_RESULTS
            clf_result${i + 1}_SAVE_AT(at, CLF_CONVERTED(vload${LANES}(0, clf_lanes[${i + 1}]))); \
#endfor
            value = vload${LANES}(0, clf_lanes[0]); \
            break; \
        } else \
            for (idx at[RANK], clf_once = clf_move(PASS, at, clf_first, clf_lane); clf_once; clf_once = 0) \
                for (VALUE_TYPE \
#for i < CLF_LATER_RESULTS
                     CLF_VARIABLE(value${i + 1}), \
#endfor
                     CLF_VARIABLE(value); clf_once; \
#for i < CLF_LATER_RESULTS
                     CLF_KEEP(${i + 1}, value${i + 1}), \
#endfor
                     CLF_KEEP(0, value), clf_once = 0)

#for input in CLF_INPUTS
#operands ${input}
#constants [${input}_integer] ${input}_IS_EMPTY
#define CLF_${input}_float clf_read_${input}
#define CLF_${input}_long clf_read_${input}_integer
#for axis < ${input}_RANK
#constants ${input}_FOLLOWS_${axis} ${input}_HALO_${axis} // An axis of the result or -1, and how loosely.
#constants ${input}_WHOLE_${axis} ${input}_STRAY_${axis}
/* ${input}_WHOLE_${axis} */
#endfor
#for number in float long
INLINE ${number} ${CLF_${input}_${number}}(PARAMS, const idx *at, int *stray, idx i0, idx i1, idx i2, idx i3, idx i4, idx i5)
{
    idx index[] = {i0, i1, i2, i3, i4, i5};
    bool inside = true, declared = true;
    long offset = 0;
#for axis < ${input}_RANK
#if ${input}_FOLLOWS_${axis} >= 0
    const bool is_near${axis} = (u${INDEX_TYPE})i${axis} - at[${input}_FOLLOWS_${axis}] + ${input}_HALO_${axis} <= 2 * ${input}_HALO_${axis};
    declared &= is_near${axis};
    if (CLF_FINDS_STRAYS && !is_near${axis})
        *stray = ${input}_STRAY_${axis};
    index[${axis}] -= CLF_ORIGIN_${${input}_FOLLOWS_${axis}};
#endif
    const bool is_inside${axis} = (u${INDEX_TYPE})index[${axis}] < (u${INDEX_TYPE})${input}_DIM_${axis};
    inside &= is_inside${axis};
    offset += (long)(u${INDEX_TYPE})(is_inside${axis} ? index[${axis}] : 0) * ${input}_STRIDE_${axis};
#endfor
#if CLF_HAS_PIXELS && !CLF_FINDS_STRAYS
    *stray |= !declared;
    declared |= ${input}_IS_PLAIN;
#endif
#if ${input}_IS_PLAIN && !${input}_IS_EMPTY
    // With no branch, and an offset in 64 bits, neighbouring reads share most of their address.
    const ${number} element = (${number})get1_${${input}_TYPE}(${input}_FIND(0) + offset, 1);
    return !declared ? CLF_UNDECLARED_${number} : inside ? element : 0;
#else
    return !declared ? CLF_UNDECLARED_${number} : inside ? (${number})${input}_READ(${input}_OFFSET(index)) : 0;
#endif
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
